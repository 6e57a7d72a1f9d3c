//! Turns a crash after a finding into status 66, and lets a report that is under way come out.
//!
//! The handlers are installed at the first race, so a correct program never meets them.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::{mem, ptr};

use libc::{SIG_DFL, SIG_IGN, siginfo_t};

use super::verdict::{IS_ALERT, conclude, exit_status};
use crate::runtime::process::{Notice, tell};
use crate::sys::failure::{exit, last_words};

const SIGNALS: [c_int; 6] = {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP]
};

/// The program's own actions.
static PREVIOUS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

/// Sets the action if there is a new one, and returns the old.
fn swap_action(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and both pointers are valid or null.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

pub fn watch() {
    let mut first = false;
    let previous = PREVIOUS.get_or_init(|| {
        first = true;
        IS_ALERT.store(true, SeqCst);
        SIGNALS.map(|signal| swap_action(signal, None))
    });
    for (&signal, previous) in SIGNALS.iter().zip(previous).filter(|_| first) {
        let ours = libc::sigaction {
            sa_sigaction: on_crash as *const () as usize,
            sa_flags: previous.sa_flags | libc::SA_SIGINFO,
            ..*previous
        };
        if previous.sa_sigaction != SIG_IGN {
            swap_action(signal, Some(&ours));
        }
    }
}

extern "C" fn on_crash(signal: c_int, info: *mut siginfo_t, machine: *mut c_void) {
    let index = SIGNALS.iter().position(|&known| known == signal);
    let Some((previous, index)) = PREVIOUS.get().zip(index) else {
        return;
    };
    let previous = &previous[index];
    if previous.sa_sigaction != SIG_DFL {
        type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
        // SAFETY: it is the program's handler, and one with fewer parameters ignores the rest.
        unsafe { mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, machine) };
        // A handler that gives up, as std's does, restores the default action.
        if swap_action(signal, None).sa_sigaction != SIG_DFL {
            return;
        }
    }
    // SAFETY: it is a signal handler's context.
    let registers = unsafe { &(*machine.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    tell(Notice::Crash(
        signal,
        registers[libc::REG_RIP as usize] as usize,
    ));
    if conclude() {
        last_words(format_args!(
            "racewatch: the program crashed with signal {signal} after a finding"
        ));
        exit(exit_status());
    }
    let default = libc::sigaction {
        sa_sigaction: SIG_DFL,
        ..*previous
    };
    swap_action(signal, Some(&default));
    // SAFETY: it has no preconditions. The signal arrives when this handler returns.
    unsafe { libc::raise(signal) };
}

//! Stands in for the default action of signals that end the process. The program does not see it.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use libc::{SIG_DFL, sighandler_t, siginfo_t, ucontext_t};
use racewatch_events::Crash;

use super::context;
use super::deferred::FAULTS;
use super::process::{Notice, tell};
use crate::sys::given::Given;
use crate::sys::signal::{self, bit, swap_action};

static WATCHED: AtomicU64 = AtomicU64::new(0);

pub fn watch(signal: c_int) {
    WATCHED.fetch_or(bit(signal), SeqCst);
    keep_watch(signal);
}

pub fn watch_all() {
    signals().for_each(watch);
}

/// Those that end a process by default, and can be caught.
pub fn signals() -> impl Iterator<Item = c_int> {
    use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    let others = [
        SIGCHLD, SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH,
    ];
    let all = (1..=libc::SIGSYS).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    all.filter(move |signal| !others.contains(signal))
}

/// Follows each change of a signal's action.
pub(super) fn keep_watch(signal: c_int) {
    let is_watched = (1..=64).contains(&signal) && WATCHED.load(SeqCst) & bit(signal) != 0;
    if is_watched && swap_action(signal, None).handler == SIG_DFL {
        let mut ours = signal::default_action();
        (ours.sa_sigaction, ours.sa_flags) = (handler(), libc::SA_SIGINFO | libc::SA_ONSTACK);
        next!(sigaction as fn(c_int, &libc::sigaction, Given) -> c_int)(signal, &ours, Given::NULL);
    }
}

/// What the kernel has in place of the default action.
pub fn handler() -> sighandler_t {
    on_fatal as *const () as sighandler_t
}

extern "C" fn on_fatal(signal: c_int, info: Given<siginfo_t>, machine: Given<ucontext_t>) {
    if context::current().hold_back(signal, handler(), info, machine) {
        return;
    }
    die(signal, info, machine);
    signal::raise_unhandled(signal);
}

/// Returns if the signal is to take its course.
pub(super) fn die(signal: c_int, info: Given<siginfo_t>, machine: Given<ucontext_t>) {
    let (info, registers) = (info.read(), machine.read().uc_mcontext.gregs);
    let is_fault = FAULTS.contains(&signal) && info.si_code > 0;
    tell(Notice::Crash(Crash {
        signal,
        pc: registers[libc::REG_RIP as usize] as usize,
        // SAFETY: a fault has one.
        address: is_fault.then(|| unsafe { info.si_addr() }.addr()),
    }));
}

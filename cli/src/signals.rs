//! Takes the signals that would end us, so that the summary is still printed.

use crate::processes::exit_code;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::ptr;
use std::time::Duration;

const ENDING: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// A request to end.
#[derive(Clone, Copy, Debug)]
pub struct Interrupt {
    pub signal: i32,
    /// The terminal sent it, and so to cargo and the program as well.
    pub from_terminal: bool,
}

impl Interrupt {
    /// The child must not have been waited for.
    pub fn pass_on(self, child: &Child) {
        if !self.from_terminal {
            // SAFETY: the call takes no pointer.
            unsafe { libc::kill(child.id() as libc::pid_t, self.signal) };
        }
    }
}

/// Signals that are blocked and waited for. The process must have one thread.
pub struct Signals {
    blocked: libc::sigset_t,
    before: libc::sigset_t,
}

impl Signals {
    pub fn block() -> Self {
        let (mut blocked, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: both sets are writable and valid when zeroed, and the signals exist.
        unsafe {
            libc::sigemptyset(blocked.as_mut_ptr());
            libc::sigaddset(blocked.as_mut_ptr(), libc::SIGCHLD);
            for signal in ENDING.into_iter().filter(|&signal| !is_ignored(signal)) {
                libc::sigaddset(blocked.as_mut_ptr(), signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
            Self {
                blocked: blocked.assume_init(),
                before: before.assume_init(),
            }
        }
    }

    pub fn unblock(&self) {
        // SAFETY: the set is valid, and the old one is not asked for.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.before, ptr::null_mut()) };
    }

    /// Gives `command` the signal mask that we started with, and ends it if we are killed.
    pub fn prepare(&self, command: &mut Command) {
        let before = self.before;
        // SAFETY: the closure makes two system calls, both allowed between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::sigprocmask(libc::SIG_SETMASK, &before, ptr::null_mut());
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                io::Result::Ok(())
            });
        }
    }

    /// Sleeps until a child ends, an interrupt comes or `limit`, under a second, has passed.
    pub fn wait(&self, limit: Duration) -> Option<Interrupt> {
        let limit = libc::timespec {
            tv_sec: 0,
            tv_nsec: limit.subsec_nanos().into(),
        };
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: all three pointers are valid, and so is a zeroed `siginfo_t`.
        let (signal, info) = unsafe {
            let signal = libc::sigtimedwait(&self.blocked, info.as_mut_ptr(), &limit);
            (signal, info.assume_init())
        };
        ENDING.contains(&signal).then_some(Interrupt {
            signal,
            from_terminal: info.si_code == libc::SI_KERNEL && signal != libc::SIGHUP,
        })
    }
}

/// Whether our parent, such as `nohup`, wants `signal` ignored.
fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes the old one, and a zeroed one is valid.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Ends this process if a signal has ended another, and else gives that one's exit status.
pub fn end_as(status: ExitStatus) -> i32 {
    status.signal().inspect(|&signal| die_of(signal));
    exit_code(status)
}

fn die_of(signal: i32) {
    // A core dump of ours would take the place of the other's.
    // SAFETY: none of these calls takes a pointer or installs a handler.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

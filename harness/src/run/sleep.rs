//! Asks Linux whether real threads are blocked.
//!
//! The answer is a guess at what matters, which is whether they will stay so: any thread of the
//! process may be about to wake them. [`Waits`](super::Waits) learns how far to trust it.

use std::time::{Duration, Instant};
use std::{fs, thread};

/// Most commands return within this, which spares us the asking.
pub(super) const MOMENT: Duration = Duration::from_micros(300);
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// The kernel's name for a thread. The default names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ThreadId(pub(super) u32);

impl ThreadId {
    /// A search may run the thread on another's kernel thread, and then only this names its own.
    #[cfg(racewatch)]
    pub(super) fn current() -> Self {
        unsafe extern "C" {
            safe fn gettid() -> i32;
        }
        Self(gettid().unsigned_abs())
    }

    /// Without the runtime, libc need not have `gettid`.
    #[cfg(not(racewatch))]
    pub(super) fn current() -> Self {
        fn ask() -> Option<u32> {
            let path = fs::read_link("/proc/thread-self").ok()?;
            path.file_name()?.to_str()?.parse().ok()
        }
        thread_local!(static OWN: ThreadId = ThreadId(ask().unwrap_or(0)));
        OWN.with(|own| *own)
    }

    /// Whether it is in a wait that only another thread can end.
    pub(super) fn is_blocked(self) -> bool {
        let call = fs::read_to_string(format!("/proc/self/task/{}/syscall", self.0));
        cfg!(target_arch = "x86_64") && call.is_ok_and(|call| is_endless(&call))
    }
}

/// `call` is the number of a system call and then its arguments, as in proc_pid_syscall(5).
fn is_endless(call: &str) -> bool {
    match call.split(' ').collect::<Vec<_>>()[..] {
        // futex
        ["202", _, _, _, timeout, ..] => timeout == "0x0",
        // poll; epoll_wait and epoll_pwait
        ["7", _, _, timeout, ..] | ["232" | "281", _, _, _, timeout, ..] => {
            timeout.ends_with("ffffffff")
        }
        // read, write, sendto, recvfrom
        ["0" | "1" | "44" | "45", ..] => true,
        _ => false,
    }
}

/// Whether `threads` names some, and they are all blocked. It looks twice, since a thread may wake
/// one that has been looked at and then block itself.
pub(super) fn are_blocked(threads: impl Fn() -> Vec<ThreadId>) -> bool {
    let first = threads();
    let look = || first.iter().all(|thread| thread.is_blocked()) && threads() == first;
    !first.is_empty() && look() && look()
}

/// Waits at most `patience` for `happens`, and says how long that took. To unpark the calling
/// thread has it look at once.
pub(super) fn within(patience: Duration, mut happens: impl FnMut() -> bool) -> Option<Duration> {
    let start = Instant::now();
    while !happens() {
        let waited = start.elapsed();
        let left = patience.checked_sub(waited)?;
        thread::park_timeout((waited / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE).min(left));
    }
    Some(start.elapsed())
}

/// As [`within`], but it looks only when the thread is unparked.
pub(super) fn doze(patience: Duration, happens: impl Fn() -> bool) {
    let start = Instant::now();
    while let Some(left) = patience.checked_sub(start.elapsed()).filter(|_| !happens()) {
        thread::park_timeout(left);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_wait_counts_only_if_it_has_no_timeout() {
        const LONG: Duration = Duration::from_secs(60);
        let ((name, names), (_alive, ends)) = (mpsc::channel(), mpsc::channel::<()>());
        let (go_on, goes_on) = mpsc::channel();
        thread::spawn(move || {
            name.send(ThreadId::current()).unwrap();
            goes_on.recv_timeout(LONG).unwrap();
            ends.recv()
        });
        let waiter = names.recv().unwrap();
        let is_blocked = || are_blocked(|| vec![waiter]);
        assert_eq!(within(Duration::from_millis(30), is_blocked), None);
        go_on.send(()).unwrap();
        assert!(within(LONG, is_blocked).is_some());
    }
}

//! The threads that have no part in any search. A closure may have given one of them work.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use racewatch_rt::SpinLock;

use crate::runtime::context::within;
use crate::sys::blocked;
use crate::sys::kernel::{self, SECOND};
use crate::sys::task::Task;

/// A thread that wakes by itself within this time is still at work.
const SOON: u64 = 15 * SECOND;

/// The kernel's names for the members of all worlds, and for the threads that run searches.
static INSIDERS: SpinLock<BTreeSet<i32>> = SpinLock::new(BTreeSet::new());

/// That of the thread on which libtest starts tests. It works for none of them, though in a suite that
/// has run for 45 s it is always about to wake, to look for slow tests.
static TEST_RUNNER: AtomicI32 = AtomicI32::new(0);

thread_local!(static IS_INSIDER: Cell<bool> = const { Cell::new(false) });

/// Says whether the calling thread has a part in a search.
pub fn set_insider(is_insider: bool) {
    if IS_INSIDER.replace(is_insider) != is_insider {
        within(|_| match is_insider {
            true => INSIDERS.lock().insert(kernel::thread_id()),
            false => INSIDERS.lock().remove(&kernel::thread_id()),
        });
    }
}

/// The calling thread is libtest's own.
pub fn note_test_runner() {
    // A program that asks for its id gets no snapshot after that.
    within(|_| TEST_RUNNER.store(kernel::thread_id(), Relaxed));
}

/// The caller must be inside the runtime.
pub fn is_insider(id: i32) -> bool {
    INSIDERS.lock().contains(&id)
}

/// The caller must be inside the runtime.
pub fn is_any_busy() -> bool {
    let tasks = fs::read_dir("/proc/self/task").into_iter().flatten();
    let ids = (tasks.flatten()).filter_map(|task| task.file_name().to_str()?.parse().ok());
    let may_help = |&id: &i32| !is_insider(id) && id != TEST_RUNNER.load(Relaxed);
    ids.filter(may_help).any(is_busy)
}

fn is_busy(id: i32) -> bool {
    let wakes = || {
        let call = fs::read_to_string(format!("/proc/self/task/{id}/syscall"));
        call.is_ok_and(|call| blocked::wakes(&call, SOON, || false))
    };
    // The threads of other searches are none of ours for a moment as they start and end.
    let now = kernel::now(libc::CLOCK_BOOTTIME);
    let is_old = |task: &Task| task.start * (SECOND / 100) + SECOND < now;
    (Task::thread(id).filter(is_old)).is_some_and(|task| !task.sleeps || wakes())
}

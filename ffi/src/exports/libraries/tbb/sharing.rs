//! Sees to it that a worker takes part in each parallel construct once.
//!
//! A short loop is over before a worker wakes, and tasks that one thread runs cannot race. So the
//! first task of each class that starts a construct is left to the others for a moment.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use racewatch_rt::SpinLock;
use rustix::thread::{Timespec, nanosleep};

use crate::runtime::context::with_runtime;
use crate::sys::given::Given;
use crate::turns;

const NAP: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 200_000,
};
const MOST_NAPS: usize = 500;
/// After so many tasks that nobody took, there seem to be no workers.
const MOST_LETDOWNS: usize = 3;

/// The tables of the classes that have had their turn.
static CLASSES: SpinLock<BTreeSet<usize>> = SpinLock::new(BTreeSet::new());
/// The task that its spawner waits to see started.
static OFFERED: AtomicUsize = AtomicUsize::new(0);
static LETDOWNS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Since its last wait. The tasks after the first are for the thread itself to run.
    static HAS_SPAWNED: Cell<bool> = const { Cell::new(false) };
}

pub fn spawning(task: Given, spawn: impl FnOnce()) {
    let is_new = || with_runtime(|_| CLASSES.lock().insert(task.cast().read())) == Some(true);
    // A search tries other schedules itself.
    if HAS_SPAWNED.replace(true)
        || turns::is_on()
        || LETDOWNS.load(Relaxed) >= MOST_LETDOWNS
        || !is_new()
    {
        return spawn();
    }
    OFFERED.store(task.addr(), Relaxed);
    spawn();
    let is_taken = (0..MOST_NAPS).any(|_| {
        _ = nanosleep(&NAP);
        OFFERED.load(Relaxed) != task.addr()
    });
    LETDOWNS.fetch_add((!is_taken).into(), Relaxed);
}

pub fn starting(task: Given) {
    if OFFERED.load(Relaxed) == task.addr() {
        OFFERED.store(0, Relaxed);
    }
}

pub fn has_waited() {
    HAS_SPAWNED.set(false);
}

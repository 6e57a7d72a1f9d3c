//! Runs work that may never return, on a thread that can be left behind.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{panic, thread};

use super::Log;
use super::instance::System;
use super::sleep::ThreadId;

/// A thread for the user's code gets as much stack as a program's first.
pub(super) const STACK: usize = 8 << 20;

/// How often the worker is looked at, at least.
const INTERVAL: Duration = Duration::from_millis(20);
/// The threads that may stay blocked in one process. Each has four of its 65,530 mappings.
const MOST_LEFT_BEHIND: usize = 5000;

pub(super) enum Watched<R> {
    Ended(R),
    /// It is blocked in what it has said [might](Watch::may_block).
    Blocked,
    Hung,
}

/// What a worker shares with the thread that waits for it. No lock is held around user code.
#[derive(Default)]
pub(crate) struct Watch {
    beats: AtomicU64,
    is_abandoned: AtomicBool,
    /// The worker's thread, while it may block.
    blocker: AtomicU32,
    left_behind: AtomicUsize,
    /// The systems whose clean-up is still to run. Whoever takes one out runs that. There are
    /// several after a deadlock has been simplified.
    systems: Mutex<Vec<Arc<System>>>,
    /// The latest try on real threads.
    pub(super) log: Mutex<Option<Arc<Log>>>,
}

impl Watch {
    /// The worker has not hung.
    pub(crate) fn beat(&self) {
        self.beats.fetch_add(1, Relaxed);
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }

    /// The worker's result is of no use, and its work is to be done again.
    pub(super) fn start_over(&self) {
        self.is_abandoned.store(true, Relaxed);
    }

    /// If `work` blocks, the worker is given up at once.
    pub(super) fn may_block(&self, work: impl FnOnce()) {
        self.blocker.store(ThreadId::current().0, Relaxed);
        work();
        self.blocker.store(0, Relaxed);
    }

    /// Counts threads that will stay blocked.
    pub(super) fn leave_behind(&self, threads: usize) {
        static IN_PROCESS: AtomicUsize = AtomicUsize::new(0);
        self.left_behind.fetch_add(threads, Relaxed);
        assert!(
            threads == 0 || IN_PROCESS.fetch_add(threads, Relaxed) < MOST_LEFT_BEHIND,
            "{MOST_LEFT_BEHIND} threads of this process are blocked in commands that nothing \
             releases; add an operation or a `cleanup` that does"
        );
    }

    pub(crate) fn left_behind(&self) -> usize {
        self.left_behind.load(Relaxed)
    }

    pub(super) fn entrust(&self, system: Arc<System>) {
        self.systems.lock().unwrap().push(system);
    }

    /// Takes back a system, unless it has been given up for stuck.
    pub(super) fn reclaim(&self, system: &Arc<System>) -> bool {
        let mut systems = self.systems.lock().unwrap();
        let index = systems.iter().position(|other| Arc::ptr_eq(other, system));
        index.map(|index| systems.swap_remove(index)).is_some()
    }

    pub(super) fn take_stuck(&self) -> Vec<Arc<System>> {
        std::mem::take(&mut self.systems.lock().unwrap())
    }

    /// Gives up on `work` when it has not beaten for `timeout`. Its panic is passed on.
    pub(super) fn run<R: Send + 'static>(
        &self,
        timeout: Duration,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> Watched<R> {
        let (alive, ended) = mpsc::channel::<()>();
        let worker = thread::Builder::new().stack_size(STACK).spawn(move || {
            let _alive = alive;
            work()
        });
        let worker = worker.expect("cannot start a thread");
        let (mut beats, mut since) = (0, Instant::now());
        while ended.recv_timeout(timeout.min(INTERVAL)) == Err(RecvTimeoutError::Timeout) {
            let now = self.beats.load(Relaxed);
            let blocker = Some(self.blocker.load(Relaxed)).filter(|&thread| thread != 0);
            let watched = if now != beats {
                (beats, since) = (now, Instant::now());
                continue;
            } else if blocker.is_some_and(|thread| ThreadId(thread).is_blocked()) {
                Watched::Blocked
            } else if since.elapsed() >= timeout {
                Watched::Hung
            } else {
                continue;
            };
            self.is_abandoned.store(true, Relaxed);
            return watched;
        }
        let result = worker.join();
        Watched::Ended(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }
}

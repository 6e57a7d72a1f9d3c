//! What a test has learnt of how its operations wait.
//!
//! A command that seems blocked may only be waiting for a worker thread. So an operation is
//! *believed* to block only once others have twice released it, or it has stayed blocked for
//! long, or the model says that it may. One that returns after all is waited for longer next time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::case::Step;
use crate::subject::Subject;

/// The least wait for an operation that is not believed to block.
const FIRST_PATIENCE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Default)]
pub(crate) struct Habit {
    pub(super) is_believed: bool,
    /// How long it must seem blocked to count as that.
    patience: Duration,
    /// The operation that last released it, and how often none has.
    pub(super) cure: Option<usize>,
    pub(super) failed_cures: u32,
    pub(crate) has_returned: bool,
    /// It has never returned in the whole test, so to stay blocked in it is a failure.
    pub(crate) is_hopeless: bool,
    /// How many threads are left in it for good.
    pub(crate) threads_left: usize,
}

pub(crate) struct Waits {
    /// For each operation, commands to release others with.
    pub(super) spares: Vec<Vec<Step>>,
    habits: Mutex<Vec<Habit>>,
    /// Whether commands are known to block, so that each replayed one needs a thread.
    pub(super) are_known: AtomicBool,
    /// Whether threads outside have ended what seemed to be a schedule's deadlock.
    pub(super) need_grace: AtomicBool,
    /// Whether they have had their time, and a wrong deadlock has stayed one.
    pub(super) is_confirmed: AtomicBool,
}

impl Waits {
    pub(crate) fn new(subject: &Subject, spares: Vec<Vec<Step>>) -> Self {
        let habits = subject.ops.iter().map(|op| Habit {
            is_believed: op.rules.may_block(),
            ..Habit::default()
        });
        Self {
            spares,
            habits: Mutex::new(habits.collect()),
            are_known: AtomicBool::new(subject.ops.iter().any(|op| op.rules.may_block())),
            need_grace: AtomicBool::new(false),
            is_confirmed: AtomicBool::new(false),
        }
    }

    /// By operation.
    pub(crate) fn habits(&self) -> MutexGuard<'_, Vec<Habit>> {
        self.habits.lock().unwrap()
    }

    pub(crate) fn are_known(&self) -> bool {
        self.are_known.load(Relaxed)
    }

    pub(super) fn are_believed(&self, ops: &[usize]) -> bool {
        ops.iter().all(|&op| self.habits()[op].is_believed)
    }

    pub(super) fn believe(&self, ops: &[usize]) {
        (ops.iter()).for_each(|&op| self.habits()[op].is_believed = true);
    }

    /// How long these must seem blocked. It wanes, so that one mistake does not slow all tries.
    pub(super) fn patience(&self, ops: &[usize]) -> Duration {
        let mut habits = self.habits();
        let each = ops.iter().map(|&op| match &mut habits[op] {
            habit if habit.is_believed => {
                habit.patience = habit.patience * 15 / 16;
                habit.patience
            }
            habit => habit.patience.max(FIRST_PATIENCE),
        });
        each.max().unwrap_or_default()
    }

    /// One of these has returned by itself, after seeming blocked for so long.
    pub(super) fn note_slow(&self, ops: &[usize], time: Duration) {
        for &op in ops {
            let habit = &mut self.habits()[op];
            habit.patience = habit.patience.max(4 * time);
        }
    }
}

//! The scheduler's part in async tasks: they start a search as threads do, and count as progress.

use racewatch_abi::tasks::Executor;

use super::Scheduler;
use crate::choice::ThreadIndex;
use crate::tasks::{Answer, Offer, TaskIndex, root_of};

/// How much of the step limit it takes that a timer wakes a task, while the roots wait.
const STEPS_PER_TICK: u64 = 50;

/// Tells when only timers keep tasks busy, as a heartbeat does beside a deadlock.
#[derive(Default)]
pub(super) struct Ticks {
    /// Whether a wait has run out since the last poll.
    pub(super) is_due: bool,
    /// How often that was so since a task began or ended, or a root was polled.
    count: u64,
}

impl Scheduler {
    /// Whether the thread is the program's own, or the test's.
    pub fn is_given(&self, thread: ThreadIndex) -> bool {
        thread < self.given_threads
    }

    /// Adds a task that `thread` has spawned.
    pub fn spawn(&mut self, executor: Executor, thread: ThreadIndex) -> TaskIndex {
        (self.has_tasks, self.ticks.count) = (true, 0);
        self.progress();
        self.tasks.spawn(executor, thread)
    }

    /// Removes a task.
    pub fn end_task(&mut self, task: TaskIndex) {
        self.ticks.count = 0;
        self.tasks.end(task);
    }

    /// Chooses whether a task is polled now.
    pub fn offer(&mut self, offer: Offer) -> Answer {
        let answer = self.tasks.offer(&mut self.run, offer);
        if answer != Answer::Poll {
            // The executor's extra rounds are no loop that watches the clock.
            self.time.rest();
            // Another thread may have the task that is wanted.
            self.threads.slot(offer.thread).habits.yielded();
        }
        answer
    }

    /// The task's poll begins. Gives the number of that poll.
    pub fn begin_poll(&mut self, task: TaskIndex, thread: ThreadIndex) -> u64 {
        let is_due = std::mem::take(&mut self.ticks.is_due);
        self.ticks.count = match task == root_of(thread) {
            true => 0,
            false => self.ticks.count + u64::from(is_due),
        };
        self.progress.stall_past(self.ticks.count * STEPS_PER_TICK);
        self.tasks.begin_poll(task, thread)
    }

    /// Chooses whether a task yields at an operation that need not wait. That is of no use unless another
    /// is ready, or it `is_joined` with other futures in the same task.
    pub fn yields(&mut self, task: TaskIndex, is_joined: bool) -> bool {
        self.has_tasks |= is_joined;
        self.tasks.yields(&mut self.run, task, is_joined)
    }

    /// Chooses a number below `count` for a `select!`, and says whether it is not the ordinary one.
    pub fn branch(
        &mut self,
        task: Option<TaskIndex>,
        thread: ThreadIndex,
        count: usize,
    ) -> (usize, bool) {
        self.has_tasks = true;
        self.tasks.branch(&mut self.run, (task, thread), count)
    }
}

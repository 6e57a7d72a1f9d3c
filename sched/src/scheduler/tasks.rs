//! The scheduler's part in async tasks: they start a search as threads do, and count as progress.

use racewatch_abi::tasks::Executor;

use super::Scheduler;
use crate::choice::ThreadIndex;
use crate::tasks::{Answer, Offer, TaskIndex, root_of};

/// How much of the step limit it takes that a wait runs out, while the main task is pending.
const STEPS_PER_TICK: u64 = 20;

impl Scheduler {
    /// A wait has run out. A heartbeat beside a deadlock does that for ever.
    pub(super) fn tick(&mut self) {
        if let Some(ticks) = &mut self.ticks {
            *ticks += 1;
            self.progress.stall_past(*ticks * STEPS_PER_TICK);
        }
    }

    /// Whether the thread is the program's own, or the test's.
    pub fn is_given(&self, thread: ThreadIndex) -> bool {
        thread < self.given_threads
    }

    fn is_main(&self, task: TaskIndex) -> bool {
        task == root_of(self.given_threads - 1)
    }

    /// Adds a task that `thread` has spawned.
    pub fn spawn(&mut self, executor: Executor, thread: ThreadIndex) -> TaskIndex {
        (self.has_tasks, self.ticks) = (true, self.ticks.and(Some(0)));
        self.progress();
        self.tasks.spawn(executor, thread)
    }

    /// Removes a task.
    pub fn end_task(&mut self, task: TaskIndex) {
        self.ticks = self.ticks.and(Some(0)).filter(|_| !self.is_main(task));
        self.tasks.end(task);
    }

    /// Chooses whether a task is polled now.
    pub fn offer(&mut self, offer: Offer) -> Answer {
        // Which tasks are ready depends on all threads.
        self.run.touch_everything();
        let answer = self.tasks.offer(&mut self.run, offer);
        let before = std::mem::replace(&mut self.last_offer, self.run.steps());
        if answer == Answer::Wait {
            // It can take an executor hundreds of rounds to come to the task that is wanted.
            self.steps_in_vain += self.last_offer - before;
        }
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
        self.polling.forget();
        if self.is_main(task) {
            self.ticks = Some(0);
        }
        self.tasks.begin_poll(task, thread)
    }

    /// Chooses whether a task yields at an operation that need not wait. That is of no use unless another
    /// is ready, or it `is_joined` with other futures in the same task.
    pub fn yields(&mut self, task: TaskIndex, is_joined: bool) -> bool {
        self.has_tasks |= is_joined;
        self.run.touch_everything();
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

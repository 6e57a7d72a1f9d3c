//! Lets a task yield at an `.await` that is ready at once.
//!
//! tokio's locks and channels do that when their task has used up its budget, whose size is not promised.
//! A test may still count on one that it polls by hand or under a biased `select!`. So a task yields
//! only where the `Pending` goes all the way to its executor, and nothing can tell but by the order.

use racewatch_abi::tasks::Combinator;
use racewatch_report::search::{Deed, TaskDeed};
use racewatch_sched::ThreadIndex;

use crate::turns::state::State;

/// The combinators that a poll is inside.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    observers: i32,
    joins: i32,
    /// The next operation is the first under a timeout, which is tried even if the time is up.
    is_spared: bool,
}

impl Budget {
    pub fn combine(&mut self, kind: Combinator, begins: bool) {
        let change = if begins { 1 } else { -1 };
        match kind {
            Combinator::Observer => self.observers += change,
            Combinator::Joined => self.joins += change,
            Combinator::Timeout => self.is_spared = begins,
        }
    }
}

impl State {
    /// An operation is about to be polled, with a waker that has this data. Gives something if it yields.
    pub(super) fn spend_budget(
        &mut self,
        thread: ThreadIndex,
        data: usize,
        pc: usize,
    ) -> Option<()> {
        let poll = self.place(thread).layers.poll()?;
        let (task, own) = (poll.task, poll.budget.as_mut()?);
        let (is_spared, budget) = (std::mem::take(&mut own.is_spared), *own);
        let is_unseen = !is_spared
            && budget.observers == budget.joins
            && self.tasks.record(task)?.address == data;
        let yields = is_unseen && self.scheduler.yields(task, budget.joins > 0);
        yields.then(|| self.tell_own(thread, pc, Deed::Task(TaskDeed::Yields)))
    }
}

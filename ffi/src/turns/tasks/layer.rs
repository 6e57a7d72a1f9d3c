//! What a thread is in the middle of. Executors and polls nest, as when a `LocalSet` runs its tasks
//! inside the future of a `block_on`.

use racewatch_events::Stack;
use racewatch_sched::{TaskIndex, ThreadIndex, root_of};

use super::budget::Budget;

/// The most places at which one poll is known to be pending.
const AWAITS: usize = 24;

pub enum Layer {
    /// It drives its root, with the flags of `racewatch_abi::tasks::BLOCK_ON`.
    Driver {
        is_bare: bool,
        runs_tasks: bool,
        has_budget: bool,
    },
    /// It does an executor's own work.
    Worker,
    /// An executor has taken the task up.
    Entered(TaskIndex),
    Poll(Poll),
}

pub struct Poll {
    pub task: TaskIndex,
    pub number: u64,
    /// Where `async` bodies have been left so far.
    pub awaits: Vec<Stack>,
    /// If its executor may make it yield.
    pub budget: Option<Budget>,
}

/// The innermost is last.
#[derive(Default)]
pub struct Layers(Vec<Layer>);

impl Layers {
    /// Returns how many there were.
    pub fn push(&mut self, layer: Layer) -> usize {
        self.0.push(layer);
        self.0.len() - 1
    }

    pub fn pop_to(&mut self, count: usize) -> Option<Layer> {
        (self.0.len() > count).then(|| self.0.pop())?
    }

    pub fn top(&self) -> Option<&Layer> {
        self.0.last()
    }

    pub fn is_free(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the thread runs an executor's code and none of the program's, as far as we can tell.
    pub fn is_between_polls(&self) -> bool {
        match self.top() {
            Some(Layer::Driver { is_bare, .. }) => *is_bare,
            Some(Layer::Worker | Layer::Entered(_)) => true,
            Some(Layer::Poll(_)) | None => false,
        }
    }

    /// The task whose code the thread runs.
    pub fn polled(&self) -> Option<TaskIndex> {
        match self.top()? {
            Layer::Poll(poll) => Some(poll.task),
            _ => None,
        }
    }

    /// That task's poll.
    pub fn poll(&mut self) -> Option<&mut Poll> {
        match self.0.last_mut()? {
            Layer::Poll(poll) => Some(poll),
            _ => None,
        }
    }

    pub fn polls(&self) -> impl Iterator<Item = TaskIndex> {
        self.0.iter().filter_map(|layer| match layer {
            Layer::Poll(poll) => Some(poll.task),
            _ => None,
        })
    }

    /// Whether a future that is polled now is a part of the thread's root.
    pub fn is_in_root(&self, thread: ThreadIndex) -> bool {
        matches!(self.top(), None | Some(Layer::Driver { .. }))
            || self.polled() == Some(root_of(thread))
    }

    /// Whether the task that has been entered is run by a future that goes on running tasks.
    pub fn is_hosted(&self) -> bool {
        matches!(self.0[..], [.., Layer::Driver { runs_tasks, .. }, _] if runs_tasks)
    }

    /// Adds a place at which the current poll is pending.
    pub fn pend(&mut self, place: impl FnOnce() -> Stack) -> Option<()> {
        let awaits = &mut self.poll()?.awaits;
        if awaits.len() == AWAITS {
            awaits.remove(0);
        }
        awaits.push(place());
        Some(())
    }

    /// A poll has ended inside another of the same task, which so is pending at its places too.
    pub fn pass_out(&mut self, inner: &Poll) {
        let outer = self.0.iter_mut().rev().find_map(|layer| match layer {
            Layer::Poll(poll) if poll.task == inner.task => Some(poll),
            _ => None,
        });
        if let Some(outer) = outer {
            outer.awaits.clone_from(&inner.awaits);
        }
    }
}

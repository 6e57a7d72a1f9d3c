//! What a schedule is made of.

use serde::{Deserialize, Serialize};

/// Numbers the threads of one schedule in the order of their creation.
pub type ThreadIndex = u32;

/// What a step does, as far as its order with other threads' steps matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    /// Nothing that another thread can see, such as starting.
    Local,
    /// It starts a thread.
    Spawn,
    /// It reads the object at this address.
    Read(usize),
    /// It may change the object at this address.
    Write(usize),
    /// Its order with any other step may matter.
    Any,
    /// It takes the lock at this address, and cannot run while that is
    /// [held](crate::Scheduler::hold). This and the next two are only for an exhaustive search.
    Lock(usize),
    /// Its wait, for the object at this address if any, runs out.
    Expiry(Option<usize>),
    /// It reads a clock.
    Clock,
}

impl Operation {
    /// Whether the two steps of a sampled schedule may give another result in the other order.
    pub fn conflicts_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) => true,
            // Their order numbers the new threads.
            (Self::Spawn, Self::Spawn) => true,
            (Self::Write(one), Self::Read(other) | Self::Write(other))
            | (Self::Read(one), Self::Write(other)) => one == other,
            _ => false,
        }
    }

    /// The address of its object.
    pub fn object(self) -> Option<usize> {
        match self {
            Self::Read(object) | Self::Write(object) | Self::Lock(object) => Some(object),
            Self::Expiry(object) => object,
            _ => None,
        }
    }

    /// That of the lock which it takes.
    pub fn lock(self) -> Option<usize> {
        self.object().filter(|_| matches!(self, Self::Lock(_)))
    }

    /// A number that is the same wherever the object lies.
    pub(crate) fn kind(self) -> u64 {
        match self {
            Self::Local => 0,
            Self::Spawn => 1,
            Self::Read(_) => 2,
            Self::Write(_) => 3,
            Self::Any => 4,
            Self::Lock(_) => 5,
            Self::Expiry(_) => 6,
            Self::Clock => 7,
        }
    }
}

/// A thread that can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    /// The thread.
    pub thread: ThreadIndex,
    /// Its next step.
    pub next: Operation,
}

/// A kind of choice. A step makes at most one of each kind, and but for `Thread` option 0 is the
/// ordinary one. Tokens hold these by position, so new kinds go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Choice {
    /// Who takes the next step.
    Thread,
    /// Which store an atomic operation reads or follows, the latest first.
    Store,
    /// Which waiter a wake-up goes to, the longest waiting first.
    Waiter,
    /// Whether a wait ends, or a weak compare-exchange fails, for no reason.
    Spurious,
    /// Whether a wait's time may run out while other threads can run.
    Timeout,
    /// Whether a thread that spins keeps its turn, to see if the loop gives up.
    Spin,
    /// Which ready async task runs next. The place of this kind and the next two is in a task, not a thread.
    Task,
    /// Which branch a `select!` tries first.
    Branch,
    /// Whether a task yields at an `.await` that is ready.
    Yield,
}

/// Where a choice is made. It counts one thread's steps, so it survives changes to the others'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The thread that ran last.
    pub thread: ThreadIndex,
    /// How many steps it has begun.
    pub step: u64,
    /// What is chosen.
    pub choice: Choice,
}

/// A choice that differs from the plain schedule's. In that one a thread runs for as long as it
/// can, the next in turn follows it, and every other choice is the ordinary one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deviation {
    /// Where.
    pub place: Place,
    /// The thread, or the option.
    pub value: u32,
}

//! What atomic operations tell about why a race's accesses are unordered.

use racewatch_abi::atomic::{Order, Update};
use serde::{Deserialize, Serialize};

use crate::Stack;

/// What the two threads' atomic operations tell about a race. Pairs are of the current access and
/// the earlier one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clues {
    /// At most one for each atomic, those closest to the current access first.
    pub handovers: Vec<Handover>,
    /// Where each thread had acquired an atomic that it has not written since, as if it were a lock.
    pub taken: [Vec<Stack>; 2],
    /// The earlier access is a free that does not happen before the current one.
    pub free_is_unordered: bool,
    /// A thread had stopped adding to its trail.
    pub trail_ended: bool,
}

/// The current thread has read what the other wrote after its access, but no edge came of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handover {
    /// By the thread of the earlier access.
    pub write: AtomicStep,
    /// By the thread of the current access.
    pub read: AtomicStep,
    /// The write publishes the earlier access, by its order or by a fence.
    pub releases: bool,
    /// The read acquires, by its order or by a fence.
    pub acquires: bool,
    /// What the read gave.
    pub value: u64,
    /// No other atomic was used between the read and the current access, or written between the
    /// earlier access and the write.
    pub adjacent: [bool; 2],
}

/// An atomic operation that a thread has made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AtomicStep {
    /// What it did.
    pub kind: AtomicKind,
    /// With which order.
    pub order: Order,
    /// It counted down to zero.
    pub ends_count: bool,
    /// Its innermost frames.
    pub stack: Stack,
}

/// A kind of atomic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum AtomicKind {
    Load,
    Store,
    Swap,
    /// An addition or a subtraction.
    Count,
    /// Any other read-modify-write.
    Update,
    CompareExchange,
    FailedCompareExchange,
}

impl AtomicKind {
    /// The kind of a read-modify-write.
    pub fn of(update: Update) -> Self {
        match update {
            Update::Swap => Self::Swap,
            Update::Add | Update::Sub => Self::Count,
            _ => Self::Update,
        }
    }

    /// Whether it reads the atomic.
    pub fn reads(self) -> bool {
        self != Self::Store
    }

    /// Whether it writes the atomic.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Load | Self::FailedCompareExchange)
    }
}

//! Locks, their orders that can deadlock, and their misuse.

use serde::{Deserialize, Serialize};

use crate::{Memory, Stack, Thread, ThreadNumber};

/// A mutex, spin lock or read-write lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    /// Its address, by which the rest of a report names it.
    pub address: usize,
    /// Where it was initialised or first used. Empty and cut if it is gone.
    pub created: Stack,
}

/// A lock that a thread holds or asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hold {
    /// The lock's address.
    pub lock: usize,
    /// False for a read lock.
    pub exclusive: bool,
}

/// Locks that are taken in orders that can deadlock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockCycle {
    /// Each step wants the lock that the next one holds, and the last wants the first's.
    pub steps: Vec<LockStep>,
    /// The locks of the cycle.
    pub locks: Vec<Lock>,
    /// Every thread named above, and all their ancestors.
    pub threads: Vec<Thread>,
}

/// A thread asked for one lock while it held another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockStep {
    /// The thread.
    pub thread: ThreadNumber,
    /// What it held.
    pub held: Hold,
    /// Where it had taken that.
    pub held_at: Stack,
    /// What it asked for.
    pub wanted: Hold,
    /// Where it asked.
    pub wanted_at: Stack,
}

/// An operation that a lock's state does not allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockMisuse {
    /// What was wrong.
    pub kind: Misuse,
    /// The lock.
    pub lock: Lock,
    /// What it lies in.
    pub memory: Memory,
    /// Who did it.
    pub thread: ThreadNumber,
    /// Where.
    pub stack: Stack,
    /// Who holds the lock exclusively, and where it was taken.
    pub holder: Option<(ThreadNumber, Stack)>,
    /// Every thread named above, and all their ancestors.
    pub threads: Vec<Thread>,
}

/// A way to misuse a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Misuse {
    /// Locking a mutex that is held, and is not recursive.
    DoubleLock,
    /// Unlocking a mutex that is not locked, or that another thread holds.
    BadUnlock,
    /// Taking a read lock that is held for writing.
    ReadLockOfWriteLocked,
    /// Giving up a read lock that is held for writing.
    ReadUnlockOfWriteLocked,
    /// Destroying a lock that is held.
    DestroyLocked,
    /// Using a mutex that is uninitialised or destroyed.
    Invalid,
    /// Holding a lock where the program has said that it holds none.
    Held,
}

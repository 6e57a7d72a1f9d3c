//! Locks, and what can go wrong with them.

use racewatch_events::{Misuse, ThreadNumber};
use serde::{Deserialize, Serialize};

use crate::frame::Stack;

/// A mutex, spin lock or read-write lock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// Its address, by which the rest of a finding names it.
    pub address: u64,
    /// The global that it lies in, and how far into it.
    pub global: Option<(String, u64)>,
    /// Where it was initialised or first used.
    pub created: Stack,
}

/// A lock that a thread holds or asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// The lock's address.
    pub lock: u64,
    /// False for a read lock.
    pub exclusive: bool,
}

/// A thread asked for one lock while it held another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockMisuse {
    /// What was wrong.
    pub kind: Misuse,
    /// The lock's address.
    pub lock: u64,
    /// What the lock lies in.
    pub memory: super::Memory,
    /// Who did it.
    pub thread: ThreadNumber,
    /// Where.
    pub stack: Stack,
    /// Who holds the lock exclusively, and where it was taken.
    pub holder: Option<(ThreadNumber, Stack)>,
}

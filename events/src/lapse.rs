//! What one thread does wrong by itself.

use serde::{Deserialize, Serialize};

use crate::{Stack, Thread, ThreadNumber};

/// A fault that needs no second thread and no lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lapse {
    /// What was wrong.
    pub kind: LapseKind,
    /// Whose it is.
    pub thread: ThreadNumber,
    /// The place that its kind names.
    pub stack: Stack,
    /// For a leak, how many threads from that place have leaked. For a handler, its signal.
    pub number: u32,
    /// The thread, and all its ancestors.
    pub threads: Vec<Thread>,
}

/// A kind of [`Lapse`], and what its stack is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LapseKind {
    /// A thread has ended, and was neither joined nor detached: its spawn.
    ThreadLeak,
    /// A signal's handler allocates or frees: the call.
    SignalUnsafe,
    /// A signal's handler returns with another `errno` than it found: the handler.
    SpoiltErrno,
    /// A thread ends inside a region that is ignored: the region's start.
    OpenRegion,
}

/// A signal that ends the process.
#[derive(Clone, Copy, Debug)]
pub struct Crash {
    /// Its number.
    pub signal: i32,
    /// The address of the instruction at which it came.
    pub pc: usize,
    /// The address at fault, if the instruction caused it.
    pub address: Option<usize>,
}

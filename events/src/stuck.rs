//! Threads of a schedule that cannot go on.

use serde::{Deserialize, Serialize};

use crate::{PendingTask, Stack, Thread, ThreadNumber};

/// Why a schedule cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stall {
    /// All threads wait for ever.
    Deadlock,
    /// The step limit is reached.
    NoProgress,
}

/// Threads that are stuck, as the runtime sees them.
#[derive(Clone, Debug)]
pub struct RawStuck {
    /// In which way.
    pub stall: Stall,
    /// Each thread that has started and not ended, unless it only waits to poll tasks.
    pub waits: Vec<RawWait>,
    /// The async tasks that are left.
    pub tasks: Vec<PendingTask>,
    /// Those threads, and all their ancestors.
    pub threads: Vec<Thread>,
}

/// A thread that is stuck.
#[derive(Clone, Debug)]
pub struct RawWait {
    /// The thread.
    pub thread: ThreadNumber,
    /// What it waits for.
    pub cause: Cause,
    /// The thread that it joins, or that holds its lock.
    pub other: Option<ThreadNumber>,
    /// Where.
    pub stack: Stack,
}

/// What a thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Cause {
    Mutex,
    SpinLock,
    RwLock,
    Semaphore,
    Condition,
    Barrier,
    Once,
    Join,
    Futex,
    Sleep,
    Input,
    /// It does not wait.
    Running,
}

//! Async tasks.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Stack, ThreadNumber};

/// What a report calls a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskName {
    /// The future that a program's or a test's own thread blocks on.
    Main,
    /// From 1, in the order of spawning.
    Number(u32),
    /// One that came after the numbers were used up.
    Late,
    /// The future that another thread blocks on.
    OfThread(ThreadNumber),
}

impl fmt::Display for TaskName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Main => f.write_str("the main task"),
            Self::Number(number) => write!(f, "task {number}"),
            Self::Late => f.write_str("a task"),
            Self::OfThread(number) => write!(f, "thread {number}"),
        }
    }
}

/// What a *mark* stands for. That is an address among a [`Stack`]'s frames which is no code's, and
/// says that the frames inside it are a task's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    /// Its name.
    pub name: TaskName,
    /// Where it was spawned.
    pub spawned: Stack,
}

/// A task that has not ended and is not being polled.
#[derive(Clone, Debug)]
pub struct PendingTask {
    /// The thread that polled it last, or else spawned it.
    pub thread: ThreadNumber,
    /// Whether it has been woken.
    pub is_ready: bool,
    /// Where `async` bodies were left in its last poll, in that order. There is at least one.
    pub awaits: Vec<Stack>,
}

//! Findings as the detector and the search see them: plain data, with addresses and not yet names.

#![forbid(unsafe_code)]

mod bearing;
mod clues;
mod lapse;
mod lock;
mod race;
mod stuck;
mod task;

pub use bearing::Bearing;
pub use clues::{AtomicKind, AtomicStep, Clues, Handover};
pub use lapse::{Crash, Lapse, LapseKind};
pub use lock::{Hold, Lock, LockCycle, LockMisuse, LockStep, Misuse};
pub use race::{Access, AccessKind, External, Race};
pub use stuck::{Cause, RawStuck, RawWait, Stall};
pub use task::{PendingTask, Task, TaskName};

/// Numbers threads in the order of their creation. The first thread is 0.
pub type ThreadNumber = u32;

/// Something that the detector has found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// A data race or a use after free.
    Race(Box<Race>),
    /// A lock-order inversion.
    LockCycle(LockCycle),
    /// A wrong use of a mutex.
    LockMisuse(LockMisuse),
    /// What one thread does wrong by itself.
    Lapse(Lapse),
}

/// A call stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    /// Return addresses, innermost first: each points just past a call instruction.
    pub frames: Vec<usize>,
    /// Outer frames are missing.
    pub cut: bool,
}

/// What lies at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Memory {
    /// A heap block, live or freed.
    Heap {
        /// Its first byte.
        start: usize,
        /// The size that was asked for.
        size: usize,
        /// Who allocated it.
        thread: ThreadNumber,
        /// Where it was allocated.
        stack: Stack,
    },
    /// A thread's stack.
    Stack(ThreadNumber),
    /// A thread's thread-local storage.
    ThreadLocal(ThreadNumber),
    /// Something that libc or the kernel keeps for the program.
    Object {
        /// What it is.
        object: Object,
        /// Who opened it, and where, if that was seen.
        opened: Option<(ThreadNumber, Stack)>,
    },
    /// Something else: a global, if the symbol table knows the address.
    Other,
}

impl Memory {
    /// The thread that allocated it, or whose own it is.
    pub fn owner(&self) -> Option<ThreadNumber> {
        match *self {
            Self::Heap { thread, .. } | Self::Stack(thread) | Self::ThreadLocal(thread) => {
                Some(thread)
            }
            Self::Object { ref opened, .. } => opened.as_ref().map(|opened| opened.0),
            Self::Other => None,
        }
    }
}

/// Something that libc or the kernel keeps for the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    /// A descriptor, by its number.
    Descriptor(i32),
    /// A `FILE` or a `DIR`.
    Stream,
    /// What libc keeps once for all threads, in words such as "the environment".
    State(&'static str),
}

/// What is known about a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    /// Its number.
    pub number: ThreadNumber,
    /// The kernel's id for it, or 0 if it has none.
    pub system_id: u32,
    /// The name that the program gave it.
    pub name: Option<String>,
    /// Whether it has ended.
    pub finished: bool,
    /// Who spawned it, and where. The first thread has no parent.
    pub spawned: Option<(ThreadNumber, Stack)>,
}

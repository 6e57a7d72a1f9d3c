//! A data race or a use after free.

use std::fmt;

use racewatch_events::{AccessKind, ThreadNumber};
use serde::{Deserialize, Serialize};

use super::{Cause, Hold};
use crate::frame::Stack;

/// Two accesses that conflict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Race {
    /// The first byte that both accesses touch.
    pub address: u64,
    /// The access that found the race.
    pub current: Access,
    /// The earlier access.
    pub previous: Access,
    /// What lies at the address.
    pub memory: Memory,
    /// The kind of object, if a library has said what lies there.
    pub external: Option<External>,
    /// Why the accesses are unordered, as far as the atomic operations tell.
    pub cause: Cause,
    /// The code in the process that is neither instrumented nor modelled, and may order the accesses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<String>,
}

impl Race {
    /// The access that found the race, and the earlier one.
    pub fn accesses(&self) -> [&Access; 2] {
        [&self.current, &self.previous]
    }

    /// Whether either access is of one of these kinds.
    pub(crate) fn has(&self, kinds: &[AccessKind]) -> bool {
        self.accesses()
            .iter()
            .any(|side| kinds.contains(&side.kind))
    }

    pub(crate) fn object(&self) -> Option<&Object> {
        match &self.memory {
            Memory::Object { object, .. } => Some(object),
            _ => None,
        }
    }

    pub(crate) fn is_on_vptr(&self) -> bool {
        self.has(&[AccessKind::VptrRead, AccessKind::VptrWrite])
    }

    pub(crate) fn is_use_after_free(&self) -> bool {
        self.previous.kind == AccessKind::Free
    }
}

/// A kind of object that a library has registered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct External {
    /// Its name, such as `MyLibrary::Map`.
    pub object: String,
    /// What the library wants a race on it to be called.
    pub header: Option<String>,
}

/// One side of a race.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// What the access did.
    pub kind: AccessKind,
    /// Its first byte.
    pub address: u64,
    /// Its size in bytes, if known.
    pub size: Option<usize>,
    /// Who made it.
    pub thread: ThreadNumber,
    /// Where it was made.
    pub stack: Stack,
    /// The stack may be that of the thread's access to another byte of the same 8-byte word.
    pub neighbour: bool,
    /// The locks that the thread held, outermost first, if that is known.
    pub locks: Option<Vec<Hold>>,
}

/// What lies at an address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    /// A global variable.
    Global {
        /// Its demangled name.
        name: String,
        /// The path of the program or shared library.
        module: String,
        /// Its address in the module's file.
        start: u64,
        /// Its size.
        size: u64,
        /// How far into it the address is.
        offset: u64,
    },
    /// A heap block, live or freed.
    Heap {
        /// The size that was asked for.
        size: u64,
        /// How far into it the address is.
        offset: u64,
        /// Who allocated it.
        thread: ThreadNumber,
        /// Where it was allocated.
        stack: Stack,
    },
    /// A thread's stack.
    Stack(ThreadNumber),
    /// A thread's thread-local storage.
    ThreadLocal(ThreadNumber),
    /// Data of a program or shared library that no symbol covers.
    Module {
        /// The module's path.
        path: String,
        /// The address in its file.
        offset: u64,
    },
    /// None of these: memory that the program mapped itself, say.
    Unknown,
    /// Something that libc or the kernel keeps for the program.
    Object {
        /// What it is.
        object: Object,
        /// Who opened it, and where, if that was seen.
        opened: Option<(ThreadNumber, Stack)>,
    },
}

/// Something that libc or the kernel keeps for the program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Object {
    /// A descriptor, by its number.
    Descriptor(i32),
    /// A `FILE` or a `DIR`.
    Stream,
    /// What libc keeps once for all threads, in words such as "the environment".
    State(String),
}

impl fmt::Display for Object {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Descriptor(number) => write!(to, "file descriptor {number}"),
            Self::Stream => to.write_str("a stream"),
            Self::State(name) => to.write_str(name),
        }
    }
}

impl Memory {
    /// The thread that allocated it, or whose own it is.
    pub(crate) fn owner(&self) -> Option<ThreadNumber> {
        match *self {
            Self::Heap { thread, .. } | Self::Stack(thread) | Self::ThreadLocal(thread) => {
                Some(thread)
            }
            Self::Object { ref opened, .. } => opened.as_ref().map(|opened| opened.0),
            _ => None,
        }
    }

    /// Where it was allocated or opened.
    pub(crate) fn origin(&self) -> Option<&Stack> {
        match self {
            Self::Heap { stack, .. } => Some(stack),
            Self::Object { opened, .. } => opened.as_ref().map(|opened| &opened.1),
            _ => None,
        }
    }
}

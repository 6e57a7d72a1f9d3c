//! A race and its two sides.

use serde::{Deserialize, Serialize};

use crate::{Clues, Hold, Lock, Memory, Stack, Thread, ThreadNumber};

/// Two accesses that conflict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Race {
    /// The first byte that both accesses touch.
    pub address: usize,
    /// The access that found the race.
    pub current: Access,
    /// The earlier access. If it is a free, the finding is a use after free.
    pub previous: Access,
    /// What lies at the address.
    pub memory: Memory,
    /// The kind of object, if a library has said through `__tsan_external_*` what lies there.
    pub external: Option<External>,
    /// What may tell why the accesses are unordered.
    pub clues: Clues,
    /// Every lock that either access held.
    pub locks: Vec<Lock>,
    /// Every thread named above, and all their ancestors.
    pub threads: Vec<Thread>,
}

/// A kind of object that a library has registered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct External {
    /// Its name, such as `MyLibrary::Map`.
    pub object: String,
    /// What the library wants a race on it to be called.
    pub header: Option<String>,
}

/// One side of a race.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// What the access did.
    pub kind: AccessKind,
    /// Its first byte. Once the history is gone, it is taken to be aligned.
    pub address: usize,
    /// Its size in bytes, unless it was a long range that the history no longer holds.
    pub size: Option<usize>,
    /// Who made it.
    pub thread: ThreadNumber,
    /// Where it was made.
    pub stack: Stack,
    /// The stack may be that of the same thread's access to another byte of the same 8-byte word:
    /// many lines touched the word, and the history that tells them apart is gone.
    pub neighbour: bool,
    /// The pthread or annotated locks that the thread held, outermost first, if the history tells.
    pub locks: Option<Vec<Hold>>,
}

/// What an access did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessKind {
    /// A plain read.
    Read,
    /// A plain write.
    Write,
    /// An atomic load, or a compare-exchange that failed.
    AtomicRead,
    /// An atomic store or read-modify-write.
    AtomicWrite,
    /// An allocation, which counts as a write of the whole block. It also stands for the writes
    /// that initialise the block before the thread's next release.
    Allocate,
    /// A free, which counts as a write of the whole block.
    Free,
    /// A virtual call reads an object's pointer to its virtual table.
    VptrRead,
    /// A constructor or destructor changes that pointer.
    VptrWrite,
    /// A library reads an object of its own for the caller.
    ExternalRead,
    /// A library changes an object of its own for the caller.
    ExternalWrite,
}

impl AccessKind {
    /// Whether it races only with writes.
    pub fn only_reads(self) -> bool {
        matches!(
            self,
            Self::Read | Self::AtomicRead | Self::VptrRead | Self::ExternalRead
        )
    }
}

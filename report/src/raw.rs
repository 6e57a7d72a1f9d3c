//! Findings as the detector sees them: addresses, not yet names.

use racewatch_abi::atomic::{Order, Update};
use serde::{Deserialize, Serialize};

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
}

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

/// What the two threads' atomic operations tell about a race. Pairs are of the current access and
/// the earlier one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clues {
    /// At most one for each atomic, those closest to the current access first.
    pub handovers: Vec<Handover>,
    /// Where each thread had acquired an atomic that it has not written since, as if it were a lock.
    pub taken: [Vec<Stack>; 2],
    /// A thread had stopped noting its atomic operations.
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

/// A kind of object that a library has registered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct External {
    /// Its name, such as `MyLibrary::Map`.
    pub object: String,
    /// What the library wants a race on it to be called.
    pub header: Option<String>,
}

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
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
            Self::Other => None,
        }
    }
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

//! Mutexes and read-write locks.

mod order;
mod variants;

use std::sync::Arc;

use racewatch_events::Misuse;

use crate::clock::Release;
use crate::depot::StackId;
use crate::epoch::ThreadId;
use crate::prefetch;
pub(crate) use order::{Chain, Dependency, Node, Order};
pub(crate) use variants::{Variants, hides, is_screened};

/// What a lock allows, and how far its implementation can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LockTraits {
    /// Its holder may take it again.
    pub reentrant: bool,
    /// It refuses a wrong use with an error, so that trying one is no misuse.
    pub checked: bool,
    /// It is libc's: it is free whenever it is granted, and a plain write makes it a new lock.
    pub native: bool,
    /// It is never constructed or destroyed, and may be used while the process ends.
    pub immortal: bool,
    /// Its type has both locks that are constructed and immortal ones, and it is of the first sort.
    /// A destruction that says so spares every lock that has not said so too.
    pub constructed: bool,
}

/// A lock's identity. Another lock at the same address has another id.
#[derive(Clone, Copy)]
pub(crate) struct Name {
    pub(crate) id: i64,
    pub(crate) address: usize,
    pub(crate) created: StackId,
}

/// A misuse, with the lock and its holder.
pub(crate) type Fault = (Misuse, Name, Option<(ThreadId, StackId)>);

/// The state of a lock. It lives in a hot record or beside its page, and ends with its memory.
#[repr(C)]
pub(crate) struct Lock {
    pub(crate) name: Name,
    /// Made when a dependency first needs it.
    node: Option<Arc<Node>>,
    pub(crate) traits: LockTraits,
    /// Who holds it exclusively, and where it was taken.
    pub(crate) owner: Option<(ThreadId, StackId)>,
    /// How often the owner has taken it.
    pub(crate) recursion: u32,
    pub(crate) readers: u32,
    /// Only writers acquire it, so readers are not ordered with each other.
    pub(crate) from_readers: Option<Box<Release>>,
    pub(crate) from_writers: Release,
}

impl Lock {
    pub(crate) fn new(name: Name, traits: LockTraits) -> Self {
        Self {
            name,
            node: None,
            traits,
            owner: None,
            recursion: 0,
            readers: 0,
            from_writers: Release::default(),
            from_readers: None,
        }
    }

    /// Asks for all its lines at once.
    #[inline(always)]
    pub(crate) fn prefetch(&self) {
        for offset in (0..size_of::<Self>()).step_by(64) {
            prefetch::to_write(std::ptr::from_ref(self).wrapping_byte_add(offset));
        }
    }

    pub(crate) fn node(&mut self) -> &Arc<Node> {
        self.node.get_or_insert_with(|| Node::new(self.name))
    }

    #[inline(always)]
    pub(crate) fn is_owned_by(&self, thread: ThreadId) -> bool {
        self.owner.is_some_and(|owner| owner.0 == thread)
    }

    /// Counts a holder, who took it at `stack`: an owner `count` times over.
    #[inline(always)]
    pub(crate) fn enter(&mut self, thread: ThreadId, exclusive: bool, count: u32, stack: StackId) {
        match exclusive {
            true => (self.owner, self.recursion) = (Some((thread, stack)), count),
            false => self.readers += 1,
        }
    }

    #[inline(always)]
    pub(crate) fn leave(&mut self, exclusive: bool) {
        match exclusive {
            true => (self.owner, self.recursion) = (None, 0),
            false => self.readers = self.readers.saturating_sub(1),
        }
    }

    pub(crate) fn fault(&self, misuse: Misuse) -> Option<Fault> {
        Some((misuse, self.name, self.owner))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some(node) = &self.node {
            node.end();
        }
    }
}

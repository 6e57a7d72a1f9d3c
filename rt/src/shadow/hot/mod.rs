//! An atomic or a lock that has left its page, for a record that needs neither the page's lock nor
//! its cells.
//!
//! Each thread that uses it is checked once against the plain accesses in the page, and then keeps
//! its latest read and write in the record. Any other kind of access to its bytes first *cools* it,
//! which puts all that it knows back into the page. The record then serves another, and is never
//! freed: a stale pointer to it is harmless, and is found out under its lock.

mod directory;
mod key;
mod shelf;
mod visits;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::cell::{Cell, Slot};
use crate::clock::Release;
use crate::epoch::{Epoch, ThreadId};
use crate::lock::Lock;
use crate::prefetch;
use crate::rank;
use crate::spin::{SpinGuard, SpinLock};
use crate::trail::OwnTicks;
pub(crate) use directory::Directory;
pub(crate) use key::Key;
pub(crate) use shelf::Shelf;
use visits::Visits;

const FIRST_FOLDING: usize = 16;

/// The latest read of a thread that loads without the lock. It has a cache line to itself.
#[repr(align(64))]
pub(crate) struct Poller {
    thread: ThreadId,
    pub(crate) read: Slot,
}

#[derive(Default)]
struct Pollers {
    list: Vec<Arc<Poller>>,
    /// The length at which those that their threads have dropped are folded into the reads.
    fold_at: usize,
}

/// In this order, so that an operation needs few cache lines.
#[derive(Default)]
#[repr(C)]
pub(crate) struct State {
    /// What it serves, if anything.
    pub(crate) key: Key,
    /// Higher than each version of an earlier use, and lower than each of this one.
    pub(crate) born: u64,
    /// Whoever knows these epochs follows all plain accesses in the page, if two suffice for that.
    pub(crate) after: Option<[Epoch; 2]>,
    pub(crate) lock: Option<Box<Lock>>,
    pub(crate) writes: Visits,
    pub(crate) reads: Visits,
    pub(crate) release: Release,
    pollers: Option<Box<Pollers>>,
}

impl State {
    #[cold]
    pub(crate) fn add_poller(&mut self, thread: ThreadId) -> Arc<Poller> {
        let pollers = self.pollers.get_or_insert_default();
        if pollers.list.len() >= pollers.fold_at {
            pollers.list.retain_mut(|poller| {
                let fold = |it: &mut Poller| self.reads.keep_later(it.thread, it.read.get());
                Arc::get_mut(poller).map(fold).is_none()
            });
            pollers.fold_at = FIRST_FOLDING + 2 * pollers.list.len();
        }
        let read = Slot::default();
        let poller = Arc::new(Poller { thread, read });
        pollers.list.push(Arc::clone(&poller));
        poller
    }
}

pub(crate) type Guard<'a> = SpinGuard<'a, State, rank::Hot>;

#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Hot {
    /// Rises before an operation that changes the release, and when the record cools.
    version: AtomicU64,
    pub(crate) ticks: OwnTicks,
    state: SpinLock<State, rank::Hot>,
}

const _: () = assert!(size_of::<Hot>() == 4 * 64);

impl Hot {
    #[inline(always)]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(SeqCst)
    }

    /// The lock must be held.
    #[inline(always)]
    pub(crate) fn set_version(&self, version: u64) {
        self.version.store(version, Relaxed);
        // On x86 no store overtakes another.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
    }

    /// Turns away the loads that take no lock, ahead of an operation that may release. Returns the
    /// version from before. The lock must be held.
    #[inline(always)]
    pub(crate) fn announce(&self) -> u64 {
        let version = self.version();
        self.set_version(version + 1);
        version
    }

    /// Asks for the lines that a new access and a release need, beside that of the lock.
    #[inline(always)]
    pub(crate) fn prefetch(&self, key: Key) {
        let line = |number: usize| std::ptr::from_ref(self).wrapping_byte_add(64 * number);
        prefetch::to_write(line(1));
        if !key.is_object() {
            prefetch::to_write(line(2));
        }
    }

    /// The caller checks that it still serves what it did.
    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_> {
        self.state.lock()
    }

    /// Makes a record that serves nothing serve `key`.
    fn begin(&self, key: Key) -> Guard<'_> {
        let mut state = self.lock();
        (state.key, state.born) = (key, self.version() + 1);
        self.set_version(state.born + 1);
        self.ticks.reset();
        state
    }

    /// Ends its use, and gives each access to `keep`. The caller takes the release and the lock.
    ///
    /// A poller records first and then looks at the version, and this does the reverse. So a load
    /// that is not among the accesses finds that it must start again.
    fn end(&self, mut keep: impl FnMut(Cell)) -> Guard<'_> {
        let mut state = self.lock();
        (state.key, state.born, state.after) = (Key::default(), u64::MAX, None);
        self.set_version(self.version() + 1);
        if let Some(pollers) = state.pollers.take() {
            std::sync::atomic::fence(SeqCst);
            let reads = pollers.list.iter().map(|it| it.read.get_in_order());
            reads.filter(|it| !it.is_empty()).for_each(&mut keep);
        }
        state.reads.drain(&mut keep);
        state.writes.drain(keep);
        state
    }
}

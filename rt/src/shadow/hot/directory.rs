//! Owns the hot records, and leads from an address to one with no lock.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Hot, Key};
use crate::rank;
use crate::shadow::WORD;
use crate::spin::SpinLock;
use crate::zeroed::Zeroed;

const PLACE_BITS: u32 = 18;
const PLACES: usize = 1 << PLACE_BITS;
const LOCKED_LOADS: u8 = 8;
const TAG_BITS: u32 = 16;
/// How many records are made at once.
const BATCH: usize = 64;

/// Leads to a record of a [`Pool`], and is kept only beside that.
#[derive(Clone, Copy)]
pub(super) struct Handle(NonNull<Hot>);

// SAFETY: it stands for a shared reference, and threads share records.
unsafe impl Send for Handle {}

impl Handle {
    /// # Safety
    ///
    /// The pool outlasts the result.
    #[inline(always)]
    pub(super) unsafe fn get<'a>(self) -> &'a Hot {
        // SAFETY: a pool frees its records only when it is dropped.
        unsafe { self.0.as_ref() }
    }
}

#[derive(Default)]
pub(super) struct Stock {
    batches: Vec<Vec<Hot>>,
    /// Those that no page has.
    pub(super) spare: Vec<Handle>,
}

pub(super) type Pool = SpinLock<Stock, rank::Pool>;

impl Stock {
    pub(super) fn take(&mut self) -> Handle {
        loop {
            if let Some(handle) = self.spare.pop() {
                return handle;
            }
            let batch: Vec<_> = (0..BATCH).map(|_| Hot::default()).collect();
            (self.spare).extend(batch.iter().rev().map(|it| Handle(NonNull::from(it))));
            self.batches.push(batch);
        }
    }
}

/// It only guesses: the pages know which records there are.
pub(crate) struct Directory {
    /// Each has the address of a record, above a hash of the key that it was listed for.
    places: Zeroed<[AtomicUsize; PLACES]>,
    pub(super) pool: Arc<Pool>,
    /// A record that never serves anything.
    pub(crate) idle: Box<Hot>,
    /// In how many epochs a thread loads an atomic under its lock, before it becomes a poller.
    pub(crate) locked_loads: u8,
}

impl Directory {
    pub(crate) fn new(hot_after: u8) -> Self {
        Self {
            places: Zeroed::new(),
            pool: Arc::default(),
            idle: Box::default(),
            locked_loads: LOCKED_LOADS.min(hot_after),
        }
    }

    /// Neighbouring words have neighbouring places, so that few atomics touch few pages.
    #[inline(always)]
    fn place(&self, key: Key) -> &AtomicUsize {
        let rest = (key.address() & !((PLACES - 1) * WORD)) | usize::from(key.is_object()) << 3;
        let start = rest.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PLACE_BITS);
        &self.places[(start + key.address() / WORD) % PLACES]
    }

    /// A record that may serve `key`.
    #[inline(always)]
    pub(crate) fn guess(&self, key: Key) -> Option<&Hot> {
        let entry = self.place(key).load(Acquire);
        let hot = std::ptr::with_exposed_provenance::<Hot>(entry >> TAG_BITS);
        // SAFETY: only records of the pool are listed.
        unsafe { hot.as_ref() }.filter(|_| entry % (1 << TAG_BITS) == key.hash(TAG_BITS))
    }

    #[inline(always)]
    pub(super) fn list(&self, key: Key, Handle(hot): Handle) {
        let entry = hot.as_ptr().expose_provenance() << TAG_BITS | key.hash(TAG_BITS);
        if self.place(key).load(Relaxed) != entry {
            self.place(key).store(entry, Release);
        }
    }
}

//! Owns the hot records, and leads from an address to one with no lock.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Hot, Key};
use crate::rank;
use crate::shadow::WORD;
use crate::spin::SpinLock;
use crate::zeroed::Zeroed;

const PLACE_BITS: u32 = 18;
const PLACES: usize = 1 << PLACE_BITS;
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
    places: Zeroed<[AtomicPtr<Hot>; PLACES]>,
    pub(super) pool: Arc<Pool>,
    /// A record that never serves anything.
    pub(crate) idle: Box<Hot>,
}

impl Directory {
    pub(crate) fn new() -> Self {
        Self {
            places: Zeroed::new(),
            pool: Arc::default(),
            idle: Box::default(),
        }
    }

    /// Neighbouring words have neighbouring places, so that few atomics touch few pages.
    #[inline(always)]
    fn place(&self, key: Key) -> &AtomicPtr<Hot> {
        let rest = (key.address() & !((PLACES - 1) * WORD)) | usize::from(key.is_object()) << 3;
        let start = rest.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PLACE_BITS);
        &self.places[(start + key.address() / WORD) % PLACES]
    }

    /// A record that may serve `key`.
    #[inline(always)]
    pub(crate) fn guess(&self, key: Key) -> Option<&Hot> {
        // SAFETY: only records of the pool are listed.
        unsafe { self.place(key).load(Acquire).as_ref() }
    }

    #[inline(always)]
    pub(super) fn list(&self, key: Key, Handle(hot): Handle) {
        if self.place(key).load(Relaxed) != hot.as_ptr() {
            self.place(key).store(hot.as_ptr(), Release);
        }
    }
}

//! What a miss within one word needs to know of its instruction, ready to go into a cell.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use racewatch_abi::entry::SITE_SLOT;
use racewatch_abi::shadow::SITE_SHIFT;

use crate::cell::Cell;
use crate::shadow::{WORD, bytes_of};
use crate::site::SiteId;

/// A site's id, and the bytes that its access has at the start of a word.
#[derive(Clone, Copy)]
pub(crate) struct Label(u32);

impl Label {
    #[inline(always)]
    pub(crate) fn new(site: SiteId, size: usize) -> Self {
        Self(site.0 << SITE_SHIFT | u32::from(bytes_of(0, size)))
    }

    #[inline(always)]
    pub(crate) fn site(self) -> SiteId {
        Cell(self.0.into()).site()
    }

    /// One that has the site of `cell`, and takes no register of its own.
    #[inline(always)]
    pub(crate) fn of(cell: Cell) -> Self {
        Self(cell.0 as u32)
    }

    /// The cell of a plain access to `bytes`, in the epoch of `stamp`.
    #[inline(always)]
    pub(crate) fn cell<const WRITE: bool>(self, stamp: u64, bytes: u8) -> Cell {
        Cell(Cell::stamped::<WRITE>(stamp, SiteId(0), 0).0 | u64::from(self.0)).with_bytes(bytes)
    }

    #[inline(always)]
    pub(crate) fn bytes_at(self, address: usize) -> u8 {
        (self.0 as u8).rotate_left((address % WORD) as u32)
    }
}

/// Keeps an instruction's label, at a place that the linker has fixed. It is zero at first.
#[derive(Default)]
#[repr(transparent)]
pub struct SiteSlot(AtomicU32);

const _: () = assert!(size_of::<SiteSlot>() == SITE_SLOT);

impl SiteSlot {
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Label> {
        Some(Label(self.0.load(Acquire))).filter(|label| label.0 != 0)
    }

    pub(crate) fn set(&self, label: Label) {
        self.0.store(label.0, Release);
    }
}

/// An instruction's [`SiteSlot`], if it has one. Each kind gets code of its own.
pub trait MaybeSlot: Copy {
    /// The slot.
    fn slot(&self) -> Option<&SiteSlot>;
}

impl MaybeSlot for &SiteSlot {
    #[inline(always)]
    fn slot(&self) -> Option<&SiteSlot> {
        Some(self)
    }
}

/// For an instruction that another pass has instrumented. Its site is looked up at each miss.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct NoSlot;

impl MaybeSlot for NoSlot {
    #[inline(always)]
    fn slot(&self) -> Option<&SiteSlot> {
        None
    }
}

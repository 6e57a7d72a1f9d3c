//! The steps from an address to its locked page, apart, so that a miss can stop after any of them.

use racewatch_abi::shadow::ROW_SIZE;

use super::page::{Page, PageState};
use super::{CHUNK, PAGE, PAGE_WORDS, REGION, Region, WORD, Word};
use crate::cell::Cell;
use crate::kernel;
use crate::prefetch;
use crate::rank;
use crate::spin::{SpinGuard, SpinLock};

impl Region {
    #[inline(always)]
    pub(crate) fn place(&self, address: usize) -> Place<'_> {
        Place {
            address,
            cells: self.cells.word(address),
            region: self,
            state: &self.pages[address % REGION / PAGE].0,
        }
    }

    /// A program that has used all of one chunk and begins on the next will use all of that.
    fn populate_if_next(&self, address: usize) {
        let start = address % REGION / CHUNK * CHUNK;
        let is_full = |before| self.chunk(before).touched() == u128::MAX;
        if self.chunk(start).touched() == 0 && start.checked_sub(CHUNK).is_some_and(is_full) {
            for row in [&self.cells.reads, &self.cells.writes] {
                kernel::populate(&row[start / WORD..(start + CHUNK) / WORD]);
            }
            kernel::populate(&self.pages[start / PAGE..(start + CHUNK) / PAGE]);
        }
    }
}

/// Where the records of a word are.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) address: usize,
    pub(crate) cells: Word<'a>,
    region: &'a Region,
    state: &'a SpinLock<PageState, rank::Page>,
}

impl<'a> Place<'a> {
    /// Asks for the lines that an access will need once it has the lock.
    #[inline(always)]
    pub(crate) fn prefetch<const WRITE: bool>(self) {
        let data = std::ptr::without_provenance::<u8>(self.address);
        prefetch::to_write(self.cells.read());
        if WRITE {
            prefetch::to_write_at::<ROW_SIZE, _>(self.cells.read());
            prefetch::to_write(data);
        } else {
            prefetch::to_read(data);
        }
    }

    #[inline(always)]
    pub(crate) fn lock(self) -> Locked<'a> {
        Locked(self.region, self.state.lock())
    }

    #[inline(always)]
    pub(crate) fn try_lock(self) -> Option<Locked<'a>> {
        Some(Locked(self.region, self.state.try_lock()?))
    }
}

/// The lock of a page that may be untouched. Unlike a [`Page`] it travels in registers.
pub(crate) struct Locked<'a>(&'a Region, pub(super) SpinGuard<'a, PageState, rank::Page>);

impl<'a> Locked<'a> {
    #[inline(always)]
    pub(crate) fn has_spill(&self, word: usize) -> bool {
        self.1.spilled() >> (word % PAGE_WORDS) & 1 != 0
    }

    /// `address` lies in the page.
    #[inline(always)]
    pub(crate) fn open(mut self, address: usize) -> Page<'a> {
        if !self.1.is_touched() {
            self = self.touch(address);
        }
        Page::new(address, self.0, self.1)
    }

    #[cold]
    #[inline(never)]
    fn touch(mut self, address: usize) -> Self {
        self.1.touch();
        self.0.populate_if_next(address);
        let fill = self.0.chunk(address).touch(address);
        if fill != Cell::EMPTY {
            self.0.cells.fill(address, 0..PAGE_WORDS, fill);
        }
        self
    }
}

//! The steps from an address to its locked page, apart, so that a miss can stop after any of them.

use super::page::{Page, PageState};
use super::{PAGE, PAGE_WORDS, REGION, Region, Word};
use crate::cell::Cell;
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
            state: &self.pages[address % REGION / PAGE],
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
        prefetch::to_write(self.state);
        prefetch::to_write(self.cells.read);
        match WRITE {
            true => prefetch::to_write(self.cells.write),
            false => prefetch::to_read(self.cells.write),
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
    /// Whether the page is touched, and the word has no more than its two cells.
    #[inline(always)]
    pub(crate) fn is_simple(&self, word: usize) -> bool {
        self.1.simple() >> (word % PAGE_WORDS) & 1 != 0
    }

    /// `address` lies in the page.
    #[inline(always)]
    pub(crate) fn open(mut self, address: usize) -> Page<'a> {
        if !self.1.is_touched() {
            self = self.touch(address);
        }
        Page::new(address, &self.0.cells, self.1)
    }

    #[cold]
    #[inline(never)]
    fn touch(mut self, address: usize) -> Self {
        self.1.touch();
        let fill = self.0.chunk(address).touch(address);
        if fill != Cell::EMPTY {
            self.0
                .cells
                .page(address, 0..PAGE_WORDS)
                .for_each(|word| word.set_both([fill; 2]));
        }
        self
    }
}

//! The latest read of each word in a plane, found from the address alone.
//!
//! A thread that seldom releases makes few different cells. So a word has a *tag* of two bytes,
//! which names its cell in a palette. Once the palette grows faster than the tags save, the plane
//! becomes *wide*, and each page that is used again has whole cells.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU16};

use crate::cell::{Cell, Slot};
use crate::prefetch;
use crate::shadow::{REGION, WORD};

const WORDS: usize = REGION / WORD;
const RECENT_BITS: u32 = 9;
/// A page of tags saves as much as 48 cells of the palette cost.
const TAGS_PER_PAGE: u16 = 16;

/// What was in the place of a word.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    pub(crate) cell: Cell,
    /// Means nothing in a wide page.
    tag: u16,
    pub(super) is_wide: bool,
}

impl Seen {
    pub(super) fn emptied(self) -> Self {
        Self {
            cell: Cell::EMPTY,
            tag: 0,
            ..self
        }
    }
}

/// Other threads only empty the places of words. All else is the owner's to change.
#[repr(C)]
pub(super) struct Latest {
    is_wide: AtomicBool,
    last_tag: AtomicU16,
    /// How many tags there may be. It grows with the pages that are joined.
    allowed: AtomicU16,
    tags_per_page: AtomicU16,
    /// Tags, by a hash of their cells.
    recent: [AtomicU16; 1 << RECENT_BITS],
    /// The first stays empty. No other changes once it has a tag.
    palette: [Slot; 1 << u16::BITS],
    tags: [AtomicU16; WORDS],
    cells: [Slot; WORDS],
}

#[inline(always)]
fn index(address: usize) -> usize {
    address % REGION / WORD
}

impl Latest {
    #[inline(always)]
    pub(super) fn is_wide(&self) -> bool {
        self.is_wide.load(Relaxed)
    }

    pub(super) fn become_wide(&self) {
        self.is_wide.store(true, Relaxed);
    }

    /// Whether it can take a new cell as it is.
    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.is_wide() || self.last_tag.load(Relaxed) < self.allowed.load(Relaxed)
    }

    pub(super) fn allow(&self, count: u16) {
        self.allowed.store(count, Relaxed);
        self.tags_per_page.store(count.min(TAGS_PER_PAGE), Relaxed);
    }

    pub(super) fn count_page(&self) {
        let (allowed, more) = (self.allowed.load(Relaxed), self.tags_per_page.load(Relaxed));
        self.allowed.store(allowed.saturating_add(more), Relaxed);
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, address: usize) {
        match self.is_wide() {
            true => prefetch::to_read(&self.cells[index(address)]),
            false => prefetch::to_read(&self.tags[index(address)]),
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, address: usize, is_wide: bool) -> Seen {
        let (cell, tag) = match is_wide {
            true => (self.cells[index(address)].get_in_order(), 0),
            false => {
                let tag = self.tags[index(address)].load(SeqCst);
                (self.palette[usize::from(tag)].get(), tag)
            }
        };
        Seen { cell, tag, is_wide }
    }

    #[inline(always)]
    pub(super) fn replace(&self, address: usize, old: Seen, cell: Cell) -> Option<Seen> {
        let new = self.like(old, cell)?;
        self.exchange(address, old, new).then_some(new)
    }

    /// `cell`, in the form that `old` has.
    #[inline(always)]
    pub(super) fn like(&self, old: Seen, cell: Cell) -> Option<Seen> {
        let tag = if old.is_wide { 0 } else { self.tag_of(cell)? };
        Some(Seen { cell, tag, ..old })
    }

    #[inline(always)]
    pub(super) fn exchange(&self, address: usize, old: Seen, new: Seen) -> bool {
        match old.is_wide {
            true => self.cells[index(address)].exchange(old.cell, new.cell),
            false => (self.tags[index(address)])
                .compare_exchange(old.tag, new.tag, SeqCst, SeqCst)
                .is_ok(),
        }
    }

    /// Empties the place in which `seen` was, and returns what it has by now.
    pub(super) fn take(&self, address: usize, seen: Seen) -> Cell {
        match seen.is_wide {
            true => self.cells[index(address)].take(),
            false => self.palette[usize::from(self.tags[index(address)].swap(0, SeqCst))].get(),
        }
    }

    /// Turns a tag into a whole cell. The page is locked.
    pub(super) fn widen(&self, address: usize, seen: Seen) {
        if !seen.is_wide {
            self.cells[index(address)].set(self.take(address, seen));
        }
    }

    #[inline(always)]
    fn tag_of(&self, cell: Cell) -> Option<u16> {
        let hash = (cell.0 as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - RECENT_BITS);
        let recent = &self.recent[hash as usize];
        let mut tag = recent.load(Relaxed);
        if self.palette[usize::from(tag)].get() != cell {
            let last = self.last_tag.load(Relaxed);
            if last >= self.allowed.load(Relaxed) {
                self.become_wide();
                return None;
            }
            tag = last + 1;
            self.palette[usize::from(tag)].set(cell);
            self.last_tag.store(tag, Relaxed);
            recent.store(tag, Relaxed);
        }
        Some(tag)
    }
}

//! The shortcuts for a plain access to an *ordinary* word: one with no object, hot atomic or plane,
//! whose cells hold plain accesses that happen before this one. Each does what the general code in
//! `word.rs` would, or declines.

use super::Checker;
use crate::cell::Cell;
use crate::shadow::{Locked, PAGE, Page, Place, WORD, Word};

impl Checker<'_> {
    /// It makes no call, and so declines more often than [`try_ordinary`](Self::try_ordinary).
    #[inline(always)]
    pub(crate) fn try_simply(&self, page: &Locked, place: Place, new: Cell) -> bool {
        let before @ [write, read] = place.cells.both();
        // No word of an untouched page is simple.
        page.is_simple(place.address / WORD)
            && write.both_ordinary(read)
            && self.view.recalls(write.epoch())
            && self.view.recalls(read.epoch())
            && self.record_simply(place.cells, before, new)
    }

    #[inline(always)]
    pub(crate) fn try_ordinary(&mut self, page: &mut Page, address: usize, new: Cell) -> bool {
        let word = address % PAGE / WORD;
        page.is_ordinary(word)
            && self.follows(page.word(word).both())
            && self.record_ordinary(page, word, new)
    }

    /// Whether both cells are empty, or plain accesses that happen before the next one.
    #[inline(always)]
    pub(super) fn follows(&mut self, [write, read]: [Cell; 2]) -> bool {
        // An echo's epoch is that of the write.
        write.both_ordinary(read) && self.view.knows(write.epoch()) && self.view.knows(read.epoch())
    }

    /// For a word with no spill. It declines if it would need one, or has to search for a blend.
    #[inline(always)]
    pub(super) fn record_simply(&self, cells: Word, before: [Cell; 2], new: Cell) -> bool {
        let cell = match survivor(before, new) {
            None => Some(new),
            Some(old) if old.is_like(new) => new.join_quickly(old, self.sites),
            Some(_) => None,
        };
        cell.map(|cell| store(cells, before, new, cell)).is_some()
    }

    /// It declines if the spill may hold a race. By then it has dropped only what `new` supersedes.
    #[inline(always)]
    pub(super) fn record_ordinary(&mut self, page: &mut Page, word: usize, new: Cell) -> bool {
        let mut is_ordered = true;
        page.update_spill(word, |old| {
            if old.bytes() & new.bytes() == 0 {
                return old;
            }
            is_ordered &= self.view.knows(old.epoch());
            match is_ordered && (new.is_write() || !old.is_write()) {
                true => old.without(new.bytes()),
                false => old,
            }
        });
        if !is_ordered {
            return false;
        }
        let (cells, mut cell) = (page.word(word), new);
        let before = cells.both();
        match survivor(before, new) {
            None => {}
            Some(old) if old.is_like(new) => cell = new.join(old, self.sites),
            Some(old) => page.spill(word, old.without(new.bytes())),
        }
        store(cells, before, new, cell);
        true
    }
}

/// The access in the cell that `new` is to take, if it has bytes that `new` has not.
#[inline(always)]
fn survivor([write, read]: [Cell; 2], new: Cell) -> Option<Cell> {
    let old = if new.is_write() { write } else { read };
    (old.bytes() & !new.bytes() != 0 && old.is_write() == new.is_write()).then_some(old)
}

/// Stores `cell`, which holds `new`. A write leaves its echo, unless a read of other bytes is there.
#[inline(always)]
fn store(cells: Word, [_, read]: [Cell; 2], new: Cell, mut cell: Cell) {
    if new.is_write() {
        cells.write.set(cell);
        let rest = read.bytes() & !new.bytes();
        if rest != 0 && !read.is_write() {
            cell = read.with_bytes(rest);
        }
    }
    cells.read.set(cell);
}

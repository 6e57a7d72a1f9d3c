//! The shortcuts for a plain access to an *ordinary* word: one with no object, hot atomic or plane,
//! whose cells hold plain accesses that happen before this one. Each does what the general code in
//! `word.rs` would, or declines.

use super::Thread;
use crate::cell::Cell;
use crate::shadow::{Page, Word};

impl Thread<'_> {
    #[inline(always)]
    pub(super) fn is_ordinary(&mut self, page: &Page, word: usize, cells: [Cell; 2]) -> bool {
        let [write, read] = cells;
        // An echo's epoch is that of the write.
        page.is_ordinary(word)
            && write.both_ordinary(read)
            && self.view.knows(write.epoch())
            && self.view.knows(read.epoch())
    }

    /// For a word with no spill. It declines if it would need one, and changes nothing then.
    #[inline(always)]
    pub(super) fn record_simply(&mut self, cells: Word, before: [Cell; 2], new: Cell) -> bool {
        let cell = match survivor(before, new) {
            None => new,
            Some(old) if old.is_like(new) => new.join(old, &self.detector.sites),
            Some(_) => return false,
        };
        store(cells, before, new, cell);
        true
    }

    /// It declines if the spill may hold a race. By then it has dropped only what `new` supersedes.
    #[inline(always)]
    pub(super) fn record_with_spill(
        &mut self,
        page: &mut Page,
        word: usize,
        before: [Cell; 2],
        new: Cell,
    ) -> bool {
        let cells = page.word(word);
        page.change_spill(|spill| {
            let mut is_ordered = true;
            spill.update(word, |old| {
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
            let mut cell = new;
            match survivor(before, new) {
                None => {}
                Some(old) if old.is_like(new) => cell = new.join(old, &self.detector.sites),
                Some(old) => spill.push(word, old.without(new.bytes())),
            }
            store(cells, before, new, cell);
            true
        })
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

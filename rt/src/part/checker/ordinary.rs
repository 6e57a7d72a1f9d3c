//! The shortcuts for a plain access to an *ordinary* word: one with no object, hot atomic or plane,
//! whose cells hold plain accesses that happen before this one. Each does what the general code in
//! `word.rs` would, or declines.

use std::ops::Range;

use super::Checker;
use crate::cell::Cell;
use crate::hint::rare;
use crate::shadow::{MANY, PAGE, Page, ReadCell, WORD, Word};

impl Checker<'_> {
    /// Records an access to a word whose read cell alone shows that it cannot race. It makes no call,
    /// and leaves the spill alone: so it declines a write that may supersede something there. A read
    /// that a later one has superseded does no harm there.
    #[inline(always)]
    pub(crate) fn try_simply(
        &self,
        cells: Word,
        has_spill: impl FnOnce() -> bool,
        new: Cell,
    ) -> bool {
        let read = cells.read_cell();
        if !read.is_last() || !self.view.recalls(read.epoch()) {
            return false;
        }
        let old = rival_for_cell(cells, read, new);
        if new.is_write() && old.bytes() != new.bytes() && has_spill() {
            return false;
        }
        let cell = match old.bytes() & !new.bytes() {
            0 => Some(new),
            _ if old.is_like(new) => new.join_quickly(old, self.sites),
            _ => None,
        };
        cell.map(|cell| store(cells, read, new, cell)).is_some()
    }

    /// [`try_ordinary`](Self::try_ordinary), with less code in line.
    #[inline(always)]
    pub(crate) fn try_member(&mut self, page: &mut Page, address: usize, new: Cell) -> bool {
        let has_spill = || page.spilled() >> (address % PAGE / WORD) & 1 != 0;
        self.try_simply(page.word_at(address), has_spill, new)
            || match new.is_write() {
                true => self.try_apart::<true>(page, address, new),
                false => self.try_apart::<false>(page, address, new),
            }
    }

    #[inline(never)]
    fn try_apart<const WRITE: bool>(&mut self, page: &mut Page, address: usize, new: Cell) -> bool {
        self.try_ordinary(page, address, new.plain::<WRITE>())
    }

    #[inline(always)]
    pub(crate) fn try_ordinary(&mut self, page: &mut Page, address: usize, new: Cell) -> bool {
        let word = address % PAGE / WORD;
        let cells = page.word(word);
        let read = cells.read_cell();
        let is_known = read.is_last() && self.view.recalls(read.epoch());
        if !is_known {
            rare();
            if !self.follows_all(page, word) {
                return false;
            }
        }
        let (old, mut cell) = (rival_for_cell(cells, read, new), new);
        let mut displaced = old.less(new.bytes());
        if !displaced.is_empty() && old.is_like(new) {
            (cell, displaced) = (new.join(old, self.sites), Cell::EMPTY);
        }
        if new.is_write() {
            if !displaced.is_empty() || page.spilled() >> word & 1 != 0 {
                page.exchange_spill(word, |old| old.less(new.bytes()), displaced);
            }
        } else if !read.is_last() {
            rare();
            self.spill_read(page, word, new, displaced);
        } else if !displaced.is_empty() {
            // Whoever follows the last read follows those that were left in the spill.
            let bytes = new.bytes() | displaced.bytes();
            let change = |old: Cell| if old.is_write() { old } else { old.less(bytes) };
            page.exchange_spill(word, change, displaced);
        }
        store(cells, read, new, cell);
        true
    }

    /// Lets a read that was not the last, and the `new` one, take the place of those that they follow.
    #[inline(never)]
    fn spill_read(&self, page: &mut Page, word: usize, new: Cell, displaced: Cell) {
        if displaced.is_empty() && page.spilled() >> word & 1 == 0 {
            return;
        }
        let gives_way = |old: Cell| {
            self.detector
                .epochs
                .is_up_to(old.epoch(), displaced.epoch())
                && self.view.may_forget(old, displaced, true)
        };
        let change = |old: Cell| match old.is_write() {
            true => old,
            false if old.bytes() & displaced.bytes() != 0 && gives_way(old) => {
                old.less(new.bytes() | displaced.bytes())
            }
            false => old.less(new.bytes()),
        };
        page.exchange_spill(word, change, displaced);
    }

    /// Whether the word is ordinary, and all its accesses happen before the next one.
    #[inline(never)]
    fn follows_all(&mut self, page: &mut Page, word: usize) -> bool {
        let (write, read) = page.word(word).cells();
        if read.is_last() {
            return self.view.knows(read.epoch());
        }
        // An echo's epoch is that of the write.
        page.is_ordinary(word)
            && read.is_ordinary()
            && write.is_ordinary()
            && self.view.knows(write.epoch())
            && self.view.knows(read.epoch())
            && page.all_spilled(word, |old| self.view.knows(old.epoch()))
    }

    /// Records an access to whole words, for as long as their read cells alone show that it cannot
    /// race. If it writes, they have no spill. Returns the first that it has not done.
    #[inline(always)]
    pub(super) fn record_whole<const WRITE: bool>(
        &self,
        page: &Page,
        words: Range<usize>,
        new: Cell,
    ) -> usize {
        if words.len() >= MANY && self.try_all::<WRITE>(page, words.clone(), new) {
            return words.end;
        }
        let mut known = ReadCell::EMPTY.last_if(true);
        for (word, cells) in words.clone().zip(page.words(words.clone())) {
            if !self.try_whole::<WRITE>(cells, &mut known, new) {
                return word;
            }
        }
        words.end
    }

    /// The same in one go, if all were last used in one epoch.
    #[inline(never)]
    fn try_all<const WRITE: bool>(&self, page: &Page, words: Range<usize>, new: Cell) -> bool {
        let [first, last] = [words.start, words.end - 1].map(|word| page.word(word).read_cell());
        let are_alike = last.is_last_like(first)
            && self.view.recalls(first.epoch())
            && page.are_last_like(words.clone(), first);
        match WRITE {
            _ if !are_alike => {}
            true => page.fill(words, new),
            false => page.fill_reads(words, ReadCell::of(new).last_if(true)),
        }
        are_alike
    }

    /// The same for one word. `known` is the last read cell that has passed.
    #[inline(always)]
    pub(super) fn try_whole<const WRITE: bool>(
        &self,
        cells: Word,
        known: &mut ReadCell,
        new: Cell,
    ) -> bool {
        let read = cells.read_cell();
        if !read.is_last_like(*known) {
            if !read.is_last() || !self.view.recalls(read.epoch()) {
                rare();
                return false;
            }
            *known = read;
        }
        match WRITE {
            true => cells.set((new, ReadCell::beside(new))),
            false => cells.set_read(ReadCell::of(new).last_if(true)),
        }
        true
    }
}

/// The access in the cell that `new` is to take.
#[inline(always)]
fn rival_for_cell(cells: Word, read: ReadCell, new: Cell) -> Cell {
    match new.is_write() {
        true => cells.write().get(),
        false => read.ordinary_access(),
    }
}

/// Stores `cell`, which holds `new`. A write leaves its echo, unless a read of other bytes is there.
#[inline(always)]
fn store(cells: Word, read: ReadCell, new: Cell, cell: Cell) {
    if !new.is_write() {
        return cells.set_read(ReadCell::of(cell).last_if(true));
    }
    let rest = read.ordinary_access().without(new.bytes());
    let read = match rest.is_empty() {
        true if new.is_freed() => ReadCell::EMPTY,
        true => ReadCell::echo(cell).last_if(true),
        false => ReadCell::of(rest).last_if(rest.epoch() == new.epoch()),
    };
    cells.set((cell, read));
}

#[cfg(test)]
mod tests {
    use crate::{Config, Detector, Release};

    const WORD: usize = 0x1000;

    #[test]
    fn no_order_of_accesses_to_two_fields_makes_the_spill_grow() {
        let detector = Detector::new(Config::default());
        let mut thread = detector.attach();
        thread.enter(0x90);
        // The digits of a round's number are its steps, which it repeats.
        for round in (0..5_usize.pow(7)).step_by(7) {
            for step in (0..8).flat_map(|_| 0..7) {
                match round / 5_usize.pow(step) % 5 {
                    half @ 0..2 => thread.read(WORD + 4 * half, 4, 0x10),
                    2 => thread.write(WORD, 4, 0x20),
                    3 => thread.renew(WORD..WORD + 8),
                    _ => thread.release(&mut Release::default()),
                }
            }
            let mut length = 0;
            (detector.shadow().lock(WORD)).update_spill(0, |cell| (length += 1, cell).1);
            assert!(length <= 6, "{length} cells after round {round}");
            detector.forget(WORD..WORD + 8);
        }
    }
}

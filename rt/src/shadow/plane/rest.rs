//! The reads in a plane that are not the latest of one word.

use super::{PAGES, page_of};
use crate::cell::Cell;
use crate::shadow::runs::Runs;
use crate::shadow::spill::Spill;
use crate::shadow::{PAGE, Span, WORD, set_bits};

#[repr(C)]
pub(super) struct Rests {
    /// The last read that has lost its place, with its address, on its way to the older ones. The
    /// next reads of the word often cover it before it gets there.
    in_hand: (usize, Cell),
    pages: [Rest; PAGES],
}

impl Rests {
    #[inline(always)]
    pub(super) fn page(&mut self, address: usize) -> &mut Rest {
        &mut self.pages[page_of(address)]
    }

    /// The hand must be empty.
    #[inline(always)]
    pub(super) fn take_up(&mut self, address: usize, cell: Cell) {
        self.in_hand = (address, cell);
    }

    /// Empties the hand, given the `latest` read at an address.
    #[inline(always)]
    pub(super) fn set_down(&mut self, latest: impl FnOnce(usize) -> Cell) {
        let (address, cell) = self.in_hand;
        if !cell.is_empty() {
            self.in_hand.1 = Cell::EMPTY;
            let rest = cell.without(latest(address).bytes());
            if !rest.is_empty() {
                self.page(address).add_older(address, rest);
            }
        }
    }

    /// Empties the hand, if it holds a read of this page.
    pub(super) fn set_down_in(&mut self, start: usize) {
        if page_of(self.in_hand.0) == page_of(start) {
            self.set_down(|_| Cell::EMPTY);
        }
    }
}

/// Those of one page.
#[derive(Default)]
pub(super) struct Rest {
    /// A read of all its words.
    whole: Cell,
    more: Option<Box<More>>,
}

#[derive(Default)]
struct More {
    runs: Runs,
    /// They come in the order in which they were made.
    older: Option<Box<Spill>>,
    aside: Option<Box<Spill>>,
}

fn add_to(
    spill: &mut Option<Box<Spill>>,
    address: usize,
    cell: Cell,
    supersedes: impl Fn(Cell) -> bool,
) {
    let (spill, word) = (
        spill.get_or_insert_with(Spill::boxed),
        address % PAGE / WORD,
    );
    let change = |old: Cell| old.less(u8::from(supersedes(old)) * cell.bytes());
    spill.exchange(word, change, cell);
}

impl Rest {
    fn more(&mut self) -> &mut More {
        self.more.get_or_insert_default()
    }

    #[inline(never)]
    pub(super) fn add_older(&mut self, address: usize, cell: Cell) {
        add_to(&mut self.more().older, address, cell, |_| true);
    }

    pub(super) fn add_aside(&mut self, at: usize, cell: Cell, supersedes: impl Fn(Cell) -> bool) {
        add_to(&mut self.more().aside, at, cell, supersedes);
    }

    pub(super) fn bytes_aside(&mut self, address: usize, counts: impl Fn(Cell) -> bool) -> u8 {
        let mut bytes = 0;
        if let Some(aside) = self.more.as_mut().and_then(|more| more.aside.as_mut()) {
            aside.update(address % PAGE / WORD, |cell| {
                bytes |= u8::from(counts(cell)) * cell.bytes();
                cell
            });
        }
        bytes
    }

    pub(super) fn add_run(&mut self, words: u64, cell: Cell) {
        if let Some(more) = &mut self.more {
            more.runs.update(|_, old| old & !words);
        }
        match words {
            u64::MAX => self.whole = cell,
            _ => self.more().runs.add(cell, words),
        }
    }

    pub(super) fn has_run(&self, words: u64, cell: Cell) -> bool {
        let is_in = |more: &More| words & !more.runs.words(|old| old.covers(cell)) == 0;
        self.whole.covers(cell) || self.more.as_deref().is_some_and(is_in)
    }

    /// Keeps the reads that `stay`. Each is shown with its words.
    pub(super) fn retain(&mut self, mut stays: impl FnMut(Cell, u64) -> bool) {
        if !self.whole.is_empty() && !stays(self.whole, u64::MAX) {
            self.whole = Cell::EMPTY;
        }
        let Some(more) = &mut self.more else { return };
        (more.runs).update(|cell, words| u64::from(stays(cell, words)) * words);
        for spill in more.older.iter_mut().chain(&mut more.aside) {
            for word in set_bits(spill.words()) {
                spill.update(word, |cell| match stays(cell, 1 << word) {
                    true => cell,
                    false => Cell::EMPTY,
                });
            }
        }
    }

    /// Takes out the reads of `span`. Returns the words that still have one.
    pub(super) fn take(&mut self, span: Span, mut taken: impl FnMut(usize, Cell)) -> u64 {
        let whole = std::mem::take(&mut self.whole);
        if !whole.is_empty() {
            self.more().runs.add(whole, u64::MAX);
        }
        let Some(more) = &mut self.more else { return 0 };
        let mut left = more.runs.take(span, &mut taken);
        for spill in more.older.iter_mut().chain(&mut more.aside) {
            for word in set_bits(spill.words() & span.word_bits()) {
                let bytes = span.bytes(word);
                spill.update(word, |cell| cell.take(bytes, |part| taken(word, part)));
            }
            left |= spill.words();
        }
        if left == 0 {
            self.more = None;
        }
        left
    }
}

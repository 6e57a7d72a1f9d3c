//! How an access that is recorded aside changes the record of a word.
//!
//! It takes the general way, where [`View::check`](crate::part::view::View::check) lets it
//! supersede only its own class. What it displaces goes into the spill.

use std::ops::Range;

use racewatch_abi::shadow::stamp;

use super::Checker;
use crate::cell::Cell;
use crate::epoch::Epoch;
use crate::screen::Class;
use crate::shadow::{PAGE, Page, Plane, ReadCell, Span, WORD, bytes_of, is_in_page, pieces};

/// What a write of a whole chunk does with the cell of the untouched pages.
#[derive(PartialEq, Eq)]
pub(super) enum Fill {
    Replaced,
    /// The write is not recorded there.
    Kept,
    /// Both are needed, so the pages must be touched.
    Spread,
}

impl Checker<'_> {
    /// The hit test, for an access in the mirror `epoch`.
    #[inline(always)]
    pub(crate) fn hits_aside<const WRITE: bool>(&self, range: &Range<usize>, epoch: Epoch) -> bool {
        let has_read = |plane: &Plane| {
            pieces(range.clone(), WORD).all(|part| {
                let read = plane.bytes_aside(part.start, |it| it.epoch() == epoch);
                bytes_of(part.start, part.len()) & !read == 0
            })
        };
        (self.shadow.map()).hits_all::<WRITE>(range.clone(), stamp(epoch.0))
            || !WRITE && is_in_page(range) && self.plane(range.start).is_some_and(has_read)
    }

    pub(crate) fn read_aside(&mut self, range: Range<usize>, new: Cell) {
        for range in pieces(range, PAGE) {
            self.record_aside(&mut self.shadow.lock(range.start), Span::new(&range), new);
        }
    }

    #[inline(never)]
    pub(super) fn record_aside(&mut self, page: &mut Page, span: Span, new: Cell) {
        if page.complex() & span.word_bits() != 0 {
            self.prepare(page, span, new);
        }
        for word in span.words() {
            self.record_word(page, word, new.with_bytes(span.bytes(word)));
            let read = page.word(word).read_cell().access();
            if new.is_freed() && !read.is_empty() {
                // In its cell it would let a use after the free hit.
                page.spill(word, read);
                page.word(word).set_read(ReadCell::EMPTY);
            }
        }
    }

    /// Checks an access to a freed word. The free stays, so that each use after it is found. If that
    /// finding may be kept out, the word's other races are looked for too.
    #[cold]
    pub(super) fn use_after_free(&mut self, page: &mut Page, word: usize, free: Cell, new: Cell) {
        let address = page.start + word * WORD;
        self.view.conflict(address, free.with_bytes(new.bytes()));
        if self.view.class_of(free).is_some() {
            page.update_spill(word, |old| self.view.check(address, old, new));
            page.spill(word, new);
        }
    }

    pub(super) fn fate_of_fill(&self, fill: Cell, new: Cell) -> Fill {
        let (old, own) = (self.view.class_of(fill), self.view.class_of(new));
        // A write whose races are only counted is not worth the memory of all the pages.
        let both = match own {
            Some(Class::HIDDEN) => Fill::Kept,
            _ => Fill::Spread,
        };
        match (old, own) {
            (None, _) if fill.is_freed() => Fill::Kept,
            _ if fill.is_freed() => both,
            (_, None) | (Some(Class::HIDDEN), _) => Fill::Replaced,
            _ if fill.is_empty() || fill.epoch() == new.epoch() => Fill::Replaced,
            _ => both,
        }
    }
}

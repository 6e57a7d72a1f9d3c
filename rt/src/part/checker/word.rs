//! How an access changes the record of one word.
//!
//! A word remembers every access that could still be the earlier side of a race: in its cells, in
//! the page's spill, or in the readers' planes. One is forgotten, byte by byte, only when a later
//! one that is as strong happens after it, and would have its races reported. Check and change are
//! one step under the page's lock, so of two simultaneous accesses one sees the other.

use std::ops::Range;

use racewatch_events::AccessKind;

use super::Checker;
use crate::cell::Cell;
use crate::shadow::{Fate, PAGE, Page, ReadCell, Span, WORD};

impl Checker<'_> {
    /// Checks and records an access to some bytes of a locked page.
    #[inline(never)]
    pub(crate) fn record_span(&mut self, page: &mut Page, span: Span, new: Cell) {
        if self.view.is_aside(new) {
            self.record_aside(page, span, new);
        } else if new.is_atomic() {
            self.prepare(page, span, new);
            for word in span.words() {
                self.record_word(page, word, new.with_bytes(span.bytes(word)));
            }
        } else if new.is_write() {
            self.record_plain_span::<true>(page, span, new);
        } else {
            self.record_plain_span::<false>(page, span, new);
        }
    }

    /// The same for a plain access or a free that is not aside.
    #[inline(always)]
    pub(crate) fn record_plain_span<const WRITE: bool>(
        &mut self,
        page: &mut Page,
        span: Span,
        new: Cell,
    ) {
        if page.has_special(span) {
            self.prepare_specially(page, span, new);
        }
        let (mut word, end) = (span.start / WORD, span.end / WORD);
        let mut tail = !(u8::MAX << (span.end % WORD));
        if span.start % WORD != 0 {
            let head = u8::MAX << (span.start % WORD);
            if word < end {
                self.record_part::<WRITE>(page, word, new.with_bytes(head));
                word += 1;
            } else {
                tail &= head;
            }
        }
        while word < end {
            let limit = match WRITE && page.spilled() != 0 {
                true => end.min(word + (page.spilled() >> word).trailing_zeros() as usize),
                false => end,
            };
            word = self.record_whole::<WRITE>(page, word..limit, new);
            if word < end {
                word = self.record_alike::<WRITE>(page, word..end, new);
            }
        }
        if tail != 0 {
            self.record_part::<WRITE>(page, end, new.with_bytes(tail));
        }
    }

    #[inline(never)]
    fn record_part<const WRITE: bool>(&mut self, page: &mut Page, word: usize, new: Cell) {
        let new = new.plain_or_free::<WRITE>();
        if !self.try_ordinary(page, word * WORD, new) {
            self.record_any::<WRITE>(page, word, new);
        }
    }

    #[inline(never)]
    fn record_any<const WRITE: bool>(&mut self, page: &mut Page, word: usize, new: Cell) {
        self.record_word(page, word, new.plain_or_free::<WRITE>());
    }

    /// Checks and records an access to the first of some whole words, and goes on while that is the
    /// same work. Returns the first that it has not done.
    #[inline(never)]
    fn record_alike<const WRITE: bool>(
        &mut self,
        page: &mut Page,
        words: Range<usize>,
        new: Cell,
    ) -> usize {
        let (word, cells) = (words.start, page.word(words.start));
        let (before, simple) = (cells.cells(), (page.complex() >> word).trailing_zeros());
        self.record_part::<WRITE>(page, word, new);
        let after = cells.cells();
        // Only an access with no race leaves its read cell the last, or a free in an empty word.
        if simple == 0 || !after.1.is_last() && before != (Cell::EMPTY, ReadCell::EMPTY) {
            return word + 1;
        }
        let rest = page.words(word + 1..words.end.min(word + simple as usize));
        let alike = rest.take_while(|cells| cells.cells() == before);
        word + 1
            + match WRITE {
                true => alike.map(|cells| cells.set(after)).count(),
                false => alike.map(|cells| cells.set_read(after.1)).count(),
            }
    }

    #[inline(never)]
    fn prepare_specially(&mut self, page: &mut Page, span: Span, new: Cell) {
        self.prepare(page, span, new);
    }

    /// Checks and records a plain access within one word.
    #[inline(always)]
    pub(crate) fn record_complex(
        &mut self,
        page: &mut Page,
        address: usize,
        size: usize,
        new: Cell,
    ) {
        self.prepare(page, Span::new(&(address..address + size)), new);
        self.record_word(page, address % PAGE / WORD, new);
    }

    #[inline(always)]
    pub(super) fn prepare(&mut self, page: &mut Page, span: Span, new: Cell) {
        let (start, view) = (page.start, &mut self.view);
        let check =
            |word, old| view.check(start + word * WORD, old, new.with_bytes(span.bytes(word)));
        page.cool_for(span, Fate::under(new), check);
        let objects = page.existing_extra().map_or(0, |it| it.objects.words());
        if new.is_write() && (objects | page.shared()) & span.word_bits() != 0 {
            self.prepare_write(page, span, new);
        }
    }

    /// Does a write's work on the sync objects and the planes.
    #[inline(never)]
    fn prepare_write(&mut self, page: &mut Page, span: Span, new: Cell) {
        match page.existing_extra() {
            Some(extra) if new.is_freed() => extra.objects.remove_all(span),
            Some(extra) if new.is_plain_write() => extra.objects.overwrite(span),
            _ => {}
        }
        let (start, mut kept) = (page.start, Vec::new());
        page.take_shared_reads(span, |word, read| {
            let rest = self.view.check(start + word * WORD, read, new);
            if !rest.is_empty() {
                kept.push((word, rest));
            }
        });
        for (word, read) in kept {
            page.spill(word, read);
        }
    }

    /// Checks and records any access. One to a complex word must have been prepared.
    #[inline(always)]
    pub(super) fn record_word(&mut self, page: &mut Page, word: usize, new: Cell) {
        let (address, cells) = (page.start + word * WORD, page.word(word));
        let [mut write, read] = cells.both();
        if write.is_freed() && write.bytes() & new.bytes() == 0 {
            // A carved block was freed, and its neighbour needs the word.
            write = Cell::EMPTY;
            cells.write().set(write);
        } else if write.is_freed() {
            return self.use_after_free(page, word, write, new);
        }
        // A header is no access.
        let write = if write.is_empty() { Cell::EMPTY } else { write };
        let mut write = self.view.check(address, write, new);
        let mut read = self.view.check(address, read, new);

        let mut is_shared = page.shared() >> word & 1 != 0;
        let (sites, mut displaced) = (self.sites, Cell::EMPTY);
        if let Some(extra) = page.existing_extra() {
            if new.is_freed() {
                extra.hot.renew(word);
            }
            (extra.spill).update(word, |old| self.view.check(address, old, new));
        }
        if new.is_write() {
            (write, displaced) = new.displace(write, sites);
            cells.write().set(write);
        } else if !is_shared && (new.is_atomic() || !self.is_concurrent_plain_read(read)) {
            (read, displaced) = new.displace(read, sites);
        } else {
            page.share(1 << word);
            is_shared = true;
            if new.is_atomic() || !self.share(page, word, new) {
                displaced = new;
            }
        }
        if !displaced.is_empty() {
            page.extra().spill.push(word, displaced);
        }
        cells.set_read(match is_shared {
            true => ReadCell::shared(read, self.is_settled_by(page, word, write)),
            false if read.is_empty() && new.kind() == AccessKind::Write => ReadCell::echo(write),
            false => ReadCell::of(read),
        });
        page.settle();
    }

    /// Whether all the word's other writes are known to happen before `write`.
    fn is_settled_by(&self, page: &mut Page, word: usize, write: Cell) -> bool {
        let Some(extra) = page.existing_extra() else {
            return true;
        };
        let epochs = &self.detector.epochs;
        let mut is_settled = extra.hot.words() >> word & 1 == 0;
        extra.spill.update(word, |old| {
            is_settled &= !old.is_write() || epochs.is_up_to(old.epoch(), write.epoch());
            old
        });
        is_settled
    }

    #[inline(always)]
    fn is_concurrent_plain_read(&mut self, read: Cell) -> bool {
        !read.is_empty() && read.is_plain_read() && !self.view.knows(read.epoch())
    }
}

//! How an access changes the record of one word.
//!
//! A word remembers every access that could still be the earlier side of a race: in its cells, in
//! the page's spill, or in the readers' planes. One is forgotten, byte by byte, only when a later
//! one that is as strong happens after it, and would have its races reported. Check and change are
//! one step under the page's lock, so of two simultaneous accesses one sees the other.

use std::ops::Range;

use super::Checker;
use crate::cell::Cell;
use crate::shadow::{Extra, Fate, PAGE, Page, Span, WORD};

impl Checker<'_> {
    /// Checks and records an access to some bytes of a locked page.
    #[inline(always)]
    pub(crate) fn record_span(&mut self, page: &mut Page, span: Span, new: Cell) {
        if self.view.is_aside(new) {
            return self.record_aside(page, span, new);
        }
        if page.complex() & span.word_bits() != 0 {
            self.prepare(page, span, new);
        }
        let Range {
            start: mut word,
            end,
        } = span.words();
        let (whole_end, complex) = (span.end / WORD, page.complex());
        while word < end {
            let (cells, new) = (page.word(word), new.with_bytes(span.bytes(word)));
            let (before, ahead) = (cells.both(), complex >> word);
            let is_ordinary = !new.is_atomic() && page.is_ordinary(word) && self.follows(before);
            if !is_ordinary || ahead & 1 != 0 || !self.record_simply(cells, before, new) {
                self.record_any_word(page, word, new, is_ordinary);
            } else if new.bytes() == u8::MAX {
                // Whole words with the same cells end up with the same cells too.
                let (after, limit) = (cells.both(), word + ahead.trailing_zeros() as usize);
                let rest = page.words(word + 1..limit.min(whole_end));
                for cells in rest.take_while(|cells| cells.both() == before) {
                    cells.set_both(after);
                    word += 1;
                }
            }
            word += 1;
        }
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
        let concerned = |extra: &mut Extra| extra.objects.words() | extra.shared;
        if new.is_write() && page.existing_extra().map_or(0, concerned) & span.word_bits() != 0 {
            self.prepare_write(page, span, new);
        }
    }

    /// Does a write's work on the sync objects and the planes.
    #[inline(never)]
    fn prepare_write(&mut self, page: &mut Page, span: Span, new: Cell) {
        let objects = &mut page.extra().objects;
        if new.is_freed() {
            objects.remove_all(span);
        } else if new.is_plain_write() {
            objects.overwrite(span);
        }
        let (start, mut kept) = (page.start, Vec::new());
        page.take_shared_reads(span, |word, read| {
            let rest = self.view.check(start + word * WORD, read, new);
            if !rest.is_empty() {
                kept.push((word, rest));
            }
        });
        for (word, read) in kept {
            page.extra().spill.push(word, read);
        }
    }

    /// Has the code of `record_word` once for each common kind.
    #[inline(never)]
    fn record_any_word(&mut self, page: &mut Page, word: usize, new: Cell, is_ordinary: bool) {
        if is_ordinary && self.record_ordinary(page, word, new) {
            return;
        }
        if new.is_plain_read() {
            self.record_word(page, word, new.plain::<false>());
        } else if new.is_plain_write() && !new.is_freed() {
            self.record_word(page, word, new.plain::<true>());
        } else {
            self.record_word(page, word, new);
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
            cells.write.set(write);
        } else if write.is_freed() {
            return self.use_after_free(page, word, write, new);
        }
        // Echoes, marks and headers are no accesses.
        let access = |cell: Cell| if cell.is_empty() { Cell::EMPTY } else { cell };
        let (write, read) = (access(write), access(read));
        let read = if read.is_write() { Cell::EMPTY } else { read };
        let mut write = self.view.check(address, write, new);
        let mut read = self.view.check(address, read, new);

        let (mut shared, mut spilled_write) = (false, false);
        if let Some(extra) = page.existing_extra() {
            shared = extra.shared >> word & 1 != 0;
            spilled_write = extra.hot.words() >> word & 1 != 0;
            if new.is_freed() {
                extra.hot.renew(word);
            }
            extra.spill.update(word, |old| {
                let rest = self.view.check(address, old, new);
                spilled_write |= rest.is_write();
                rest
            });
        }
        let sites = self.sites;
        let mut displaced = Cell::EMPTY;
        if new.is_write() {
            (write, displaced) = new.displace(write, sites);
            spilled_write |= displaced.is_write();
            cells.write.set(write);
        } else if new.is_atomic() && shared {
            displaced = new;
        } else if new.is_atomic() || !(shared || self.is_concurrent_plain_read(read)) {
            (read, displaced) = new.displace(read, sites);
        } else {
            self.share(page, word, read, new);
            shared = true;
        }
        if !displaced.is_empty() {
            page.extra().spill.push(word, displaced);
        }
        cells.read.set(match (shared, spilled_write) {
            (true, false) => Cell::shared(write.epoch()),
            (true, true) => Cell::SHARED_SPILLED,
            _ if read.is_empty() && new.is_plain_write() => write,
            _ => read,
        });
        page.settle();
    }

    #[inline(always)]
    fn is_concurrent_plain_read(&mut self, read: Cell) -> bool {
        !read.is_empty() && read.is_plain_read() && !self.view.knows(read.epoch())
    }
}

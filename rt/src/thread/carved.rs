//! The blocks that the program's own allocator carves out of its memory.
//!
//! The allocator is checked as any code is, but it may touch freed blocks, and the words in which it
//! keeps its links are its own again. A block has no header, and may share its first and last word
//! with a neighbour. A free takes a word's cells, so it lasts in such a word only until a
//! neighbour is used.

use std::ops::Range;

use racewatch_events::AccessKind;

use super::Thread;
use crate::cell::Cell;
use crate::detector::Detector;
use crate::part::ignored::Ignore;
use crate::shadow::{PAGE, Page, ReadCell, Span, WORD, bytes_of, pieces};

/// A longer write to a freed block only fills it, and is not taken for links.
const LONGEST_LINKS: usize = 64;

/// The part of a block in its first word, the whole words after that, and the part in its last word.
fn parts(block: &Range<usize>) -> [Range<usize>; 3] {
    let second = (block.start + 1).next_multiple_of(WORD).min(block.end);
    let last = ((block.end - 1) / WORD * WORD).max(second);
    [block.start..second, second..last, last..block.end]
}

/// Ends the free of the word at `address`, and returns it.
fn revive(page: &Page, address: usize) -> Option<Cell> {
    let word = page.word(address % PAGE / WORD);
    let free = Some(word.write().get()).filter(|it| it.is_freed())?;
    word.set((Cell::EMPTY, ReadCell::EMPTY));
    Some(free)
}

impl Detector {
    /// Starts the life of a block, which is not empty, if no thread can be charged with that.
    pub fn carve_unseen(&self, block: Range<usize>) {
        for part in parts(&block) {
            match part.len() {
                0 => {}
                WORD.. => self.forget(part),
                _ => _ = revive(&self.shadow().lock(part.start), part.start),
            }
        }
    }
}

impl Thread<'_> {
    /// Says that the thread enters or leaves the allocator. Calls nest.
    pub fn count_allocator(&mut self, enters: bool) {
        self.allocator_depth = match enters {
            true => self.allocator_depth + 1,
            false => self.allocator_depth.saturating_sub(1),
        };
    }

    /// Whether the thread is in the allocator.
    pub fn is_in_allocator(&self) -> bool {
        self.allocator_depth > 0
    }

    /// Starts the life of a block that is not empty, as a write of all of it. Its ends are checked,
    /// which finds an allocator that passes it from thread to thread with no edge.
    pub fn carve(&mut self, block: Range<usize>, pc: usize) {
        if self.ignored.has(Ignore::Accesses) {
            return self.detector.carve_unseen(block);
        }
        let new = self.log_access(block.start, block.len(), AccessKind::Allocate, pc);
        let [first, middle, last] = parts(&block);
        for end in [first, last].into_iter().filter(|it| !it.is_empty()) {
            let (mut page, view) = (self.shadow.lock(end.start), &mut self.checker.view);
            let own = bytes_of(end.start, end.len());
            let free = revive(&page, end.start).map(|it| it.with_bytes(it.bytes() & own));
            if let Some(free) = free.filter(|it| !it.is_empty() && !view.follows(it.epoch())) {
                view.conflict(end.start / WORD * WORD, free);
            }
            self.checker.record_span(&mut page, Span::new(&end), new);
        }
        self.shadow.replace(middle, new);
        self.report(AccessKind::Allocate, block.len(), pc);
    }

    /// Ends the life of a block that is not empty, as [`free`](Self::free) does.
    pub fn free_carved(&mut self, block: Range<usize>, pc: usize) {
        self.sweeps.count_free();
        if self.ignored.has(Ignore::Accesses) {
            return;
        }
        let first = self
            .shadow
            .lock(block.start)
            .word(block.start / WORD)
            .write()
            .get();
        if first.is_freed() && first.bytes() & bytes_of(block.start, 1) != 0 {
            self.checker.view.conflict(block.start / WORD * WORD, first);
            return self.report(AccessKind::Free, block.len(), pc);
        }
        let free = self.log_access(block.start, block.len(), AccessKind::Free, pc);
        let start = block.start.next_multiple_of(WORD).min(block.end);
        let whole = start..(block.end / WORD * WORD).max(start);
        for end in [block.start..whole.start, whole.end..block.end] {
            pieces(end, WORD).for_each(|end| self.free_in_word(end, free, pc));
        }
        self.checker.write_range(whole, free);
        self.report(AccessKind::Free, block.len(), pc);
    }

    fn free_in_word(&mut self, bytes: Range<usize>, free: Cell, pc: usize) {
        let write = self.log_access(bytes.start, bytes.len(), AccessKind::Write, pc);
        let (mut page, span) = (self.shadow.lock(bytes.start), Span::new(&bytes));
        self.checker.record_span(&mut page, span, write);
        let word = span.start / WORD;
        if page.is_ordinary(word) {
            let (cells, own) = (page.word(word), span.bytes(word));
            let others = cells.both().map(|cell| cell.without(own));
            for cell in others.into_iter().filter(|it| !it.is_empty()) {
                page.spill(word, cell);
            }
            cells.set((free.with_bytes(own), ReadCell::EMPTY));
        }
    }

    /// Drops the current access's uses after free, if the allocator makes it and follows the free.
    #[cold]
    pub(super) fn excuse_allocator(&mut self, kind: AccessKind, size: usize, pc: usize) {
        if matches!(kind, AccessKind::Free | AccessKind::Allocate) {
            return;
        }
        let excused = self.checker.view.excuse_frees();
        if kind.only_reads() || size > LONGEST_LINKS {
            return;
        }
        for words in excused {
            let cell = match kind {
                AccessKind::AtomicWrite => Cell::EMPTY,
                _ => self.log_access(words.start, words.len(), kind, pc),
            };
            for address in words.step_by(WORD) {
                let page = self.shadow.lock(address);
                if revive(&page, address).is_some() {
                    page.word(address / WORD).write().set(cell);
                }
            }
        }
    }
}

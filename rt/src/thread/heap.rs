//! Allocating and freeing.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use racewatch_abi::shadow::REGION_SHIFT;
use racewatch_events::AccessKind;

use super::Thread;
use crate::cell::{Cell, Header};
use crate::detector::Detector;
use crate::part::ignored::Ignore;
use crate::shadow::{PAGE, Span, WORD, pieces};

/// How many frames of an allocation are kept.
const FRAMES: usize = 40;
const FRAMES_WHEN_CROWDED: usize = 12;

impl Thread<'_> {
    /// Starts the life of a heap block: all that was known of its bytes gives way, unchecked, to a
    /// write by this thread. So reuse of an address makes neither a race nor an edge.
    ///
    /// `start` is a multiple of 8, and the 8 bytes before it are the allocator's.
    pub fn allocate(&mut self, start: usize, size: usize, pc: usize) {
        debug_assert!(start % WORD == 0);
        let before = start - WORD;
        let place = self.shadow.region(before).place(before);
        place.prefetch::<true>();
        let frames = match self.detector.depot.is_crowded() {
            false => FRAMES,
            true => FRAMES_WHEN_CROWDED,
        };
        let header = Header {
            epoch: self.epoch(),
            stack: self.log.keep_stack(pc, frames),
            size,
        };
        if size > self.detector.largest_block.load(Relaxed) {
            self.detector.largest_block.fetch_max(size, Relaxed);
        }
        let new = match self.ignored.has(Ignore::Accesses) {
            false => self.log_access(start, size, AccessKind::Allocate, pc),
            true => Cell::EMPTY,
        };
        let end = start + size.next_multiple_of(WORD);

        let first_page = before..end.min((before | (PAGE - 1)) + 1);
        let mut page = place.lock().open(before);
        page.replace(Span::new(&first_page), new);
        page.word(before / WORD).set_header(header);
        drop(page);
        if first_page.end < end {
            self.shadow.replace(first_page.end..end, new);
        }
    }

    /// A write of a range that may be huge, less those parts of it that have no shadow memory.
    pub fn write_where_used(&mut self, range: Range<usize>, pc: usize) {
        for part in pieces(range, 1 << REGION_SHIFT) {
            if self.shadow.existing_region(part.start).is_some() {
                // An allocator may give back the blocks that it has carved, from anywhere.
                self.count_allocator(true);
                // Even if it hits: it must leave the cells so that they can be given back.
                self.miss::<true>(part.start, part.len(), pc);
                self.count_allocator(false);
            }
        }
    }

    /// Ends the life of a heap block, as a write of all of it. Until its bytes are allocated or
    /// forgotten, each access to them is a use after free.
    pub fn free(&mut self, start: usize, pc: usize) {
        let Some(Header { size, .. }) = self.shadow.header(start) else {
            return;
        };
        self.sweeps.count_free();
        if self.ignored.has(Ignore::Accesses) {
            return;
        }
        let mut first = self.shadow.peek(start).write().get();
        if first.is_empty() {
            first = self.shadow.lock(start).word(start / WORD).write().get();
        }
        if size > 0 && first.is_freed() {
            // Kept out of the history, where it would pass for the first free.
            self.checker.view.conflict(start, first);
            return self.report(AccessKind::Free, size, pc);
        }
        let new = self.log_access(start, size, AccessKind::Free, pc);
        let range = start..start + size.next_multiple_of(WORD);
        match self.checker.view.is_aside(new) {
            true => self.checker.write_range(range, new),
            false => self.checker.record_range::<true>(range, new),
        }
        if self.checker.view.has_conflicts() {
            // Those are of blocks that the program's own allocator has carved out of this one.
            self.checker.view.excuse_frees();
            self.report(AccessKind::Free, size, pc);
        }
    }
}

/// What is known of a freed block, while its addresses are not the program's.
pub struct FreedBlock {
    start: usize,
    header: Header,
    free: Cell,
}

impl Detector {
    /// The block at `start`, if it is marked as freed.
    pub fn freed_block(&self, start: usize) -> Option<FreedBlock> {
        let header = self.shadow().header(start)?;
        let free = self.shadow().lock(start).word(start / WORD).write().get();
        free.is_freed().then_some(FreedBlock {
            start,
            header,
            free,
        })
    }

    /// Marks a block as freed again, after it was forgotten.
    pub fn mark_freed(
        &self,
        FreedBlock {
            start,
            header,
            free,
        }: FreedBlock,
    ) {
        let (shadow, before) = (self.shadow(), start - WORD);
        shadow.replace(start..start + header.size.next_multiple_of(WORD), free);
        shadow.lock(before).word(before / WORD).set_header(header);
    }
}

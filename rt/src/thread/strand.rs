//! Strands: threads of the detector for work that has no system thread of its own, such as a task
//! or a request to the kernel.

use std::ops::Range;

use super::{Origin, Thread};
use crate::cell::Cell;
use crate::shadow::{PAGE, Span, pieces};

impl Thread<'_> {
    /// Creates a thread that nothing happens before, and that shares this one's machine stack.
    /// Reports say that it was spawned at `origin`.
    pub fn strand(&self, Origin(parent, stack): Origin) -> Self {
        let mut strand = Self::new(self.detector, Some((parent, stack)));
        strand.stack = self.stack.clone();
        strand
    }

    /// Whether an access of this thread to a word of `range` is remembered.
    pub fn has_accessed(&self, range: Range<usize>) -> bool {
        let is_own =
            |cell: Cell| !cell.is_empty() && self.detector.epochs.owner(cell.epoch()) == self.id();
        let is_used = |piece: &Range<usize>| {
            let region = self.shadow.existing_region(piece.start);
            region.is_some_and(|it| !it.chunk(piece.start).is_blank(piece.start))
        };
        pieces(range, PAGE).filter(is_used).any(|piece| {
            let (mut page, span) = (self.shadow.lock(piece.start), Span::new(&piece));
            page.cool(span);
            page.end_sharing(span);
            span.words().any(|word| {
                let mut is_found = page.word(word).both().into_iter().any(is_own);
                page.update_spill(word, |cell| {
                    is_found |= is_own(cell);
                    cell
                });
                is_found
            })
        })
    }
}

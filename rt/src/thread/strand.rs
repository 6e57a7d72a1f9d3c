//! Strands: threads of the detector for work that has no system thread of its own, such as a task
//! or a request to the kernel.

use std::ops::Range;

use super::{Origin, Thread};
use crate::shadow::WORD;

impl Thread<'_> {
    /// Creates a thread that nothing happens before, and that shares this one's machine stack.
    /// Reports say that it was spawned at `origin`.
    pub fn strand(&self, Origin(parent, stack): Origin) -> Self {
        let mut strand = Self::new(self.detector, Some((parent, stack)));
        strand.stack = self.stack.clone();
        strand
    }

    /// Whether any thread's access to `range` is remembered.
    pub fn is_used(&self, range: Range<usize>) -> bool {
        let mut words = range.step_by(WORD).map(|word| self.shadow.peek(word));
        words.any(|it| it.read_cell().is_shared() || it.both().iter().any(|cell| !cell.is_empty()))
    }
}

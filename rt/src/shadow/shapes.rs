//! Tells cheaply that all the atomics of a word have kept to one size for each byte.

use super::{PAGE_WORDS, Span, WORD, bytes_of};

/// Where atomics end in a word, and where they go on: each has a bit for the gap before each byte.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    edges: u8,
    joins: u8,
}

impl Shape {
    /// Adds an atomic of `size` bytes, of which `bytes` lie in the word.
    #[inline(always)]
    pub(crate) fn add(&mut self, bytes: u8, size: usize) {
        let is_wide = u8::from(size > WORD);
        self.edges |= (bytes ^ bytes << 1 | 1) ^ is_wide;
        self.joins |= bytes & bytes << 1 | is_wide;
    }

    #[inline(always)]
    fn is_mixed(self) -> bool {
        self.edges & self.joins != 0
    }
}

/// A shape may hold atomics that are long forgotten, until a closer look puts it right.
pub(crate) struct Shapes(pub(crate) [Shape; PAGE_WORDS]);

impl Default for Shapes {
    fn default() -> Self {
        Self([Shape::default(); PAGE_WORDS])
    }
}

impl Shapes {
    /// Adds the atomic at `span`, and says whether its words may have atomics of mixed sizes.
    #[inline(always)]
    pub(crate) fn add(&mut self, span: Span) -> bool {
        let (word, size) = (span.start / WORD, span.end - span.start);
        let mut add = |word: usize, bytes| {
            let shape = &mut self.0[word % PAGE_WORDS];
            shape.add(bytes, size);
            shape.is_mixed()
        };
        match size {
            ..=WORD => add(word, (((1_u32 << size) - 1) << (span.start % WORD)) as u8),
            _ => add(word, u8::MAX) | add(word + 1, u8::MAX),
        }
    }

    /// Adds atomics like the one at `span` all over its word, unless that would mix sizes.
    pub(crate) fn fill(&mut self, span: Span) -> bool {
        let (word, size) = (span.start / WORD % PAGE_WORDS, span.end - span.start);
        let mut shape = self.0[word];
        for start in (0..WORD).step_by(size) {
            shape.add(bytes_of(start, size), size);
        }
        if !shape.is_mixed() {
            self.0[word] = shape;
        }
        !shape.is_mixed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_atomics_are_mixed_if_they_overlap_and_differ() {
        let of_size = |size| {
            (0..32).step_by(size).map(move |start| Span {
                start,
                end: start + size,
            })
        };
        let spans = || [1, 2, 4, 8, 16].into_iter().flat_map(of_size);
        for (first, second) in spans().flat_map(|first| spans().map(move |it| (first, it))) {
            let mut shapes = Shapes::default();
            assert!(!shapes.add(first));
            assert_eq!(
                shapes.add(second),
                first.overlaps(second) && first != second
            );
        }
    }
}

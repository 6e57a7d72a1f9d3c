//! A locked page of shadow memory.

use std::ops::Range;
use std::sync::Arc;

use super::heating::Fate;
use super::hot::Shelf;
use super::map::Cells;
use super::objects::Objects;
use super::plane::Plane;
use super::shapes::Shapes;
use super::spill::Spill;
use super::{PAGE, PAGE_WORDS, WORD, Word};
use crate::cell::Cell;
use crate::clock::Release;
use crate::rank;
use crate::spin::SpinGuard;

/// Some bytes of a page, as offsets into it. Never empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) const ALL: Self = Self {
        start: 0,
        end: PAGE,
    };

    /// From addresses that lie in one page.
    #[inline(always)]
    pub(crate) fn new(range: &Range<usize>) -> Self {
        let start = range.start % PAGE;
        let end = start + (range.end - range.start);
        debug_assert!(start < end && end <= PAGE);
        Self { start, end }
    }

    /// Only a misaligned atomic can leave its page, and this is its part in the first.
    #[inline(always)]
    pub(crate) fn of_atomic(address: usize, size: usize) -> Self {
        Self::new(&(address..(address + size).min((address + 1).next_multiple_of(PAGE))))
    }

    #[inline(always)]
    pub(crate) fn words(self) -> Range<usize> {
        self.start / WORD..self.end.div_ceil(WORD)
    }

    #[inline(always)]
    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// A bit for each of its words.
    #[inline(always)]
    pub(crate) fn word_bits(self) -> u64 {
        let words = self.words();
        u64::MAX >> (PAGE_WORDS - (words.end - words.start)) << words.start
    }

    /// Its bytes in one of its words.
    #[inline(always)]
    pub(crate) fn bytes(self, word: usize) -> u8 {
        let before = self.start.saturating_sub(word * WORD);
        let after = ((word + 1) * WORD).saturating_sub(self.end);
        (u8::MAX << before) & (u8::MAX >> after)
    }
}

/// The positions of the ones in `bits`.
#[inline(always)]
pub(crate) fn set_bits(bits: impl Into<u128>) -> impl Iterator<Item = usize> {
    let mut bits = bits.into();
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// What does not fit the cells of a page.
#[derive(Default)]
pub(crate) struct Extra {
    /// Accesses that left their cell, but can still race.
    pub(crate) spill: Spill,
    pub(crate) objects: Objects,
    /// A bit for each word whose plain reads are in the planes.
    pub(crate) shared: u64,
    /// The reads that were in the cells when their words became shared.
    pub(crate) first_reads: Option<Box<Plane>>,
    /// One for each thread that reads the shared words.
    pub(crate) planes: Vec<Arc<Plane>>,
    pub(crate) hot: Shelf,
    pub(crate) shapes: Shapes,
}

impl Extra {
    #[cold]
    #[inline(never)]
    fn boxed() -> Box<Self> {
        Box::default()
    }
}

/// All zeros while the page is untouched, and its cells are the chunk's.
#[derive(Default)]
pub(super) struct PageState {
    /// A bit for each word that has no object, hot atomic or plane.
    ordinary: u64,
    /// A bit for each word that has a spill.
    spilled: u64,
    extra: Option<Box<Extra>>,
}

impl PageState {
    #[inline(always)]
    pub(super) fn is_touched(&self) -> bool {
        self.ordinary != 0 || self.extra.is_some()
    }

    pub(super) fn touch(&mut self) {
        self.ordinary = u64::MAX;
    }

    /// Whether its `Extra`, if it has one, holds nothing that matters.
    pub(super) fn has_only_cells(&self) -> bool {
        self.simple() == u64::MAX && self.extra.as_ref().is_none_or(|it| it.planes.is_empty())
    }

    /// A bit for each word that has no more than its two cells.
    #[inline(always)]
    pub(super) fn simple(&self) -> u64 {
        self.ordinary & !self.spilled
    }
}

pub(crate) struct Page<'a> {
    pub(crate) start: usize,
    cells: &'a Cells,
    state: SpinGuard<'a, PageState, rank::Page>,
}

impl<'a> Page<'a> {
    #[inline(always)]
    pub(super) fn new(
        address: usize,
        cells: &'a Cells,
        state: SpinGuard<'a, PageState, rank::Page>,
    ) -> Self {
        Self {
            start: address - address % PAGE,
            cells,
            state,
        }
    }

    #[inline(always)]
    pub(crate) fn word(&self, word: usize) -> Word<'a> {
        self.cells.word(self.start + word % PAGE_WORDS * WORD)
    }

    #[inline(always)]
    pub(crate) fn words(&self, words: Range<usize>) -> impl Iterator<Item = Word<'a>> + use<'a> {
        self.cells.page(self.start, words)
    }

    #[inline(always)]
    fn fill(&self, words: Range<usize>, cell: Cell) {
        self.words(words).for_each(|word| word.set_both([cell; 2]));
    }

    /// A bit for each word that has more than its two cells.
    #[inline(always)]
    pub(crate) fn complex(&self) -> u64 {
        !self.state.simple()
    }

    /// Whether a word has nothing but its cells and its spill.
    #[inline(always)]
    pub(crate) fn is_ordinary(&self, word: usize) -> bool {
        self.state.ordinary >> word & 1 != 0
    }

    /// Replaces each cell in a word's spill.
    #[inline(always)]
    pub(crate) fn update_spill(&mut self, word: usize, change: impl FnMut(Cell) -> Cell) {
        let PageState { spilled, extra, .. } = &mut *self.state;
        if let Some(extra) = extra.as_mut().filter(|_| *spilled >> word & 1 != 0) {
            *spilled &= !(u64::from(!extra.spill.update(word, change)) << word);
        }
    }

    #[inline(always)]
    pub(crate) fn spill(&mut self, word: usize, cell: Cell) {
        self.extra().spill.push(word, cell);
        self.state.spilled |= 1 << word;
    }

    #[inline(always)]
    pub(crate) fn existing_extra(&mut self) -> Option<&mut Extra> {
        self.state.extra.as_deref_mut()
    }

    /// Call [`settle`](Self::settle) after changing it.
    #[inline(always)]
    pub(crate) fn extra(&mut self) -> &mut Extra {
        self.state.extra.get_or_insert_with(Extra::boxed)
    }

    #[inline(always)]
    pub(crate) fn settle(&mut self) {
        let state = &mut *self.state;
        if let Some(extra) = &state.extra {
            state.ordinary = !(extra.objects.words() | extra.shared | extra.hot.words());
            state.spilled = extra.spill.words();
        }
    }

    /// The release of the atomic at `span`, which is added if there is none.
    #[inline(always)]
    pub(crate) fn object(&mut self, span: Span) -> &mut Release {
        self.state.ordinary &= !span.word_bits();
        let objects = &mut self.extra().objects;
        objects.get_or_add(span.start, span.end - span.start)
    }

    pub(super) fn drop_extra(&mut self) {
        self.state.extra = None;
        (self.state.ordinary, self.state.spilled) = (u64::MAX, 0);
    }

    /// Takes the reads of `span` out of all planes, and gives each to `taken` with its word.
    ///
    /// It clears the marks of the shared words first, so that a reader who still sees one has yet
    /// to be visited. Words with reads of other bytes stay shared, and the caller marks them again.
    pub(crate) fn take_shared_reads(&mut self, span: Span, mut taken: impl FnMut(usize, Cell)) {
        let (start, cells) = (self.start, self.cells);
        let Some(extra) = self.existing_extra() else {
            return;
        };
        let affected = extra.shared & span.word_bits();
        if affected == 0 {
            return;
        }
        set_bits(affected).for_each(|word| cells.word(start + word * WORD).read.set(Cell::EMPTY));
        extra.shared &= !affected;
        let first = extra.first_reads.as_deref();
        for plane in first.into_iter().chain(extra.planes.iter().map(|it| &**it)) {
            extra.shared |= plane.take(span, affected, &mut taken);
        }
        if extra.shared == 0 {
            extra.first_reads = None;
            // A plane whose owner is alive stays in its hands.
            extra.planes.retain(|plane| Arc::strong_count(plane) > 1);
        }
    }

    /// Makes `cell` the only access to a span of whole words, unchecked.
    #[inline]
    pub(crate) fn replace(&mut self, span: Span, cell: Cell) {
        if self.complex() & span.word_bits() != 0 {
            self.clear_extra(span);
        }
        self.fill(span.words(), cell);
    }

    fn clear_extra(&mut self, span: Span) {
        self.cool_for(span, Fate::Ended, |_, _| Cell::EMPTY);
        self.take_shared_reads(span, |_, _| {});
        let extra = self.extra();
        for word in set_bits(extra.spill.words() & span.word_bits()) {
            extra.spill.update(word, |_| Cell::EMPTY);
        }
        extra.objects.remove_all(span);
        self.settle();
    }

    /// Gives back the memory of an `Extra` that holds nothing.
    pub(crate) fn shrink(&mut self) {
        if self.state.has_only_cells() {
            self.state.extra = None;
        }
    }
}

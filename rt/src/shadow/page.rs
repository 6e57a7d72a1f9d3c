//! A locked page of shadow memory.

use std::ops::Range;
use std::sync::atomic::{Ordering::SeqCst, fence};

use super::heating::Fate;
use super::hot::Shelf;
use super::objects::Objects;
use super::runs::Orphans;
use super::shapes::Shapes;
use super::spill::Spill;
use super::tally::Tallies;
use super::{PAGE, PAGE_WORDS, ReadCell, Region, WORD, Word, wide};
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
        self.start / WORD..(self.end - 1) / WORD + 1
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

    /// A bit for each word that it has all of.
    #[inline(always)]
    pub(crate) fn whole_word_bits(self) -> u64 {
        let below = |word: usize| {
            u64::MAX
                .checked_shr((PAGE_WORDS - word) as u32)
                .unwrap_or(0)
        };
        below(self.end / WORD) & !below(self.start.div_ceil(WORD))
    }

    /// What is left of it without some words.
    #[inline(always)]
    pub(crate) fn without_words(self, words: u64) -> impl Iterator<Item = Self> {
        runs_of_bits(self.word_bits() & !words).map(move |words| Self {
            start: self.start.max(words.start * WORD),
            end: self.end.min(words.end * WORD),
        })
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

/// The stretches of ones in `bits`.
#[inline(always)]
pub(crate) fn runs_of_bits(mut bits: u64) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let first = (bits != 0).then(|| bits.trailing_zeros())?;
        let end = first + (bits >> first).trailing_ones();
        bits &= u64::MAX.checked_shl(end).unwrap_or(0);
        Some(first as usize..end as usize)
    })
}

/// What does not fit the cells of a page.
#[derive(Default)]
pub(crate) struct Extra {
    /// Accesses that left their cell, but can still race.
    pub(crate) spill: Spill,
    pub(crate) objects: Objects,
    pub(crate) orphans: Orphans,
    pub(super) tallies: Tallies,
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
    /// A bit for each word whose plain reads are in the planes.
    shared: u64,
    /// A bit for the number, modulo 64, of each plane that has joined the page.
    readers: u64,
    is_touched: bool,
    extra: Option<Box<Extra>>,
}

impl PageState {
    #[inline(always)]
    pub(super) fn is_touched(&self) -> bool {
        self.is_touched
    }

    pub(super) fn touch(&mut self) {
        (self.ordinary, self.is_touched) = (u64::MAX, true);
    }

    /// Whether its `Extra`, if it has one, holds nothing that matters.
    pub(super) fn has_only_cells(&self) -> bool {
        self.simple() == u64::MAX && self.readers == 0
    }

    #[inline(always)]
    pub(super) fn spilled(&self) -> u64 {
        self.spilled
    }

    /// A bit for each word that has no more than its two cells.
    #[inline(always)]
    pub(super) fn simple(&self) -> u64 {
        self.ordinary & !self.spilled
    }
}

pub(crate) struct Page<'a> {
    pub(crate) start: usize,
    region: &'a Region,
    state: SpinGuard<'a, PageState, rank::Page>,
}

impl<'a> Page<'a> {
    #[inline(always)]
    pub(super) fn new(
        address: usize,
        region: &'a Region,
        state: SpinGuard<'a, PageState, rank::Page>,
    ) -> Self {
        Self {
            start: address - address % PAGE,
            region,
            state,
        }
    }

    #[inline(always)]
    pub(crate) fn word(&self, word: usize) -> Word<'a> {
        self.region
            .cells
            .word(self.start + word % PAGE_WORDS * WORD)
    }

    /// `address` lies in the page.
    #[inline(always)]
    pub(crate) fn word_at(&self, address: usize) -> Word<'a> {
        self.region.cells.word(address)
    }

    #[inline(always)]
    pub(crate) fn words(&self, words: Range<usize>) -> impl Iterator<Item = Word<'a>> + use<'a> {
        self.region.cells.page(self.start, words)
    }

    #[inline(always)]
    pub(crate) fn fill(&self, words: Range<usize>, cell: Cell) {
        self.region.cells.fill(self.start, words, cell);
    }

    #[inline(always)]
    pub(crate) fn fill_reads(&self, words: Range<usize>, read: ReadCell) {
        wide::fill(self.region.cells.rows(self.start, words)[0], read.bits());
    }

    /// Whether the read cells of all these words are the last, and of the epoch of `first`.
    #[inline(always)]
    pub(crate) fn are_last_like(&self, words: Range<usize>, first: ReadCell) -> bool {
        first.is_last_like_all(self.region.cells.rows(self.start, words)[0])
    }

    pub(crate) fn region(&self) -> &'a Region {
        self.region
    }

    /// A bit for each word whose plain reads are in the planes.
    #[inline(always)]
    pub(crate) fn shared(&self) -> u64 {
        self.state.shared
    }

    /// Makes some words shared. The caller marks their read cells.
    #[inline(always)]
    pub(crate) fn share(&mut self, words: u64) {
        self.state.shared |= words;
        self.state.ordinary &= !words;
    }

    pub(crate) fn add_reader(&mut self, plane: usize) {
        self.state.readers |= 1 << (plane % 64);
    }

    /// A bit for each word that has more than its two cells.
    #[inline(always)]
    pub(crate) fn complex(&self) -> u64 {
        !self.state.simple()
    }

    /// Whether some word of `span` has more than its cells and its spill.
    #[inline(always)]
    pub(crate) fn has_special(&self, span: Span) -> bool {
        self.state.ordinary != u64::MAX && !self.state.ordinary & span.word_bits() != 0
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

    /// Whether each cell in a word's spill `passes`.
    #[inline(always)]
    pub(crate) fn all_spilled(
        &mut self,
        word: usize,
        mut passes: impl FnMut(Cell) -> bool,
    ) -> bool {
        let mut all = true;
        self.update_spill(word, |old| {
            all = all && passes(old);
            old
        });
        all
    }

    /// Adds to a word's spill an access of which its read cell knows nothing.
    pub(crate) fn spill(&mut self, word: usize, cell: Cell) {
        let (cells, read) = (self.word(word), self.word(word).read_cell());
        cells.set_read(match read.is_shared() && cell.is_write() {
            true => ReadCell::shared(read.access(), false),
            false => read.last_if(false),
        });
        self.extra().spill.push(word, cell);
        self.state.spilled |= 1 << word;
    }

    #[inline(always)]
    pub(crate) fn spilled(&self) -> u64 {
        self.state.spilled
    }

    /// [`Spill::exchange`], for a caller that sets the read cell afterwards.
    #[inline(always)]
    pub(crate) fn exchange_spill(
        &mut self,
        word: usize,
        change: impl Fn(Cell) -> Cell,
        cell: Cell,
    ) {
        let spill = &mut self.extra().spill;
        spill.exchange(word, change, cell);
        self.state.spilled = spill.words();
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
        let mut special = self.state.shared;
        if let Some(extra) = &self.state.extra {
            special |= extra.objects.words() | extra.hot.words();
            self.state.spilled = extra.spill.words();
        }
        self.single_out(special);
        self.state.ordinary = !special;
    }

    /// Ends some words' being ordinary.
    #[inline(always)]
    fn single_out(&mut self, words: u64) {
        for word in set_bits(self.state.ordinary & words) {
            let cells = self.word(word);
            cells.set_read(cells.read_cell().last_if(false));
        }
        self.state.ordinary &= !words;
    }

    /// The release of the atomic at `span`, which is added if there is none.
    #[inline(always)]
    pub(crate) fn object(&mut self, span: Span) -> &mut Release {
        self.single_out(span.word_bits());
        let objects = &mut self.extra().objects;
        objects.get_or_add(span.start, span.end - span.start)
    }

    pub(super) fn drop_extra(&mut self) {
        self.state.extra = None;
        self.dismiss_readers();
    }

    fn dismiss_readers(&mut self) {
        for plane in self.region.planes(std::mem::take(&mut self.state.readers)) {
            plane.leave(self.start);
        }
    }

    /// Takes the reads of `span` out of all planes, and gives each to `taken` with its word.
    ///
    /// Words with reads of other bytes stay shared, and the caller marks them again.
    pub(crate) fn take_shared_reads(&mut self, span: Span, mut taken: impl FnMut(usize, Cell)) {
        let affected = self.state.shared & span.word_bits();
        if affected == 0 {
            return;
        }
        let first = self.start + affected.trailing_zeros() as usize * WORD;
        (self.region.planes(self.state.readers)).for_each(|plane| plane.prefetch(first));
        for cells in set_bits(affected).map(|word| self.word(word)) {
            cells.set_read(ReadCell::of(cells.read_cell().access()));
        }
        // A reader who still sees a mark has published its read before the planes are visited.
        fence(SeqCst);
        let orphans = self.existing_extra().map(|extra| &mut extra.orphans);
        let mut left = orphans.map_or(0, |orphans| orphans.take(span, &mut taken));
        for plane in self.region.planes(self.state.readers) {
            left |= plane.take((self.start, affected), span, &mut taken);
        }
        self.state.shared &= left | !affected;
        if self.state.shared == 0 {
            self.dismiss_readers();
        }
    }

    /// Moves the reads of the words of `span` from the planes to the spill.
    pub(crate) fn end_sharing(&mut self, span: Span) {
        let (words, mut reads) = (span.words(), Vec::new());
        let (start, end) = (words.start * WORD, words.end * WORD);
        self.take_shared_reads(Span { start, end }, |word, read| reads.push((word, read)));
        reads
            .into_iter()
            .for_each(|(word, read)| self.spill(word, read));
        self.settle();
    }

    /// Shows each read that is in a plane, or was.
    pub(super) fn show_shared_reads(&self, mut show: impl FnMut(Cell)) {
        if let Some(extra) = &self.state.extra {
            extra.orphans.cells().for_each(&mut show);
        }
        for plane in self.region.planes(self.state.readers) {
            plane.show((self.start, self.state.shared), &mut show);
        }
    }

    /// Makes `cell` the only access to a span of whole words, unchecked.
    #[inline]
    pub(crate) fn replace(&mut self, span: Span, cell: Cell) {
        if self.complex() != 0 && self.complex() & span.word_bits() != 0 {
            self.clear_extra(span);
        }
        self.fill(span.words(), cell);
    }

    fn clear_extra(&mut self, span: Span) {
        self.cool_for(span, Fate::Ended, |_, _| Cell::EMPTY);
        self.take_shared_reads(span, |_, _| {});
        if let Some(extra) = self.existing_extra() {
            for word in set_bits(extra.spill.words() & span.word_bits()) {
                extra.spill.update(word, |_| Cell::EMPTY);
            }
            extra.objects.remove_all(span);
        }
        self.settle();
    }

    /// Gives back the memory of an `Extra` that holds nothing.
    pub(crate) fn shrink(&mut self) {
        if self.state.has_only_cells() {
            self.state.extra = None;
        }
    }
}

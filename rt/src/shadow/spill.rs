//! Further cells for each word of a page.

use super::PAGE_WORDS;
use super::lists::Lists;
use crate::cell::Cell;

/// Most words that have any have one, which takes no search.
#[repr(C)]
pub(crate) struct Spill {
    words: u64,
    /// A bit for each word that has some among the `others`.
    crowded: u64,
    others: Option<Box<Lists>>,
    first: [Cell; PAGE_WORDS],
}

impl Default for Spill {
    fn default() -> Self {
        Self {
            words: 0,
            crowded: 0,
            others: None,
            first: [Cell::EMPTY; PAGE_WORDS],
        }
    }
}

impl Spill {
    #[cold]
    #[inline(never)]
    pub(crate) fn boxed() -> Box<Self> {
        Box::default()
    }

    /// A bit for each word that has a cell.
    #[inline(always)]
    pub(crate) fn words(&self) -> u64 {
        self.words
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, word: usize, cell: Cell) {
        debug_assert!(!cell.is_empty());
        let word = word % PAGE_WORDS;
        self.words |= 1 << word;
        match self.first[word].is_empty() {
            true => self.first[word] = cell,
            false => self.push_other(word, cell),
        }
    }

    #[inline(never)]
    fn push_other(&mut self, word: usize, cell: Cell) {
        self.others
            .get_or_insert_with(Lists::boxed)
            .push(word, cell);
        self.crowded |= 1 << word;
    }

    /// Replaces each cell of a word, and drops those that become empty. Returns whether any is left.
    #[inline(always)]
    pub(crate) fn update(&mut self, word: usize, change: impl FnMut(Cell) -> Cell) -> bool {
        self.exchange(word, change, Cell::EMPTY)
    }

    /// [`update`](Self::update), which then adds `cell` unless that is empty.
    #[inline(always)]
    pub(crate) fn exchange(
        &mut self,
        word: usize,
        mut change: impl FnMut(Cell) -> Cell,
        mut cell: Cell,
    ) -> bool {
        let word = word % PAGE_WORDS;
        let mut first = self.first[word];
        if !first.is_empty() {
            first = change(first);
        }
        if first.is_empty() {
            first = std::mem::take(&mut cell);
        }
        self.first[word] = first;
        if self.crowded >> word & 1 != 0 || !cell.is_empty() {
            let others = self.others.get_or_insert_with(Lists::boxed);
            others.exchange(word, change, cell);
            self.crowded = others.words();
        }
        let has_any = !first.is_empty() || self.crowded >> word & 1 != 0;
        self.words = self.words & !(1 << word) | u64::from(has_any) << word;
        has_any
    }
}

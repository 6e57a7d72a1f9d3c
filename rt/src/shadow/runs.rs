//! Reads of a page that are kept as one cell for many words.

use super::page::{Span, set_bits};
use crate::cell::Cell;

/// Each with a bit for each of its words.
#[derive(Default)]
pub(crate) struct Runs(Vec<(Cell, u64)>);

impl Runs {
    pub(super) fn add(&mut self, cell: Cell, words: u64) {
        let mut latest = self.0.iter_mut().rev().take(4);
        match latest.find(|run| run.0 == cell) {
            Some(run) => run.1 |= words,
            None if words != 0 => self.0.push((cell, words)),
            None => {}
        }
    }

    /// Keeps of each run the words that `change` returns.
    pub(super) fn update(&mut self, mut change: impl FnMut(Cell, u64) -> u64) {
        self.0.retain_mut(|(cell, words)| {
            *words = change(*cell, *words);
            *words != 0
        });
    }

    /// The words of the runs that `count`.
    pub(super) fn words(&self, counts: impl Fn(Cell) -> bool) -> u64 {
        let runs = self.0.iter().filter(|run| counts(run.0));
        runs.fold(0, |words, run| words | run.1)
    }

    /// Takes out the reads of `span`. Returns the words that still have one.
    pub(super) fn take(&mut self, span: Span, mut taken: impl FnMut(usize, Cell)) -> u64 {
        let mut rests = Vec::new();
        self.update(|cell, words| {
            for word in set_bits(words & span.word_bits()) {
                let rest = cell.take(span.bytes(word), |part| taken(word, part));
                rests.extend((!rest.is_empty()).then_some((rest, 1 << word)));
            }
            words & !span.word_bits()
        });
        self.0.extend(rests);
        self.words(|_| true)
    }
}

/// The reads that finished threads have left in a plane, and that its next reader does not follow.
#[derive(Default)]
pub(crate) struct Orphans {
    /// No thread can ever follow these. Each races with all writes to come, and so stands for any
    /// other read of its bytes.
    witnesses: Runs,
    others: Runs,
}

impl Orphans {
    pub(crate) fn add(&mut self, cell: Cell, words: u64, is_witness: impl FnOnce() -> bool) {
        let covers = |witness: Cell| cell.bytes() & !witness.bytes() == 0;
        match words & !self.witnesses.words(covers) {
            0 => {}
            words if is_witness() => self.witnesses.add(cell, words),
            words => self.others.add(cell, words),
        }
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = Cell> {
        self.witnesses
            .0
            .iter()
            .chain(&self.others.0)
            .map(|run| run.0)
    }

    /// As [`Runs::take`].
    pub(super) fn take(&mut self, span: Span, mut taken: impl FnMut(usize, Cell)) -> u64 {
        self.witnesses.take(span, &mut taken) | self.others.take(span, taken)
    }
}

//! A *tally* is a word that several threads change with no order, by relaxed read-modify-writes
//! alone, as in a histogram.
//!
//! It has released nothing, so those operations make no edge. The word is marked as shared, and each
//! thread records its latest in its own [`Plane`](super::Plane). Any other access first ends the tally,
//! which moves those records into the spill.

use super::hot::Key;
use super::{PAGE, Page, ReadCell, Span, WORD, runs_of_bits};
use crate::cell::Cell;

/// The tallies of a page.
#[derive(Default)]
pub(crate) struct Tallies {
    /// A bit for each word that is one.
    words: u64,
    /// A bit for each word that has been one, and has had other uses since.
    ended: u64,
    /// That of all their atomics.
    shape: u8,
}

impl Page<'_> {
    /// Makes the word of `key` a tally, if it can be one. Returns all the tallies then.
    pub(crate) fn tally(&mut self, key: Key) -> Option<u64> {
        let word = key.address() % PAGE / WORD;
        let (is_ordinary, tallies) = (self.is_ordinary(word), &mut self.extra().tallies);
        if tallies.words != 0 && tallies.shape != key.shape() {
            return None;
        }
        if tallies.words >> word & 1 == 0 {
            (is_ordinary && tallies.ended >> word & 1 == 0).then_some(())?;
            (tallies.words, tallies.shape) = (tallies.words | 1 << word, key.shape());
            let read = self.word(word).read_cell().access();
            if !read.is_empty() {
                self.spill(word, read);
            }
            self.share(1 << word);
            // Since it is not settled, a plain read takes the page's lock.
            (self.word(word)).set_read(ReadCell::shared(Cell::EMPTY, false));
        }
        Some(self.extra().tallies.words)
    }

    /// Ends the tallies in the words of `span`. Those that `live_on` never become one again.
    #[inline(always)]
    pub(crate) fn end_tallies(&mut self, span: Span, live_on: bool) {
        if let Some(extra) = self.existing_extra() {
            let (tallies, words) = (&mut extra.tallies, span.word_bits());
            if (tallies.words | tallies.ended) & words != 0 {
                self.end_tallies_slowly(words, live_on);
            }
        }
    }

    #[inline(never)]
    fn end_tallies_slowly(&mut self, words: u64, live_on: bool) {
        let tallies = &mut self.extra().tallies;
        let ending = tallies.words & words;
        tallies.words &= !words;
        tallies.ended = match live_on {
            true => tallies.ended | ending,
            false => tallies.ended & !words,
        };
        for words in runs_of_bits(ending) {
            let (start, end) = (words.start * WORD, words.end * WORD);
            self.end_sharing(Span { start, end });
        }
    }
}

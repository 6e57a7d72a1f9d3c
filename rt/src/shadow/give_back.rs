//! Returns the memory of cells to the system where that loses nothing: in a chunk whose touched
//! pages say no more than its fill does, as they do once all of it is written, freed or forgotten.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use super::{CHUNK, PAGE, PAGE_WORDS, REGION, Region, Shadow, pieces, set_bits};
use crate::cell::{Cell, Slot};

const SYSTEM_PAGE: usize = 4096;

impl Shadow<'_> {
    /// Does so for the chunks that `range` touches.
    pub(crate) fn give_back(self, range: Range<usize>) {
        for range in pieces(range, REGION) {
            let Some(region) = self.existing_region(range.start) else {
                continue;
            };
            for chunk in pieces(range, CHUNK) {
                if region.chunk(chunk.start).touched() != 0 {
                    region.give_back(chunk.start - chunk.start % CHUNK);
                }
            }
        }
    }
}

impl Region {
    fn give_back(&self, start: usize) {
        // All pages, since the untouched ones share the system's pages with the others. No other
        // holder of a page waits for a second one.
        let mut locks: [_; CHUNK / PAGE] =
            std::array::from_fn(|page| self.place(start + page * PAGE).lock());
        let chunk = self.chunk(start);
        let _lock = chunk.changing.lock();
        let (fill, touched) = (Cell(chunk.fill.load(SeqCst)), chunk.touched());
        let words = |page: usize| self.cells.page(start + page * PAGE, 0..PAGE_WORDS);
        let is_fill = |page: usize| {
            locks[page].1.has_only_cells() && words(page).all(|word| word.both() == [fill; 2])
        };
        if !set_bits(touched).all(is_fill) {
            return;
        }
        for page in set_bits(touched) {
            words(page).for_each(|word| word.set_both([Cell::EMPTY; 2]));
            *locks[page].1 = Default::default();
        }
        chunk.touched.iter().for_each(|bits| bits.store(0, SeqCst));
        let first = self.cells.word(start);
        discard(first.read);
        discard(first.write);
    }
}

/// Drops the system's pages among a chunk's cells of one kind. They are zero, so a refusal changes
/// nothing.
fn discard(first: &Slot) {
    let start = std::ptr::from_ref(first).addr();
    let (start, end) = (
        start.next_multiple_of(SYSTEM_PAGE),
        (start + CHUNK) & !(SYSTEM_PAGE - 1),
    );
    // SAFETY: the pages are private and anonymous, so they stay zeros, and their cells are locked.
    unsafe {
        libc::madvise(
            std::ptr::without_provenance_mut(start),
            end - start,
            libc::MADV_DONTNEED,
        )
    };
}

//! Returns the memory of cells to the system where that loses nothing: in a chunk whose touched
//! pages say no more than its fill does, as they do once all of it is written, freed or forgotten.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use super::{CHUNK, PAGE, PAGE_WORDS, REGION, ReadCell, Region, Shadow, pieces, set_bits};
use crate::cell::Cell;
use crate::kernel;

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
        // All pages, since the untouched ones share the system's pages with the others. It waits for
        // none: the holder may be waiting for this thread, in the handler of a fault.
        let lock = |page| self.place(start + page * PAGE).try_lock();
        let Some(mut locks) = (0..CHUNK / PAGE).map(lock).collect::<Option<Vec<_>>>() else {
            return;
        };
        let chunk = self.chunk(start);
        let _lock = chunk.changing.lock();
        let (fill, touched) = (Cell(chunk.fill.load(SeqCst)), chunk.touched());
        let words = |page: usize| self.cells.page(start + page * PAGE, 0..PAGE_WORDS);
        let is_fill = |page: usize| {
            locks[page].1.has_only_cells()
                && words(page).all(|word| word.both() == [fill, Cell::EMPTY])
        };
        if !set_bits(touched).all(is_fill) {
            return;
        }
        for page in set_bits(touched) {
            words(page).for_each(|word| word.set((Cell::EMPTY, ReadCell::EMPTY)));
            *locks[page].1 = Default::default();
        }
        chunk.touched.iter().for_each(|bits| bits.store(0, SeqCst));
        let first = self.cells.word(start);
        for row in [first.read(), first.write()] {
            let row = std::ptr::from_ref(row).addr();
            // SAFETY: the chunk's cells are zero now, and locked.
            unsafe { kernel::discard(row..row + CHUNK) };
        }
    }
}

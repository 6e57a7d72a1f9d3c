//! Finds every epoch that shadow memory names.

use super::{CHUNK, PAGE, PAGE_WORDS, Page, Region, Shadow, Span, set_bits};
use crate::cell::Cell;
use crate::epoch::Epoch;

impl Shadow<'_> {
    /// Shows them to `found`, among other numbers. No thread may be in the middle of an event.
    pub(crate) fn census(self, mut found: impl FnMut(Epoch)) {
        let regions = &self.regions.0;
        let all: Vec<*const Region> = (regions.lock().regions.iter())
            .map(|it| &raw const **it)
            .collect();
        // SAFETY: a region lasts as long as the list.
        for region in all.into_iter().map(|it| unsafe { &*it }) {
            for (index, chunk) in region.chunks.iter().enumerate() {
                found(chunk.fill().epoch());
                for page in set_bits(chunk.touched()) {
                    count(&mut region.lock(index * CHUNK + page * PAGE), &mut found);
                }
            }
        }
    }
}

fn count(page: &mut Page, found: &mut impl FnMut(Epoch)) {
    // That also ends the passes, and what they know by the numbers of epochs.
    page.cool(Span::ALL);
    for (write, read) in page.words(0..PAGE_WORDS).map(|word| word.cells()) {
        found(write.epoch());
        found(read.epoch());
    }
    let mut found = |cell: Cell| found(cell.epoch());
    for word in set_bits(page.spilled()) {
        page.update_spill(word, |cell| (found(cell), cell).1);
    }
    page.show_shared_reads(found);
}

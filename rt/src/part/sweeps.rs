//! Spares the loops that come back to the same data the look at its cells.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::view::View;
use crate::epoch::Epoch;
use crate::shadow::{Map, PAGE, set_bits};

const REMEMBERED: usize = 128;
/// As many pages as a word has bits.
pub(crate) const STRETCH: usize = 64 * PAGE;

/// The pages of one stretch in which every byte hits.
#[derive(Clone, Default)]
struct Hits {
    /// The stretch's number, the epoch, and a count of the chances that cells had to lose an access
    /// without a race.
    key: (usize, Epoch, usize),
    /// For reads, and for writes.
    pages: [u64; 2],
}

/// A bit for each page of `range`, which lies in one stretch.
#[inline(always)]
fn pages_of(range: &Range<usize>) -> u64 {
    let [first, last] = [range.start, range.end - 1].map(|at| at % STRETCH / PAGE);
    u64::MAX << first & u64::MAX >> (STRETCH / PAGE - 1 - last)
}

pub(crate) struct Sweeps<'d> {
    /// Empty until there is a long one.
    stretches: Vec<Hits>,
    frees: usize,
    forgettings: &'d AtomicUsize,
}

impl<'d> Sweeps<'d> {
    pub(crate) fn new(forgettings: &'d AtomicUsize) -> Self {
        Self {
            stretches: Vec::new(),
            frees: 0,
            forgettings,
        }
    }

    #[inline(always)]
    pub(crate) fn count_free(&mut self) {
        self.frees += 1;
    }

    /// Whether `range` lies in one stretch, and is known to hit.
    #[inline(always)]
    pub(crate) fn has_swept<const WRITE: bool>(&self, view: &View, range: &Range<usize>) -> bool {
        let key = self.key(view, range.start);
        let hits = self.stretches.get(key.0 % REMEMBERED);
        range.len().wrapping_sub(1) < STRETCH - range.start % STRETCH
            && hits.is_some_and(|hits| {
                hits.key == key && pages_of(range) & !hits.pages[usize::from(WRITE)] == 0
            })
    }

    #[inline(always)]
    fn key(&self, view: &View, address: usize) -> (usize, Epoch, usize) {
        let losses = self.frees + self.forgettings.load(Relaxed);
        (address / STRETCH, view.epoch(), losses)
    }

    /// A bit for each page of `range`, which lies in one stretch, in which some byte may miss.
    #[inline(always)]
    pub(crate) fn doubtful<const WRITE: bool>(
        &mut self,
        map: &Map,
        view: &View,
        range: &Range<usize>,
    ) -> u64 {
        let (key @ (stretch, ..), wanted) = (self.key(view, range.start), pages_of(range));
        self.stretches.resize_with(REMEMBERED, Hits::default);
        let hits = &mut self.stretches[stretch % REMEMBERED];
        if hits.key != key {
            (hits.key, hits.pages) = (key, [0; 2]);
        }
        let known = &mut hits.pages[usize::from(WRITE)];
        for page in set_bits(wanted & !*known) {
            let start = stretch * STRETCH + page * PAGE;
            let all = map.hits_all::<WRITE>(start..start + PAGE, view.stamp());
            *known |= u64::from(all) << page;
        }
        wanted & !*known
    }
}

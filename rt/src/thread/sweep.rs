//! The accesses of a whole loop, at once.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use racewatch_abi::entry::Pattern;
use racewatch_abi::shadow::stamp;
use racewatch_events::AccessKind;

use super::Thread;
use crate::epoch::Epoch;
use crate::shadow::{PAGE, pieces, set_bits};
use crate::site::Site;

const REMEMBERED: usize = 128;
/// As many pages as a word has bits.
const STRETCH: usize = 64 * PAGE;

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

/// Spares the loops that come back to the same data the look at its cells.
#[derive(Default)]
pub(super) struct Sweeps {
    /// Empty until there is a long one.
    stretches: Vec<Hits>,
    frees: usize,
}

impl Sweeps {
    #[inline(always)]
    pub(super) fn count_free(&mut self) {
        self.frees += 1;
    }
}

impl Thread<'_> {
    /// From this many bytes on, [`sweep`](Self::sweep) is faster than the hit test.
    pub const LONG_SWEEP: usize = PAGE;

    /// Checks and records the plain accesses that one instruction has made to `range`.
    #[inline(always)]
    pub fn sweep<const WRITE: bool>(&mut self, range: Range<usize>, pattern: Pattern, pc: usize) {
        if !self.has_swept::<WRITE>(&range) {
            self.sweep_anew::<WRITE>(range, pattern, pc);
        }
    }

    /// Whether `range` lies in one stretch, and is known to hit.
    #[inline(always)]
    fn has_swept<const WRITE: bool>(&self, range: &Range<usize>) -> bool {
        let key = self.sweep_key(range.start);
        let hits = self.sweeps.stretches.get(key.0 % REMEMBERED);
        range.len().wrapping_sub(1) < STRETCH - range.start % STRETCH
            && hits.is_some_and(|hits| {
                hits.key == key && pages_of(range) & !hits.pages[usize::from(WRITE)] == 0
            })
    }

    #[inline(always)]
    fn sweep_key(&self, address: usize) -> (usize, Epoch, usize) {
        let losses = self.sweeps.frees + self.detector.forgettings.load(Relaxed);
        (address / STRETCH, self.epoch(), losses)
    }

    #[inline(never)]
    fn sweep_anew<const WRITE: bool>(&mut self, range: Range<usize>, pattern: Pattern, pc: usize) {
        if self.ignored.accesses > 0 {
            return;
        }
        let kind = match WRITE {
            true => AccessKind::Write,
            false => AccessKind::Read,
        };
        let site = Site::new(pc, kind, pattern.size.into());
        if range.len() < Self::LONG_SWEEP {
            return self.sweep_part::<WRITE>(range.start, range, pattern, site);
        }
        for part in pieces(range.clone(), STRETCH) {
            let stretch = part.start - part.start % STRETCH;
            let mut pages = self.doubtful::<WRITE>(&part);
            while let Some(first) = set_bits(pages).next() {
                let end = first + (pages >> first).trailing_ones() as usize;
                pages &= u64::MAX.checked_shl(end as u32).unwrap_or(0);
                let run =
                    part.start.max(stretch + first * PAGE)..part.end.min(stretch + end * PAGE);
                self.sweep_part::<WRITE>(range.start, run, pattern, site);
            }
        }
    }

    /// A bit for each page of `range`, which lies in one stretch, in which some byte may miss.
    #[inline(always)]
    fn doubtful<const WRITE: bool>(&mut self, range: &Range<usize>) -> u64 {
        let (key @ (stretch, epoch, _), wanted) = (self.sweep_key(range.start), pages_of(range));
        self.sweeps.stretches.resize_with(REMEMBERED, Hits::default);
        let hits = &mut self.sweeps.stretches[stretch % REMEMBERED];
        if hits.key != key {
            (hits.key, hits.pages) = (key, [0; 2]);
        }
        let known = &mut hits.pages[usize::from(WRITE)];
        for page in set_bits(wanted & !*known) {
            let start = stretch * STRETCH + page * PAGE;
            let all = (self.shadow.map()).hits_all::<WRITE>(start..start + PAGE, stamp(epoch.0));
            *known |= u64::from(all) << page;
        }
        wanted & !*known
    }

    /// Does the `part` of a sweep that began at `origin`.
    #[inline(never)]
    fn sweep_part<const WRITE: bool>(
        &mut self,
        origin: usize,
        part: Range<usize>,
        pattern: Pattern,
        site: Site,
    ) {
        let (map, stamp) = (self.shadow.map(), stamp(self.epoch().0));
        let mut check = |run: Range<usize>| {
            if !run.is_empty() && !map.hits_all::<WRITE>(run.clone(), stamp) {
                self.access_range::<WRITE>(run, site);
            }
        };
        let (run, stride) = (usize::from(pattern.run), usize::from(pattern.stride));
        if run == stride {
            return check(part);
        }
        let first = part.start - (part.start - origin) % stride;
        for start in (first..part.end).step_by(stride) {
            check(start.max(part.start)..part.end.min(start + run));
        }
    }
}

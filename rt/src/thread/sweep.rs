//! The accesses of a whole loop, at once.

use std::ops::Range;

use racewatch_abi::entry::Pattern;

use super::Thread;
use super::miss::kind;
use crate::part::ignored::Ignore;
use crate::part::sweeps::STRETCH;
use crate::shadow::{PAGE, pieces, runs_of_bits};
use crate::site::Site;

impl Thread<'_> {
    /// From this many bytes on, [`sweep`](Self::sweep) is faster than the hit test.
    pub const LONG_SWEEP: usize = PAGE;

    /// Checks and records the plain accesses that one instruction has made to `range`.
    #[inline(always)]
    pub fn sweep<const WRITE: bool>(&mut self, range: Range<usize>, pattern: Pattern, pc: usize) {
        if !self.sweeps.has_swept::<WRITE>(&self.checker.view, &range) {
            self.sweep_anew::<WRITE>(range, pattern, pc);
        }
    }

    #[inline(never)]
    fn sweep_anew<const WRITE: bool>(&mut self, range: Range<usize>, pattern: Pattern, pc: usize) {
        if self.ignored.has(Ignore::Accesses) {
            return;
        }
        let site = Site::new(pc, kind::<WRITE>(), pattern.size.into());
        if range.len() < Self::LONG_SWEEP {
            return self.sweep_part::<WRITE>(range.start, range, pattern, site);
        }
        let map = self.shadow.map();
        for part in pieces(range.clone(), STRETCH) {
            let stretch = part.start - part.start % STRETCH;
            let pages = self
                .sweeps
                .doubtful::<WRITE>(map, &self.checker.view, &part);
            for Range { start, end } in runs_of_bits(pages) {
                let run =
                    part.start.max(stretch + start * PAGE)..part.end.min(stretch + end * PAGE);
                self.sweep_part::<WRITE>(range.start, run, pattern, site);
            }
        }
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
        let (map, stamp) = (self.shadow.map(), self.checker.view.stamp());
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

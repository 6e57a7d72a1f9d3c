//! Regions that the program asks to be ignored, and what a thread does wrong by itself.

use racewatch_events::{Lapse, LapseKind, Report, Stack};

use super::Thread;
use crate::part::ignored::{Ignore, Ignored};

/// What a thread ignores. The default is nothing.
#[derive(Default)]
pub struct Regions(Ignored, u32);

impl Thread<'_> {
    /// Puts the thread in these regions in place of its own, which it returns.
    pub fn exchange_regions(&mut self, Regions(ignored, locks): Regions) -> Regions {
        let old = self.ignored.exchange(ignored, &mut self.log);
        Regions(old, std::mem::replace(&mut self.inside_locks, locks))
    }

    /// [Begins to ignore](Self::begin_ignoring) for the program, which must close the region.
    pub fn open_region(&mut self, what: Ignore, pc: usize) {
        self.ignored.open(what, &mut self.log, pc);
    }

    /// Ends such a region, if the thread is in one.
    pub fn close_region(&mut self, what: Ignore) {
        self.ignored.close(what);
    }

    /// Reports a region that is still open, as the thread comes to its end.
    pub fn check_regions(&mut self) {
        if let Some(start) = self.ignored.outermost() {
            self.lapse(LapseKind::OpenRegion, self.detector.depot.get(start), 0);
        }
    }

    /// Reports a fault of this thread's.
    pub fn lapse(&mut self, kind: LapseKind, stack: Stack, number: u32) {
        let thread = self.number();
        self.findings.reports.push(Report::Lapse(Lapse {
            kind,
            thread,
            stack,
            number,
            threads: self.describe_threads([thread].into_iter()),
        }));
    }
}

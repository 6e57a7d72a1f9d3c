//! Accesses whose races may be kept out. [`crate::screen`] says why they are recorded aside.

use std::ops::Range;

use super::Thread;
use crate::cell::Cell;
use crate::epoch::Epoch;
use crate::site::Site;

impl Thread<'_> {
    /// Says whether the accesses that follow are made by code on the built-in list.
    pub fn set_listed(&mut self, is_listed: bool) {
        self.log.set_listed(is_listed);
    }

    /// The epoch in which an access at `pc` is recorded aside, if it is. The first call for an
    /// access may ask the screen, and must hold no lock.
    #[inline(always)]
    pub(super) fn aside_epoch(&mut self, pc: usize) -> Option<Epoch> {
        match self.log.aside.is_on() {
            true => self.log.aside_epoch(self.epoch(), pc),
            false => None,
        }
    }

    /// Checks, records and reports a plain access, and says so, if it belongs aside.
    #[inline(always)]
    pub(super) fn try_aside<const WRITE: bool>(&mut self, range: Range<usize>, site: Site) -> bool {
        let epoch = self.aside_epoch(site.pc());
        (epoch.map(|epoch| self.access_aside::<WRITE>(range, site, epoch))).is_some()
    }

    #[inline(never)]
    fn access_aside<const WRITE: bool>(&mut self, range: Range<usize>, site: Site, epoch: Epoch) {
        if self.checker.hits_aside::<WRITE>(&range, epoch) {
            return;
        }
        let size = site.size().unwrap_or(range.len());
        let new = self.log_aside(epoch, site, range.start, range.len());
        match WRITE {
            true => self.checker.write_range(range, new),
            false => self.checker.read_aside(range, new),
        }
        self.report(site.kind(), size, site.pc());
    }

    #[inline(never)]
    pub(super) fn log_aside(&mut self, epoch: Epoch, site: Site, at: usize, size: usize) -> Cell {
        self.log.access(epoch, site.aside(), at, size)
    }
}

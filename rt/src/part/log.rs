//! Where a thread is, as its frames and its locks say, and the history of where it has been.

use super::aside::Aside;
use super::held::HeldLocks;
use super::stack::CallStack;
use super::view::View;
use crate::cell::Cell;
use crate::depot::{Depot, StackId};
use crate::detector::Detector;
use crate::epoch::Epoch;
use crate::history::{self, Recorder};
use crate::site::{Site, Sites};

const CACHED_STACKS: usize = 128;

pub(crate) struct Log<'d> {
    sites: &'d Sites,
    depot: &'d Depot,
    pub(crate) stack: CallStack,
    pub(crate) held: HeldLocks,
    pub(crate) recorder: Recorder,
    pub(crate) aside: Aside<'d>,
    /// Spares most allocations the lock of the depot.
    kept: [(u64, StackId); CACHED_STACKS],
}

impl<'d> Log<'d> {
    pub(crate) fn new(detector: &'d Detector) -> Self {
        Self {
            sites: &detector.sites,
            depot: &detector.depot,
            stack: CallStack::new(),
            held: HeldLocks::default(),
            recorder: Recorder::new(detector.config.history_events),
            aside: Aside::new(detector),
            kept: [(0, StackId::default()); CACHED_STACKS],
        }
    }

    /// Puts an access into the history, and returns its cell. It must be there before the cell is
    /// stored, since another thread may look for it at once.
    #[inline(always)]
    pub(crate) fn access(&mut self, epoch: Epoch, site: Site, address: usize, size: usize) -> Cell {
        if self.recorder.is_stale() | self.held.has_changed() || self.stack.has_changed() {
            self.record_surroundings();
        }
        let mut id = self.sites.intern(site);
        self.recorder.access(history::Access {
            address,
            size,
            epoch,
            site: id,
        });
        // The cell outlasts the history, so it gets the more telling of the two places.
        if let Some(pc) = self.stack.call_into_std() {
            id = self.sites.intern(site.in_call(pc));
        }
        Cell::new(epoch, id, site.kind())
    }

    /// [`access`](Self::access) within one word, unless that would take a call.
    #[inline(always)]
    pub(crate) fn access_quickly(
        &mut self,
        view: &View,
        site: Site,
        address: usize,
        size: usize,
    ) -> Option<Cell> {
        if !self.recorder.is_ready() || self.held.has_changed() || self.stack.has_changed() {
            return None;
        }
        let (id, epoch) = (self.sites.at_home(site)?, view.epoch());
        let telling = match self.stack.call_into_std() {
            Some(pc) => self.sites.at_home(site.in_call(pc))?,
            None => id,
        };
        self.recorder.short_access(history::Access {
            address,
            size,
            epoch,
            site: id,
        });
        Some(Cell::new(epoch, telling, site.kind()))
    }

    #[inline(always)]
    fn record_surroundings(&mut self) {
        match self.aside.is_on() {
            true => self.screen_surroundings(),
            false => self.write_surroundings(),
        }
    }

    #[inline(never)]
    fn screen_surroundings(&mut self) {
        self.recorder.bar_short_way(self.aside.matters(&self.stack));
        self.write_surroundings();
    }

    #[inline(never)]
    fn write_surroundings(&mut self) {
        let afresh = self.recorder.take_staleness();
        self.held.record(&mut self.recorder, afresh);
        self.stack.record(&mut self.recorder, afresh);
    }

    /// The mirror of `now` in which an access at `pc` is recorded aside, if it is.
    #[inline(never)]
    pub(crate) fn aside_epoch(&mut self, now: Epoch, pc: usize) -> Option<Epoch> {
        self.aside.epoch(&self.stack, now, pc)
    }

    pub(crate) fn set_listed(&mut self, is_listed: bool) {
        self.aside.set_listed(is_listed);
        // What a screen makes of the stack is known again once that has been recorded.
        self.recorder.bar_short_way(self.aside.is_on());
    }

    /// Keeps the stack of an event at `pc` for ever.
    #[inline]
    pub(crate) fn keep_stack(&mut self, pc: usize, limit: usize) -> StackId {
        let hash = self.stack.hash(pc, limit);
        let cached = &mut self.kept[(hash >> 40) as usize % CACHED_STACKS];
        if cached.0 != hash {
            let capture = || self.stack.capture(pc, limit);
            *cached = (hash, self.depot.intern(hash, capture));
        }
        cached.1
    }
}

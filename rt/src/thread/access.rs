//! Plain reads and writes.

use std::ops::Range;

use racewatch_events::AccessKind;

use super::Thread;
use super::miss::kind;
use crate::label::{MaybeSlot, NoSlot, SiteSlot};
use crate::part::ignored::Ignore;
use crate::shadow::is_in_word;
use crate::site::Site;

impl Thread<'_> {
    /// Checks and records a plain read.
    #[inline(always)]
    pub fn read(&mut self, address: usize, size: usize, pc: usize) {
        self.access::<false>(address, size, AccessKind::Read, pc, NoSlot);
    }

    /// Checks and records a plain write.
    #[inline(always)]
    pub fn write(&mut self, address: usize, size: usize, pc: usize) {
        self.access::<true>(address, size, AccessKind::Write, pc, NoSlot);
    }

    /// [`read`](Self::read) or [`write`](Self::write) by an instruction that has a slot, and so one size.
    pub fn access_by<const WRITE: bool>(
        &mut self,
        address: usize,
        size: usize,
        pc: usize,
        slot: &SiteSlot,
    ) {
        self.access::<WRITE>(address, size, kind::<WRITE>(), pc, slot);
    }

    /// [`read`](Self::read) or [`write`](Self::write) by an instruction whose size varies, so that
    /// only the history keeps that.
    #[inline(always)]
    pub fn access_bytes<const WRITE: bool>(&mut self, address: usize, size: usize, pc: usize) {
        let range = address..address.saturating_add(size);
        if !(self.shadow.map()).hits_all::<WRITE>(range, self.checker.view.stamp()) {
            self.miss_bytes::<WRITE>(address, size, pc);
        }
    }

    /// [`access_bytes`](Self::access_bytes), for an access that has failed the hit test.
    #[inline(always)]
    pub fn miss_bytes<const WRITE: bool>(&mut self, address: usize, size: usize, pc: usize) {
        self.record::<WRITE>(address, size, Site::new(pc, kind::<WRITE>(), 0));
    }

    /// Checks and records an access that makes no edge. `kind` is neither an allocation nor a free.
    pub fn touch(&mut self, address: usize, size: usize, kind: AccessKind, pc: usize) {
        use AccessKind::*;
        debug_assert!(!matches!(kind, Allocate | Free));
        match kind {
            AtomicRead | AtomicWrite => {
                // The screen is asked before the page is locked.
                self.aside_epoch(pc);
                let mut page = self.shadow.lock(address);
                self.record_atomic(&mut page, address, size, kind, pc);
                drop(page);
                self.report(kind, size, pc);
            }
            Read | VptrRead | ExternalRead => self.access::<false>(address, size, kind, pc, NoSlot),
            _ => self.access::<true>(address, size, kind, pc, NoSlot),
        }
    }

    /// [`read`](Self::read) or [`write`](Self::write), for an access that has failed the hit test.
    /// One within a word is faster through [`miss_word`](Self::miss_word).
    #[inline(always)]
    pub fn miss<const WRITE: bool>(&mut self, address: usize, size: usize, pc: usize) {
        self.record::<WRITE>(address, size, Site::new(pc, kind::<WRITE>(), size));
    }

    /// An access that hits adds nothing to what this thread has done in its current epoch. Another
    /// thread that has touched the bytes since then has found any race itself.
    #[inline(always)]
    fn access<const WRITE: bool>(
        &mut self,
        address: usize,
        size: usize,
        kind: AccessKind,
        pc: usize,
        slot: impl MaybeSlot,
    ) {
        let (map, range) = (self.shadow.map(), address..address.saturating_add(size));
        if map.hits_all::<WRITE>(range, self.checker.view.stamp()) {
            return;
        }
        let (site, state) = (Site::new(pc, kind, size), self.log.stack.state());
        let is_usual = is_in_word(address, size) && kind == self::kind::<WRITE>();
        let stay = |_: Option<&mut Self>| {};
        match map.spot(address).filter(|_| is_usual) {
            None => self.record::<WRITE>(address, size, site),
            Some(spot) if WRITE || !spot.is_shared() => {
                self.miss_word::<WRITE, false, _>(spot, pc, size, slot, stay);
            }
            Some(spot) if spot.hits_shared(&state, size) => {}
            Some(spot) => self.miss_word::<false, true, _>(spot, pc, size, slot, stay),
        }
    }

    #[inline(always)]
    fn record<const WRITE: bool>(&mut self, address: usize, size: usize, site: Site) {
        if !self.ignored.has(Ignore::Accesses) {
            self.access_range::<WRITE>(address..address.saturating_add(size), site);
        }
    }

    #[inline(never)]
    pub(super) fn access_range<const WRITE: bool>(&mut self, range: Range<usize>, site: Site) {
        let is_shared = !WRITE && self.checker.is_shared(range.start);
        if range.is_empty() || is_shared && self.checker.has_read_shared(&range) {
            return;
        }
        if self.try_aside::<WRITE>(range.clone(), site) {
            return;
        }
        let new = (self.log).access(self.epoch(), site, range.start, range.len());
        (self.checker).record_range::<WRITE>(range.clone(), new.plain::<WRITE>());
        if self.checker.view.has_conflicts() {
            self.report(site.kind(), site.size().unwrap_or(range.len()), site.pc());
        }
    }
}

//! Plain reads and writes.

use std::ops::Range;

use racewatch_events::AccessKind;

use super::Thread;
use crate::part::ignored::Ignore;
use crate::prefetch;
use crate::shadow::{is_in_page, is_in_word};
use crate::site::Site;

impl Thread<'_> {
    /// Checks and records a plain read.
    #[inline(always)]
    pub fn read(&mut self, address: usize, size: usize, pc: usize) {
        self.access::<false>(address, size, AccessKind::Read, pc);
    }

    /// Checks and records a plain write.
    #[inline(always)]
    pub fn write(&mut self, address: usize, size: usize, pc: usize) {
        self.access::<true>(address, size, AccessKind::Write, pc);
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
            Read | VptrRead | ExternalRead => self.access::<false>(address, size, kind, pc),
            _ => self.access::<true>(address, size, kind, pc),
        }
    }

    /// [`read`](Self::read) or [`write`](Self::write), for an access that has failed the hit test.
    /// A read of a shared word is faster through [`miss_shared`](Self::miss_shared).
    #[inline(always)]
    pub fn miss<const WRITE: bool>(&mut self, address: usize, size: usize, pc: usize) {
        let kind = match WRITE {
            true => AccessKind::Write,
            false => AccessKind::Read,
        };
        self.record::<WRITE>(address, size, kind, pc);
    }

    /// [`read`](Self::read), for an access that has failed [`hits_shared`](crate::hits_shared).
    #[inline(always)]
    pub fn miss_shared(&mut self, address: usize, size: usize, pc: usize) {
        if !self.ignored.has(Ignore::Accesses) {
            self.read_shared(address, size, Site::new(pc, AccessKind::Read, size));
        }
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
    ) {
        let range = address..address.saturating_add(size);
        if (self.shadow.map()).hits_all::<WRITE>(range.clone(), self.checker.view.stamp()) {
            return;
        }
        if WRITE || !self.checker.is_shared(address) {
            self.record::<WRITE>(address, size, kind, pc);
        } else if !self.ignored.has(Ignore::Accesses) && !self.checker.has_read_shared(&range) {
            self.read_shared(address, size, Site::new(pc, kind, size));
        }
    }

    #[inline(always)]
    fn record<const WRITE: bool>(
        &mut self,
        address: usize,
        size: usize,
        kind: AccessKind,
        pc: usize,
    ) {
        if self.ignored.has(Ignore::Accesses) {
            return;
        }
        let data = std::ptr::without_provenance::<u8>(address);
        match WRITE {
            true => prefetch::to_write(data),
            false => prefetch::to_read(data),
        }
        if !is_in_word(address, size) {
            let range = address..address.saturating_add(size);
            return self.access_range::<WRITE>(range, Site::new(pc, kind, size));
        }
        self.miss_word::<WRITE>(address, size, Site::new(pc, kind, size));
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
        let region = self.shadow.existing_region(range.start);
        if let Some(region) = region.filter(|_| !is_shared) {
            region.place(range.start).prefetch::<WRITE>();
        }
        let new = self
            .log
            .access(self.epoch(), site, range.start, range.len());
        let (new, size) = (new.plain::<WRITE>(), site.size().unwrap_or(range.len()));
        if is_in_page(&range) && !is_shared {
            self.checker.record_in_page(range, new);
        } else if WRITE {
            self.checker.write_range(range, new);
        } else {
            self.checker.read_range(range, new);
        }
        self.report(site.kind(), size, site.pc());
    }
}

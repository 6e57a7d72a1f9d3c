//! Plain reads and writes.

use std::ops::Range;

use racewatch_abi::shadow::stamp;
use racewatch_events::AccessKind;

use super::Thread;
use crate::cell::Cell;
use crate::prefetch;
use crate::shadow::{CHUNK, PAGE, Span, is_in_word, pieces, set_bits};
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

    /// [`read`](Self::read), for an access that has failed [`hits_shared`](super::hits_shared).
    #[inline(always)]
    pub fn miss_shared(&mut self, address: usize, size: usize, pc: usize) {
        if self.ignored.accesses == 0 {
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
        if (self.shadow.map()).hits_all::<WRITE>(range.clone(), stamp(self.epoch().0)) {
            return;
        }
        if WRITE || !self.is_shared(address) {
            self.record::<WRITE>(address, size, kind, pc);
        } else if self.ignored.accesses == 0 && !self.has_read_shared(&range) {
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
        if self.ignored.accesses > 0 {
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
        let is_in_page = range.len().wrapping_sub(1) < PAGE - range.start % PAGE;
        let is_shared = !WRITE && self.is_shared(range.start);
        if range.is_empty() || is_shared && self.has_read_shared(&range) {
            return;
        }
        if let Some(region) = self
            .shadow
            .existing_region(range.start)
            .filter(|_| !is_shared)
        {
            region.place(range.start).prefetch::<WRITE>();
        }
        let new = self.log_at(site, range.start, range.len()).plain::<WRITE>();
        let size = site.size().unwrap_or(range.len());
        if is_in_page && !is_shared {
            self.record_span(&mut self.shadow.lock(range.start), Span::new(&range), new);
        } else if WRITE {
            self.write_range(range, new);
        } else {
            self.read_range(range, new);
        }
        self.report(site.kind(), size, site.pc());
    }

    #[inline(always)]
    fn is_shared(&self, address: usize) -> bool {
        self.shadow.map().is_shared(address)
    }

    #[inline(never)]
    fn read_range(&mut self, range: Range<usize>, new: Cell) {
        let new = new.plain::<false>();
        for mut range in pieces(range, PAGE) {
            if self.is_shared(range.start) {
                range.start = self.read_shared_words(range.clone(), new);
            }
            if !range.is_empty() {
                self.record_span(&mut self.shadow.lock(range.start), Span::new(&range), new);
            }
        }
    }

    /// Checks and records a write or a free. Of a whole chunk it visits only the touched pages.
    #[inline(never)]
    pub(super) fn write_range(&mut self, range: Range<usize>, new: Cell) {
        for range in pieces(range, CHUNK) {
            let region = self.shadow.region(range.start);
            if range.len() < CHUNK {
                for range in pieces(range, PAGE) {
                    self.record_span(&mut region.lock(range.start), Span::new(&range), new);
                }
                continue;
            }
            let (old, touched) = region.chunk(range.start).refill(new);
            if let Some(page) = set_bits(!touched).next() {
                let word = range.start + page * PAGE;
                if old.is_freed() {
                    // The free stays, so that each use after it is found.
                    region.chunk(range.start).refill(old);
                    self.view.conflict(word, old);
                } else {
                    self.view.check(word, old, new);
                }
            }
            for page in set_bits(touched) {
                let mut page = region.lock(range.start + page * PAGE);
                self.record_span(&mut page, Span::ALL, new);
                page.shrink();
            }
        }
    }
}

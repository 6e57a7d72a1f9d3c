//! The steps of a plain access that has failed the hit test, from its log to its report.
//!
//! Most misses end in the first. So a step makes no call but the last, which hands over to a slower
//! step or leaves the runtime: nothing has to be saved around it.

use racewatch_events::AccessKind;

use super::Thread;
use crate::cell::Cell;
use crate::part::ignored::Ignore;
use crate::prefetch;
use crate::shadow::{Locked, Page, Spot, WORD, bytes_of};
use crate::site::Site;

/// The size of an access within one word.
pub trait Size: Copy {
    /// In bytes.
    fn get(self) -> usize;

    /// What reports call the access.
    #[inline(always)]
    fn kind<const WRITE: bool>(self) -> AccessKind {
        kind::<WRITE>()
    }
}

impl Size for usize {
    #[inline(always)]
    fn get(self) -> usize {
        self
    }
}

/// A size that the code is made for.
#[derive(Clone, Copy)]
pub struct Fixed<const SIZE: usize>;

impl<const SIZE: usize> Size for Fixed<SIZE> {
    #[inline(always)]
    fn get(self) -> usize {
        SIZE
    }
}

/// That of a pointer to a class's virtual functions.
#[derive(Clone, Copy)]
pub struct Vptr;

impl Size for Vptr {
    #[inline(always)]
    fn get(self) -> usize {
        size_of::<usize>()
    }

    #[inline(always)]
    fn kind<const WRITE: bool>(self) -> AccessKind {
        match WRITE {
            true => AccessKind::VptrWrite,
            false => AccessKind::VptrRead,
        }
    }
}

/// The last thing that a miss does. It gets the thread if that may have reports.
pub trait Leave<'d>: FnOnce(Option<&mut Thread<'d>>) {}

impl<'d, F: FnOnce(Option<&mut Thread<'d>>)> Leave<'d> for F {}

#[inline(always)]
pub(super) const fn kind<const WRITE: bool>() -> AccessKind {
    match WRITE {
        true => AccessKind::Write,
        false => AccessKind::Read,
    }
}

impl<'d> Thread<'d> {
    /// Checks and records a plain access within one word that has failed the hit test, and also
    /// [`hits_shared`](Spot::hits_shared) if it is a read and its word was seen to be `SHARED`.
    #[inline(always)]
    pub fn miss_word<const WRITE: bool, const SHARED: bool>(
        &mut self,
        spot: Spot<'d>,
        pc: usize,
        size: impl Size,
        leave: impl Leave<'d>,
    ) {
        let site = Site::of_call(pc, size.kind::<WRITE>(), size.get());
        match (self.log).word::<WRITE>(site, spot.address, bytes_of(spot.address, size.get())) {
            Some(new) => self.record_logged::<WRITE, SHARED>(spot, site, new, size, leave),
            None => self.miss_after_calls::<WRITE, SHARED>(spot, site, size, leave),
        }
    }

    #[inline(never)]
    fn miss_after_calls<const WRITE: bool, const SHARED: bool>(
        &mut self,
        spot: Spot<'d>,
        site: Site,
        size: impl Size,
        leave: impl Leave<'d>,
    ) {
        let bytes = bytes_of(spot.address, size.get());
        match self
            .log
            .word_after_calls::<WRITE>(site, spot.address, bytes)
        {
            Some(new) => self.record_logged::<WRITE, SHARED>(spot, site, new, size, leave),
            None => self.miss_slowly::<WRITE>(spot.address, site, size.get(), leave),
        }
    }

    #[inline(never)]
    fn miss_slowly<const WRITE: bool>(
        &mut self,
        address: usize,
        site: Site,
        size: usize,
        leave: impl Leave<'d>,
    ) {
        if !self.ignored.has(Ignore::Accesses) {
            self.access_range::<WRITE>(address..address + size, site);
            self.log.open_short_way();
        }
        leave(Some(self));
    }

    #[inline(always)]
    fn record_logged<const WRITE: bool, const SHARED: bool>(
        &mut self,
        Spot { address, region }: Spot<'d>,
        site: Site,
        new: Cell,
        size: impl Size,
        leave: impl Leave<'d>,
    ) {
        let new = new
            .plain::<WRITE>()
            .with_bytes(bytes_of(address, size.get()));
        if SHARED {
            prefetch::to_read(std::ptr::without_provenance::<u8>(address));
            return match self.checker.try_shared(region, address, new) {
                true => leave(None),
                false => self.read_slowly(Spot { address, region }, site, new, leave),
            };
        }
        let place = region.place(address);
        place.prefetch::<WRITE>();
        let Some(page) = place.try_lock() else {
            return self.wait_and_record::<WRITE>(Spot { address, region }, site, new, leave);
        };
        if !(self.checker).try_simply(place.cells, || page.has_spill(address / WORD), new) {
            return self.record_locked::<WRITE>(page, address, site, new, leave);
        }
        drop(page);
        leave(None);
    }

    #[inline(never)]
    fn read_slowly(&mut self, spot: Spot<'d>, site: Site, new: Cell, leave: impl Leave<'d>) {
        let (plane, new) = (self.checker.plane_in(spot.region), new.plain::<false>());
        match plane.is_some_and(|plane| self.checker.read_shared_word(plane, spot.address, new)) {
            true => leave(None),
            false => self.wait_and_record::<false>(spot, site, new, leave),
        }
    }

    #[inline(never)]
    fn wait_and_record<const WRITE: bool>(
        &mut self,
        Spot { address, region }: Spot<'d>,
        site: Site,
        new: Cell,
        leave: impl Leave<'d>,
    ) {
        self.record_locked::<WRITE>(region.place(address).lock(), address, site, new, leave);
    }

    #[inline(never)]
    fn record_locked<const WRITE: bool>(
        &mut self,
        page: Locked,
        address: usize,
        site: Site,
        new: Cell,
        leave: impl Leave<'d>,
    ) {
        let (mut page, new) = (page.open(address), new.plain::<WRITE>());
        if self.checker.try_ordinary(&mut page, address, new) {
            drop(page);
            return leave(None);
        }
        self.record_complex::<WRITE>(page, address, site, new);
        leave(Some(self));
    }

    #[inline(never)]
    fn record_complex<const WRITE: bool>(
        &mut self,
        mut page: Page,
        address: usize,
        site: Site,
        new: Cell,
    ) {
        let (new, size) = (new.plain::<WRITE>(), site.size().unwrap_or(1));
        self.checker.record_complex(&mut page, address, size, new);
        drop(page);
        self.report(site.kind(), size, site.pc());
    }
}

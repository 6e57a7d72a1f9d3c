//! The steps of a plain access that has failed the hit test, from its log to its report.
//!
//! Most misses end in the first. So a step makes no call but the last, which hands over to a slower
//! step or leaves the runtime: nothing has to be saved around it.

use racewatch_events::AccessKind;

use super::Thread;
use crate::cell::Cell;
use crate::hint::rare;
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
        // It changes nothing, and tells the compiler how small the size is.
        self % (2 * WORD)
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
        let bytes = bytes_of(spot.address, size.get());
        let Some(new) = self.log.word::<WRITE>(site, spot.address, bytes) else {
            rare();
            return self.miss_unusually::<WRITE>(spot, site, size.get(), leave);
        };
        let new = new.plain::<WRITE>().with_bytes(bytes);
        match SHARED {
            true => self.read_shared(spot, site, new, leave),
            false => self.record_logged::<WRITE>(spot, site, new, leave),
        }
    }

    #[inline(never)]
    fn miss_unusually<const WRITE: bool>(
        &mut self,
        spot: Spot<'d>,
        site: Site,
        size: usize,
        leave: impl Leave<'d>,
    ) {
        let Some(new) = self.log.group::<WRITE>(site, spot.address, 1, size) else {
            return self.miss_slowly::<WRITE>(spot.address, site, size, leave);
        };
        let new = new
            .plain::<WRITE>()
            .with_bytes(bytes_of(spot.address, size));
        match !WRITE && spot.is_shared() {
            true => self.read_shared(spot, site, new, leave),
            false => self.record_logged::<WRITE>(spot, site, new, leave),
        }
    }

    #[cold]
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
    fn record_logged<const WRITE: bool>(
        &mut self,
        Spot { address, region }: Spot<'d>,
        site: Site,
        new: Cell,
        leave: impl Leave<'d>,
    ) {
        let place = region.place(address);
        place.prefetch::<WRITE>();
        let Some(page) = place.try_lock() else {
            rare();
            return self.wait_and_record::<WRITE>(Spot { address, region }, site, new, leave);
        };
        if !(self.checker).try_simply(place.cells, || page.has_spill(address / WORD), new) {
            rare();
            return self.record_locked::<WRITE>(page, address, site, new, leave);
        }
        drop(page);
        leave(None);
    }

    #[inline(always)]
    fn read_shared(&mut self, spot: Spot<'d>, site: Site, new: Cell, leave: impl Leave<'d>) {
        prefetch::to_read(std::ptr::without_provenance::<u8>(spot.address));
        if !self.checker.try_shared(spot.region, spot.address, new) {
            rare();
            return self.read_slowly(spot, site, new, leave);
        }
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
        rare();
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

//! The steps of a plain access that has failed the hit test, from its log to its report.
//!
//! Most misses end in the first. So a step makes no call but the last, which hands over to a slower
//! step or leaves the runtime: nothing has to be saved around it.

use racewatch_events::AccessKind;

use super::Thread;
use crate::cell::Cell;
use crate::hint::rare;
use crate::label::{Label, MaybeSlot, SiteSlot};
use crate::part::ignored::Ignore;
use crate::prefetch;
use crate::shadow::{Locked, Page, Spot, WORD, bytes_of};
use crate::site::Site;

/// The size of an access within one word.
pub trait Size: Copy {
    /// Whether it is always that of a word.
    const IS_WORD: bool = true;

    /// In bytes.
    fn get(self) -> usize;

    /// What reports call the access.
    #[inline(always)]
    fn kind<const WRITE: bool>(self) -> AccessKind {
        kind::<WRITE>()
    }
}

impl Size for usize {
    const IS_WORD: bool = false;

    #[inline(always)]
    fn get(self) -> usize {
        // It changes nothing, and tells the compiler how small the size is.
        self % (2 * WORD)
    }
}

/// The commonest size, which has code of its own.
#[derive(Clone, Copy)]
pub struct WholeWord;

impl Size for WholeWord {
    #[inline(always)]
    fn get(self) -> usize {
        WORD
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
    pub fn miss_word<const WRITE: bool, const SHARED: bool, S: Size>(
        &mut self,
        spot: Spot<'d>,
        pc: usize,
        size: S,
        slot: impl MaybeSlot,
        leave: impl Leave<'d>,
    ) {
        let site = || Site::of_call(pc, size.kind::<WRITE>(), size.get());
        let label = match slot.slot() {
            Some(slot) => slot.get(),
            None => (self.log.homes.of_plain(site())).map(|id| Label::new(id, size.get())),
        };
        let Some(label) = label else {
            rare();
            return self.miss_unlabelled::<WRITE>(spot, site(), slot.slot(), leave);
        };
        let bytes = match S::IS_WORD {
            true => u8::MAX,
            false => label.bytes_at(spot.address),
        };
        let Some(new) = self.log.word::<WRITE>(label, spot.address, bytes) else {
            rare();
            return self.miss_unusually::<WRITE>(spot, label, leave);
        };
        let new = new.plain::<WRITE>().with_bytes(bytes);
        match SHARED {
            true => self.read_shared(spot, Label::of(new), new, leave),
            false => self.record_logged::<WRITE>(spot, Label::of(new), new, leave),
        }
    }

    /// A site gets its id on the slowest way, and only if it does not belong aside.
    #[inline(never)]
    fn miss_unlabelled<const WRITE: bool>(
        &mut self,
        spot: Spot<'d>,
        site: Site,
        slot: Option<&SiteSlot>,
        leave: impl Leave<'d>,
    ) {
        let size = site.size().unwrap_or(1);
        let Some(id) = self.detector.sites.find(site) else {
            return self.miss_slowly::<WRITE>(spot.address, site, size, leave);
        };
        let label = Label::new(id, size);
        if let Some(slot) = slot {
            slot.set(label);
        }
        self.miss_unusually::<WRITE>(spot, label, leave);
    }

    #[inline(never)]
    fn miss_unusually<const WRITE: bool>(
        &mut self,
        spot: Spot<'d>,
        label: Label,
        leave: impl Leave<'d>,
    ) {
        let site = self.log.homes.site(label.site());
        let size = site.size().unwrap_or(1);
        let Some(new) = self.log.group::<WRITE>(site, spot.address, 1, size) else {
            return self.miss_slowly::<WRITE>(spot.address, site, size, leave);
        };
        let new = new
            .plain::<WRITE>()
            .with_bytes(bytes_of(spot.address, size));
        match !WRITE && spot.is_shared() {
            true => self.read_shared(spot, label, new, leave),
            false => self.record_logged::<WRITE>(spot, label, new, leave),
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
        label: Label,
        new: Cell,
        leave: impl Leave<'d>,
    ) {
        let place = region.place(address);
        place.prefetch::<WRITE>();
        let Some(page) = place.try_lock() else {
            rare();
            return self.wait_and_record::<WRITE>(Spot { address, region }, label, new, leave);
        };
        if !(self.checker).try_simply(place.cells, || page.has_spill(address / WORD), new) {
            rare();
            return self.record_locked::<WRITE>(page, address, label, new, leave);
        }
        drop(page);
        leave(None);
    }

    #[inline(always)]
    fn read_shared(&mut self, spot: Spot<'d>, label: Label, new: Cell, leave: impl Leave<'d>) {
        prefetch::to_read(std::ptr::without_provenance::<u8>(spot.address));
        if !self.checker.try_shared(spot.region, spot.address, new) {
            rare();
            return self.read_slowly(spot, label, new, leave);
        }
        leave(None);
    }

    #[inline(never)]
    fn read_slowly(&mut self, spot: Spot<'d>, label: Label, new: Cell, leave: impl Leave<'d>) {
        let (plane, new) = (self.checker.plane_in(spot.region), new.plain::<false>());
        match plane.is_some_and(|plane| self.checker.read_shared_word(plane, spot.address, new)) {
            true => leave(None),
            false => self.wait_and_record::<false>(spot, label, new, leave),
        }
    }

    #[inline(never)]
    fn wait_and_record<const WRITE: bool>(
        &mut self,
        Spot { address, region }: Spot<'d>,
        label: Label,
        new: Cell,
        leave: impl Leave<'d>,
    ) {
        self.record_locked::<WRITE>(region.place(address).lock(), address, label, new, leave);
    }

    #[inline(never)]
    fn record_locked<const WRITE: bool>(
        &mut self,
        page: Locked,
        address: usize,
        label: Label,
        new: Cell,
        leave: impl Leave<'d>,
    ) {
        let (mut page, new) = (page.open(address), new.plain::<WRITE>());
        if self.checker.try_ordinary(&mut page, address, new) {
            drop(page);
            return leave(None);
        }
        rare();
        self.record_complex::<WRITE>(page, address, label, new);
        leave(Some(self));
    }

    #[inline(never)]
    fn record_complex<const WRITE: bool>(
        &mut self,
        mut page: Page,
        address: usize,
        label: Label,
        new: Cell,
    ) {
        let site = self.log.homes.site(label.site());
        let (new, size) = (new.plain::<WRITE>(), site.size().unwrap_or(1));
        self.checker.record_complex(&mut page, address, size, new);
        drop(page);
        self.report(site.kind(), size, site.pc());
    }
}

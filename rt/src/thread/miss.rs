//! The steps of a plain access within one word, from its log to its report.
//!
//! Most misses end here. So each step makes no call but the last, which hands over to a slower step:
//! nothing has to be saved around it.

use super::Thread;
use crate::cell::Cell;
use crate::shadow::{Locked, Page, Place, bytes_of, is_in_word};
use crate::site::Site;

impl Thread<'_> {
    /// Checks, records and reports a plain access within one word.
    #[inline(always)]
    pub(super) fn miss_word<const WRITE: bool>(&mut self, address: usize, size: usize, site: Site) {
        let Some(region) = self.shadow.existing_region(address) else {
            return self.log_and_record::<WRITE>(address, size, site);
        };
        let place = region.place(address);
        place.prefetch::<WRITE>();
        let view = &self.checker.view;
        match self.log.access_quickly(view, site, address, size) {
            Some(new) => self.record_logged::<WRITE>(place, size, site, new),
            None => self.log_and_record::<WRITE>(address, size, site),
        }
    }

    #[inline(always)]
    fn log_and_record<const WRITE: bool>(&mut self, address: usize, size: usize, site: Site) {
        match self.log.aside.is_on() {
            true => self.screen_and_record::<WRITE>(address, size, site),
            false => self.record_unscreened::<WRITE>(address, size, site),
        }
    }

    #[inline(never)]
    fn screen_and_record<const WRITE: bool>(&mut self, address: usize, size: usize, site: Site) {
        if !self.try_aside::<WRITE>(address..address + size, site) {
            self.record_unscreened::<WRITE>(address, size, site);
        }
    }

    #[inline(never)]
    fn record_unscreened<const WRITE: bool>(&mut self, address: usize, size: usize, site: Site) {
        let new = self.log.access(self.epoch(), site, address, size);
        let place = self.shadow.region(address).place(address);
        self.record_logged::<WRITE>(place, size, site, new);
    }

    #[inline(always)]
    fn record_logged<const WRITE: bool>(
        &mut self,
        place: Place,
        size: usize,
        site: Site,
        new: Cell,
    ) {
        let address = place.address;
        let new = new.plain::<WRITE>().with_bytes(bytes_of(address, size));
        let Some(page) = place.try_lock() else {
            return self.wait_and_record::<WRITE>(address, site, new);
        };
        if !self.checker.try_simply(&page, place, new) {
            self.record_locked::<WRITE>(page, address, site, new);
        }
    }

    #[inline(never)]
    fn wait_and_record<const WRITE: bool>(&mut self, address: usize, site: Site, new: Cell) {
        let page = self.shadow.region(address).place(address).lock();
        self.record_locked::<WRITE>(page, address, site, new);
    }

    #[inline(never)]
    fn record_locked<const WRITE: bool>(
        &mut self,
        page: Locked,
        address: usize,
        site: Site,
        new: Cell,
    ) {
        let mut page = page.open(address);
        if !(self.checker).try_ordinary(&mut page, address, new.plain::<WRITE>()) {
            self.record_complex::<WRITE>(page, address, site, new);
        }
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

    /// Checks and records a read whose first word was seen to be shared.
    #[inline(always)]
    pub(super) fn read_shared(&mut self, address: usize, size: usize, site: Site) {
        if !is_in_word(address, size) {
            return self.access_range::<false>(address..address.saturating_add(size), site);
        }
        let view = &self.checker.view;
        match self.log.access_quickly(view, site, address, size) {
            Some(new) => self.read_logged(address, size, site, new),
            None => self.log_and_read(address, size, site),
        }
    }

    #[inline(always)]
    fn log_and_read(&mut self, address: usize, size: usize, site: Site) {
        match self.log.aside.is_on() {
            true => self.screen_and_read(address, size, site),
            false => self.read_unscreened(address, size, site),
        }
    }

    #[inline(never)]
    fn screen_and_read(&mut self, address: usize, size: usize, site: Site) {
        if !self.try_aside::<false>(address..address + size, site) {
            self.read_unscreened(address, size, site);
        }
    }

    #[inline(never)]
    fn read_unscreened(&mut self, address: usize, size: usize, site: Site) {
        let new = self.log.access(self.epoch(), site, address, size);
        self.read_logged(address, size, site, new);
    }

    #[inline(always)]
    fn read_logged(&mut self, address: usize, size: usize, site: Site, new: Cell) {
        let new = new.plain::<false>().with_bytes(bytes_of(address, size));
        if !self.checker.try_shared(address, new) {
            self.read_slowly(address, site, new);
        }
    }

    #[inline(never)]
    fn read_slowly(&mut self, address: usize, site: Site, new: Cell) {
        if !self.checker.read_shared_word(address, new) {
            self.record_complex::<false>(self.shadow.lock(address), address, site, new);
        }
    }
}

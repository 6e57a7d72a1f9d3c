//! Atomic operations and fences. A load reads the latest store here, so a location needs only that
//! store's release sequence.

use racewatch_abi::atomic::Order;
use racewatch_events::AccessKind;

use super::Thread;
use crate::clock::Release;
use crate::part::ignored::Ignore;
use crate::part::passes::LockedHot;
use crate::part::synchronize::{Effect, Location};
use crate::shadow::{PAGE, Page, Span, WORD};
use crate::trail::Transfer;

/// Where an atomic's records are. Either is locked, for one operation.
enum Home<'d> {
    Hot(LockedHot<'d>),
    Page(Page<'d>),
}

/// Atomics of other shapes may share its bytes.
pub(super) struct InPage<'a, 'd>(pub(super) &'a mut Page<'d>, pub(super) Span);

impl Location for InPage<'_, '_> {
    #[inline(always)]
    fn show(&mut self, _: Order, mut take: impl FnMut(&Release)) {
        let extra = self.0.existing_extra();
        if let Some(extra) = extra.filter(|it| it.objects.words() & self.1.word_bits() != 0) {
            for (release, _) in extra.objects.overlapping(self.1) {
                take(release);
            }
        }
    }

    #[inline(always)]
    fn clear(&mut self, _: impl FnOnce(&Release) -> bool) {
        if let Some(extra) = self.0.existing_extra() {
            for (release, _) in extra.objects.overlapping(self.1).filter(|it| it.1) {
                release.clear();
            }
        }
    }

    #[inline(always)]
    fn extend(&mut self) -> &mut Release {
        self.0.object(self.1)
    }
}

impl<'d> Thread<'d> {
    /// Runs `operation`, which performs an atomic operation of `size` bytes, and accounts for it in
    /// one step with it.
    #[inline(always)]
    pub fn atomic<T>(
        &mut self,
        address: usize,
        size: usize,
        pc: usize,
        operation: impl FnOnce() -> (T, Effect),
    ) -> T {
        self.atomic_with_trail(address, size, pc, operation, |_| None)
    }

    /// [`atomic`](Self::atomic), which also [adds to the trail](Self::add_to_trail) what the result says.
    #[inline(always)]
    pub fn atomic_with_trail<T>(
        &mut self,
        address: usize,
        size: usize,
        pc: usize,
        operation: impl FnOnce() -> (T, Effect),
        transfer: impl FnOnce(&T) -> Option<Transfer>,
    ) -> T {
        match self.find_home(address, size, pc, true) {
            Home::Hot(hot) => {
                hot.announce();
                let (result, effect) = operation();
                self.add_to_trail(address, pc, || transfer(&result));
                self.account_hot(hot, address, pc, effect);
                result
            }
            Home::Page(page) => {
                let (result, effect) = operation();
                self.add_to_trail(address, pc, || transfer(&result));
                self.account(page, address, size, pc, effect);
                result
            }
        }
    }

    /// [`atomic`](Self::atomic) for a load, which is faster and may run `load` twice.
    #[inline(always)]
    pub fn atomic_load<T>(
        &mut self,
        address: usize,
        size: usize,
        pc: usize,
        order: Order,
        load: impl Fn() -> T,
    ) -> T {
        let is_aside = self.aside_epoch(pc).is_some();
        let pass = self.passes.get(address, size);
        if let Some(pass) = pass.filter(|_| !self.ignored.has_any() && !is_aside) {
            let (epoch, log) = (self.checker.view.epoch(), &mut self.log);
            if let Some(result) = pass.load(epoch, log, (address, size), pc, order, &load) {
                return result;
            }
        }
        let home = self.find_home(address, size, pc, false);
        let result = load();
        match home {
            Home::Hot(hot) => self.account_hot(hot, address, pc, Effect::Load(order)),
            Home::Page(page) => self.account(page, address, size, pc, Effect::Load(order)),
        }
        result
    }

    /// Keeps an atomic operation in mind, to explain later races. To be sure of its place among the
    /// location's operations, no other may come between.
    #[inline(always)]
    pub fn add_to_trail(
        &mut self,
        address: usize,
        pc: usize,
        transfer: impl FnOnce() -> Option<Transfer>,
    ) {
        if self.trail.have_room() {
            if let Some(transfer) = transfer() {
                self.add_step(address, pc, transfer);
            }
        }
    }

    #[inline(never)]
    fn add_step(&mut self, address: usize, pc: usize, transfer: Transfer) {
        if self.synchronises() {
            let (view, log) = (&self.checker.view, &self.log);
            (self.trail).add(view, log, &self.fences, address, pc, transfer);
        }
    }

    #[inline(always)]
    fn find_home(&mut self, address: usize, size: usize, pc: usize, writes: bool) -> Home<'d> {
        if self.aside_epoch(pc).is_some() {
            return self.find_cold_home(address, size);
        }
        match self.lock_hot(address, size, writes) {
            Some(hot) => Home::Hot(hot),
            None => self.find_home_by_page(address, size, writes),
        }
    }

    /// A hot atomic has room for one read and one write of each thread, and so for none aside.
    #[inline(never)]
    fn find_cold_home(&mut self, address: usize, size: usize) -> Home<'d> {
        let mut page = self.shadow.lock(address);
        page.cool(Span::of_atomic(address, size));
        Home::Page(page)
    }

    #[inline(always)]
    fn lock_hot(&mut self, address: usize, size: usize, writes: bool) -> Option<LockedHot<'d>> {
        if self.ignored.has_any() {
            return None;
        }
        // SAFETY: a home lasts for one operation, which from here on only writes the trail, logs and releases.
        unsafe { self.passes.lock(address, size, writes) }
    }

    #[inline(never)]
    fn find_home_by_page(&mut self, address: usize, size: usize, writes: bool) -> Home<'d> {
        let (mut page, span) = (self.shadow.lock(address), Span::of_atomic(address, size));
        let heat = &mut page.extra().heat.0[span.start / WORD];
        *heat = heat.saturating_add(1);
        let is_due = *heat > self.detector.config.hot_after && !self.ignored.has_any();
        let is_due = is_due && !self.may_be_mixed(&mut page, span);
        let view = &mut self.checker.view;
        if is_due && self.passes.admit(view, &mut page, address, size, writes) {
            // Only the holder of the page can cool it.
            let hot = self.lock_hot(address, size, writes);
            return Home::Hot(hot.expect("the thread has a pass"));
        }
        page.cool(span);
        Home::Page(page)
    }

    #[inline(never)]
    fn account_hot(&mut self, hot: LockedHot, address: usize, pc: usize, effect: Effect) {
        let (view, log) = (&mut self.checker.view, &mut self.log);
        let fences = &mut self.fences;
        // Has the code once for each kind, which so tests its kind only here.
        match effect {
            Effect::Load(it) => hot.account(view, log, fences, address, pc, Effect::Load(it)),
            Effect::Store(it) => hot.account(view, log, fences, address, pc, Effect::Store(it)),
            Effect::Update(it) => hot.account(view, log, fences, address, pc, Effect::Update(it)),
        }
    }

    fn account(&mut self, mut page: Page, address: usize, size: usize, pc: usize, effect: Effect) {
        let span = Span::of_atomic(address, size);
        if !self.ignored.has_any() {
            (self.fences).read(&mut self.checker.view, &mut InPage(&mut page, span), effect);
        } else if self.synchronises() {
            self.read_privately(&mut page, span, effect);
        }
        match self.may_be_mixed(&mut page, span) {
            true => self.record_mixed(&mut page, address, size, effect.kind(), pc),
            false => self.record_atomic(&mut page, address, size, effect.kind(), pc),
        }
        if !self.ignored.has_any() {
            (self.fences).write(&mut self.checker.view, &mut InPage(&mut page, span), effect);
        } else if self.synchronises() {
            self.write_privately(&mut page, span, effect);
        }
        drop(page);
        if span.end - span.start < size {
            // It is misaligned, and goes on in the next page.
            let next = address.next_multiple_of(PAGE);
            self.touch(next, address + size - next, effect.kind(), pc);
        }
        self.report(effect.kind(), size, pc);
    }

    #[inline(always)]
    pub(super) fn record_atomic(
        &mut self,
        page: &mut Page,
        address: usize,
        size: usize,
        kind: AccessKind,
        pc: usize,
    ) {
        let span = Span::of_atomic(address, size);
        let epoch = self.aside_epoch(pc).unwrap_or(self.epoch());
        if !self.ignored.has(Ignore::Accesses) && !self.checker.repeats(page, span, kind, epoch) {
            let new = self.log_access(address, size, kind, pc);
            self.checker.record_span(page, span, new);
        }
    }

    /// What a load of the location's latest store would acquire.
    pub fn published_at(&mut self, address: usize, size: usize) -> Release {
        let mut published = Release::default();
        if let Some(extra) = self.shadow.lock(address).existing_extra() {
            let span = Span::of_atomic(address, size);
            let objects = extra.objects.overlapping(span);
            objects.for_each(|(release, _)| published.add(release));
            // A hot atomic has taken its release out of the page.
            let hot = extra.hot.iter().filter(|hot| hot.span.overlaps(span));
            for state in hot.filter_map(|hot| hot.lock()) {
                published.add(&state.release);
            }
        }
        published
    }

    /// A fence between threads.
    pub fn fence(&mut self, order: Order) {
        if self.synchronises() && !(self.ignored.has_any() && self.fence_privately(order)) {
            self.fences.fence(&mut self.checker.view, order);
        }
    }

    /// Acquires from the sync object, such as a semaphore, that `address` names.
    pub fn acquire_at(&mut self, address: usize) {
        if !self.synchronises() {
            return;
        }
        let mut page = self.shadow.lock(address);
        let objects = page.existing_extra().map(|extra| &extra.objects);
        if let Some(release) = objects.and_then(|objects| objects.get(address % PAGE, 0)) {
            self.checker.view.acquire(release);
        }
    }

    /// Releases into the sync object that `address` names. It lasts until the memory is freed.
    pub fn release_at(&mut self, address: usize) {
        if !self.synchronises() {
            return;
        }
        let mut page = self.shadow.lock(address);
        self.release(page.extra().objects.get_or_add(address % PAGE, 0));
        page.settle();
    }
}

//! Atomic operations and fences. A load reads the latest store here, so a location needs only that
//! store's release sequence.

use racewatch_abi::atomic::Order;
use racewatch_events::AccessKind;

use super::Thread;
use super::home::Home;
use crate::clock::Release;
use crate::hint::rare;
use crate::part::ignored::Ignore;
use crate::part::synchronize::{Effect, Location};
use crate::shadow::hot::{Guard, Hot, Key};
use crate::shadow::{PAGE, Page, Span};
use crate::trail::Transfer;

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
    /// Runs `operation` on a hot atomic, and accounts for it.
    #[inline(always)]
    fn perform<T>(
        &mut self,
        (key, hot, state): (Key, &'d Hot, Guard<'d>),
        pc: usize,
        operation: impl FnOnce() -> (T, Effect),
        transfer: impl FnOnce(&T) -> Option<Transfer>,
    ) -> T {
        let began = (key, hot.announce());
        let (result, effect) = operation();
        if self.trail.have_room() {
            rare();
            if let Some(transfer) = transfer(&result) {
                let (view, location) = (&self.checker.view, (key.address(), Some(&hot.ticks)));
                (self.trail).add(view, &self.log, &self.fences, location, pc, transfer);
            }
        }
        match effect {
            Effect::Load(order) => self.account_hot::<true, false>(state, began, pc, order),
            Effect::Store(order) => self.account_hot::<false, true>(state, began, pc, order),
            Effect::Update(order) => self.account_hot::<true, true>(state, began, pc, order),
        }
        result
    }

    /// Operations of all sizes share this code, which spares the processor's cache.
    #[inline(never)]
    fn account_hot<const READS: bool, const WRITES: bool>(
        &mut self,
        state: Guard<'d>,
        began: (Key, u64),
        pc: usize,
        order: Order,
    ) {
        let effect = match (READS, WRITES) {
            (true, true) => Effect::Update(order),
            (_, true) => Effect::Store(order),
            _ => Effect::Load(order),
        };
        let parts = (&mut self.checker.view, &mut self.log, &mut self.fences);
        (self.passes.with_pass(began.0, state)).account(began, parts, pc, effect);
    }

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
        self.atomic_with_trail((address, size), true, pc, operation, |_| None)
    }

    /// [`atomic`](Self::atomic), which also [adds to the trail](Self::add_to_trail) what the result says.
    /// It is told whether the operation may be one that `writes`.
    #[inline(always)]
    pub fn atomic_with_trail<T>(
        &mut self,
        (address, size): (usize, usize),
        writes: bool,
        pc: usize,
        operation: impl FnOnce() -> (T, Effect),
        transfer: impl FnOnce(&T) -> Option<Transfer>,
    ) -> T {
        let key = Key::atomic(address, size, self.one_size);
        match self.find_home(key, pc, writes) {
            Home::Hot(state) => {
                let hot = self.passes.with_pass(key, state);
                let locked = (key, hot.hot(), hot.state);
                self.perform(locked, pc, operation, transfer)
            }
            Home::Page(page) => {
                let (result, effect) = operation();
                self.add_to_trail(address, pc, || transfer(&result));
                self.account(page, address, size, pc, effect);
                result
            }
        }
    }

    /// The same, if that needs no look at the page and no screen. Otherwise `operation` is not run.
    #[inline(always)]
    pub fn try_atomic<T>(
        &mut self,
        (address, size): (usize, usize),
        writes: bool,
        pc: usize,
        operation: impl FnOnce() -> (T, Effect),
        transfer: impl FnOnce(&T) -> Option<Transfer>,
    ) -> Option<T> {
        if !self.is_unhindered() {
            return None;
        }
        let key = Key::atomic(address, size, self.one_size);
        let hot = self.passes.lock(&mut self.checker.view, key, writes)?;
        let locked = (key, hot.hot(), hot.state);
        Some(self.perform(locked, pc, operation, transfer))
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
        let (place, locked) = ((address, size), || (load(), Effect::Load(order)));
        (self.try_atomic_load::<true, _>(place, pc, order, &load, |_| None))
            .unwrap_or_else(|| self.atomic_with_trail(place, false, pc, locked, |_| None))
    }

    /// [`atomic_with_trail`](Self::atomic_with_trail) for a load, if that needs no lock. Otherwise
    /// `load` may have run in vain. Unless it `SCREENS`, it declines where a screen must be asked.
    #[inline(always)]
    pub fn try_atomic_load<const SCREENS: bool, T>(
        &mut self,
        (address, size): (usize, usize),
        pc: usize,
        order: Order,
        load: impl Fn() -> T,
        transfer: impl FnOnce(&T) -> Option<Transfer>,
    ) -> Option<T> {
        let may_use_hot = if SCREENS {
            self.may_use_hot(pc)
        } else {
            self.is_unhindered()
        };
        may_use_hot.then_some(())?;
        let (key, epoch) = (Key::atomic(address, size, self.one_size), self.epoch());
        let (result, hot) = (self.passes.get(key)?).load(epoch, &mut self.log, pc, order, load)?;
        if let Some(transfer) = self.trail.have_room().then(|| transfer(&result)).flatten() {
            if !self.trail.repeats(address, &hot.ticks, pc, transfer.old) {
                let (view, location) = (&self.checker.view, (address, Some(&hot.ticks)));
                (self.trail).add(view, &self.log, &self.fences, location, pc, transfer);
            }
        }
        Some(result)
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
        if self.trail.have_room() && self.synchronises() {
            if let Some(transfer) = transfer() {
                let (view, log) = (&self.checker.view, &self.log);
                (self.trail).add(view, log, &self.fences, (address, None), pc, transfer);
            }
        }
    }

    #[inline(never)]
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
            for (_, hot) in extra
                .hot
                .atomics_near(span)
                .filter(|it| it.0.overlaps(span))
            {
                published.add(&hot.lock().release);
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

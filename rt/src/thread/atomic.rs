//! Atomic operations and fences, by the rules of C++20 ([intro.races], [atomics.order] and
//! [atomics.fences]).
//!
//! A load reads the latest store here, so a location needs only that store's release sequence.
//! The single order of `SeqCst` operations limits what loads may read, but makes no edge.

use racewatch_abi::atomic::Order;
use racewatch_events::AccessKind;

use super::Thread;
use super::visits::Home;
use crate::cell::Cell;
use crate::clock::Release;
use crate::epoch::Epoch;
use crate::shadow::{Objects, PAGE, Page, Span};
use crate::site::SiteId;
use crate::trail::Transfer;

/// What an atomic operation turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A load, or a compare-exchange that failed, with its failure order.
    Load(Order),
    /// A store.
    Store(Order),
    /// A read-modify-write.
    Update(Order),
}

impl Effect {
    #[inline(always)]
    pub(super) fn kind(self) -> AccessKind {
        match self {
            Self::Load(_) => AccessKind::AtomicRead,
            Self::Store(_) | Self::Update(_) => AccessKind::AtomicWrite,
        }
    }
}

#[derive(Default)]
pub(super) struct Fences {
    /// What the last release fence published, for the relaxed stores after it.
    released: Release,
    /// What the relaxed loads have read, for the next acquire fence.
    pending: Release,
    /// The summary of what `pending` took last. It spares a polling loop the join.
    gathered: Option<Epoch>,
}

impl Fences {
    /// Keeps what a relaxed load has read for the next acquire fence.
    pub(super) fn gather(&mut self, read: &Release) {
        self.pending.join(&read.clock);
    }

    pub(super) fn released(&self) -> &Release {
        &self.released
    }
}

/// Only a misaligned atomic can leave its page, and what it does there is not seen.
#[inline(always)]
pub(super) fn span_of(address: usize, size: usize) -> Span {
    Span::new(&(address..(address + size).min((address + 1).next_multiple_of(PAGE))))
}

impl Thread<'_> {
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
        self.atomic_noted(address, size, pc, operation, |_| None)
    }

    /// [`atomic`](Self::atomic), with a [`note`](Self::note) of what the result says.
    #[inline(always)]
    pub fn atomic_noted<T>(
        &mut self,
        address: usize,
        size: usize,
        pc: usize,
        operation: impl FnOnce() -> (T, Effect),
        transfer: impl FnOnce(&T) -> Option<Transfer>,
    ) -> T {
        match self.find_home(address, size, true) {
            Home::Hot(hot) => {
                hot.announce();
                let (result, effect) = operation();
                self.note(address, pc, || transfer(&result));
                self.account_hot(hot, address, pc, effect);
                result
            }
            Home::Page(page) => {
                let (result, effect) = operation();
                self.note(address, pc, || transfer(&result));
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
        if let Some(result) = self.load_without_lock(address, size, pc, order, &load) {
            return result;
        }
        let home = self.find_home(address, size, false);
        let result = load();
        match home {
            Home::Hot(hot) => self.account_hot(hot, address, pc, Effect::Load(order)),
            Home::Page(page) => self.account(page, address, size, pc, Effect::Load(order)),
        }
        result
    }

    fn account(&mut self, mut page: Page, address: usize, size: usize, pc: usize, effect: Effect) {
        let (span, syncs) = (span_of(address, size), self.ignored.sync == 0);
        let kind = effect.kind();
        // The access itself comes after what it acquires, and before what it releases.
        if let Effect::Load(order) | Effect::Update(order) = effect {
            if let Some(extra) = page.existing_extra().filter(|_| syncs) {
                self.load(&mut extra.objects, span, order);
            }
        }
        self.record_atomic(&mut page, address, size, kind, pc);
        match effect {
            _ if !syncs => {}
            Effect::Load(_) => {}
            Effect::Store(order) => self.store(&mut page, span, order),
            Effect::Update(order) => self.update(&mut page, span, order),
        }
        drop(page);
        self.report(kind, size, pc);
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
        let span = span_of(address, size);
        if self.ignored.accesses == 0 && !self.repeats(page, span, kind) {
            let new = self.log(address, size, kind, pc);
            self.record_span(page, span, new);
        }
    }

    /// Whether the cells show the same access in the current epoch.
    #[inline(always)]
    fn repeats(&self, page: &Page, span: Span, kind: AccessKind) -> bool {
        let new = Cell::new(self.epoch(), SiteId(0), kind);
        span.words().all(|word| {
            let cells = page.word(word);
            let slot = if new.is_write() {
                &cells.write
            } else {
                &cells.read
            };
            slot.get().covers(new.with_bytes(span.bytes(word)))
        })
    }

    #[inline(always)]
    fn load(&mut self, objects: &mut Objects, span: Span, order: Order) {
        if objects.words() & span.word_bits() == 0 {
            return;
        }
        for (release, _) in objects.overlapping(span) {
            self.read_from(release, order);
        }
    }

    #[inline(always)]
    pub(super) fn read_from(&mut self, release: &Release, order: Order) {
        if order.acquires() {
            // [atomics.order] 2: it synchronises with the heads of the release sequences.
            self.view.acquire(release);
        } else if !self.view.has_seen(release)
            && (release.summary.is_none() || release.summary != self.fences.gathered)
        {
            // [atomics.fences] 2 and 4: a later acquire fence will.
            self.fences.pending.join(&release.clock);
            self.fences.gathered = release.summary;
        }
    }

    /// [intro.races] 5: a store ends the release sequences before it, even those of its own thread.
    #[inline(always)]
    fn store(&mut self, page: &mut Page, span: Span, order: Order) {
        if let Some(extra) = page.existing_extra() {
            for (release, overwritten) in extra.objects.overlapping(span) {
                if overwritten {
                    release.clear();
                }
            }
        }
        self.update(page, span, order);
    }

    /// [intro.races] 5: a read-modify-write continues them, and may head one more.
    #[inline(always)]
    fn update(&mut self, page: &mut Page, span: Span, order: Order) {
        if self.publishes(order) {
            let objects = &mut page.extra().objects;
            self.write_to(objects.get_or_add(span.start, span.end - span.start), order);
            page.settle();
        }
    }

    #[inline(always)]
    pub(super) fn publishes(&self, order: Order) -> bool {
        order.releases() || self.fences.released.summary.is_some()
    }

    #[inline(always)]
    pub(super) fn write_to(&mut self, release: &mut Release, order: Order) {
        if order.releases() {
            self.release(release);
        } else {
            // [atomics.fences] 2 and 3: it publishes what came before the last release fence.
            release.add(&self.fences.released);
        }
    }

    /// What a load of the location's latest store would acquire.
    pub fn published_at(&mut self, address: usize, size: usize) -> Release {
        let mut published = Release::default();
        if let Some(extra) = self.shadow.lock(address).existing_extra() {
            let span = span_of(address, size);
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
        if self.ignored.sync > 0 {
            return;
        }
        if order.acquires() {
            self.view.acquire(&self.fences.pending);
            self.fences.pending.clear();
            self.notes.acquire_fences = self.notes.acquire_fences.wrapping_add(1);
        }
        if order.releases() {
            self.view.release_into(&mut self.fences.released);
            self.update_stamp();
        }
    }

    /// Acquires from the sync object, such as a semaphore, that `address` names.
    pub fn acquire_at(&mut self, address: usize) {
        if self.ignored.sync > 0 {
            return;
        }
        let mut page = self.shadow.lock(address);
        let objects = page.existing_extra().map(|extra| &extra.objects);
        if let Some(release) = objects.and_then(|objects| objects.get(address % PAGE, 0)) {
            self.view.acquire(release);
        }
    }

    /// Releases into the sync object that `address` names. It lasts until the memory is freed.
    pub fn release_at(&mut self, address: usize) {
        if self.ignored.sync > 0 {
            return;
        }
        let mut page = self.shadow.lock(address);
        self.release(page.extra().objects.get_or_add(address % PAGE, 0));
        page.settle();
    }
}

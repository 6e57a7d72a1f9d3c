//! A thread's use of [`Hot`] atomics.

use std::ptr::NonNull;
use std::sync::Arc;

use racewatch_abi::atomic::Order;
use racewatch_events::AccessKind;
use rustc_hash::FxHashMap;

use super::atomic::span_of;
use super::{Effect, Thread};
use crate::cell::Cell;
use crate::rank;
use crate::shadow::{Hot, HotState, Page, Span, Visit, WORD, bytes_of};
use crate::site::SiteId;
use crate::spin::SpinGuard;

struct Pass {
    hot: Arc<Hot>,
    visit: Arc<Visit>,
    size: usize,
    may_write: bool,
    /// The latest version that the thread has acquired.
    acquired: u64,
    /// The latest that it has acquired, or gathered for a fence.
    gathered: u64,
}

impl Pass {
    #[inline(always)]
    fn seen(&self, order: Order) -> u64 {
        match order.acquires() {
            true => self.acquired,
            false => self.gathered,
        }
    }
}

/// By address.
#[derive(Default)]
pub(super) struct Passes(FxHashMap<usize, Pass>);

/// Where an atomic's records are. Either is locked.
pub(super) enum Home<'d> {
    Hot(LockedHot<'d>),
    Page(Page<'d>),
}

/// The thread's passes must not change while this lives.
pub(super) struct LockedHot<'d> {
    pass: NonNull<Pass>,
    hot: &'d Hot,
    state: SpinGuard<'d, HotState, rank::Hot>,
    version: u64,
}

impl LockedHot<'_> {
    /// Turns away the loads that take no lock, ahead of an operation that may release.
    #[inline(always)]
    pub(super) fn announce(&self) {
        self.hot.set_version(self.version + 1);
    }
}

impl<'d> Thread<'d> {
    #[inline(always)]
    fn pass(&mut self, address: usize, size: usize) -> Option<NonNull<Pass>> {
        let is_plain_sailing = self.ignored.accesses | self.ignored.sync == 0;
        let pass = self.passes.0.get_mut(&address)?;
        (pass.size == size && is_plain_sailing).then(|| pass.into())
    }

    /// Runs `load` and accounts for it, if the atomic is hot and has released nothing new.
    #[inline(always)]
    pub(super) fn load_without_lock<T>(
        &mut self,
        address: usize,
        size: usize,
        pc: usize,
        order: Order,
        load: impl Fn() -> T,
    ) -> Option<T> {
        // SAFETY: logging leaves the passes alone.
        let pass = unsafe { self.pass(address, size)?.as_ref() };
        let is_old = || pass.hot.version() == pass.seen(order);
        if pass.visit.read.get().epoch() != self.epoch() {
            if !is_old() {
                return None;
            }
            let new = self.log(address, size, AccessKind::AtomicRead, pc);
            (pass.visit.read).set_in_order(new.with_bytes(bytes_of(address, size)));
        }
        let result = load();
        is_old().then_some(result)
    }

    #[inline(always)]
    pub(super) fn find_home(&mut self, address: usize, size: usize, writes: bool) -> Home<'d> {
        match self.lock_hot(address, size, writes) {
            Some(hot) => Home::Hot(hot),
            None => self.find_home_by_page(address, size, writes),
        }
    }

    #[inline(always)]
    fn lock_hot(&mut self, address: usize, size: usize, writes: bool) -> Option<LockedHot<'d>> {
        let pass = self.pass(address, size)?;
        // SAFETY: the pass keeps the atomic alive, and stays for as long as the result.
        let (hot, may_write) =
            unsafe { (&*Arc::as_ptr(&pass.as_ref().hot), pass.as_ref().may_write) };
        let state = (may_write || !writes).then(|| hot.lock())??;
        Some(LockedHot {
            pass,
            hot,
            state,
            version: hot.version(),
        })
    }

    #[inline(never)]
    fn find_home_by_page(&mut self, address: usize, size: usize, writes: bool) -> Home<'d> {
        let (mut page, span) = (self.shadow.lock(address), span_of(address, size));
        let heat = &mut page.extra().heat.0[span.start / WORD];
        *heat = heat.saturating_add(1);
        if *heat > self.detector.config.hot_after && self.admit(&mut page, address, size, writes) {
            // Only the holder of the page can cool it.
            let hot = self.lock_hot(address, size, writes);
            return Home::Hot(hot.expect("the thread has a pass"));
        }
        page.cool(span);
        Home::Page(page)
    }

    /// Gets a pass for an atomic, which becomes hot, unless something speaks against that.
    #[cold]
    fn admit(&mut self, page: &mut Page, address: usize, size: usize, writes: bool) -> bool {
        if size > WORD - address % WORD || self.ignored.accesses | self.ignored.sync != 0 {
            return false;
        }
        let kind = match writes {
            true => AccessKind::AtomicWrite,
            false => AccessKind::AtomicRead,
        };
        let new = Cell::new(self.epoch(), SiteId(0), kind).with_bytes(bytes_of(address, size));
        let span = span_of(address, size);
        let Some(hot) = self
            .is_ordered(page, span, new)
            .then(|| page.heat(span))
            .flatten()
        else {
            page.extra().heat.0[span.start / WORD] = 0;
            return false;
        };
        let passes = &mut self.passes.0;
        if let Some(pass) = passes
            .get_mut(&address)
            .filter(|it| Arc::ptr_eq(&it.hot, &hot))
        {
            pass.may_write |= writes;
            return true;
        }
        if passes.len() == passes.capacity() {
            passes.retain(|_, pass| !pass.hot.has_cooled());
            passes.reserve(passes.len());
        }
        let visit = hot.admit(|old| new.is_as_strong_as(old) && self.view.knows(old.epoch()));
        let pass = Pass {
            hot,
            visit,
            size,
            may_write: writes,
            acquired: 0,
            gathered: 0,
        };
        passes.insert(address, pass);
        true
    }

    /// Whether `new` is sure to race with nothing that the page knows of its word.
    fn is_ordered(&mut self, page: &mut Page, span: Span, new: Cell) -> bool {
        let word = span.start / WORD;
        let cells = page.word(word).both();
        let mut ordered = !cells[1].is_shared();
        let mut check = |old: Cell| {
            let matters = old.bytes() & new.bytes() != 0 && old.conflicts_with(new);
            ordered &= !old.is_freed() && (!matters || self.view.knows(old.epoch()));
            old
        };
        let _ = cells.map(&mut check);
        page.extra().spill.update(word, check);
        ordered
    }

    #[inline(never)]
    pub(super) fn account_hot(
        &mut self,
        mut locked: LockedHot,
        address: usize,
        pc: usize,
        effect: Effect,
    ) {
        // SAFETY: nothing here changes the passes, or looks at them.
        let pass = unsafe { locked.pass.as_mut() };
        let (release, version) = (&mut locked.state.release, locked.version);
        if let Effect::Load(order) | Effect::Update(order) = effect {
            if pass.seen(order) != version {
                self.read_from(release, order);
                pass.gathered = version;
                if order.acquires() {
                    pass.acquired = version;
                }
            }
        }
        let slot = match effect {
            Effect::Load(_) => &pass.visit.read,
            _ => &pass.visit.write,
        };
        if slot.get().epoch() != self.epoch() {
            let new = self.log(address, pass.size, effect.kind(), pc);
            slot.set(new.with_bytes(bytes_of(address, pass.size)));
        }
        let changes = match effect {
            Effect::Load(_) => false,
            Effect::Update(order) => self.publishes(order),
            Effect::Store(order) => {
                let changes = self.publishes(order) || !release.clock.is_empty();
                // What the store is about to release again may stay.
                if !(order.releases() && self.view.has_seen(release)) {
                    release.clear();
                }
                (pass.acquired, pass.gathered) = (version, version);
                changes
            }
        };
        match effect {
            Effect::Store(order) | Effect::Update(order) if changes => {
                self.write_to(release, order);
                // The thread has added only what it knows.
                pass.acquired += u64::from(pass.acquired == version);
                pass.gathered += u64::from(pass.gathered == version);
            }
            _ => locked.hot.set_version(version),
        }
    }
}

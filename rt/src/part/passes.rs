//! A thread's use of [`Hot`] atomics.

use std::sync::Arc;

use racewatch_abi::atomic::Order;
use racewatch_events::AccessKind;
use rustc_hash::FxHashMap;

use super::log::Log;
use super::synchronize::{Effect, Fences, Location};
use super::view::View;
use crate::cell::Cell;
use crate::clock::Release;
use crate::epoch::Epoch;
use crate::rank;
use crate::shadow::{Hot, HotState, Page, Span, Visit, WORD, bytes_of};
use crate::site::{Site, SiteId};
use crate::spin::SpinGuard;

pub(crate) struct Pass {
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

    /// Runs `load` and accounts for it with no lock, if the atomic has released nothing new.
    #[inline(always)]
    pub(crate) fn load<T>(
        &self,
        epoch: Epoch,
        log: &mut Log,
        (address, size): (usize, usize),
        pc: usize,
        order: Order,
        load: impl Fn() -> T,
    ) -> Option<T> {
        let is_old = || self.hot.version() == self.seen(order);
        if self.visit.read.get().epoch() != epoch {
            if !is_old() {
                return None;
            }
            let site = Site::new(pc, AccessKind::AtomicRead, size);
            let new = log.access(epoch, site, address, size);
            (self.visit.read).set_in_order(new.with_bytes(bytes_of(address, size)));
        }
        let result = load();
        is_old().then_some(result)
    }
}

/// By address.
#[derive(Default)]
pub(crate) struct Passes(FxHashMap<usize, Pass>);

impl Passes {
    #[inline(always)]
    pub(crate) fn get(&mut self, address: usize, size: usize) -> Option<&mut Pass> {
        self.0.get_mut(&address).filter(|pass| pass.size == size)
    }

    /// # Safety
    ///
    /// The passes are neither used nor dropped while the result lives.
    #[inline(always)]
    pub(crate) unsafe fn lock<'a>(
        &mut self,
        address: usize,
        size: usize,
        writes: bool,
    ) -> Option<LockedHot<'a>> {
        let pass = self.get(address, size)?;
        // SAFETY: the pass keeps the atomic alive, and stays for as long as the result.
        let (hot, pass) = unsafe { (&*Arc::as_ptr(&pass.hot), &mut *std::ptr::from_mut(pass)) };
        let state = (pass.may_write || !writes).then(|| hot.lock())??;
        let version = hot.version();
        Some(LockedHot {
            pass,
            hot,
            state,
            version,
        })
    }

    /// Gets a pass for an atomic, which becomes hot, unless something speaks against that.
    #[cold]
    pub(crate) fn admit(
        &mut self,
        view: &mut View,
        page: &mut Page,
        address: usize,
        size: usize,
        writes: bool,
    ) -> bool {
        if size > WORD - address % WORD {
            return false;
        }
        let kind = match writes {
            true => AccessKind::AtomicWrite,
            false => AccessKind::AtomicRead,
        };
        let new = Cell::new(view.epoch(), SiteId(0), kind).with_bytes(bytes_of(address, size));
        let span = Span::of_atomic(address, size);
        let Some(hot) = is_ordered(view, page, span, new)
            .then(|| page.heat(span))
            .flatten()
        else {
            page.extra().heat.0[span.start / WORD] = 0;
            return false;
        };
        let passes = &mut self.0;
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
        let visit = hot.admit(|old| new.is_as_strong_as(old) && view.knows(old.epoch()));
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
}

/// Whether `new` is sure to race with nothing that the page knows of its word.
fn is_ordered(view: &mut View, page: &mut Page, span: Span, new: Cell) -> bool {
    let word = span.start / WORD;
    let cells = page.word(word).both();
    let mut ordered = !cells[1].is_shared();
    let mut check = |old: Cell| {
        let matters = old.bytes() & new.bytes() != 0 && old.conflicts_with(new);
        ordered &= !old.is_freed() && (!matters || view.knows(old.epoch()));
        old
    };
    let _ = cells.map(&mut check);
    page.extra().spill.update(word, check);
    ordered
}

pub(crate) struct LockedHot<'a> {
    pass: &'a mut Pass,
    hot: &'a Hot,
    state: SpinGuard<'a, HotState, rank::Hot>,
    /// As it was when the lock was taken.
    version: u64,
}

impl LockedHot<'_> {
    /// Turns away the loads that take no lock, ahead of an operation that may release.
    #[inline(always)]
    pub(crate) fn announce(&self) {
        self.hot.set_version(self.version + 1);
    }

    #[inline(always)]
    pub(crate) fn account(
        mut self,
        view: &mut View,
        log: &mut Log,
        fences: &mut Fences,
        address: usize,
        pc: usize,
        effect: Effect,
    ) {
        let (pass, release, version) = (self.pass, &mut self.state.release, self.version);
        let mut latest = Latest {
            pass,
            release,
            version,
            has_changed: false,
        };
        fences.read(view, &mut latest, effect);
        let slot = match effect {
            Effect::Load(_) => &latest.pass.visit.read,
            _ => &latest.pass.visit.write,
        };
        if slot.get().epoch() != view.epoch() {
            let size = latest.pass.size;
            let site = Site::new(pc, effect.kind(), size);
            let new = log.access(view.epoch(), site, address, size);
            slot.set(new.with_bytes(bytes_of(address, size)));
        }
        fences.write(view, &mut latest, effect);
        if latest.has_changed {
            // The thread has added only what it knows.
            latest.pass.acquired += u64::from(latest.pass.acquired == version);
            latest.pass.gathered += u64::from(latest.pass.gathered == version);
        } else {
            self.hot.set_version(version);
        }
    }
}

/// A hot atomic's release, during one operation.
struct Latest<'a> {
    pass: &'a mut Pass,
    release: &'a mut Release,
    version: u64,
    has_changed: bool,
}

impl Location for Latest<'_> {
    #[inline(always)]
    fn show(&mut self, order: Order, mut take: impl FnMut(&Release)) {
        if self.pass.seen(order) != self.version {
            take(self.release);
            self.pass.gathered = self.version;
            if order.acquires() {
                self.pass.acquired = self.version;
            }
        }
    }

    #[inline(always)]
    fn clear(&mut self, comes_again: impl FnOnce(&Release) -> bool) {
        if !comes_again(self.release) {
            self.has_changed = !self.release.clock.is_empty();
            self.release.clear();
        }
        (self.pass.acquired, self.pass.gathered) = (self.version, self.version);
    }

    #[inline(always)]
    fn extend(&mut self) -> &mut Release {
        self.has_changed = true;
        self.release
    }
}

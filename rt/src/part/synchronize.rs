//! What an atomic operation or a fence acquires and releases, by the rules of C++20.
//!
//! An operation [reads](Fences::read), makes its access, and [writes](Fences::write): so the access
//! comes after what it acquires, and before what it releases. The single order of `SeqCst`
//! operations limits what loads may read, but makes no edge.

use racewatch_abi::atomic::Order;
use racewatch_events::AccessKind;

use super::view::View;
use crate::clock::{Release, Summary};
use crate::epoch::Epoch;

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
    pub(crate) fn kind(self) -> AccessKind {
        match self {
            Self::Load(_) => AccessKind::AtomicRead,
            Self::Store(_) | Self::Update(_) => AccessKind::AtomicWrite,
        }
    }
}

/// Keeps what the heads of a store's release sequences have published.
pub(crate) trait Location {
    /// Shows it. It may leave out what an earlier load of this thread has taken as `order` would.
    fn show(&mut self, order: Order, take: impl FnMut(&Release));
    /// Whether the thread is known to have acquired it.
    fn is_acquired(&self) -> bool {
        false
    }
    /// Drops it. It may keep what `comes_again`.
    fn clear(&mut self, comes_again: impl FnOnce(&Release) -> bool);
    /// Where more is added to it.
    fn extend(&mut self) -> &mut Release;
}

#[derive(Default)]
pub(crate) struct Fences {
    /// What the last release fence published, for the relaxed stores after it.
    released: Release,
    /// What the relaxed loads have read, for the next acquire fence.
    pending: Release,
    /// The summary of what `pending` took last. It spares a polling loop the join.
    gathered: Option<Summary>,
    acquire_fences: u32,
}

impl Fences {
    #[inline(always)]
    pub(crate) fn read(&mut self, view: &mut View, location: &mut impl Location, effect: Effect) {
        if let Effect::Load(order) | Effect::Update(order) = effect {
            location.show(
                order,
                #[inline(always)]
                |it| self.take(view, it, order),
            );
        }
    }

    #[inline(always)]
    fn take(&mut self, view: &mut View, published: &Release, order: Order) {
        if order.acquires() {
            // [atomics.order] 2: it synchronises with the heads of the release sequences.
            view.acquire(published);
        } else if !view.has_seen(published)
            && (published.summary.is_none() || published.summary != self.gathered)
        {
            // [atomics.fences] 2 and 4: a later acquire fence will.
            self.gather(published);
        }
    }

    #[cold]
    #[inline(never)]
    fn gather(&mut self, published: &Release) {
        self.pending.add(published);
        self.gathered = published.summary;
    }

    #[inline(always)]
    pub(crate) fn write(&self, view: &mut View, location: &mut impl Location, effect: Effect) {
        let (Effect::Store(order) | Effect::Update(order)) = effect else {
            return;
        };
        // [intro.races] 5: a read-modify-write continues the release sequences before it. A store
        // ends them, even those of its own thread.
        let is_store = matches!(effect, Effect::Store(_));
        let is_acquired = location.is_acquired();
        if is_store {
            location.clear(|it| order.releases() && (is_acquired || view.has_seen(it)));
        }
        if order.releases() {
            // [atomics.order] 2: it heads a new one.
            let release = location.extend();
            let covers = is_store || is_acquired || view.has_seen(release);
            view.release_over(release, covers);
        } else if self.has_released() {
            // [atomics.fences] 2 and 3: it publishes what came before the last release fence.
            self.publish(location.extend());
        }
    }

    #[cold]
    #[inline(never)]
    fn publish(&self, release: &mut Release) {
        release.add(&self.released);
    }

    /// The other half of [atomics.fences] 2 to 4.
    pub(crate) fn fence(&mut self, view: &mut View, order: Order) {
        if order.acquires() {
            view.acquire(&self.pending);
            self.pending.clear();
            self.acquire_fences = self.acquire_fences.wrapping_add(1);
        }
        if order.releases() {
            view.release_over(&mut self.released, true);
        }
    }

    /// Whether a relaxed store would publish anything.
    #[inline(always)]
    pub(crate) fn has_released(&self) -> bool {
        self.released.summary.is_some()
    }

    /// What an acquire fence would acquire now.
    pub(crate) fn pending(&self) -> &Release {
        &self.pending
    }

    pub(crate) fn set_pending(&mut self, pending: Release) {
        (self.pending, self.gathered) = (pending, None);
    }

    /// The thread's last epoch that a [`write`](Self::write) of `order` would publish.
    pub(super) fn published(&self, view: &View, order: Order) -> Epoch {
        match order.releases() {
            true => view.epoch(),
            false => self.released.summary.map_or(Epoch::NONE, |it| it.epoch),
        }
    }

    /// How many the thread has made.
    pub(super) fn acquire_fences(&self) -> u32 {
        self.acquire_fences
    }

    /// Whether a [`read`](Self::read) of `order`, made after so many `acquire_fences`, has acquired.
    pub(crate) fn has_acquired(&self, order: Order, acquire_fences: u32) -> bool {
        order.acquires() || acquire_fences != self.acquire_fences
    }
}

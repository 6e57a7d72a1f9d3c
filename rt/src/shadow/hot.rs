//! An atomic that is used often, and so has left its page.
//!
//! Each thread that uses it is checked once against the plain accesses in the page, and then
//! records in a [`Visit`] of its own. Its loads take no lock while nothing new is released. Any other
//! kind of access to its bytes first *cools* it, which puts all that it knows back into the page.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::page::Span;
use crate::cell::{Cell, Slot};
use crate::clock::Release;
use crate::prefetch;
use crate::rank;
use crate::spin::{SpinGuard, SpinLock};

const COOLED: u64 = u64::MAX;
const FIRST_PRUNING: usize = 16;

/// One thread's latest accesses. It has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Visit {
    pub(crate) read: Slot,
    pub(crate) write: Slot,
}

impl Visit {
    fn cells(&self) -> impl Iterator<Item = Cell> + use<> {
        let cells = [self.read.get_in_order(), self.write.get()];
        cells.into_iter().filter(|cell| !cell.is_empty())
    }
}

#[repr(C)]
pub(crate) struct State {
    pub(crate) release: Release,
    visits: Vec<Arc<Visit>>,
    /// The accesses of finished threads.
    retired: Vec<Cell>,
    prune_at: usize,
}

/// In this order, so that an operation needs few cache lines.
#[repr(C, align(64))]
pub(crate) struct Hot {
    /// Counts the changes of the release, from 1. It rises before the operation that makes one.
    version: AtomicU64,
    state: SpinLock<State, rank::Hot>,
    /// Lies in one word.
    pub(crate) span: Span,
}

impl Hot {
    pub(crate) fn new(span: Span, release: Release) -> Self {
        Self {
            span,
            version: AtomicU64::new(1),
            state: SpinLock::new(State {
                release,
                visits: Vec::new(),
                retired: Vec::new(),
                prune_at: FIRST_PRUNING,
            }),
        }
    }

    /// Once it has cooled, this is equal to no earlier value.
    #[inline(always)]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(SeqCst)
    }

    /// The lock must be held.
    #[inline(always)]
    pub(crate) fn set_version(&self, version: u64) {
        self.version.store(version, Relaxed);
        // On x86 no store overtakes another.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
    }

    pub(crate) fn has_cooled(&self) -> bool {
        self.version() == COOLED
    }

    /// Takes the lock, unless it has cooled.
    #[inline(always)]
    pub(crate) fn lock(&self) -> Option<SpinGuard<'_, State, rank::Hot>> {
        prefetch::to_write(self);
        prefetch::to_write(&self.span);
        Some(self.state.lock()).filter(|_| !self.has_cooled())
    }

    /// Adds a visit. The accesses of finished threads that `is_superseded` holds for are forgotten.
    pub(crate) fn admit(&self, mut is_superseded: impl FnMut(Cell) -> bool) -> Arc<Visit> {
        let state = &mut *self.state.lock();
        if state.visits.len() + state.retired.len() >= state.prune_at {
            state.visits.retain_mut(|visit| {
                let orphan = Arc::get_mut(visit);
                (orphan.map(|visit| state.retired.extend(visit.cells()))).is_none()
            });
            state.retired.retain(|&cell| !is_superseded(cell));
            state.prune_at = FIRST_PRUNING + 2 * (state.visits.len() + state.retired.len());
        }
        let visit = Arc::<Visit>::default();
        state.visits.push(Arc::clone(&visit));
        visit
    }

    /// Gives each access to `keep`, and returns the release.
    ///
    /// A load records first and then looks at the version, and this does the reverse. So a load
    /// that is not among the accesses finds that it must start again.
    pub(crate) fn cool(&self, keep: impl FnMut(Cell)) -> Release {
        let state = &mut *self.state.lock();
        self.version.store(COOLED, SeqCst);
        let visits = std::mem::take(&mut state.visits);
        let cells = visits.iter().flat_map(|visit| visit.cells());
        cells
            .chain(std::mem::take(&mut state.retired))
            .for_each(keep);
        std::mem::take(&mut state.release)
    }
}

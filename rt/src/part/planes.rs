//! A thread's own [`Plane`]s, in which it records its reads of shared words.

use std::ptr::NonNull;
use std::sync::Arc;

use racewatch_abi::entry::ThreadState;
use rustc_hash::FxHashMap;

use super::state::State;
use super::view::View;
use crate::rank;
use crate::shadow::{PAGE, Page, Plane, PlaneIndex, Reader, Reading};
use crate::spin::{SpinGuard, SpinLock};

/// How many of a page's planes a new reader looks at for one to take over.
const ADOPTION_TRIES: usize = 32;

pub(super) struct OwnPlanes {
    /// By the number of their page.
    planes: FxHashMap<usize, Arc<Plane>>,
    reader: Arc<Reader>,
    /// The last is in use. Code that a signal interrupted may still look at the others.
    indexes: Vec<Arc<PlaneIndex>>,
    /// Leads to the index that is in use.
    state: State,
}

impl OwnPlanes {
    pub(super) fn new(state: State) -> Self {
        Self {
            planes: FxHashMap::default(),
            reader: Arc::default(),
            indexes: Vec::new(),
            state,
        }
    }

    pub(super) fn move_to(&mut self, state: State) {
        self.state = state;
        let index = self.indexes.last().map(|index| Arc::as_ptr(index).cast());
        state.planes.set(index.unwrap_or(std::ptr::null()));
    }

    /// The plane for the page of `address`, and its lock.
    #[inline(always)]
    pub(super) fn get(&self, address: usize) -> Option<(&Plane, &SpinLock<Reading, rank::Reader>)> {
        let index = self.indexes.last()?;
        let plane = index
            .get(address / PAGE)
            .or_else(|| self.index_plane(index, address / PAGE))?;
        // SAFETY: an index leads only to `self.planes`, from which none is ever removed.
        Some((unsafe { plane.as_ref() }, &self.reader.0))
    }

    /// The plane and its lock, taken, if that needs no search and no waiting.
    #[inline(always)]
    pub(super) fn try_lock(
        &self,
        address: usize,
    ) -> Option<(&Plane, SpinGuard<'_, Reading, rank::Reader>)> {
        // SAFETY: only `move_to` sets the state's planes, and they lead to `self.planes`.
        let plane = unsafe { plane_of(&self.state, address)?.as_ref() };
        Some((plane, self.reader.0.try_lock()?))
    }

    #[inline(never)]
    fn index_plane(&self, index: &PlaneIndex, page: usize) -> Option<NonNull<Plane>> {
        let plane = NonNull::from(&**self.planes.get(&page)?);
        index.set(page, plane);
        Some(plane)
    }

    /// Lets `record` add to the plane for `page`, which is made if there is none.
    #[inline(always)]
    pub(super) fn add_to(
        &mut self,
        page: &mut Page,
        view: &mut View,
        record: impl FnOnce(&View, &Plane, &mut Reading),
    ) {
        let (number, extra) = (page.start / PAGE, page.extra());
        let plane = self.planes.entry(number).or_insert_with(|| {
            // The plane of a finished thread whose reads are all in our past serves as our own.
            // So a page has as many planes as it had concurrent readers, however many came and went.
            let is_free = |plane: &Arc<Plane>| {
                Arc::strong_count(plane) == 1 && plane.settle().is_none_or(|it| view.knows(it.last))
            };
            let recent = extra.planes.len().saturating_sub(ADOPTION_TRIES);
            let at = extra.planes[recent..].iter().rposition(is_free);
            let mut plane = at.map_or_else(Arc::default, |at| extra.planes.remove(recent + at));
            let own = Arc::get_mut(&mut plane).expect("only the page has had it");
            own.reader = Some(Arc::clone(&self.reader));
            extra.planes.push(Arc::clone(&plane));
            plane
        });
        record(view, plane, &mut self.reader.0.lock());
        let count = self.planes.len();
        if (self.indexes.last()).is_none_or(|index| index.is_small_for(count)) {
            self.indexes.push(Arc::new(PlaneIndex::new(count)));
            self.move_to(self.state);
        }
    }
}

/// The hit test for reads of shared words: whether the thread that runs on `state` has recorded one
/// of these bytes in its current epoch. A signal handler may interrupt it.
///
/// # Safety
///
/// Only a [`Thread`](crate::Thread) has changed the `planes` of `state`.
#[inline(always)]
pub unsafe fn hits_shared(state: &ThreadState, address: usize, size: usize) -> bool {
    // SAFETY: a thread keeps its planes for as long as a state leads to them.
    let plane = unsafe { plane_of(state, address).map(|plane| plane.as_ref()) };
    plane.is_some_and(|plane| plane.hits(address % PAGE, size, state.stamp.get()))
}

/// # Safety
///
/// As for [`hits_shared`].
#[inline(always)]
unsafe fn plane_of(state: &ThreadState, address: usize) -> Option<NonNull<Plane>> {
    // SAFETY: a thread keeps its indexes for as long as a state leads to them.
    unsafe { state.planes.get().cast::<PlaneIndex>().as_ref() }?.get(address / PAGE)
}

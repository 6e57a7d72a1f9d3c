//! Reads of words that several threads read concurrently. They store to no shared memory.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use racewatch_abi::entry::ThreadState;
use racewatch_abi::shadow::stamp;
use rustc_hash::FxHashMap;

use super::Thread;
use crate::cell::Cell;
use crate::rank;
use crate::shadow::{
    PAGE, Page, Plane, PlaneIndex, Reader, Reading, Span, WORD, bytes_of, is_in_word,
};
use crate::site::Site;
use crate::spin::SpinGuard;

/// How many of a page's planes a new reader looks at for one to take over.
const ADOPTION_TRIES: usize = 32;

#[derive(Default)]
pub(super) struct OwnPlanes {
    /// By the number of their page.
    planes: FxHashMap<usize, Arc<Plane>>,
    reader: Arc<Reader>,
    /// The last is in use. Code that a signal interrupted may still look at the others.
    indexes: Vec<Arc<PlaneIndex>>,
}

impl OwnPlanes {
    pub(super) fn index(&self) -> *const () {
        (self.indexes.last()).map_or(std::ptr::null(), |index| Arc::as_ptr(index).cast())
    }
}

/// The hit test for reads of shared words: whether the thread that runs on `state` has recorded one
/// of these bytes in its current epoch. A signal handler may interrupt it.
///
/// # Safety
///
/// Only a [`Thread`] has changed the `planes` of `state`.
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

impl<'d> Thread<'d> {
    /// The thread's plane for the page of `address`, and its lock. Both last as long as the thread.
    #[inline(always)]
    fn plane(&self, address: usize) -> Option<(&'d Plane, &'d Reader)> {
        let index = self.planes.indexes.last()?;
        let plane = index
            .get(address / PAGE)
            .or_else(|| self.index_plane(index, address / PAGE))?;
        // SAFETY: a thread never lets go of them, and only its own methods use the result.
        Some(unsafe { (plane.as_ref(), &*Arc::as_ptr(&self.planes.reader)) })
    }

    /// The plane and its lock, taken, if that needs no search and no waiting.
    #[inline(always)]
    fn try_plane(
        &self,
        address: usize,
    ) -> Option<(&'d Plane, SpinGuard<'d, Reading, rank::Reader>)> {
        // SAFETY: only this thread sets its state's planes. It never lets go of them or of its lock.
        let (plane, reader) = unsafe {
            (
                plane_of(self.stack.state(), address)?.as_ref(),
                &*Arc::as_ptr(&self.planes.reader),
            )
        };
        Some((plane, reader.0.try_lock()?))
    }

    #[inline(never)]
    fn index_plane(&self, index: &PlaneIndex, page: usize) -> Option<NonNull<Plane>> {
        let plane = NonNull::from(&**self.planes.planes.get(&page)?);
        index.set(page, plane);
        Some(plane)
    }

    /// Records a read without the page's lock, if it is sure not to race.
    #[inline(always)]
    fn record_in_plane(
        &mut self,
        plane: &Plane,
        reading: &mut Reading,
        address: usize,
        new: Cell,
    ) -> bool {
        // A writer clears the mark and then takes the reader's lock. If the mark is there, the writes
        // are settled, and the next writer will see this read.
        let (mark, word) = (self.shadow.peek(address).read.get(), address % PAGE / WORD);
        let safe = mark.is_shared()
            && (!mark.is_write() && self.view.knows(mark.epoch())
                || new.bytes() & !plane.bytes(reading, word) == 0);
        if safe {
            plane.record(reading, word, new, &self.detector.sites);
        }
        safe
    }

    /// Checks and records a read whose first word was seen to be shared.
    #[inline(always)]
    pub(super) fn read_shared(&mut self, address: usize, size: usize, site: Site) {
        if !is_in_word(address, size) {
            return self.access_range::<false>(address..address.saturating_add(size), site);
        }
        match self.log_quickly(site, address, size) {
            Some(new) => self.read_logged(address, size, site, new),
            None => self.log_and_read(address, size, site),
        }
    }

    #[inline(never)]
    fn log_and_read(&mut self, address: usize, size: usize, site: Site) {
        let new = self.log_at(site, address, size);
        self.read_logged(address, size, site, new);
    }

    /// Like the steps for an ordinary word, it makes no call but the last.
    #[inline(always)]
    fn read_logged(&mut self, address: usize, size: usize, site: Site, new: Cell) {
        let new = new.plain::<false>().with_bytes(bytes_of(address, size));
        if let Some((plane, mut reading)) = self.try_plane(address) {
            let mark = self.shadow.peek(address).read.get();
            if mark.is_shared() && !mark.is_write() && self.view.recalls(mark.epoch()) {
                let word = address % PAGE / WORD;
                return plane.record(&mut reading, word, new, &self.detector.sites);
            }
        }
        self.read_slowly(address, site, new);
    }

    #[inline(never)]
    fn read_slowly(&mut self, address: usize, site: Site, new: Cell) {
        if let Some((plane, reader)) = self.plane(address) {
            if self.record_in_plane(plane, &mut reader.0.lock(), address, new) {
                return;
            }
        }
        self.record_complex::<false>(self.shadow.lock(address), address, site, new);
    }

    /// Whether `range` lies in one page, and the thread's plane shows a read of it in this epoch.
    #[inline(always)]
    pub(super) fn has_read_shared(&self, range: &Range<usize>) -> bool {
        let hits =
            |plane: &Plane| plane.hits(range.start % PAGE, range.len(), stamp(self.epoch().0));
        self.plane(range.start)
            .is_some_and(|(plane, _)| hits(plane))
    }

    /// Records a read within one page, without the page's lock, for as long as its words are shared
    /// and it is sure not to race. Returns the address that it got to.
    #[inline(never)]
    pub(super) fn read_shared_words(&mut self, range: Range<usize>, new: Cell) -> usize {
        let Some((plane, reader)) = self.plane(range.start) else {
            return range.start;
        };
        let (span, page) = (Span::new(&range), range.start - range.start % PAGE);
        let reading = &mut *reader.0.lock();
        let mut addresses = span
            .words()
            .map(|word| (page + word * WORD, span.bytes(word)));
        let stop = addresses
            .find(|&(at, bytes)| !self.record_in_plane(plane, reading, at, new.with_bytes(bytes)));
        stop.map_or(range.end, |(address, _)| address.max(range.start))
    }

    /// Records a checked read in this thread's plane, and makes the word shared. The read cell,
    /// which the mark will replace, held `first`.
    #[inline(never)]
    pub(super) fn share(&mut self, page: &mut Page, word: usize, first: Cell, new: Cell) {
        let (number, extra, sites) = (page.start / PAGE, page.extra(), &self.detector.sites);
        extra.shared |= 1 << word;
        if !first.is_empty() {
            (extra.first_reads.get_or_insert_default()).record_first(word, first);
        }
        let OwnPlanes {
            planes,
            reader,
            indexes,
        } = &mut self.planes;
        let plane = planes.entry(number).or_insert_with(|| {
            // The plane of a finished thread whose reads are all in our past serves as our own.
            // So a page has as many planes as it had concurrent readers, however many came and went.
            let is_free = |plane: &Arc<Plane>| {
                Arc::strong_count(plane) == 1
                    && plane.settle().is_none_or(|it| self.view.knows(it.last))
            };
            let recent = extra.planes.len().saturating_sub(ADOPTION_TRIES);
            let at = extra.planes[recent..].iter().rposition(is_free);
            let mut plane = at.map_or_else(Arc::default, |at| extra.planes.remove(recent + at));
            let own = Arc::get_mut(&mut plane).expect("only the page has had it");
            own.reader = Some(Arc::clone(reader));
            extra.planes.push(Arc::clone(&plane));
            plane
        });
        plane.record(&mut reader.0.lock(), word, new, sites);
        if indexes
            .last()
            .is_none_or(|index| index.is_small_for(planes.len()))
        {
            indexes.push(Arc::new(PlaneIndex::new(planes.len())));
            self.update_state();
        }
    }
}

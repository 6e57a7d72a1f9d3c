//! One thread's reads of the shared words of a page.
//!
//! Data that many threads read would otherwise make them fight over its cells. With a plane each,
//! they only look at the cells, and a writer visits all the planes.

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use racewatch_abi::shadow::{ATOMIC, hits};

use super::page::{Span, set_bits};
use super::spill::Spill;
use super::{PAGE, PAGE_WORDS, WORD, bytes_of};
use crate::cell::{Cell, Slot};
use crate::epoch::Epoch;
use crate::rank;
use crate::site::Sites;
use crate::spin::{SpinGuard, SpinLock};

/// In a slot, where no access is atomic: the word has older reads too.
const HAS_OLDER: u64 = ATOMIC;

/// The lock of all of one thread's planes, which so stays in its cache.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Reader(pub(crate) SpinLock<Reading, rank::Reader>);

#[derive(Default)]
pub(crate) struct Reading {
    /// All the reads happen before the end of this epoch.
    pub(crate) last: Epoch,
    /// The latest read that has lost its slot, on its way to the older ones. The next reads of the
    /// word often cover it before it gets there.
    displaced: Option<Displaced>,
}

struct Displaced {
    plane: NonNull<Plane>,
    word: usize,
    cell: Cell,
}

// SAFETY: only the reader's own thread follows the pointer, and it keeps its planes for life.
unsafe impl Send for Displaced {}

/// Every write takes the reads of its bytes out. So a read that is still here was checked against
/// all writes of its bytes, and a later read of them by the same thread needs no check, unless the
/// first is aside: that one's race may have been kept out.
///
/// It changes under the lock of its reader or, if it has none, of its page.
pub(crate) struct Plane {
    latest: [Slot; PAGE_WORDS],
    /// Only a plane with a reader has any.
    older: UnsafeCell<Option<Box<Spill>>>,
    pub(crate) reader: Option<Arc<Reader>>,
}

// SAFETY: `older` is used only under the lock of the reader.
unsafe impl Sync for Plane {}

impl Default for Plane {
    fn default() -> Self {
        Self {
            latest: std::array::from_fn(|_| Slot::default()),
            older: UnsafeCell::default(),
            reader: None,
        }
    }
}

impl Plane {
    /// The latest read of a word, and whether there are older ones.
    #[inline(always)]
    fn latest(&self, word: usize) -> (Cell, bool) {
        let bits = self.latest[word % PAGE_WORDS].get().0;
        (Cell(bits & !HAS_OLDER), bits & HAS_OLDER != 0)
    }

    /// Whether it shows a read, with this stamp, of `size` bytes at `offset` in its page.
    #[inline(always)]
    pub(crate) fn hits(&self, offset: usize, size: usize, stamp: u64) -> bool {
        let test = |word, bytes| hits(self.latest(word).0.0, stamp, bytes);
        if size <= WORD - offset % WORD {
            return test(offset / WORD, bytes_of(offset, size));
        }
        size <= PAGE - offset && {
            let span = Span::new(&(offset..offset + size));
            span.words().all(|word| test(word, span.bytes(word)))
        }
    }

    /// `reading` is that of the plane's reader, here and below.
    #[inline(always)]
    fn older<'a>(&'a self, _reading: &'a mut Reading) -> &'a mut Spill {
        // SAFETY: the reader's lock is held, and stays borrowed for as long as the result.
        unsafe { &mut *self.older.get() }.get_or_insert_with(Spill::boxed)
    }

    /// Replaces each read of a word. Returns the bytes of those that it kept.
    #[inline(always)]
    fn update(
        &self,
        reading: Option<&mut Reading>,
        word: usize,
        mut change: impl FnMut(Cell) -> Cell,
    ) -> u8 {
        let mut bytes = 0;
        let mut change = |cell| {
            let cell = change(cell);
            bytes |= cell.bytes();
            cell
        };
        let (latest, mut has_older) = self.latest(word);
        let latest = change(latest);
        if let Some(reading) = reading.filter(|_| has_older) {
            has_older = self.older(reading).update(word, change);
        }
        self.set(word, latest, has_older);
        bytes
    }

    #[inline(always)]
    fn set(&self, word: usize, latest: Cell, has_older: bool) {
        self.latest[word % PAGE_WORDS].set(Cell(latest.0 | (u64::from(has_older) * HAS_OLDER)));
    }

    #[inline(always)]
    fn add_older(&self, reading: &mut Reading, word: usize, cell: Cell) {
        self.older(reading).push(word, cell);
        self.set(word, self.latest(word).0, true);
    }

    /// Locks the reader, and takes in a read of this plane that it has kept aside.
    pub(crate) fn settle(&self) -> Option<SpinGuard<'_, Reading, rank::Reader>> {
        let mut reading = self.reader.as_ref()?.0.lock();
        if let Some(old) = reading.displaced.take_if(|old| old.plane == self.into()) {
            self.add_older(&mut reading, old.word, old.cell);
        }
        Some(reading)
    }

    /// Takes out the reads of `span` in some `words`. Returns those that still have one.
    pub(super) fn take(&self, span: Span, words: u64, mut taken: impl FnMut(usize, Cell)) -> u64 {
        let (mut reading, mut left) = (self.settle(), 0);
        for word in set_bits(words).filter(|&word| self.latest[word].get() != Cell::EMPTY) {
            let bytes = span.bytes(word);
            let kept = self.update(reading.as_deref_mut(), word, |cell| {
                if cell.bytes() & bytes != 0 {
                    taken(word, cell.with_bytes(cell.bytes() & bytes));
                }
                cell.without(bytes)
            });
            left |= u64::from(kept != 0) << word;
        }
        left
    }

    /// Bytes of a word that are sure to have a read here that `counts`.
    #[inline(never)]
    pub(crate) fn bytes(
        &self,
        reading: &mut Reading,
        word: usize,
        counts: impl Fn(Cell) -> bool,
    ) -> u8 {
        let mut bytes = 0;
        self.update(Some(reading), word, |cell| {
            bytes |= if counts(cell) { cell.bytes() } else { 0 };
            cell
        });
        bytes
    }

    /// Adds the first read of a word to a plane that has no reader.
    pub(crate) fn record_first(&self, word: usize, first: Cell) {
        debug_assert_eq!(self.latest(word), (Cell::EMPTY, false));
        self.set(word, first, false);
    }

    /// Adds a read by the plane's reader, whose thread this is.
    #[inline(always)]
    pub(crate) fn record(&self, reading: &mut Reading, word: usize, new: Cell, sites: &Sites) {
        reading.last = new.epoch();
        let slot = &self.latest[word % PAGE_WORDS];
        match slot.get().0 & (HAS_OLDER | u64::from(!new.bytes())) {
            0 => slot.set(new),
            _ => self.record_part(reading, word, new, sites),
        }
    }

    /// [`record`](Self::record) for a read that takes the place only of those that it `supersedes`.
    #[inline(never)]
    pub(crate) fn record_aside(
        &self,
        reading: &mut Reading,
        word: usize,
        new: Cell,
        supersedes: impl Fn(Cell) -> bool,
        sites: &Sites,
    ) {
        reading.last = new.epoch();
        self.update(Some(reading), word, |old| match supersedes(old) {
            true => old.without(new.bytes()),
            false => old,
        });
        let (latest, has_older) = self.latest(word);
        let (latest, displaced) = new.displace(latest, sites);
        self.set(word, latest, has_older);
        if !displaced.is_empty() {
            self.add_older(reading, word, displaced);
        }
    }

    #[inline(never)]
    fn record_part(&self, reading: &mut Reading, word: usize, new: Cell, sites: &Sites) {
        let plane = NonNull::from(self);
        reading.displaced.take_if(|old| {
            if (old.plane, old.word) == (plane, word) {
                old.cell = old.cell.without(new.bytes());
            }
            old.cell.is_empty()
        });
        let (latest, mut has_older) = self.latest(word);
        if has_older {
            has_older = (self.older(reading)).update(word, |cell| cell.without(new.bytes()));
        }
        let (latest, cell) = new.displace(latest.without(new.bytes()), sites);
        self.set(word, latest, has_older);
        if cell.is_empty() {
            return;
        }
        if let Some(old) = reading.displaced.replace(Displaced { plane, word, cell }) {
            // SAFETY: it is another of this thread's planes.
            unsafe { old.plane.as_ref() }.add_older(reading, old.word, old.cell);
        }
    }
}

/// A cache that leads from the number of a page to one thread's plane for it.
pub(crate) struct PlaneIndex(Box<[(AtomicUsize, AtomicPtr<Plane>)]>);

impl PlaneIndex {
    const LARGEST: usize = 1 << 16;

    pub(crate) fn new(planes: usize) -> Self {
        let entries = (4 * planes).next_power_of_two().clamp(32, Self::LARGEST);
        Self((0..entries).map(|_| Default::default()).collect())
    }

    pub(crate) fn is_small_for(&self, planes: usize) -> bool {
        self.0.len() < (2 * planes).min(Self::LARGEST)
    }

    #[inline(always)]
    fn entry(&self, page: usize) -> &(AtomicUsize, AtomicPtr<Plane>) {
        // SAFETY: the length is a power of two.
        unsafe { self.0.get_unchecked(page & (self.0.len() - 1)) }
    }

    #[inline(always)]
    pub(crate) fn get(&self, page: usize) -> Option<NonNull<Plane>> {
        let (key, plane) = self.entry(page);
        let is_it = || key.load(Acquire) == page;
        // Twice, since a signal handler may replace the entry in between.
        let plane = is_it().then(|| plane.load(Acquire))?;
        NonNull::new(plane).filter(|_| is_it())
    }

    pub(crate) fn set(&self, page: usize, plane: NonNull<Plane>) {
        let entry = self.entry(page);
        entry.0.store(page, Release);
        entry.1.store(plane.as_ptr(), Release);
    }
}

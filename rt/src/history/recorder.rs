//! The side of a ring that its thread writes.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use racewatch_events::Hold;

use super::event::{Access, Event, encode_word};
use super::{EVENT, History, Ring, ring};
use crate::cell::Cell;
use crate::rank;
use crate::spin::{SpinGuard, SpinLock};
use crate::trail::Trail;

/// A ring starts small and doubles, so that short threads stay cheap.
const FIRST_CAPACITY: usize = 128;
/// It grows to this part of its capacity whatever the other threads have.
const ASSURED_PART: usize = 4;

/// How many events the rings of the living threads may still add to those that each is sure of.
#[derive(Clone)]
pub(crate) struct Allowance(Arc<AtomicUsize>);

impl Allowance {
    pub(crate) fn new(events: usize) -> Self {
        Self(Arc::new(events.into()))
    }
}

pub(crate) struct Recorder {
    history: Arc<History>,
    ring: Ring,
    /// In bytes, as are the limits.
    written: usize,
    /// Below this, which is 0 or within the ring's current round, an event needs no more than `origin`.
    limit: usize,
    /// The same for the short way, which asks whether an access is ignored or aside only here.
    short_limit: usize,
    /// Where the ring would start if its earlier rounds lay before it.
    origin: usize,
    /// The ring wraps only once it has this many events.
    capacity: usize,
    /// The count at which `push` has more to do than to write.
    next_pause: usize,
    /// The stacks should be recorded afresh.
    is_stale: bool,
    allowance: Allowance,
    /// What the ring has taken from the allowance.
    borrowed: usize,
}

impl Recorder {
    pub(crate) fn new(capacity: usize, allowance: Allowance) -> Self {
        assert!(capacity.is_power_of_two());
        let ring = ring(FIRST_CAPACITY.min(capacity), &[]);
        Self {
            history: Arc::new(History {
                ring: SpinLock::new(Arc::clone(&ring)),
                written: AtomicUsize::new(0),
                trail: SpinLock::default(),
            }),
            written: 0,
            short_limit: 0,
            limit: 0,
            origin: 0,
            next_pause: ring.len() - 1,
            ring,
            capacity,
            is_stale: true,
            allowance,
            borrowed: 0,
        }
    }

    pub(crate) fn history(&self) -> Arc<History> {
        Arc::clone(&self.history)
    }

    pub(crate) fn trail(&self) -> SpinGuard<'_, Trail, rank::Trail> {
        self.history.trail.lock()
    }

    /// The position of the next event.
    #[inline(always)]
    pub(crate) fn position(&self) -> usize {
        self.written / EVENT
    }

    /// Whether the stacks should be recorded afresh, before the ring loses their outer parts.
    /// It says so once.
    #[inline(always)]
    pub(crate) fn take_staleness(&mut self) -> bool {
        std::mem::take(&mut self.is_stale)
    }

    #[inline(always)]
    pub(crate) fn close_short_way(&mut self) {
        self.short_limit = 0;
    }

    /// Opens it until it is closed or the ring needs care.
    pub(crate) fn open_short_way(&mut self) {
        self.short_limit = self.limit;
    }

    /// Makes [`room`](Self::room) for as many events as the ring takes without care.
    pub(crate) fn make_room(&mut self) {
        if !self.is_stale {
            let round = self.position() & !(self.ring.len() - 1);
            let origin = self.ring.as_ptr().wrapping_sub(round).expose_provenance();
            if std::mem::replace(&mut self.origin, origin) != origin {
                self.short_limit = 0;
            }
            self.limit = (self.next_pause - 1).min(round + self.ring.len()) * EVENT;
        }
    }

    /// Room for so many events, on the `SHORT` way or not.
    #[inline(always)]
    pub(crate) fn room<const SHORT: bool>(&mut self, events: usize) -> Option<Room<'_>> {
        let (at, limit) = (
            self.written,
            [self.limit, self.short_limit][usize::from(SHORT)],
        );
        (at + (events - 1) * EVENT < limit).then_some(Room { recorder: self, at })
    }

    pub(crate) fn hold(&mut self, level: usize, hold: Hold) {
        let level = level as u32;
        self.push(Event::Hold { level, hold });
    }

    pub(crate) fn keep_locks(&mut self, count: usize) {
        let count = count as u32;
        self.push(Event::KeepLocks { count });
    }

    /// The frame may have flags above its return address.
    #[inline(always)]
    pub(crate) fn frame(&mut self, level: usize, pc: usize) {
        let level = level as u32;
        self.push(Event::Frame { level, pc });
    }

    #[inline(always)]
    pub(crate) fn access(&mut self, mut access: Access) {
        if !access.is_short() {
            let (size, depth) = (access.size, access.depth as u32);
            self.push(Event::Extent { size, depth });
            (access.size, access.depth) = (0, 0);
        }
        self.push(Event::Access(access));
    }

    fn push(&mut self, event: Event) {
        let (at, mask) = (self.written, self.ring.len() * EVENT - 1);
        // SAFETY: the length is a power of two.
        let slot = unsafe { &*self.ring.as_ptr().byte_add(at & mask) };
        if self.write(slot, at, event.encode()) == self.next_pause * EVENT {
            self.pause();
        }
    }

    /// Returns the bytes that are written then.
    #[inline(always)]
    fn write(&mut self, slot: &[AtomicU64; 2], at: usize, [wide, narrow]: [u64; 2]) -> usize {
        // Orders the last count before the overwrite, for the test in `newest_first`.
        fence(Release);
        crate::prefetch::to_pass(slot);
        slot[0].store(wide, Relaxed);
        slot[1].store(narrow, Relaxed);
        self.written = at + EVENT;
        self.history.written.store(at + EVENT, Release);
        at + EVENT
    }

    #[cold]
    fn pause(&mut self) {
        (self.limit, self.short_limit) = (0, 0);
        let length = self.ring.len();
        if length < self.capacity && self.may_double() {
            self.ring = ring(2 * length, &self.ring);
            *self.history.ring.lock() = Arc::clone(&self.ring);
        } else {
            self.capacity = length;
        }
        if self.ring.len() < self.capacity {
            self.next_pause = self.ring.len() - 1;
        } else {
            self.next_pause += self.capacity / 8;
            self.is_stale = true;
        }
    }

    fn may_double(&mut self) -> bool {
        let more = self.ring.len();
        if more < self.capacity / ASSURED_PART {
            return true;
        }
        let take = |left: usize| left.checked_sub(more);
        let is_granted = (self.allowance.0.fetch_update(Relaxed, Relaxed, take)).is_ok();
        self.borrowed += usize::from(is_granted) * more;
        is_granted
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.allowance.0.fetch_add(self.borrowed, Relaxed);
    }
}

/// A place for events that makes no call. Its methods are safe for as many as it was made for.
pub(crate) struct Room<'a> {
    recorder: &'a mut Recorder,
    at: usize,
}

impl Room<'_> {
    /// Whether there is room for one more, whatever it was made for.
    #[inline(always)]
    pub(crate) fn has_more(&self) -> bool {
        self.at < self.recorder.limit
    }

    #[inline(always)]
    pub(crate) unsafe fn frame(&mut self, level: usize, pc: usize) {
        let level = level as u32;
        // SAFETY: the caller promises the same.
        unsafe { self.write(Event::Frame { level, pc }.encode()) };
    }

    /// Says that the thread holds `count` locks, of which it has just taken `innermost`.
    #[inline(always)]
    pub(crate) unsafe fn locks(&mut self, count: usize, innermost: Option<Hold>) {
        let (count, level) = (count as u32, (count as u32).wrapping_sub(1));
        let event = innermost.map_or(Event::KeepLocks { count }, |hold| Event::Hold {
            level,
            hold,
        });
        // SAFETY: the caller promises the same.
        unsafe { self.write(event.encode()) };
    }

    /// One that [needs no extent](Access::is_short).
    #[inline(always)]
    pub(crate) unsafe fn access(&mut self, access: Access) {
        // SAFETY: the caller promises the same.
        unsafe { self.write(Event::Access(access).encode()) };
    }

    /// A plain access within one word, under fewer than `DEEP` frames.
    #[inline(always)]
    pub(crate) unsafe fn word_access(&mut self, address: usize, depth: usize, cell: Cell) {
        // SAFETY: the caller promises the same.
        unsafe { self.write(encode_word(address, depth, cell)) };
    }

    #[inline(always)]
    unsafe fn write(&mut self, event: [u64; 2]) {
        debug_assert!(self.at < self.recorder.limit);
        let slot = std::ptr::with_exposed_provenance(self.recorder.origin.wrapping_add(self.at));
        // SAFETY: below the limit, the place is in the round that the origin was made for.
        self.at = self.recorder.write(unsafe { &*slot }, self.at, event);
    }
}

//! The side of a ring that its thread writes.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use racewatch_events::Hold;

use super::event::{Access, DEEP, Event, encode_frame, encode_word};
use super::{EVENT, History, Ring, ring};
use crate::allowance::{Allowance, Loan};
use crate::cell::Cell;
use crate::rank;
use crate::spin::{SpinGuard, SpinLock};
use crate::trail::Trail;

/// A ring starts small and doubles, so that short threads stay cheap.
const FIRST_CAPACITY: usize = 128;
/// It grows to this part of its capacity whatever the other threads have.
const ASSURED_PART: usize = 4;
/// How many events ahead the ring is fetched.
const AHEAD: usize = 24;

pub(crate) struct Recorder {
    history: Arc<History>,
    ring: Ring,
    /// Below so many bytes an event needs no more than `origin`. It is 0, or within the ring's current
    /// round and less than `DEEP` events ahead.
    limit: usize,
    /// The same for the short way, which asks whether an access is ignored or aside only here.
    short_limit: usize,
    /// The [`origin`](Self::origin) of the round that the limit lies in.
    origin: usize,
    /// The ring wraps only once it has this many events.
    capacity: usize,
    /// The count at which `push` has more to do than to write.
    next_pause: usize,
    /// The stacks should be recorded afresh.
    is_stale: bool,
    /// The events that the ring has beyond those that it is sure of.
    loan: Loan,
}

impl Recorder {
    pub(crate) fn new(capacity: usize, allowance: &Allowance) -> Self {
        assert!(capacity.is_power_of_two());
        let ring = ring(FIRST_CAPACITY.min(capacity), &[]);
        Self {
            history: Arc::new(History {
                ring: SpinLock::new(Arc::clone(&ring)),
                written: AtomicUsize::new(0),
                trail: SpinLock::default(),
            }),
            short_limit: 0,
            limit: 0,
            origin: 0,
            next_pause: ring.len() - 1,
            ring,
            capacity,
            is_stale: true,
            loan: allowance.loan(),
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
        self.history.written.load(Relaxed) / EVENT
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
            let origin = self.origin();
            if std::mem::replace(&mut self.origin, origin) != origin {
                self.short_limit = 0;
            }
            let end = (self.round() + self.ring.len()).min(self.position() + DEEP);
            self.limit = end.min(self.next_pause - 1) * EVENT;
        }
    }

    /// Room for so many events, on the `SHORT` way or not.
    #[inline(always)]
    pub(crate) fn room<const SHORT: bool>(&mut self, events: usize) -> Option<Room<'_>> {
        let limit = [self.limit, self.short_limit][usize::from(SHORT)];
        let room = self.room_from(self.origin);
        (room.at + (events - 1) * EVENT < limit).then_some(room)
    }

    #[inline(always)]
    fn room_from(&mut self, origin: usize) -> Room<'_> {
        let written = &self.history.written;
        Room {
            origin,
            at: written.load(Relaxed),
            written,
        }
    }

    /// Where the ring would start if its earlier rounds lay before it.
    fn origin(&self) -> usize {
        (self.ring.as_ptr().wrapping_sub(self.round())).expose_provenance()
    }

    /// The position at which the ring's current round began.
    fn round(&self) -> usize {
        self.position() & !(self.ring.len() - 1)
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
            self.push(access.take_extent());
        }
        self.push(Event::Access(access));
    }

    fn push(&mut self, event: Event) {
        // SAFETY: the next event lies in the round that the origin is of.
        unsafe { self.room_from(self.origin()).write(event.encode()) };
        if self.position() == self.next_pause {
            self.pause();
        }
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
        more < self.capacity / ASSURED_PART || self.loan.grow(more)
    }
}

/// A place for events that makes no call. Its methods are safe for as many as it was made for.
pub(crate) struct Room<'a> {
    origin: usize,
    at: usize,
    written: &'a AtomicUsize,
}

impl Room<'_> {
    #[inline(always)]
    pub(crate) unsafe fn frame(&mut self, level: usize, pc: usize) {
        // SAFETY: the caller promises the same.
        unsafe { self.write(encode_frame(level, pc)) };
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

    /// Lets the next access stand for a group with these `bits`.
    #[inline(always)]
    pub(crate) unsafe fn members(&mut self, bits: u64) {
        // SAFETY: the caller promises the same.
        unsafe { self.write(Event::Members(bits).encode()) };
    }

    /// Makes an access one that needs no extent.
    #[inline(always)]
    pub(crate) unsafe fn extent(&mut self, access: &mut Access) {
        // SAFETY: the caller promises the same.
        unsafe { self.write(access.take_extent().encode()) };
    }

    /// One that [needs no extent](Access::is_short).
    #[inline(always)]
    pub(crate) unsafe fn access(&mut self, access: Access) {
        self.prefetch();
        // SAFETY: the caller promises the same.
        unsafe { self.write(Event::Access(access).encode()) };
    }

    /// An access within one word, under fewer than `DEEP` frames.
    #[inline(always)]
    pub(crate) unsafe fn word_access(&mut self, address: usize, depth: usize, cell: Cell) {
        self.prefetch();
        // SAFETY: the caller promises the same.
        unsafe { self.write(encode_word(address, depth, cell)) };
    }

    #[inline(always)]
    fn slot(&self) -> *const [AtomicU64; 2] {
        std::ptr::with_exposed_provenance(self.origin.wrapping_add(self.at))
    }

    #[inline(always)]
    fn prefetch(&self) {
        crate::prefetch::to_pass(self.slot().wrapping_add(AHEAD));
    }

    #[inline(always)]
    unsafe fn write(&mut self, [wide, narrow]: [u64; 2]) {
        // SAFETY: the room lies in the round that the origin was made for.
        let slot = unsafe { &*self.slot() };
        // Orders the last count before the overwrite, for the test in `newest_first`.
        fence(Release);
        slot[0].store(wide, Relaxed);
        slot[1].store(narrow, Relaxed);
        self.at += EVENT;
        self.written.store(self.at, Release);
    }
}

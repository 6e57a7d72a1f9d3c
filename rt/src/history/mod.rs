//! A thread's ring of recent events, from which an earlier access's stack is rebuilt.
//!
//! The ring holds the accesses that changed a cell, each with the depth of its stack, and before
//! each the frames that the ring does not have yet. Calls under which no cell changed leave no
//! trace, and nor do returns. The locks that the thread holds are a second stack.

mod event;
mod recorder;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use racewatch_events::Hold;

use crate::epoch::Epoch;
use crate::rank;
use crate::spin::SpinLock;
use crate::trail::Trail;
use event::Event;
pub(crate) use event::{Access, DEEP};
pub(crate) use recorder::{Recorder, Room};

/// The bytes of an event.
const EVENT: usize = size_of::<[u64; 2]>();

type Ring = Arc<[[AtomicU64; 2]]>;

/// A ring that starts with the events of `old`, which only the caller changes.
fn ring(capacity: usize, old: &[[AtomicU64; 2]]) -> Ring {
    let mut ring = Arc::<[[AtomicU64; 2]]>::new_uninit_slice(capacity);
    let places = Arc::get_mut(&mut ring).expect("it is new");
    let (copied, rest) = places.split_at_mut(old.len());
    // SAFETY: the two parts are as long as what they get, and zeros are valid atomics.
    unsafe {
        (copied.as_mut_ptr().cast::<[AtomicU64; 2]>())
            .copy_from_nonoverlapping(old.as_ptr(), old.len());
        rest.as_mut_ptr().write_bytes(0, rest.len());
        ring.assume_init()
    }
}

/// The side of a ring that other threads read.
// Its own cache line, since the owner stores to it at every event.
#[repr(align(64))]
pub(crate) struct History {
    ring: SpinLock<Ring, rank::Ring>,
    /// How many bytes of events were ever written.
    written: AtomicUsize,
    pub(crate) trail: SpinLock<Trail, rank::Trail>,
}

/// An access that the ring still holds.
pub(crate) struct Found {
    pub(crate) access: Access,
    /// How many events came before it.
    pub(crate) position: usize,
    /// The return addresses above the access.
    pub(crate) callers: Rebuilt<usize>,
    pub(crate) locks: Rebuilt<Hold>,
}

/// A stack that is put together from its events, newest first.
pub(crate) struct Rebuilt<T> {
    /// Innermost first.
    pub(crate) items: Vec<T>,
    /// The number of items still to find, once an event has told the depth.
    missing: Option<u32>,
    limit: usize,
}

impl<T> Rebuilt<T> {
    fn new(limit: usize) -> Self {
        Self {
            items: Vec::new(),
            missing: None,
            limit,
        }
    }

    fn pushed(&mut self, level: u32, item: T) {
        if !self.is_done() && self.missing.is_none_or(|count| count == level + 1) {
            self.items.push(item);
            self.missing = Some(level);
        }
    }

    /// From the frames of a stack of `depth`, innermost first, as far as they are known.
    fn of_frames(depth: usize, frames: Vec<Option<T>>) -> Self {
        let limit = frames.len();
        let items: Vec<_> = frames.into_iter().map_while(|frame| frame).collect();
        let missing = Some((depth - items.len()) as u32);
        Self {
            items,
            missing,
            limit,
        }
    }

    fn shrunk(&mut self, depth: u32) {
        self.missing.get_or_insert(depth);
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.missing == Some(0)
    }

    /// Whether it is whole, or as long as was asked for.
    pub(crate) fn is_done(&self) -> bool {
        self.is_whole() || self.items.len() == self.limit
    }
}

impl History {
    pub(crate) fn memory(&self) -> usize {
        size_of_val::<[_]>(&self.ring.lock()) + self.trail.lock().memory()
    }

    /// The events with their positions, newest first, until one has been overwritten.
    fn newest_first(&self) -> impl Iterator<Item = (usize, Event)> {
        // Under the lock, the owner cannot grow the ring and write past the end of this one.
        let guard = self.ring.lock();
        let (ring, written) = (Arc::clone(&guard), self.written.load(Acquire) / EVENT);
        drop(guard);
        (0..written).rev().map_while(move |at| {
            let halves = ring[at % ring.len()].each_ref();
            let event = Event::decode(halves.map(|half| half.load(Relaxed)));
            fence(Acquire);
            let intact = self.written.load(Relaxed) / EVENT < at + ring.len()
                || !Arc::ptr_eq(&ring, &self.ring.lock());
            intact.then_some((at, event))
        })
    }

    /// The accesses from `position` on, newest first, unless some have been overwritten.
    pub(crate) fn accesses_since(&self, position: usize) -> Option<Vec<Access>> {
        let (mut accesses, mut oldest) = (Vec::new(), self.written.load(Acquire) / EVENT);
        let mut events = (self.newest_first().take_while(|it| it.0 >= position)).peekable();
        while let Some((at, event)) = events.next() {
            oldest = at;
            accesses.extend(event.accesses(events.peek().map(|it| it.1)));
        }
        (oldest == position).then_some(accesses)
    }

    /// The latest access in `epoch` that is `wanted`, with at most so many callers and locks.
    pub(crate) fn find(
        &self,
        epoch: Epoch,
        (callers, locks): (usize, usize),
        wanted: impl Fn(&Access) -> bool,
    ) -> Option<Found> {
        let mut events = self.newest_first().peekable();
        let (position, access) = loop {
            let (position, event) = events.next()?;
            let mut accesses = event.accesses(events.peek().map(|it| it.1));
            if let Some(access) = accesses.find(|it| it.epoch == epoch && wanted(it)) {
                break (position, access);
            }
        };
        let (mut frames, mut locks) = (vec![None; access.depth.min(callers)], Rebuilt::new(locks));
        let mut missing = frames.len();
        for (_, event) in events {
            match event {
                Event::Frame { level, pc } => {
                    let distance = access.depth.wrapping_sub(level as usize + 1);
                    if let Some(frame @ None) = frames.get_mut(distance) {
                        (*frame, missing) = (Some(pc), missing - 1);
                    }
                }
                Event::Hold { level, hold } => locks.pushed(level, hold),
                Event::KeepLocks { count } => locks.shrunk(count),
                Event::Extent { .. } | Event::Members(_) | Event::Access(_) => {}
            }
            if missing == 0 && locks.is_done() {
                break;
            }
        }
        Some(Found {
            access,
            position,
            callers: Rebuilt::of_frames(access.depth, frames),
            locks,
        })
    }
}

/// Follows a history forwards.
#[derive(Default)]
pub(crate) struct Replay {
    next: usize,
    /// The event before that.
    before: Option<Event>,
    /// Outermost first. One that is unknown is 0.
    frames: Vec<usize>,
}

impl Replay {
    /// Gives each access that has come since the last call to `visit`, with its callers.
    pub(crate) fn catch_up(&mut self, history: &History, mut visit: impl FnMut(Access, &[usize])) {
        let events = history.newest_first().take_while(|it| it.0 >= self.next);
        for (position, event) in events.collect::<Vec<_>>().into_iter().rev() {
            if std::mem::replace(&mut self.next, position + 1) != position {
                self.frames.clear();
                self.before = None;
            }
            if let Event::Frame { level, pc } = event {
                self.reach(level as usize + 1)[level as usize] = pc;
            }
            for access in event.accesses(self.before.replace(event)) {
                visit(access, self.reach(access.depth));
            }
        }
    }

    /// The frames up to `depth`.
    fn reach(&mut self, depth: usize) -> &mut [usize] {
        self.frames.resize(depth.max(self.frames.len()), 0);
        &mut self.frames[..depth]
    }
}

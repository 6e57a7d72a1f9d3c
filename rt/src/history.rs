//! A thread's ring of recent events, from which an earlier access's stack is rebuilt.
//!
//! The ring holds the accesses that changed a cell, and before each the entries and exits that
//! lead from the previous one's stack to its own. Calls under which no cell changed leave no trace.
//! The locks that the thread holds are a second stack, kept in the same way.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use racewatch_abi::shadow::{ADDRESS_BITS, SITE_BITS};

use racewatch_events::Hold;

use crate::epoch::Epoch;
use crate::rank;
use crate::site::SiteId;
use crate::spin::{SpinGuard, SpinLock};
use crate::trail::Trail;

/// A ring starts small and doubles, so that short threads stay cheap.
const FIRST_CAPACITY: usize = 128;
/// An access event has room for sizes below this.
const LONG: usize = 1 << (64 - ADDRESS_BITS);
const TAG_SHIFT: u32 = 29;

/// The stacks should be recorded afresh.
const STALE: u8 = 1;
/// Accesses under the recorded stack may belong aside.
const BARRED: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Event {
    /// The stack is now `level + 1` deep, with the return address `pc` on top.
    Enter {
        level: u32,
        pc: usize,
    },
    /// The stack is now `depth` deep.
    Exit {
        depth: u32,
    },
    /// The thread now holds `level + 1` locks, of which this is the innermost.
    Hold {
        level: u32,
        hold: Hold,
    },
    /// The thread now holds only its outermost `count` locks.
    KeepLocks {
        count: u32,
    },
    /// The size of the next access, which is too long to hold it.
    Size(usize),
    Access(Access),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub(crate) address: usize,
    pub(crate) size: usize,
    pub(crate) epoch: Epoch,
    pub(crate) site: SiteId,
}

impl Event {
    #[inline(always)]
    fn encode(self) -> [u64; 2] {
        let (wide, high, tag, low) = match self {
            Self::Access(access) => {
                let wide = access.size << ADDRESS_BITS | access.address;
                (wide, access.epoch.0, 0, access.site.0)
            }
            Self::Enter { level, pc } => (pc, level, 1, 0),
            Self::Exit { depth } => (0, depth, 2, 0),
            Self::Size(size) => (size, 0, 3, 0),
            Self::Hold { level, hold } => (hold.lock, level, 4, hold.exclusive.into()),
            Self::KeepLocks { count } => (0, count, 5, 0),
        };
        let narrow = u64::from(high) << 32 | tag << TAG_SHIFT | u64::from(low);
        [wide as u64, narrow]
    }

    fn decode([wide, narrow]: [u64; 2]) -> Self {
        let (wide, high) = (wide as usize, (narrow >> 32) as u32);
        match narrow as u32 >> TAG_SHIFT {
            0 => Self::Access(Access {
                address: wide % (1 << ADDRESS_BITS),
                size: wide >> ADDRESS_BITS,
                epoch: Epoch(high),
                site: SiteId(narrow as u32 % (1 << SITE_BITS)),
            }),
            1 => Self::Enter {
                level: high,
                pc: wide,
            },
            2 => Self::Exit { depth: high },
            3 => Self::Size(wide),
            4 => Self::Hold {
                level: high,
                hold: Hold {
                    lock: wide,
                    exclusive: narrow & 1 != 0,
                },
            },
            _ => Self::KeepLocks { count: high },
        }
    }
}

type Ring = Arc<[[AtomicU64; 2]]>;

fn ring(capacity: usize, old: &[[AtomicU64; 2]]) -> Ring {
    let copy = |event: &[AtomicU64; 2]| event.each_ref().map(|half| half.load(Relaxed).into());
    (0..capacity)
        .map(|at| old.get(at).map(copy).unwrap_or_default())
        .collect()
}

/// The side of a ring that other threads read.
// Its own cache line, since the owner stores to it at every event.
#[repr(align(64))]
pub(crate) struct History {
    ring: SpinLock<Ring, rank::Ring>,
    /// How many events were ever written.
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
    /// Puts an event into the owner's `ring`, after `count` others. Returns the new count.
    #[inline(always)]
    fn write(&self, ring: &[[AtomicU64; 2]], count: usize, event: Event) -> usize {
        // Orders the last count before the overwrite, for the test in `newest_first`.
        fence(Release);
        // SAFETY: the length is a power of two.
        let slot = unsafe { ring.get_unchecked(count & (ring.len() - 1)) };
        let [wide, narrow] = event.encode();
        slot[0].store(wide, Relaxed);
        slot[1].store(narrow, Relaxed);
        self.written.store(count + 1, Release);
        count + 1
    }

    pub(crate) fn memory(&self) -> usize {
        size_of_val::<[_]>(&self.ring.lock()) + self.trail.lock().memory()
    }

    /// The events with their positions, newest first, until one has been overwritten.
    fn newest_first(&self) -> impl Iterator<Item = (usize, Event)> {
        // Under the lock, the owner cannot grow the ring and write past the end of this one.
        let guard = self.ring.lock();
        let (ring, written) = (Arc::clone(&guard), self.written.load(Acquire));
        drop(guard);
        (0..written).rev().map_while(move |at| {
            let halves = ring[at % ring.len()].each_ref();
            let event = Event::decode(halves.map(|half| half.load(Relaxed)));
            fence(Acquire);
            let intact = self.written.load(Relaxed) < at + ring.len()
                || !Arc::ptr_eq(&ring, &self.ring.lock());
            intact.then_some((at, event))
        })
    }

    /// The accesses from `position` on, newest first, unless some have been overwritten.
    pub(crate) fn accesses_since(&self, position: usize) -> Option<Vec<Access>> {
        let (mut accesses, mut oldest) = (Vec::<Access>::new(), self.written.load(Acquire));
        for (at, event) in self.newest_first().take_while(|it| it.0 >= position) {
            oldest = at;
            match (event, accesses.last_mut()) {
                (Event::Access(access), _) => accesses.push(access),
                (Event::Size(size), Some(access)) => access.size = size,
                _ => {}
            }
        }
        (oldest == position).then_some(accesses)
    }

    /// The latest access in `epoch` that is `wanted`, with at most so many callers and locks. If
    /// the epoch is a mirror, `original` is the one that it stands for, and otherwise itself.
    pub(crate) fn find(
        &self,
        (epoch, original): (Epoch, Epoch),
        (callers, locks): (usize, usize),
        wanted: impl Fn(&Access) -> bool,
    ) -> Option<Found> {
        let mut events = self.newest_first().peekable();
        let (position, access) = loop {
            let (position, Event::Access(mut access)) = events.next()? else {
                continue;
            };
            if let Some(&(_, Event::Size(size))) = events.peek() {
                access.size = size;
            }
            if access.epoch < original {
                return None;
            }
            if access.epoch == epoch && wanted(&access) {
                break (position, access);
            }
        };
        let (mut callers, mut locks) = (Rebuilt::new(callers), Rebuilt::new(locks));
        for (_, event) in events {
            match event {
                Event::Enter { level, pc } => callers.pushed(level, pc),
                Event::Exit { depth } => callers.shrunk(depth),
                Event::Hold { level, hold } => locks.pushed(level, hold),
                Event::KeepLocks { count } => locks.shrunk(count),
                Event::Size(_) | Event::Access(_) => {}
            }
            if callers.is_done() && locks.is_done() {
                break;
            }
        }
        Some(Found {
            access,
            position,
            callers,
            locks,
        })
    }
}

/// Follows a history forwards.
#[derive(Default)]
pub(crate) struct Replay {
    next: usize,
    /// Outermost first. One that is unknown is 0.
    frames: Vec<usize>,
}

impl Replay {
    /// Gives each access that has come since the last call to `visit`, with its callers.
    pub(crate) fn catch_up(&mut self, history: &History, mut visit: impl FnMut(Access, &[usize])) {
        let events = history.newest_first().take_while(|it| it.0 >= self.next);
        let mut long = None;
        for (position, event) in events.collect::<Vec<_>>().into_iter().rev() {
            if std::mem::replace(&mut self.next, position + 1) != position {
                self.frames.clear();
            }
            match event {
                Event::Enter { level, pc } => {
                    self.frames.resize(level as usize, 0);
                    self.frames.push(pc);
                }
                Event::Exit { depth } => self.frames.resize(depth as usize, 0),
                Event::Size(size) => long = Some(size),
                Event::Access(access) => {
                    let size = long.take().unwrap_or(access.size);
                    visit(Access { size, ..access }, &self.frames);
                }
                Event::Hold { .. } | Event::KeepLocks { .. } => {}
            }
        }
    }
}

/// The side of a ring that its thread writes.
pub(crate) struct Recorder {
    history: Arc<History>,
    ring: Ring,
    written: usize,
    /// The ring wraps only once it has this many events.
    capacity: usize,
    /// The count at which `push` has more to do than to write.
    next_pause: usize,
    /// What rules out `short_access`. One byte holds both, for one test.
    hindrances: u8,
}

impl Recorder {
    pub(crate) fn new(capacity: usize) -> Self {
        assert!(capacity.is_power_of_two());
        let ring = ring(FIRST_CAPACITY.min(capacity), &[]);
        Self {
            history: Arc::new(History {
                ring: SpinLock::new(Arc::clone(&ring)),
                written: AtomicUsize::new(0),
                trail: SpinLock::default(),
            }),
            next_pause: ring.len() - 1,
            ring,
            written: 0,
            capacity,
            hindrances: STALE,
        }
    }

    pub(crate) fn history(&self) -> Arc<History> {
        Arc::clone(&self.history)
    }

    pub(crate) fn trail(&self) -> SpinGuard<'_, Trail, rank::Trail> {
        self.history.trail.lock()
    }

    /// The position of the next event.
    pub(crate) fn position(&self) -> usize {
        self.written
    }

    /// Whether the stacks should be recorded afresh, before the ring loses their outer parts.
    #[inline(always)]
    pub(crate) fn is_stale(&self) -> bool {
        self.hindrances & STALE != 0
    }

    /// Says so once.
    #[inline(always)]
    pub(crate) fn take_staleness(&mut self) -> bool {
        let is_stale = self.is_stale();
        if is_stale {
            self.hindrances &= !STALE;
        }
        is_stale
    }

    /// Keeps [`is_ready`](Self::is_ready) false, or no longer.
    pub(crate) fn bar_short_way(&mut self, is_barred: bool) {
        self.hindrances = self.hindrances & !BARRED | (u8::from(is_barred) * BARRED);
    }

    pub(crate) fn hold(&mut self, level: usize, hold: Hold) {
        let level = level as u32;
        self.push(Event::Hold { level, hold });
    }

    pub(crate) fn keep_locks(&mut self, count: usize) {
        let count = count as u32;
        self.push(Event::KeepLocks { count });
    }

    /// Pushes frames, from `level` on.
    #[inline(always)]
    pub(crate) fn enter(&mut self, level: usize, pcs: impl ExactSizeIterator<Item = usize>) {
        let has_room = pcs.len() < self.next_pause - self.written;
        let events = (level as u32..)
            .zip(pcs)
            .map(|(level, pc)| Event::Enter { level, pc });
        if !has_room {
            return events.for_each(|event| self.push(event));
        }
        let (ring, history) = (&*self.ring, &*self.history);
        self.written = events.fold(self.written, |at, event| history.write(ring, at, event));
    }

    #[inline(always)]
    pub(crate) fn exit(&mut self, depth: usize) {
        let depth = depth as u32;
        self.push(Event::Exit { depth });
    }

    #[inline(always)]
    pub(crate) fn access(&mut self, mut access: Access) {
        if access.size >= LONG {
            self.push(Event::Size(access.size));
            access.size = 0;
        }
        self.push(Event::Access(access));
    }

    /// Whether [`short_access`](Self::short_access) may be called.
    #[inline(always)]
    pub(crate) fn is_ready(&self) -> bool {
        self.written + 1 != self.next_pause && self.hindrances == 0
    }

    /// [`access`](Self::access) within one word, with no call.
    #[inline(always)]
    pub(crate) fn short_access(&mut self, access: Access) {
        debug_assert!(self.is_ready() && access.size < LONG);
        self.write(Event::Access(access));
    }

    #[inline(always)]
    fn push(&mut self, event: Event) {
        if self.write(event) == self.next_pause {
            self.pause();
        }
    }

    /// Returns the new count.
    #[inline(always)]
    fn write(&mut self, event: Event) -> usize {
        self.written = self.history.write(&self.ring, self.written, event);
        self.written
    }

    #[cold]
    fn pause(&mut self) {
        if self.ring.len() < self.capacity {
            self.ring = ring(self.ring.len() * 2, &self.ring);
            *self.history.ring.lock() = Arc::clone(&self.ring);
        }
        if self.ring.len() < self.capacity {
            self.next_pause = self.ring.len() - 1;
        } else {
            self.next_pause += self.capacity / 8;
            self.hindrances |= STALE;
        }
    }
}

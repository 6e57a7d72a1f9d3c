//! A thread's latest atomic operations, from which a report tells why two accesses are unordered.
//!
//! Nothing here bears on whether a race is found.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use racewatch_abi::atomic::Order;
use racewatch_events::AtomicKind;

use crate::epoch::Epoch;
use crate::hint::rare;

/// How many of its latest steps a trail keeps, and how many writes from before those.
const STEPS: usize = 512;
const WRITES: usize = 128;
/// Of still older steps it keeps so many, and so many of one place in the code. A wrong ordering
/// mostly shows the first time that it matters.
const FIRSTS: usize = 128;
const FIRSTS_OF_PLACE: u8 = 3;
const PLACES: usize = 256;
/// Enough to get from an atomic instruction through std, also without inlining.
pub(crate) const CALLERS: usize = 7;
const STRIPES: usize = 256;
/// The low bits of a tick are for [`OwnTicks`].
const OWN_BITS: u32 = 28;

/// What an atomic operation did to its location.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The operation.
    pub kind: AtomicKind,
    /// Its order; for a compare-exchange that failed, its failure order.
    pub order: Order,
    /// What it read, if it reads. Only the low 8 bytes count.
    pub old: u64,
    /// What it wrote, if it writes.
    pub new: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) address: usize,
    pub(crate) transfer: Transfer,
    /// From [`Ticks`].
    pub(crate) tick: u64,
    /// How many events the thread's history had.
    pub(crate) position: usize,
    /// That of the thread's last write before it.
    pub(crate) written_at: usize,
    /// A hash of its innermost frames.
    pub(crate) place: u32,
    /// The thread's last epoch that it publishes, if it writes.
    pub(crate) published: Epoch,
    /// How many acquire fences the thread had made.
    pub(crate) acquire_fences: u32,
    pub(crate) pc: usize,
    /// Innermost first, and filled up with zeros.
    pub(crate) callers: [usize; CALLERS],
}

#[derive(Clone, Default)]
pub(crate) struct Trail {
    /// Oldest first.
    pub(crate) steps: VecDeque<Step>,
    /// Some of the older steps.
    older: Option<Box<Older>>,
    /// The position in the history from which nothing was added.
    pub(crate) ended_at: Option<usize>,
}

impl Trail {
    #[inline(always)]
    pub(crate) fn push(&mut self, step: Step) {
        if self.steps.len() == STEPS {
            if let Some(step) = self.steps.pop_front() {
                self.older.get_or_insert_with(Older::boxed).keep(step);
            }
        }
        self.steps.push_back(step);
    }

    /// Oldest first. Before the latest `steps` there are gaps.
    pub(crate) fn all(&self) -> Vec<Step> {
        let older = self
            .older
            .iter()
            .flat_map(|it| it.firsts.iter().chain(&it.writes));
        let mut all = Vec::from_iter(older.copied());
        all.sort_by_key(|step| step.position);
        all.extend(&self.steps);
        all
    }

    pub(crate) fn memory(&self) -> usize {
        let older = self.older.as_ref();
        let older = older.map_or(0, |it| it.firsts.capacity() + it.writes.capacity());
        (self.steps.capacity() + older) * size_of::<Step>()
    }
}

#[derive(Clone)]
struct Older {
    firsts: Vec<Step>,
    /// How many of them each place has.
    counts: [u8; PLACES],
    writes: VecDeque<Step>,
}

impl Older {
    #[cold]
    fn boxed() -> Box<Self> {
        Box::new(Self {
            firsts: Vec::new(),
            counts: [0; PLACES],
            writes: VecDeque::new(),
        })
    }

    #[inline(always)]
    fn keep(&mut self, step: Step) {
        let count = &mut self.counts[step.place as usize % PLACES];
        if *count < FIRSTS_OF_PLACE && self.firsts.len() < FIRSTS {
            *count += 1;
            self.firsts.push(step);
        } else if step.transfer.kind.writes() {
            if self.writes.len() == WRITES {
                self.writes.pop_front();
            }
            self.writes.push_back(step);
        }
    }
}

#[derive(Default)]
#[repr(align(64))]
struct Stripe(AtomicU64);

/// Orders the steps on one location: a read has a higher tick than the writes before it, and a lower
/// one than those after it.
pub(crate) struct Ticks(Box<[Stripe]>);

impl Ticks {
    pub(crate) fn new() -> Self {
        Self((0..STRIPES).map(|_| Stripe::default()).collect())
    }

    /// For a location that has no ticks of its `own`, they come from a stripe that it shares.
    #[inline(always)]
    pub(crate) fn take(&self, address: usize, writes: bool, own: Option<&OwnTicks>) -> u64 {
        let shared = || {
            let spread = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            let Stripe(count) = &self.0[spread % STRIPES];
            match writes {
                true => (count.fetch_add(2, Relaxed) + 1) << OWN_BITS,
                false => count.load(Relaxed) << OWN_BITS,
            }
        };
        let Some(OwnTicks(own)) = own else {
            return shared();
        };
        let last = Some(own.load(Relaxed)).filter(|&it| it != 0);
        let last = last.unwrap_or_else(|| {
            rare();
            shared()
        });
        if writes {
            own.store(last + 2, Relaxed);
        }
        last + u64::from(writes)
    }
}

/// The ticks of a hot atomic, which lie between two of its stripe's. It is 0 until the first write,
/// and writes hold the atomic's lock.
#[derive(Default)]
pub(crate) struct OwnTicks(AtomicU64);

impl OwnTicks {
    pub(crate) fn reset(&self) {
        self.0.store(0, Relaxed);
    }
}

//! The detector as the standard reads: full vector clocks, and every access kept for ever.

use std::collections::BTreeMap;
use std::ops::Range;

use racewatch_abi::atomic::Order;
use racewatch_events::AccessKind;
use racewatch_rt::Effect;

#[derive(Clone, Default)]
struct Clock(BTreeMap<usize, u32>);

impl Clock {
    fn get(&self, thread: usize) -> u32 {
        self.0.get(&thread).copied().unwrap_or(0)
    }

    fn join(&mut self, other: &Self) {
        for (&thread, &time) in &other.0 {
            self.0.insert(thread, time.max(self.get(thread)));
        }
    }
}

#[derive(Clone, Default)]
struct Thread {
    clock: Clock,
    at_release_fence: Clock,
    for_acquire_fence: Clock,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub thread: usize,
    pub kind: AccessKind,
    pub bytes: Range<usize>,
    /// Innermost first.
    pub stack: Vec<usize>,
}

/// An earlier access that races with the current one, and the bytes on which it does.
pub type Conflict = (Access, Range<usize>);

#[derive(Clone)]
pub struct Naive {
    threads: Vec<Thread>,
    /// Each with its time, and the bytes that no allocation has taken from it.
    accesses: Vec<(Access, u32, Range<usize>)>,
    /// The release sequences that reach each atomic's latest store, by its bytes.
    atomics: BTreeMap<(usize, usize), Clock>,
    locks: BTreeMap<usize, Clock>,
}

fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

impl Naive {
    pub fn new() -> Self {
        Self {
            threads: vec![Thread::default()],
            accesses: Vec::new(),
            atomics: BTreeMap::new(),
            locks: BTreeMap::new(),
        }
    }

    pub fn spawn(&mut self, parent: usize) {
        let clock = self.threads[parent].clock.clone();
        self.threads.push(Thread {
            clock,
            ..Thread::default()
        });
    }

    pub fn join(&mut self, thread: usize, finished: usize) {
        let clock = self.threads[finished].clock.clone();
        self.threads[thread].clock.join(&clock);
    }

    pub fn lock(&mut self, thread: usize, address: usize) {
        let released = self.locks.entry(address).or_default();
        self.threads[thread].clock.join(released);
    }

    pub fn unlock(&mut self, thread: usize, address: usize) {
        let released = self.locks.entry(address).or_default();
        released.join(&self.threads[thread].clock);
    }

    pub fn fence(&mut self, thread: usize, order: Order) {
        let thread = &mut self.threads[thread];
        if order.acquires() {
            thread.clock.join(&thread.for_acquire_fence);
        }
        if order.releases() {
            thread.at_release_fence = thread.clock.clone();
        }
    }

    pub fn atomic(&mut self, access: Access, effect: Effect) -> Vec<Conflict> {
        let (number, bytes) = (access.thread, access.bytes.clone());
        if let Effect::Load(order) | Effect::Update(order) = effect {
            let thread = &mut self.threads[number];
            for (&(start, end), released) in &self.atomics {
                if !common(&(start..end), &bytes).is_empty() {
                    match order.acquires() {
                        true => thread.clock.join(released),
                        false => thread.for_acquire_fence.join(released),
                    }
                }
            }
        }
        let conflicts = self.access(access);
        if let Effect::Store(_) = effect {
            let inside = |start, end| bytes.start <= start && end <= bytes.end;
            self.atomics.retain(|&(start, end), _| !inside(start, end));
        }
        if let Effect::Store(order) | Effect::Update(order) = effect {
            let thread = &self.threads[number];
            let released = self.atomics.entry((bytes.start, bytes.end)).or_default();
            released.join(match order.releases() {
                true => &thread.clock,
                false => &thread.at_release_fence,
            });
        }
        conflicts
    }

    pub fn access(&mut self, new: Access) -> Vec<Conflict> {
        use AccessKind::*;
        let writes = |kind| !matches!(kind, Read | AtomicRead);
        let atomic = |kind| matches!(kind, AtomicRead | AtomicWrite);
        if matches!(new.kind, Write | Allocate | Free) {
            let untouched = |start, end| common(&(start..end), &new.bytes).is_empty();
            self.atomics
                .retain(|&(start, end), _| untouched(start, end));
        }
        if matches!(new.kind, Allocate | Free) {
            self.locks.retain(|address, _| !new.bytes.contains(address));
        }
        if new.kind == Allocate {
            self.forget(&new.bytes);
        }
        let clock = &mut self.threads[new.thread].clock;
        let time = clock.get(new.thread) + 1;
        clock.0.insert(new.thread, time);
        let conflicts = (self.accesses.iter())
            .filter(|(old, time, _)| {
                let conflict = (writes(old.kind) || writes(new.kind))
                    && !(atomic(old.kind) && atomic(new.kind));
                old.kind == Free || conflict && *time > clock.get(old.thread)
            })
            .map(|(old, _, bytes)| (old.clone(), common(bytes, &new.bytes)))
            .filter(|(_, bytes)| !bytes.is_empty())
            .collect();
        self.accesses.push((new.clone(), time, new.bytes));
        conflicts
    }

    pub fn is_freed(&self, address: usize) -> bool {
        let mut accesses = self.accesses.iter();
        accesses.any(|(old, _, bytes)| old.kind == AccessKind::Free && bytes.contains(&address))
    }

    fn forget(&mut self, range: &Range<usize>) {
        for (access, time, bytes) in std::mem::take(&mut self.accesses) {
            for side in [0..range.start, range.end..usize::MAX] {
                let kept = common(&bytes, &side);
                if !kept.is_empty() {
                    self.accesses.push((access.clone(), time, kept));
                }
            }
        }
    }
}

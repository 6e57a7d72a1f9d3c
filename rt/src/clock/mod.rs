//! Vector clocks, sparse and shared.
//!
//! A program may have had a million threads, of which a few are active. So a clock is a short list
//! of entries that changed lately, over a tree that it shares with the clocks it has met.

mod list;
mod tree;

use smallvec::SmallVec;

use crate::epoch::{Epoch, Lap, ThreadId};
use list::Entry;
use tree::Tree;

/// How many entries the list holds before they move to the tree.
const RECENT_LIMIT: usize = 80;
/// How many of them need no allocation, and no further miss of the cache.
const INLINE: usize = 12;

/// For each thread, the last of its epochs that happens before some point.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct VectorClock {
    base: Tree,
    /// Sorted by thread. Each entry is later than that thread's entry in `base`.
    recent: SmallVec<[Entry; INLINE]>,
}

impl VectorClock {
    pub(crate) fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.base.is_empty()
    }

    #[inline]
    pub(crate) fn get(&self, thread: ThreadId) -> Epoch {
        match list::search(&self.recent, thread) {
            Ok(at) => self.recent[at].1,
            Err(_) => self.base.get(thread),
        }
    }

    /// Sets a thread's entry to an epoch later than any that the clock has seen of it.
    #[inline(always)]
    pub(crate) fn advance(&mut self, thread: ThreadId, epoch: Epoch) {
        debug_assert!(epoch > self.get(thread));
        match list::search(&self.recent, thread) {
            Ok(at) => self.recent[at].1 = epoch,
            Err(at) => {
                self.recent.insert(at, Entry(thread, epoch));
                self.settle();
            }
        }
    }

    /// Advances a thread's entry if it is a recent one, and no earlier than `least`. `place` is
    /// where it lay in the last clock: those that meet often list the same threads.
    #[inline(always)]
    pub(crate) fn advance_from(
        &mut self,
        (thread, place): (ThreadId, &mut usize),
        least: Epoch,
        epoch: Epoch,
    ) -> bool {
        let list = &mut self.recent[..];
        if list.get(*place).is_none_or(|entry| entry.0 != thread) {
            let Ok(at) = list::search(list, thread) else {
                return false;
            };
            *place = at;
        }
        let entry = list.get_mut(*place).filter(|entry| entry.1 >= least);
        entry.map(|entry| entry.1 = epoch).is_some()
    }

    #[inline]
    pub(crate) fn join(&mut self, other: &Self) {
        if !self.base.is(&other.base) {
            return self.join_unlike(other, 0);
        }
        // Clocks that meet often list the same threads.
        let alike = list::join_alike(&mut self.recent, &other.recent);
        if alike < other.recent.len() {
            self.join_unlike(other, alike);
        }
    }

    /// The first entries of the lists, if the trees are the same, may be `done`.
    #[inline(never)]
    fn join_unlike(&mut self, other: &Self, done: usize) {
        if self.base.join(&other.base) {
            let base = &self.base;
            self.recent.retain(|entry| entry.1 > base.get(entry.0));
        }
        let (base, same_base) = (&self.base, self.base.is(&other.base));
        let is_news = |entry: Entry| same_base || entry.1 > base.get(entry.0);
        let theirs = &other.recent[done..];
        let missing = list::join_common(&mut self.recent[done..], theirs, is_news);
        if missing > 0 {
            let length = self.recent.len();
            self.recent.resize(length + missing, theirs[0]);
            list::merge(&mut self.recent, length, theirs, is_news);
            self.settle();
        }
    }

    /// Becomes a copy of `other`, with no allocation or reference counting in the usual case.
    #[inline]
    pub(crate) fn assign(&mut self, other: &Self) {
        if self.recent.len() == other.recent.len() {
            self.recent.copy_from_slice(&other.recent);
        } else {
            self.recent.clear();
            self.recent.extend_from_slice(&other.recent);
        }
        if !self.base.is(&other.base) {
            self.base = other.base.clone();
        }
    }

    /// Leaves half of the room that needs no allocation free.
    pub(crate) fn compact(&mut self) {
        self.settle_past(INLINE / 2);
    }

    fn settle(&mut self) {
        self.settle_past(RECENT_LIMIT);
    }

    #[inline]
    fn settle_past(&mut self, limit: usize) {
        if self.recent.len() > limit {
            for Entry(thread, epoch) in self.recent.drain(..) {
                self.base.set(thread, epoch);
            }
        }
    }
}

/// An epoch, and the lap in which its number means that epoch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Summary {
    pub(crate) epoch: Epoch,
    pub(crate) lap: Lap,
}

/// What one or more releases have published, for others to acquire.
#[derive(Clone, Default)]
#[repr(C)]
pub struct Release {
    /// If one thread's release published all of `clock`, the epoch that it ended. An epoch is
    /// released once, so whoever knows it knows the whole clock and can skip the join.
    pub(crate) summary: Option<Summary>,
    pub(crate) clock: VectorClock,
}

impl Release {
    pub(crate) fn assign(&mut self, clock: &VectorClock, summary: Option<Summary>) {
        self.clock.assign(clock);
        self.summary = summary;
    }

    pub(crate) fn join(&mut self, clock: &VectorClock) {
        self.clock.join(clock);
        self.summary = None;
    }

    /// Adds what `other` has published.
    #[inline]
    pub fn add(&mut self, other: &Self) {
        if self.clock.is_empty() {
            self.assign(&other.clock, other.summary);
        } else if self.summary.is_none() || self.summary != other.summary {
            self.join(&other.clock);
        }
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.clock.recent.clear();
        self.clock.base = Tree::default();
        self.summary = None;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Clone, Debug)]
    enum Step {
        Advance(usize, u32),
        Join(usize, usize),
        Assign(usize, usize),
        Compact(usize),
    }

    fn step() -> impl Strategy<Value = Step> {
        let thread = prop_oneof![0..100_u32, 0..700_u32, 0..2_000_000_u32];
        prop_oneof![
            20 => (0..4_usize, thread).prop_map(|(clock, thread)| Step::Advance(clock, thread)),
            4 => (0..4_usize, 0..4_usize).prop_map(|(to, from)| Step::Join(to, from)),
            1 => (0..4_usize, 0..4_usize).prop_map(|(to, from)| Step::Assign(to, from)),
            1 => (0..16_usize).prop_map(Step::Compact),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_a_plain_map(steps in prop::collection::vec(step(), 0..600)) {
            let mut clocks: [VectorClock; 4] = Default::default();
            let mut models: [BTreeMap<u32, u32>; 4] = Default::default();
            let mut threads = Vec::new();
            for (time, step) in (1..).zip(steps) {
                match step {
                    Step::Advance(clock, thread) => {
                        clocks[clock].advance(ThreadId(thread), Epoch(time));
                        models[clock].insert(thread, time);
                        threads.push(thread);
                    }
                    Step::Join(to, from) => {
                        let other = clocks[from].clone();
                        clocks[to].join(&other);
                        for (thread, time) in models[from].clone() {
                            let entry = models[to].entry(thread).or_default();
                            *entry = time.max(*entry);
                        }
                    }
                    Step::Compact(clock) => clocks.get_mut(clock).map_or((), VectorClock::compact),
                    Step::Assign(to, from) => {
                        let other = clocks[from].clone();
                        clocks[to].assign(&other);
                        models[to] = models[from].clone();
                    }
                }
            }
            for (clock, model) in clocks.iter().zip(&models) {
                for thread in &threads {
                    let expected = model.get(thread).copied().unwrap_or(0);
                    prop_assert_eq!(clock.get(ThreadId(*thread)), Epoch(expected));
                }
            }
        }
    }
}

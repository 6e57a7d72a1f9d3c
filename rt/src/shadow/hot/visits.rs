//! The accesses of one kind to a hot record that can still race. Recording one takes
//! a look or a few, however many threads there are.

use smallvec::SmallVec;

use crate::cell::Cell;
use crate::epoch::{Epoch, ThreadId};

const FIRST_LENGTH: usize = 4;
/// A longer table does not pass to the record's next use.
const KEPT_LENGTH: usize = 16;
/// From this length on a full table first drops what is superseded. In a shorter one the threads of
/// a pool would only take each other's places.
const PRUNED_LENGTH: usize = 64;
/// How far from its home a visit may lie.
const PROBES: usize = 8;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct Visit {
    thread: ThreadId,
    cell: Cell,
}

const NOBODY: ThreadId = ThreadId(u32::MAX);
const VACANT: Visit = Visit {
    thread: NOBODY,
    cell: Cell::EMPTY,
};

impl Visit {
    /// It is `NONE` if the place is vacant.
    #[inline(always)]
    pub(crate) fn epoch(self) -> Epoch {
        { self.cell }.epoch()
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, thread: ThreadId, cell: Cell) {
        *self = Self { thread, cell };
    }

    #[inline(always)]
    fn is_of(self, thread: ThreadId) -> bool {
        thread == { self.thread }
    }

    #[inline(always)]
    fn is_for(self, thread: ThreadId) -> bool {
        self.is_of(thread) || self.is_of(NOBODY)
    }
}

pub(crate) struct Visits {
    /// Passes from thread to thread while each follows the last, as the holders of a lock do.
    first: Visit,
    /// Whether the table may have a visit.
    has_more: bool,
    /// An open one, whose length is 0 or a power of two. The threads of a pool have consecutive
    /// numbers, and so fill it with no collision.
    table: Box<[Visit]>,
}

impl Default for Visits {
    fn default() -> Self {
        Self {
            first: VACANT,
            has_more: false,
            table: Box::default(),
        }
    }
}

impl Visits {
    /// The place for the thread's next access: vacant, or with one that this supersedes, which is its
    /// own or of an epoch that it `knows`. If there is none, it is [added](Self::add).
    ///
    /// `knows` is told whether a search is worth it, and may otherwise fail to see that it knows.
    #[inline(always)]
    pub(crate) fn place(
        &mut self,
        thread: ThreadId,
        knows: impl FnOnce(Epoch, bool) -> bool,
    ) -> Option<&mut Visit> {
        if self.first.is_of(thread) || knows(self.first.epoch(), !self.has_more) {
            return Some(&mut self.first);
        }
        self.has_more = true;
        place_in(&mut self.table, thread)
    }

    pub(crate) fn has(&mut self, thread: ThreadId) -> bool {
        self.first.is_of(thread)
            || place_in(&mut self.table, thread).is_some_and(|it| it.is_of(thread))
    }

    /// Adds the access of a thread that has found no place. Those of the epochs that it `knows` may
    /// be forgotten.
    #[cold]
    #[inline(never)]
    pub(crate) fn add(
        &mut self,
        thread: ThreadId,
        cell: Cell,
        knows: &mut dyn FnMut(Epoch) -> bool,
    ) {
        let prunes = self.table.len() >= PRUNED_LENGTH;
        let stays = |it: &Visit| !(it.is_of(NOBODY) || prunes && knows(it.epoch()));
        let mut all: SmallVec<[Visit; 32]> = self.table.iter().copied().filter(stays).collect();
        let least = if prunes { PRUNED_LENGTH } else { FIRST_LENGTH };
        let mut length = (2 * all.len()).next_power_of_two().max(least);
        all.push(Visit { thread, cell });
        self.has_more = true;
        loop {
            self.table = vec![VACANT; length].into();
            let mut put = |it: Visit| place_in(&mut self.table, it.thread).map(|place| *place = it);
            if all.iter().all(|&it| put(it).is_some()) {
                return;
            }
            length *= 2;
        }
    }

    /// Keeps an access of the thread, unless it has a later one.
    pub(super) fn keep_later(&mut self, thread: ThreadId, cell: Cell) {
        match self.place(thread, |epoch, _| epoch == Epoch::NONE) {
            _ if cell.is_empty() => {}
            Some(visit) if visit.epoch() > cell.epoch() => {}
            Some(visit) => visit.set(thread, cell),
            None => self.add(thread, cell, &mut |_| false),
        }
    }

    /// Takes out all accesses.
    #[inline(always)]
    pub(super) fn drain(&mut self, mut take: impl FnMut(Cell)) {
        let mut take = |visit: &mut Visit| {
            if !visit.is_of(NOBODY) {
                take(std::mem::replace(visit, VACANT).cell);
            }
        };
        take(&mut self.first);
        if std::mem::take(&mut self.has_more) {
            self.table.iter_mut().for_each(take);
            if self.table.len() > KEPT_LENGTH {
                self.table = Box::default();
            }
        }
    }
}

/// The place of the thread's visit, or else a vacant one for it.
#[inline(always)]
fn place_in(table: &mut [Visit], thread: ThreadId) -> Option<&mut Visit> {
    let home = thread.0 as usize & table.len().wrapping_sub(1);
    match table.get(home)?.is_for(thread) {
        true => Some(&mut table[home]),
        false => probe(table, thread),
    }
}

#[cold]
#[inline(never)]
fn probe(table: &mut [Visit], thread: ThreadId) -> Option<&mut Visit> {
    let (home, length) = (thread.0 as usize, table.len());
    let mut places = (home + 1..home + PROBES.min(length)).map(|at| at & (length - 1));
    let at = places.find(|&at| table[at].is_for(thread))?;
    Some(&mut table[at])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use racewatch_events::AccessKind;

    use super::*;
    use crate::site::SiteId;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// The accesses in odd epochs count as superseded.
        #[test]
        fn agrees_with_a_plain_map(
            threads in prop::collection::vec(
                prop_oneof![0..6_u32, 0..300_u32, (0..40_u32).prop_map(|it| it * 64)],
                0..500,
            ),
        ) {
            let (mut visits, mut model) = (Visits::default(), BTreeMap::new());
            for (time, thread) in (1..).zip(threads) {
                let cell = Cell::new(Epoch(time), SiteId(0), AccessKind::AtomicRead);
                let before = model.insert(thread, time);
                if before.is_some_and(|time| time % 2 == 0) {
                    prop_assert!(visits.has(ThreadId(thread)));
                }
                prop_assert!(before.is_some() || !visits.has(ThreadId(thread)));
                let mut knows = |epoch: Epoch| epoch == Epoch::NONE || epoch.0 % 2 == 1;
                match visits.place(ThreadId(thread), |epoch, _| knows(epoch)) {
                    Some(visit) => visit.set(ThreadId(thread), cell),
                    None => visits.add(ThreadId(thread), cell, &mut knows),
                }
            }
            let mut kept = Vec::new();
            visits.drain(|cell| kept.push(cell.epoch().0));
            // A thread's older visit stays in the table when it takes the first place.
            prop_assert!(kept.len() <= model.len() + 1);
            prop_assert!(model.values().all(|time| time % 2 == 1 || kept.contains(time)));
            visits.drain(|_| panic!("it was drained"));
        }
    }
}

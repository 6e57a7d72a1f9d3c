//! Each thread's latest access of one kind to a hot record. Finding it takes one look or a few,
//! however many threads there are.

use smallvec::{SmallVec, smallvec};

use crate::cell::Cell;
use crate::epoch::ThreadId;

const FIRST_LENGTH: usize = 2;
const SECOND_LENGTH: usize = 8;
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

impl Visit {
    /// It is empty if the place is vacant.
    #[inline(always)]
    pub(crate) fn cell(&self) -> Cell {
        self.cell
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, thread: ThreadId, cell: Cell) {
        *self = Self { thread, cell };
    }
}

const NOBODY: ThreadId = ThreadId(u32::MAX);
const VACANT: Visit = Visit {
    thread: NOBODY,
    cell: Cell::EMPTY,
};

/// An open table whose length is a power of two. The threads of a pool have consecutive numbers, and
/// so fill it with no collision.
pub(crate) struct Visits(SmallVec<[Visit; FIRST_LENGTH]>);

impl Default for Visits {
    fn default() -> Self {
        Self(smallvec![VACANT; FIRST_LENGTH])
    }
}

impl Visits {
    /// The place of the thread's visit, or else a vacant one for it.
    #[inline(always)]
    pub(crate) fn place(&mut self, thread: ThreadId) -> Option<&mut Visit> {
        let table = &mut self.0[..];
        let (home, mask) = (thread.0 as usize, table.len() - 1);
        let fits = |visit: Visit| [thread, NOBODY].contains(&{ visit.thread });
        // SAFETY: the length is not 0, so `mask` is the last index.
        if fits(*unsafe { table.get_unchecked(home & mask) }) {
            // SAFETY: as above.
            return Some(unsafe { table.get_unchecked_mut(home & mask) });
        }
        probe(table, thread)
    }

    #[inline(always)]
    pub(crate) fn has(&mut self, thread: ThreadId) -> bool {
        self.place(thread).is_some_and(|it| !it.cell().is_empty())
    }

    /// Adds the access of a thread that has found no room. Those that `is_superseded` holds for may
    /// be forgotten.
    #[cold]
    #[inline(never)]
    pub(crate) fn add(
        &mut self,
        thread: ThreadId,
        cell: Cell,
        is_superseded: &mut dyn FnMut(Cell) -> bool,
    ) {
        let prunes = self.0.len() >= PRUNED_LENGTH;
        let stays = |it: &Visit| !(it.cell().is_empty() || prunes && is_superseded(it.cell));
        let mut all: SmallVec<[Visit; 32]> = self.0.iter().copied().filter(stays).collect();
        let least = if prunes { PRUNED_LENGTH } else { SECOND_LENGTH };
        let mut length = (2 * all.len()).next_power_of_two().max(least);
        all.push(Visit { thread, cell });
        loop {
            self.0.clear();
            self.0.resize(length, VACANT);
            let mut put = |it: Visit| self.place(it.thread).map(|place| *place = it);
            if all.iter().all(|&it| put(it).is_some()) {
                return;
            }
            length *= 2;
        }
    }

    /// Keeps an access of the thread, unless it has a later one.
    pub(super) fn keep_later(&mut self, thread: ThreadId, cell: Cell) {
        match self.place(thread) {
            _ if cell.is_empty() => {}
            Some(visit) if visit.cell().epoch() > cell.epoch() => {}
            Some(visit) => visit.set(thread, cell),
            None => self.add(thread, cell, &mut |_| false),
        }
    }

    /// Takes out all accesses. The memory stays.
    #[inline(always)]
    pub(super) fn drain(&mut self, mut take: impl FnMut(Cell)) {
        for visit in &mut self.0[..] {
            let cell = std::mem::replace(visit, VACANT).cell;
            if !cell.is_empty() {
                take(cell);
            }
        }
        self.0.truncate(FIRST_LENGTH);
    }
}

#[inline(never)]
fn probe(table: &mut [Visit], thread: ThreadId) -> Option<&mut Visit> {
    let (home, length) = (thread.0 as usize, table.len());
    let mut places = (home + 1..home + PROBES.min(length)).map(|at| at & (length - 1));
    let at = places.find(|&at| [thread, NOBODY].contains(&{ table[at].thread }))?;
    Some(&mut table[at])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use racewatch_events::AccessKind;

    use super::*;
    use crate::epoch::Epoch;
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
                if before.is_none_or(|time| time % 2 == 0) {
                    prop_assert_eq!(visits.has(ThreadId(thread)), before.is_some());
                }
                match visits.place(ThreadId(thread)) {
                    Some(visit) => visit.set(ThreadId(thread), cell),
                    None => visits.add(ThreadId(thread), cell, &mut |old| old.epoch().0 % 2 == 1),
                }
            }
            let mut kept = Vec::new();
            visits.drain(|cell| kept.push(cell.epoch().0));
            prop_assert!(kept.iter().all(|time| model.values().any(|it| it == time)));
            prop_assert!(model.values().all(|time| time % 2 == 1 || kept.contains(time)));
            visits.drain(|_| panic!("it was drained"));
        }
    }
}

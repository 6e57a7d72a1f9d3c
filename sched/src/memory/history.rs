//! The recent stores of one location, in modification order.

use std::collections::VecDeque;

use racewatch_events::ThreadNumber;
use racewatch_rt::{Moment, Release, Thread};
use smallvec::SmallVec;

use super::Performed;
use super::horizon::Horizons;
use crate::reduction::survey::Survey;

/// How many stores a location keeps.
const STORES: usize = 16;
/// A store with more witnesses than this counts as seen by all.
const WITNESSES: usize = 16;

pub(super) struct Store {
    pub(super) value: u128,
    tag: Option<u64>,
    time: u64,
    pub(super) is_update: bool,
    /// What a load of it acquires. For the latest store the detector has that.
    pub(super) published: Release,
    /// How many operations have read or followed it: in all, and when it was not the latest.
    pub(super) uses: u8,
    pub(super) stale_uses: u8,
    /// The store itself and the loads of it, less those that happen after another of them.
    witnesses: SmallVec<[Moment; 2]>,
    /// When a `SeqCst` operation first stored or read it.
    sc_time: Option<u64>,
    /// For an exhaustive search: the step that has made it.
    pub(super) step: Option<usize>,
}

impl Store {
    pub(super) fn new(
        value: u128,
        tag: Option<u64>,
        time: u64,
        is_update: bool,
        published: Release,
    ) -> Self {
        Self {
            value,
            tag,
            time,
            is_update,
            published,
            uses: 0,
            stale_uses: 0,
            witnesses: SmallVec::new(),
            sc_time: None,
            step: None,
        }
    }

    /// Whether a `SeqCst` operation has made it.
    pub(super) fn is_sc(&self) -> bool {
        self.sc_time == Some(self.time)
    }

    /// Notes that `thread` stored or read it at `moment`.
    pub(super) fn witness(&mut self, thread: &mut Thread, moment: Moment, sc_time: Option<u64>) {
        self.sc_time = self.sc_time.or(sc_time);
        if !self.happens_before(thread) {
            self.witnesses.push(moment);
        }
    }

    /// [intro.races] 15 to 18: the four rules of coherence.
    fn happens_before(&self, thread: &mut Thread) -> bool {
        self.witnesses.len() > WITNESSES || self.witnesses.iter().any(|&one| thread.is_after(one))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Users {
    One(ThreadNumber),
    Several,
}

pub(super) struct History {
    pub(super) size: usize,
    /// Never empty.
    pub(super) stores: VecDeque<Store>,
    /// The threads that have used it.
    pub(super) users: Users,
    /// For an exhaustive search: the last step that has changed what a load may read, and the time of
    /// the store that it has made or read.
    last_change: Option<(usize, u64)>,
}

impl History {
    pub(super) fn new(size: usize, value: u128, users: Users) -> Self {
        let first = Store::new(value, None, 0, false, Release::default());
        Self {
            size,
            stores: VecDeque::from([first]),
            users,
            last_change: None,
        }
    }

    pub(super) fn latest(&self) -> &Store {
        &self.stores[self.stores.len() - 1]
    }

    /// Whether another store will put the oldest out of reach.
    pub(super) fn is_full(&self) -> bool {
        self.stores.len() == STORES
    }

    pub(super) fn note_change(&mut self, step: Option<usize>, at: usize) {
        self.last_change = step.map(|step| (step, self.stores[at].time));
    }

    /// The position of the oldest store that an exhaustive search needs to offer. If it also tries
    /// the step before the last change, it offers the older ones there.
    pub(super) fn oldest_needed(&self, survey: &Survey) -> usize {
        if let Some(since) = survey.held_back_since() {
            let new = self.stores.iter().position(|it| it.step >= Some(since));
            return new.unwrap_or(self.stores.len() - 1);
        }
        let change = self.last_change.filter(|it| survey.will_overtake(it.0));
        let position = |(_, time)| self.stores.iter().position(|store| store.time == time);
        change.and_then(position).unwrap_or(0)
    }

    /// The position of the latest store that happens before the thread's next operation.
    pub(super) fn seen(&self, thread: &mut Thread) -> usize {
        (self.stores.iter().rposition(|it| it.happens_before(thread))).unwrap_or(0)
    }

    /// The position of the latest store that the thread's next operation is bound to have seen.
    pub(super) fn floor(&self, thread: &mut Thread, horizons: &Horizons, is_sc: bool) -> usize {
        let floor = self.seen(thread);
        if floor + 1 == self.stores.len() {
            return floor;
        }
        let horizon = horizons.of(thread, is_sc);
        // [atomics.order] 4: what precedes in the single order is not coherence-ordered after.
        let precedes = |store: &Store| {
            (store.sc_time).is_some_and(|time| is_sc || time < horizon.time)
                || store.time <= horizon.settled
                || store.witnesses.iter().any(|&one| horizon.past.covers(one))
        };
        let later = self.stores.range(floor..).rposition(precedes);
        floor + later.unwrap_or(0)
    }

    /// Returns the position that the store has then.
    pub(super) fn insert(&mut self, at: usize, store: Store) -> usize {
        self.stores.insert(at, store);
        if self.stores.len() <= STORES {
            return at;
        }
        self.stores.pop_front();
        at - 1
    }

    /// What comes of an operation that follows the store `at`, and stores `new`.
    pub(super) fn outcome(&self, at: usize, new: Option<u128>, spurious: bool) -> Performed {
        let (store, latest) = (&self.stores[at], self.latest());
        Performed {
            old: store.value,
            new,
            source: store.tag,
            missed: (at + 1 < self.stores.len()).then_some((latest.value, latest.tag)),
            spurious,
            novel: new.is_some_and(|new| self.stores.iter().all(|store| store.value != new)),
        }
    }
}

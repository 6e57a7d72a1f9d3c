//! The locks that a thread holds.

use std::sync::Arc;

use racewatch_events::Hold;

use crate::depot::StackId;
use crate::history::{Recorder, Room};
use crate::lock::{Chain, Name, Node};

/// How many of the innermost locks a report lists.
pub(crate) const REPORT_LOCKS: usize = 64;
const CACHED_KEYS: usize = 64;

struct Held {
    name: Name,
    exclusive: bool,
    stack: StackId,
    /// Stands for this lock and all before it.
    key: u64,
}

impl Held {
    fn hold(&self) -> Hold {
        Hold {
            lock: self.name.address,
            exclusive: self.exclusive,
        }
    }
}

#[derive(Default)]
pub(crate) struct HeldLocks {
    /// Outermost first. A read lock is here as often as it was taken.
    locks: Vec<Held>,
    /// The chains of the first few, made when a dependency needs them.
    chains: Vec<Arc<Chain>>,
    /// How many of the first the history has.
    recorded: usize,
    /// How many the history has in all.
    shown: usize,
    changed: bool,
    /// The keys of dependencies that the lock order has. Empty until there is one.
    known: Vec<u64>,
}

#[inline(always)]
fn extend(key: u64, lock: Name, exclusive: bool) -> u64 {
    let link = (lock.id as u64 + 1) << 1 | u64::from(exclusive);
    let product = u128::from(key ^ link) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

impl HeldLocks {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.locks.is_empty()
    }

    pub(crate) fn contains(&self, lock: Name) -> bool {
        self.locks.iter().any(|held| held.name.id == lock.id)
    }

    pub(crate) fn innermost(&self) -> Vec<Hold> {
        let outer = self.locks.len().saturating_sub(REPORT_LOCKS);
        self.locks[outer..].iter().map(Held::hold).collect()
    }

    fn key(&self) -> u64 {
        self.locks.last().map_or(0, |held| held.key)
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, name: Name, exclusive: bool, stack: StackId) {
        let key = extend(self.key(), name, exclusive);
        self.locks.push(Held {
            name,
            exclusive,
            stack,
            key,
        });
        self.changed = true;
    }

    /// Drops the innermost hold of the lock at `address`, if there is one.
    #[inline(always)]
    pub(crate) fn remove(&mut self, address: usize) {
        let is_it = |held: &Held| held.name.address == address;
        let Some(at) = self.locks.iter().rposition(is_it) else {
            return;
        };
        match at + 1 == self.locks.len() && self.chains.len() <= at {
            true => self.locks.truncate(at),
            false => self.remove_at(at),
        }
        self.recorded = self.recorded.min(at);
        // A lock under which nothing was recorded leaves no trace.
        self.changed = self.recorded != self.locks.len() || self.recorded != self.shown;
    }

    #[inline(never)]
    fn remove_at(&mut self, at: usize) {
        self.locks.remove(at);
        let mut key = at.checked_sub(1).map_or(0, |outer| self.locks[outer].key);
        for held in &mut self.locks[at..] {
            key = extend(key, held.name, held.exclusive);
            held.key = key;
        }
        self.chains.truncate(at);
    }

    /// Where the locks were taken.
    pub(crate) fn stacks(&self) -> impl Iterator<Item = StackId> {
        self.locks.iter().map(|held| held.stack)
    }

    /// The key of a `variant` of the dependency on `lock`, unless it is known to be no news.
    pub(crate) fn new_key(&mut self, lock: Name, exclusive: bool, variant: u64) -> Option<u64> {
        let key = extend(self.key() ^ variant, lock, exclusive);
        self.known.resize(CACHED_KEYS, 0);
        let known = std::mem::replace(&mut self.known[key as usize % CACHED_KEYS], key);
        (known != key).then_some(key)
    }

    /// The locks, for a dependency.
    pub(crate) fn chain(&mut self, node_of: impl Fn(Name) -> Arc<Node>) -> Option<Arc<Chain>> {
        for held in &self.locks[self.chains.len()..] {
            let outer = self.chains.last().cloned();
            let link = Chain::held(node_of(held.name), held.exclusive, held.stack, outer);
            self.chains.push(link);
        }
        self.chains.last().cloned()
    }

    #[inline(always)]
    pub(crate) fn has_changed(&self) -> bool {
        self.changed
    }

    /// Brings the history's idea of the locks up to date.
    #[inline(always)]
    pub(crate) fn record(&mut self, recorder: &mut Recorder, afresh: bool) {
        if self.changed || afresh {
            self.record_change(recorder, afresh);
        }
    }

    /// [`record`](Self::record) after a change, if that takes no more than one event.
    ///
    /// # Safety
    ///
    /// `room` was made for that event.
    #[inline(always)]
    pub(crate) unsafe fn record_quickly(&mut self, room: &mut Room) -> bool {
        let count = self.locks.len();
        if count - self.recorded <= 1 {
            // SAFETY: the caller promises the same.
            unsafe { room.locks(count, self.locks.get(self.recorded).map(Held::hold)) };
            (self.recorded, self.shown, self.changed) = (count, count, false);
        }
        !self.changed
    }

    #[inline(never)]
    fn record_change(&mut self, recorder: &mut Recorder, afresh: bool) {
        let count = self.locks.len();
        if afresh {
            self.recorded = self.recorded.min(count.saturating_sub(REPORT_LOCKS));
        }
        if self.recorded == count {
            recorder.keep_locks(count);
        }
        for (level, held) in (self.recorded..).zip(&self.locks[self.recorded..]) {
            recorder.hold(level, held.hold());
        }
        (self.recorded, self.shown, self.changed) = (count, count, false);
    }
}

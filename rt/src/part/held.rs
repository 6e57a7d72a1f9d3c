//! The locks that a thread holds.

use std::sync::Arc;

use racewatch_events::Hold;

use crate::depot::StackId;
use crate::history::Recorder;
use crate::lock::{Chain, Node};

/// How many of the innermost locks a report lists.
pub(crate) const REPORT_LOCKS: usize = 64;
const CACHED_KEYS: usize = 64;

struct Held {
    node: Arc<Node>,
    exclusive: bool,
    stack: StackId,
    /// Stands for this lock and all before it.
    key: u64,
}

impl Held {
    fn hold(&self) -> Hold {
        Hold {
            lock: self.node.address,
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
    changed: bool,
    /// The keys of dependencies that the lock order has. Empty until there is one.
    known: Vec<u64>,
}

fn extend(key: u64, node: &Node, exclusive: bool) -> u64 {
    let link = (node.id as u64 + 1) << 1 | u64::from(exclusive);
    let product = u128::from(key ^ link) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

impl HeldLocks {
    pub(crate) fn is_empty(&self) -> bool {
        self.locks.is_empty()
    }

    pub(crate) fn contains(&self, node: &Node) -> bool {
        self.locks.iter().any(|held| held.node.id == node.id)
    }

    pub(crate) fn innermost(&self) -> Vec<Hold> {
        let outer = self.locks.len().saturating_sub(REPORT_LOCKS);
        self.locks[outer..].iter().map(Held::hold).collect()
    }

    fn key(&self) -> u64 {
        self.locks.last().map_or(0, |held| held.key)
    }

    pub(crate) fn push(&mut self, node: Arc<Node>, exclusive: bool, stack: StackId) {
        let key = extend(self.key(), &node, exclusive);
        self.locks.push(Held {
            node,
            exclusive,
            stack,
            key,
        });
        self.changed = true;
    }

    /// Drops the innermost hold of the lock at `address`, if there is one.
    pub(crate) fn remove(&mut self, address: usize) {
        let is_it = |held: &Held| held.node.address == address;
        let Some(at) = self.locks.iter().rposition(is_it) else {
            return;
        };
        self.locks.remove(at);
        let mut key = at.checked_sub(1).map_or(0, |outer| self.locks[outer].key);
        for held in &mut self.locks[at..] {
            key = extend(key, &held.node, held.exclusive);
            held.key = key;
        }
        self.chains.truncate(at);
        self.recorded = self.recorded.min(at);
        self.changed = true;
    }

    /// Where the locks were taken.
    pub(crate) fn stacks(&self) -> impl Iterator<Item = StackId> {
        self.locks.iter().map(|held| held.stack)
    }

    /// The key and the held locks of a `variant` of the dependency on `node`, unless it is known to
    /// be no news.
    pub(crate) fn dependency(
        &mut self,
        node: &Node,
        exclusive: bool,
        variant: u64,
    ) -> Option<(u64, Arc<Chain>)> {
        let key = extend(self.key() ^ variant, node, exclusive);
        self.known.resize(CACHED_KEYS, 0);
        if std::mem::replace(&mut self.known[key as usize % CACHED_KEYS], key) == key {
            return None;
        }
        for held in &self.locks[self.chains.len()..] {
            self.chains.push(Arc::new(Chain {
                node: Arc::clone(&held.node),
                exclusive: held.exclusive,
                stack: held.stack,
                outer: self.chains.last().cloned(),
            }));
        }
        Some((key, self.chains.last()?.clone()))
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
        (self.recorded, self.changed) = (count, false);
    }
}

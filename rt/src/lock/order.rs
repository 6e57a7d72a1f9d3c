//! Finds orders of locking that can deadlock.
//!
//! Asking for a lock while holding others is a *dependency*. A cycle of dependencies, each asking
//! for a lock that the next one holds, can deadlock unless two of them hold a common lock, which
//! keeps them apart. This is the condition of iGoodlock (Joshi, Park, Sen and Naik, 2009), less its
//! demand for different threads: code that one thread has run, two may.
//!
//! Each lock has a rank, and no dependency leads from a higher rank to a lower. One that leads to a
//! higher rank cannot close a cycle, so a program with one consistent order soon needs no search.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::depot::StackId;
use crate::epoch::ThreadId;
use crate::rank;
use crate::spin::SpinLock;

/// A lock's dependencies are cleared of dead locks each time they have doubled, from this many on.
const FIRST_SWEEP: usize = 256;

/// A lock's identity. Another lock at the same address is another node.
pub(crate) struct Node {
    pub(crate) id: i64,
    pub(crate) address: usize,
    pub(crate) created: StackId,
    rank: AtomicI64,
    /// Whether some dependency holds it.
    leads: AtomicBool,
    dead: AtomicBool,
    wanted: SpinLock<Wanted, rank::Wanted>,
}

/// The dependencies that ask for one lock, by their key.
#[derive(Default)]
struct Wanted {
    by: FxHashMap<u64, Arc<Dependency>>,
    next_sweep: usize,
}

impl Node {
    pub(super) fn end(&self) {
        self.dead.store(true, Relaxed);
        let dependencies = std::mem::take(&mut *self.wanted.lock());
        drop(dependencies);
    }

    fn wanted_by(&self) -> Vec<Arc<Dependency>> {
        self.wanted.lock().by.values().cloned().collect()
    }

    /// Returns whether the dependency is new.
    fn add(&self, key: u64, dependency: &Arc<Dependency>) -> bool {
        let mut wanted = self.wanted.lock();
        if wanted.by.contains_key(&key) || self.dead.load(Relaxed) {
            return false;
        }
        if wanted.by.len() >= wanted.next_sweep.max(FIRST_SWEEP) {
            let is_alive = |link: &Chain| !link.node.dead.load(Relaxed);
            wanted.by.retain(|_, old| old.held.links().all(is_alive));
            wanted.next_sweep = 2 * wanted.by.len();
        }
        wanted.by.insert(key, Arc::clone(dependency));
        true
    }
}

/// A lock that is held or asked for, and those that were taken before it. Chains share their tails,
/// so a thread that holds `n` locks costs `n` links.
pub(crate) struct Chain {
    pub(crate) node: Arc<Node>,
    pub(crate) exclusive: bool,
    pub(crate) stack: StackId,
    pub(crate) outer: Option<Arc<Chain>>,
}

impl Chain {
    fn links(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |link| link.outer.as_deref())
    }

    /// The link of this chain that makes `wanted` wait.
    pub(crate) fn blocker_of(&self, wanted: &Self) -> Option<&Self> {
        let blocks = |link: &&Self| link.exclusive || wanted.exclusive;
        let mut links = self.links();
        links
            .find(|link| link.node.id == wanted.node.id)
            .filter(blocks)
    }
}

impl Drop for Chain {
    /// In a loop, since a long chain would overflow the stack.
    fn drop(&mut self) {
        while let Some(mut outer) = self.outer.take().and_then(Arc::into_inner) {
            self.outer = outer.outer.take();
        }
    }
}

pub(crate) struct Dependency {
    pub(crate) thread: ThreadId,
    pub(crate) held: Arc<Chain>,
    /// One link.
    pub(crate) wanted: Chain,
}

/// Each dependency asks for a lock of the next.
pub(crate) type Cycle = Vec<Arc<Dependency>>;

#[derive(Default)]
pub(crate) struct Order {
    nodes: AtomicI64,
    /// Guards the ranks, and makes adding a dependency and searching from it one step.
    search: SpinLock<(), rank::Cycles>,
}

impl Order {
    pub(crate) fn node(&self, address: usize, created: StackId) -> Arc<Node> {
        let id = self.nodes.fetch_add(1, Relaxed);
        Arc::new(Node {
            id,
            address,
            created,
            // Locks tend to be first used in the order in which they nest.
            rank: AtomicI64::new(id),
            leads: AtomicBool::new(false),
            dead: AtomicBool::new(false),
            wanted: SpinLock::default(),
        })
    }

    /// Adds a dependency, for which `key` stands. Returns a shortest cycle that it closes.
    ///
    /// If cycles `may_be_kept_out`, it returns one for each dependency that waits for this one, and
    /// prefers those with no stack that `hides` them.
    pub(crate) fn add(
        &self,
        key: u64,
        new: Dependency,
        may_be_kept_out: bool,
        hides: impl Fn(StackId) -> bool,
    ) -> Vec<Cycle> {
        let (new, _guard) = (Arc::new(new), self.search.lock());
        if !new.wanted.node.add(key, &new) {
            return Vec::new();
        }
        let mut highest = i64::MIN;
        for Chain { node, .. } in new.held.links() {
            node.leads.store(true, Relaxed);
            highest = highest.max(node.rank.load(Relaxed));
        }
        let wanted = &new.wanted.node;
        if !wanted.leads.load(Relaxed) {
            wanted.rank.fetch_max(highest + 1, Relaxed);
        }
        if highest < wanted.rank.load(Relaxed) {
            return Vec::new();
        }
        let lowered = lower_ranks(&new);
        if !lowered.contains(&new.wanted.node.id) {
            return Vec::new();
        }
        if may_be_kept_out && !hides(new.wanted.stack) {
            let shown = find_cycles(&new, &lowered, usize::MAX, hides);
            if !shown.is_empty() {
                return shown;
            }
        }
        find_cycles(&new, &lowered, 1, |_| false)
    }
}

/// Puts the held locks, and all that lead to them, below the wanted one. Returns those that had to
/// move: every lock of a cycle through `new` is among them.
fn lower_ranks(new: &Arc<Dependency>) -> FxHashSet<i64> {
    let rank = new.wanted.node.rank.load(Relaxed) - 1;
    let (mut lowered, mut pending) = (FxHashSet::default(), vec![Arc::clone(new)]);
    // Chains share their tails, and each link needs one visit.
    let mut visited = FxHashMap::default();
    while let Some(dependency) = pending.pop() {
        let links = iter::successors(Some(&dependency.held), |link| link.outer.as_ref());
        let is_new = |link: &&Arc<Chain>| {
            visited
                .insert(Arc::as_ptr(link), Arc::clone(link))
                .is_none()
        };
        for node in links.take_while(is_new).map(|link| &link.node) {
            if node.rank.load(Relaxed) > rank {
                node.rank.store(rank, Relaxed);
                lowered.insert(node.id);
                pending.extend(node.wanted_by());
            }
        }
    }
    lowered
}

/// Searches breadth first, from each dependency to those that it makes wait, for at `most` so many
/// cycles with no stack that it `avoids`.
fn find_cycles(
    new: &Arc<Dependency>,
    among: &FxHashSet<i64>,
    most: usize,
    avoids: impl Fn(StackId) -> bool,
) -> Vec<Cycle> {
    let (mut cycles, mut visited) = (Vec::new(), FxHashSet::from_iter([Arc::as_ptr(new)]));
    // Each with the index of the one that it waits for.
    let mut reached = vec![(Arc::clone(new), None)];
    for at in 0.. {
        let path = iter::successors(reached.get(at), |step| Some(&reached[step.1?]));
        let path: Vec<_> = path.map(|step| Arc::clone(&step.0)).collect();
        let Some(last) = path.first().filter(|_| cycles.len() < most) else {
            break;
        };
        if at > 0 && (last.held.blocker_of(&new.wanted)).is_some_and(|link| !avoids(link.stack)) {
            cycles.push(path);
            continue;
        }
        let held = path.iter().flat_map(|step| step.held.links());
        let held: FxHashMap<_, _> = held.map(|link| (link.node.id, link.exclusive)).collect();
        let is_gate = |link: &Chain| {
            let other = held.get(&link.node.id);
            other.is_some_and(|&exclusive| exclusive || link.exclusive)
        };
        let leads_on = |link: &&Chain| among.contains(&link.node.id) && !avoids(link.stack);
        for link in last.held.links().filter(leads_on) {
            for waiter in link.node.wanted_by() {
                if (link.exclusive || waiter.wanted.exclusive)
                    && !waiter.held.links().any(is_gate)
                    && !avoids(waiter.wanted.stack)
                    && visited.insert(Arc::as_ptr(&waiter))
                {
                    reached.push((waiter, Some(at)));
                }
            }
        }
    }
    cycles
}

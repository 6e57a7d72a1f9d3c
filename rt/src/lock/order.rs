//! Finds orders of locking that can deadlock.
//!
//! Asking for a lock while holding others is a *dependency*. A cycle of dependencies, each asking
//! for a lock that the next one holds, can deadlock unless two of them hold a common lock, which
//! keeps them apart. This is the condition of iGoodlock (Joshi, Park, Sen and Naik, 2009), less its
//! demand for different threads: code that one thread has run, two may.
//!
//! Each lock has a rank, and no dependency leads from a higher rank to a lower. One that leads to a
//! higher rank cannot close a cycle, so a program with one consistent order soon needs no search.
//! The locks of a cycle have one rank, and a further dependency among them moves none. Its search
//! leaves out, unseen, all those dependencies whose last held lock keeps them apart from its path.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Name;
use crate::depot::StackId;
use crate::epoch::ThreadId;
use crate::rank;
use crate::spin::SpinLock;

/// A lock's dependencies are cleared of dead locks each time they have doubled, from this many on.
const FIRST_SWEEP: usize = 256;

/// So many [`Gate`]s are kept of the ways into a lock.
const ENTRANCES: usize = 4;

/// A lock that is held, by its id, and whether that is exclusive.
type Gate = (i64, bool);

/// Whether the thread of a chain with `gate` cannot run while these locks are held.
fn is_shut((id, exclusive): Gate, held: &FxHashMap<i64, bool>) -> bool {
    held.get(&id).is_some_and(|&other| other || exclusive)
}

/// A lock, as far as dependencies know it.
pub(crate) struct Node {
    pub(crate) name: Name,
    rank: AtomicI64,
    /// Whether some dependency holds it.
    leads: AtomicBool,
    /// Whether a dependency has been found to lead back to it.
    circles: AtomicBool,
    dead: AtomicBool,
    edges: SpinLock<Edges, rank::Wanted>,
}

#[derive(Default)]
struct Edges {
    /// The dependencies that ask for the lock, by the last lock that they hold.
    waiters: FxHashMap<Gate, SmallVec<[Arc<Dependency>; 1]>>,
    /// Their keys.
    keys: FxHashSet<u64>,
    next_sweep: usize,
    /// Each chain that holds the lock holds one of these too, unless it `is_open`.
    entrances: SmallVec<[Gate; ENTRANCES]>,
    is_open: bool,
}

impl Node {
    pub(super) fn new(name: Name) -> Arc<Self> {
        Arc::new(Self {
            name,
            // Locks tend to be first used in the order in which they nest.
            rank: AtomicI64::new(name.id),
            leads: AtomicBool::new(false),
            circles: AtomicBool::new(false),
            dead: AtomicBool::new(false),
            edges: SpinLock::default(),
        })
    }

    /// For a lock that has ended while it was held.
    pub(crate) fn ended(name: Name) -> Arc<Self> {
        let node = Self::new(name);
        node.end();
        node
    }

    pub(super) fn end(&self) {
        self.dead.store(true, Relaxed);
        let edges = std::mem::take(&mut *self.edges.lock());
        drop(edges);
    }

    /// Whether the dependency with this key asks for it.
    pub(crate) fn has(&self, key: u64) -> bool {
        self.edges.lock().keys.contains(&key)
    }

    /// The dependencies that ask for it, less those whose last lock is shut by `held`.
    fn waiters(&self, held: &FxHashMap<i64, bool>, found: &mut Vec<Arc<Dependency>>) {
        let edges = self.edges.lock();
        let open = edges.waiters.iter().filter(|it| !is_shut(*it.0, held));
        found.extend(open.flat_map(|it| it.1).cloned());
    }

    /// Whether some chain with this lock may run beside `held`.
    fn may_be_held_beside(&self, held: &FxHashMap<i64, bool>) -> bool {
        let edges = self.edges.lock();
        edges.is_open || !edges.entrances.iter().all(|&gate| is_shut(gate, held))
    }

    fn enter_from(&self, gate: Option<Gate>) {
        let mut edges = self.edges.lock();
        match gate {
            Some(gate) if edges.entrances.contains(&gate) => {}
            Some(gate) if edges.entrances.len() < ENTRANCES => edges.entrances.push(gate),
            _ => edges.is_open = true,
        }
    }

    /// Returns whether the dependency is new.
    fn add(&self, dependency: &Arc<Dependency>) -> bool {
        let Edges {
            waiters,
            keys,
            next_sweep,
            ..
        } = &mut *self.edges.lock();
        if self.dead.load(Relaxed) || !keys.insert(dependency.key) {
            return false;
        }
        if keys.len() > FIRST_SWEEP.max(*next_sweep) {
            let is_alive = |link: &Chain| !link.node.dead.load(Relaxed);
            waiters.retain(|_, all| {
                all.retain(|old| old.held.links().all(is_alive) || !keys.remove(&old.key));
                !all.is_empty()
            });
            *next_sweep = 2 * keys.len();
        }
        let alike = waiters.entry(dependency.held.gate()).or_default();
        alike.push(Arc::clone(dependency));
        true
    }
}

/// A lock that is held or asked for, and those that were taken before it. Chains share their tails,
/// so a thread that holds `n` locks costs `n` links.
pub(crate) struct Chain {
    pub(crate) node: Arc<Node>,
    pub(crate) exclusive: bool,
    pub(crate) stack: StackId,
    outer: Option<Arc<Chain>>,
}

impl Chain {
    pub(crate) fn held(
        node: Arc<Node>,
        exclusive: bool,
        stack: StackId,
        outer: Option<Arc<Self>>,
    ) -> Arc<Self> {
        node.enter_from(outer.as_deref().map(Self::gate));
        let mut link = Self::wanted(node, exclusive, stack);
        link.outer = outer;
        Arc::new(link)
    }

    pub(crate) fn wanted(node: Arc<Node>, exclusive: bool, stack: StackId) -> Self {
        Self {
            node,
            exclusive,
            stack,
            outer: None,
        }
    }

    fn gate(&self) -> Gate {
        (self.node.name.id, self.exclusive)
    }

    fn links(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |link| link.outer.as_deref())
    }

    /// The link of this chain that makes `wanted` wait.
    pub(crate) fn blocker_of(&self, wanted: &Self) -> Option<&Self> {
        let blocks = |link: &&Self| link.exclusive || wanted.exclusive;
        let mut links = self.links();
        links
            .find(|link| link.node.name.id == wanted.node.name.id)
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
    /// Stands for its locks, and for its variant.
    pub(crate) key: u64,
    pub(crate) thread: ThreadId,
    pub(crate) held: Arc<Chain>,
    /// One link.
    pub(crate) wanted: Chain,
}

/// Each dependency asks for a lock of the next.
pub(crate) type Cycle = Vec<Arc<Dependency>>;

#[derive(Default)]
pub(crate) struct Order {
    locks: AtomicI64,
    /// Guards the ranks, and makes adding a dependency and searching from it one step.
    search: SpinLock<(), rank::Cycles>,
}

impl Order {
    pub(crate) fn name(&self, address: usize, created: StackId) -> Name {
        Name {
            id: self.locks.fetch_add(1, Relaxed),
            address,
            created,
        }
    }

    /// Adds a dependency. Returns a shortest cycle that it closes.
    ///
    /// If cycles `may_be_kept_out`, it returns one for each dependency that waits for this one, and
    /// prefers those with no stack that `hides` them.
    pub(crate) fn add(
        &self,
        new: Dependency,
        may_be_kept_out: bool,
        hides: impl Fn(StackId) -> bool,
    ) -> Vec<Cycle> {
        let (new, _guard) = (Arc::new(new), self.search.lock());
        if !new.wanted.node.add(&new) {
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
        let rank = wanted.rank.load(Relaxed);
        if highest < rank {
            return Vec::new();
        }
        if highest > rank || !wanted.circles.load(Relaxed) {
            lower_ranks(&new, rank - 1);
            if wanted.rank.load(Relaxed) == rank {
                return Vec::new();
            }
            wanted.circles.store(true, Relaxed);
        }
        if may_be_kept_out && !hides(new.wanted.stack) {
            let shown = find_cycles(&new, usize::MAX, hides);
            if !shown.is_empty() {
                return shown;
            }
        }
        find_cycles(&new, 1, |_| false)
    }
}

/// Gives the held locks, and all that lead to them, at most `rank`.
fn lower_ranks(new: &Arc<Dependency>, rank: i64) {
    let (mut pending, nothing) = (vec![Arc::clone(new)], FxHashMap::default());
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
                node.waiters(&nothing, &mut pending);
            }
        }
    }
}

/// Searches breadth first, from each dependency to those that it makes wait, for at `most` so many
/// cycles with no stack that it `avoids`.
fn find_cycles(new: &Arc<Dependency>, most: usize, avoids: impl Fn(StackId) -> bool) -> Vec<Cycle> {
    let (mut cycles, mut visited) = (Vec::new(), FxHashSet::from_iter([Arc::as_ptr(new)]));
    let rank = new.wanted.node.rank.load(Relaxed);
    let (mut held, mut waiters) = (FxHashMap::default(), Vec::new());
    // Each with the index of the one that it waits for.
    let mut reached = vec![(Arc::clone(new), None)];
    for at in 0.. {
        let path = iter::successors(reached.get(at), |step| Some(&reached[step.1?]));
        let path: Vec<_> = path.map(|step| Arc::clone(&step.0)).collect();
        let Some(last) = path.first() else { break };
        held.clear();
        held.extend(
            path.iter()
                .flat_map(|step| step.held.links().map(Chain::gate)),
        );
        if !new.wanted.node.may_be_held_beside(&held) {
            continue;
        }
        let leads_on = |link: &&Chain| link.node.rank.load(Relaxed) == rank && !avoids(link.stack);
        for link in last.held.links().filter(leads_on) {
            link.node.waiters(&held, &mut waiters);
            for waiter in waiters.drain(..) {
                if !(link.exclusive || waiter.wanted.exclusive)
                    || waiter.held.links().any(|it| is_shut(it.gate(), &held))
                    || avoids(waiter.wanted.stack)
                    || !visited.insert(Arc::as_ptr(&waiter))
                {
                    continue;
                }
                if (waiter.held.blocker_of(&new.wanted)).is_none_or(|it| avoids(it.stack)) {
                    reached.push((waiter, Some(at)));
                    continue;
                }
                cycles.push(iter::once(waiter).chain(path.iter().cloned()).collect());
                if cycles.len() == most {
                    return cycles;
                }
            }
        }
    }
    cycles
}

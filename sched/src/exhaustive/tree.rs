//! The decisions of the schedules so far, as long as some option of theirs is still to be tried.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::races::Threads;
use crate::choice::{Deviation, Place};
use crate::reduction::footprint::Sleeper;

/// A decision.
pub(super) struct Node {
    pub(super) place: Place,
    pub(super) plain: u32,
    /// Where its step is chosen, and who sleeps there.
    pub(super) step: Option<Place>,
    pub(super) asleep: Threads,
    /// A hash of all that comes before it, and of its options.
    pub(super) check: u64,
    /// How many of its path's deviations come before it.
    pub(super) deviations: usize,
    /// The site of the weak compare-exchange that may fail here.
    pub(super) weak_site: Option<u64>,
    pub(super) tried: Mutex<Tried>,
}

/// The threads of a decision.
#[derive(Default)]
pub(super) struct Tried {
    /// Those that have taken its step, or will.
    pub(super) threads: Threads,
    /// Those that sleep for the ones after them.
    pub(super) sleepers: Vec<Sleeper>,
}

impl Node {
    pub(super) fn tried(&self) -> MutexGuard<'_, Tried> {
        self.tried.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The decisions of one schedule that follow the one at which it has left its parent.
pub(super) struct Path {
    pub(super) parent: Option<Arc<Self>>,
    /// The position of the first of `nodes` in the schedule.
    pub(super) start: usize,
    pub(super) nodes: Vec<Node>,
    pub(super) deviations: Vec<Deviation>,
    /// Those that it has begun with.
    pub(super) sleepers: Vec<Sleeper>,
}

/// One option of one decision.
#[derive(Clone)]
pub(super) struct Branch {
    /// The one that has the decision among its own.
    pub(super) path: Arc<Path>,
    pub(super) decision: usize,
    pub(super) option: u32,
}

impl Branch {
    pub(super) fn new(mut path: &Arc<Path>, decision: usize, option: u32) -> Self {
        while let Some(parent) = path.parent.as_ref().filter(|_| decision < path.start) {
            path = parent;
        }
        Self {
            path: Arc::clone(path),
            decision,
            option,
        }
    }

    pub(super) fn node(&self) -> &Node {
        &self.path.nodes[self.decision - self.path.start]
    }

    pub(super) fn deviations(&self) -> Vec<Deviation> {
        let (node, value) = (self.node(), self.option);
        let place = node.place;
        let own = (value != node.plain).then_some(Deviation { place, value });
        let before = &self.path.deviations[..node.deviations];
        before.iter().copied().chain(own).collect()
    }

    pub(super) fn sleepers(&self) -> Vec<Sleeper> {
        let (node, tried) = (self.node(), self.node().tried());
        let inherited = (self.path.sleepers.iter()).filter(|it| node.asleep.contains(&it.thread));
        inherited.chain(&tried.sleepers).cloned().collect()
    }
}

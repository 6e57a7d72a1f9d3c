//! Sums up what a schedule does: which step follows which of another thread's on the same object.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::choice::ThreadIndex;
use crate::random::mix;

#[derive(Default)]
pub(super) struct Behaviours {
    /// The thread and the site of each object's last step.
    last: FxHashMap<usize, (ThreadIndex, u64)>,
    seen: FxHashSet<u32>,
}

impl Behaviours {
    /// Notes a step, and gives the behaviour that it shows for the first time in this schedule.
    pub(super) fn step(&mut self, thread: ThreadIndex, object: usize, site: u64) -> Option<u32> {
        let (other, before) = self.last.insert(object, (thread, site))?;
        let behaviour = mix(before, site) as u32;
        (other != thread && self.seen.insert(behaviour)).then_some(behaviour)
    }
}

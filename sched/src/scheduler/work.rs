//! Tells a long loop around a lock from one without end, by the plain data that it overwrites.

use rustc_hash::FxHashSet;

/// A loop is at work once it has overwritten so many different values. One that polls repeats a few.
const VALUES: usize = 1000;

#[derive(Default)]
pub(super) struct Work {
    values: FxHashSet<(usize, u64)>,
}

impl Work {
    pub(super) fn overwrite(&mut self, address: usize, old: u64) {
        if !self.is_seen() {
            self.values.insert((address, old));
        }
    }

    pub(super) fn is_seen(&self) -> bool {
        self.values.len() >= VALUES
    }

    pub(super) fn forget(&mut self) {
        self.values.clear();
    }
}

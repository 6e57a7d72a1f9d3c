//! A plane's side of [tallies](crate::shadow::tally).

use std::sync::atomic::Ordering::Relaxed;

use super::{Owner, Plane, bit_of};
use crate::rank;
use crate::shadow::hot::Key;
use crate::spin::SpinGuard;

impl Plane {
    /// The tallies that the owner may change, in a page that it has joined and locked.
    pub(crate) fn counted(&self, start: usize) -> u64 {
        self.head(start).counted.load(Relaxed)
    }

    /// Adds to those, all of which have the shape of `key`.
    pub(crate) fn start_counting(&self, key: Key, words: u64) {
        let head = self.head(key.address());
        head.shape.store(key.shape(), Relaxed);
        head.counted.fetch_or(words, Relaxed);
    }

    /// Becomes wide if it has no room for another cell.
    pub(crate) fn provide_for_one(&self) {
        if !self.latest.has_room() {
            self.latest.become_wide();
        }
    }

    /// If `owner` may change the tally at `key` and has room to record that, the word stays a tally
    /// for as long as the guard lives.
    #[inline(always)]
    pub(crate) fn count(&self, key: Key, owner: Owner) -> Option<SpinGuard<'_, (), rank::Hot>> {
        let (head, guard) = (self.head(key.address()), self.counting.lock());
        let may_count = head.counted.load(Relaxed) & bit_of(key.address()) != 0
            && head.shape.load(Relaxed) == key.shape()
            && self.latest.has_room()
            && self.look(key.address(), owner).is_some();
        may_count.then_some(guard)
    }

    /// Waits for the owner's operation on some `words` of a locked page, and lets it make no further one.
    #[inline(always)]
    pub(super) fn stop_counting(&self, start: usize, words: u64) {
        if self.counted(start) & words != 0 {
            let _guard = self.counting.lock();
            self.head(start).counted.fetch_and(!words, Relaxed);
        }
    }
}

//! Checks and records the operations on [tallies](crate::shadow::tally).

use super::Checker;
use crate::cell::Cell;
use crate::rank;
use crate::shadow::hot::Key;
use crate::shadow::{Page, Plane, set_bits};
use crate::spin::SpinGuard;

/// Keeps a word a tally, which the thread may change with no race.
pub(crate) struct Counting<'d> {
    plane: &'d Plane,
    _guard: SpinGuard<'d, (), rank::Hot>,
}

impl<'d> Checker<'d> {
    #[inline(always)]
    pub(crate) fn counting(&self, key: Key) -> Option<Counting<'d>> {
        let plane = self.plane(key.address())?;
        let _guard = plane.count(key, self.planes.owner)?;
        Some(Counting { plane, _guard })
    }

    /// Whether a word is a tally, or has an atomic write that the thread does not follow.
    #[inline(always)]
    pub(crate) fn may_be_tally(&mut self, address: usize) -> bool {
        let (write, read) = self.shadow.peek(address).cells();
        read.is_shared() || write.is_atomic() && !self.view.knows(write.epoch())
    }

    /// Makes `key` a tally if it can be one, and lets the thread change all those of the page whose
    /// plain accesses it follows.
    pub(crate) fn start_counting(&mut self, page: &mut Page<'d>, key: Key) -> Option<Counting<'d>> {
        let tallies = page.tally(key)?;
        // It joins again if that has made the plane wide.
        self.join(page)?.provide_for_one();
        let plane = self.join(page)?;
        let news = set_bits(tallies & !plane.counted(page.start));
        let followed = news.filter(|&word| self.follows_plain(page, word));
        plane.start_counting(key, followed.fold(0, |words, word| words | 1 << word));
        self.counting(key)
    }

    fn follows_plain(&mut self, page: &mut Page, word: usize) -> bool {
        let mut follows = |old: Cell| {
            old.is_empty() || old.is_atomic() || !old.is_freed() && self.view.knows(old.epoch())
        };
        follows(page.word(word).write().get()) && page.all_spilled(word, follows)
    }

    /// Records the access that `log` makes, unless the plane has one `like` it.
    #[inline(always)]
    pub(crate) fn count(
        &self,
        counting: Counting,
        address: usize,
        like: Cell,
        log: impl FnOnce() -> Cell,
    ) {
        if !counting.plane.recent(address).covers(like) {
            let published = self.publish(counting.plane, address, log());
            debug_assert!(published.is_some(), "it has room, and no writer can come");
        }
    }
}

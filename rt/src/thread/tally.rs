//! Relaxed read-modify-writes of [tallies](crate::shadow::tally).

use racewatch_events::AccessKind;

use super::Thread;
use crate::cell::Cell;
use crate::part::checker::Counting;
use crate::shadow::hot::Key;
use crate::shadow::{WORD, bytes_of};
use crate::site::{Site, SiteId};
use crate::trail::Transfer;

impl<'d> Thread<'d> {
    /// [`try_atomic`](Self::try_atomic) for a relaxed read-modify-write, if its word is a tally or can
    /// become one.
    #[inline(always)]
    pub fn try_tally<T>(
        &mut self,
        (address, size): (usize, usize),
        pc: usize,
        operation: impl FnOnce() -> T,
        transfer: impl FnOnce(&T) -> Option<Transfer>,
    ) -> Option<T> {
        if size > WORD || address % size != 0 || !self.is_unhindered() || self.fences.has_released()
        {
            return None;
        }
        let key = Key::atomic(address, size, self.one_size);
        let counting = (self.checker.counting(key)).or_else(|| self.start_counting(key))?;
        let result = operation();
        self.add_to_trail(address, pc, || transfer(&result));
        let (epoch, kind) = (self.epoch(), AccessKind::AtomicWrite);
        let like = Cell::new(epoch, SiteId(0), kind).with_bytes(bytes_of(address, size));
        let site = Site::new(pc, kind, size);
        let log = || self.log.atomic(epoch, site, address, size);
        self.checker.count(counting, address, like, log);
        Some(result)
    }

    #[inline(never)]
    fn start_counting(&mut self, key: Key) -> Option<Counting<'d>> {
        self.checker.may_be_tally(key.address()).then_some(())?;
        let mut page = self.shadow.lock(key.address());
        // The word's other atomics will not come here.
        if self.one_size && !page.extra().shapes.fill(key.span()) {
            return None;
        }
        self.checker.start_counting(&mut page, key)
    }
}

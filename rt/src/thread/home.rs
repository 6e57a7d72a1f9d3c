//! Finds the records of an atomic or a lock: in a hot record if it can, and otherwise in the page.

use racewatch_events::AccessKind;

use super::Thread;
use crate::shadow::hot::{Guard, Key};
use crate::shadow::{Page, is_in_word};

/// Either is locked, for one operation.
pub(super) enum Home<'d> {
    Hot(Guard<'d>),
    Page(Page<'d>),
}

impl<'d> Thread<'d> {
    /// A hot record has room for one read and one write of each thread, and so for none aside.
    #[inline(always)]
    pub(super) fn may_use_hot(&mut self, pc: usize) -> bool {
        self.aside_epoch(pc).is_none() && !self.ignored.has_any()
    }

    /// Whether [`may_use_hot`](Self::may_use_hot) holds for every instruction.
    #[inline(always)]
    pub(super) fn is_unhindered(&self) -> bool {
        !self.log.aside.is_on() && !self.ignored.has_any()
    }

    #[inline(always)]
    pub(super) fn find_home(&mut self, key: Key, pc: usize, writes: bool) -> Home<'d> {
        let may_be_hot = self.may_use_hot(pc);
        if may_be_hot {
            if let Some(hot) = self.passes.lock(&mut self.checker.view, key, writes) {
                return Home::Hot(hot.state);
            }
        }
        self.find_home_by_page(key, may_be_hot, writes)
    }

    #[inline(never)]
    fn find_home_by_page(&mut self, key: Key, may_be_hot: bool, writes: bool) -> Home<'d> {
        let place = self.shadow.region(key.address()).place(key.address());
        place.prefetch::<true>();
        let (mut page, span) = (place.lock().open(key.address()), key.span());
        page.end_tallies(span, true);
        if may_be_hot
            && is_in_word(key.address(), key.size())
            && (key.is_object() || !self.may_be_mixed(&mut page, span))
        {
            let (view, after) = (&mut self.checker.view, self.detector.config.hot_after);
            if let Some(state) = self.passes.admit(view, &mut page, key, writes, after) {
                return Home::Hot(state);
            }
        }
        page.cool(span);
        Home::Page(page)
    }

    /// Checks and records a use of a lock, a condition variable or the like. That reads its first
    /// byte, so that destroying or freeing it too early is a race.
    pub fn use_object(&mut self, address: usize, pc: usize) {
        self.use_and_lock(address, pc);
    }

    /// The same, which leaves its record locked if it is hot.
    #[inline(always)]
    pub(super) fn use_and_lock(&mut self, address: usize, pc: usize) -> Option<Guard<'d>> {
        let key = Key::object(address);
        match self.find_home(key, pc, false) {
            Home::Hot(state) => {
                let (view, log) = (&mut self.checker.view, &mut self.log);
                let mut hot = self.passes.with_pass(key, state);
                hot.record(view, log, key, AccessKind::AtomicRead, pc);
                Some(hot.state)
            }
            Home::Page(page) => {
                self.use_in_page(page, address, pc);
                None
            }
        }
    }

    #[inline(never)]
    fn use_in_page(&mut self, mut page: Page, address: usize, pc: usize) {
        self.record_atomic(&mut page, address, 1, AccessKind::AtomicRead, pc);
        drop(page);
        self.report(AccessKind::AtomicRead, 1, pc);
    }
}

//! Finds the records of an atomic or a lock: in a hot record if it can, and otherwise in the page.

use racewatch_events::AccessKind;

use super::Thread;
use crate::part::passes::LockedHot;
use crate::shadow::hot::{Guard, Key};
use crate::shadow::{Page, is_in_word};

/// Either is locked, for one operation.
pub(super) enum Home<'d> {
    Hot(LockedHot<'d>),
    Page(Page<'d>),
}

impl<'d> Thread<'d> {
    /// A hot record has room for one read and one write of each thread, and so for none aside.
    #[inline(always)]
    pub(super) fn may_use_hot(&mut self, pc: usize) -> bool {
        self.aside_epoch(pc).is_none() && !self.ignored.has_any()
    }

    /// Until the result is dropped, the thread must look for no other.
    #[inline(always)]
    pub(super) fn find_home(&mut self, key: Key, pc: usize, writes: bool) -> Home<'d> {
        let may_be_hot = self.may_use_hot(pc);
        let view = &mut self.checker.view;
        let state = match may_be_hot
            .then(|| self.passes.lock(view, key, writes))
            .flatten()
        {
            Some(state) => state,
            None => match self.find_home_by_page(key, may_be_hot, writes) {
                Ok(state) => state,
                Err(page) => return Home::Page(page),
            },
        };
        // SAFETY: a home lasts for one operation, which from here on leaves the passes alone.
        Home::Hot(unsafe { self.passes.with_pass(key, state) })
    }

    #[inline(never)]
    fn find_home_by_page(
        &mut self,
        key: Key,
        may_be_hot: bool,
        writes: bool,
    ) -> Result<Guard<'d>, Page<'d>> {
        let (mut page, span) = (self.shadow.lock(key.address()), key.span());
        if may_be_hot
            && is_in_word(key.address(), key.size())
            && (key.is_object() || !self.may_be_mixed(&mut page, span))
        {
            let (view, after) = (&mut self.checker.view, self.detector.config.hot_after);
            if let Some(state) = self.passes.admit(view, &mut page, key, writes, after) {
                return Ok(state);
            }
        }
        page.cool(span);
        Err(page)
    }

    /// Checks and records a use of a lock, a condition variable or the like. That reads its first
    /// byte, so that destroying or freeing it too early is a race.
    pub fn use_object(&mut self, address: usize, pc: usize) {
        self.use_and_lock(address, pc);
    }

    /// The same, which leaves its record locked if it is hot.
    #[inline(always)]
    pub(super) fn use_and_lock(&mut self, address: usize, pc: usize) -> Option<Guard<'d>> {
        match self.find_home(Key::object(address), pc, false) {
            Home::Hot(mut hot) => {
                let (view, log) = (&mut self.checker.view, &mut self.log);
                hot.record(view, log, AccessKind::AtomicRead, pc);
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

//! Mappings, forks and exits.

use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::{fork, mmap};
use crate::exports::start;
use crate::runtime::context;

impl Call {
    #[inline(always)]
    pub fn maps(&self, start: Word, size: Word) {
        if self.success_in(Phase::Finish).is_some() {
            mmap::mapped(start.value, 0, size.value);
        }
    }

    /// Pages that stay where they were keep their past.
    #[inline(always)]
    pub fn remaps(&self, old: Word, old_size: Word, start: Word, size: Word) {
        if self.success_in(Phase::Finish).is_some() {
            let kept = if start.value == old.value {
                old_size.value
            } else {
                0
            };
            mmap::mapped(start.value, kept, size.value);
        }
    }

    #[inline(always)]
    pub fn unmaps(&self, start: Word, size: Word) {
        if self.phase == Phase::Offer {
            mmap::unmapping(start.value, size.value, self.pc);
        }
    }

    /// Unmaps, if `mmap` has flags that say so.
    #[inline(always)]
    pub fn replaces(&self, start: Word, size: Word, flags: Word) {
        if flags.int() & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) == libc::MAP_FIXED {
            self.unmaps(start, size);
        }
    }

    /// A hook may be all that there is of the call.
    #[inline(always)]
    pub fn exits(&self, status: Word) {
        if self.phase == Phase::Release && !self.is_hook {
            start::exit_now(status.int());
        }
    }

    #[inline(always)]
    pub fn forks(&self) {
        match self.phase {
            // A hook may have announced the fork that assembly now makes.
            Phase::Release if !context::current().is_busy() => fork::announce(),
            Phase::Acquire => fork::announced(self.outcome == Ok(0)),
            _ => {}
        }
    }

    /// The child runs on the parent's records of this thread, and so is not checked.
    #[inline(always)]
    pub fn lends_thread(&self) {
        if self.outcome != Ok(0) {
            self.forks();
        }
    }
}

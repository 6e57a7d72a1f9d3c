//! The block in which instrumented code finds a thread's stamp, frames and planes.

use std::ops::Deref;
use std::ptr::NonNull;

use racewatch_abi::entry::ThreadState;

/// Leads to the block. Each part that has fields there has a copy, and keeps them up to date.
#[derive(Clone, Copy)]
pub(crate) struct State(NonNull<ThreadState>);

// SAFETY: all copies move with their thread, which owns the block or is kept in place.
unsafe impl Send for State {}

impl State {
    /// # Safety
    ///
    /// The block outlasts the use of all copies, and only one system thread at a time uses it.
    pub(super) unsafe fn new(block: NonNull<ThreadState>) -> Self {
        Self(block)
    }

    pub(super) fn block(self) -> NonNull<ThreadState> {
        self.0
    }
}

impl Deref for State {
    type Target = ThreadState;

    #[inline(always)]
    fn deref(&self) -> &ThreadState {
        // SAFETY: it is what `new` was promised.
        unsafe { self.0.as_ref() }
    }
}

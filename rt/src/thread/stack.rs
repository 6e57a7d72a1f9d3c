//! Calls, returns, and switches between machine stacks.

use std::ptr::NonNull;

use racewatch_abi::entry::ThreadState;
use racewatch_events::Stack;

use super::Thread;
use crate::part::stack::{REPORT_FRAMES, SavedStack};

impl Thread<'_> {
    /// Keeps the stamp and the call stack in `state` from now on, where instrumented code finds
    /// them. Frames that `state` has counted before are unknown.
    ///
    /// # Safety
    ///
    /// `state` must outlive the thread, which must stay on the system thread that uses `state`.
    pub unsafe fn move_state_to(&mut self, state: NonNull<ThreadState>) {
        // SAFETY: the caller promises the same.
        unsafe { self.log.stack.move_to(state) };
        self.checker.move_to(self.log.stack.state());
    }

    /// Stops running on its system thread, and lets `next` run there: both are fibers.
    ///
    /// # Safety
    ///
    /// This thread must be running on a state from [`move_state_to`](Self::move_state_to) or from
    /// here, whose promises pass on to `next`. `next` must not be.
    pub unsafe fn hand_state_to(&mut self, next: &mut Self) {
        // SAFETY: the caller promises the same.
        unsafe { self.log.stack.hand_state_to(&mut next.log.stack) };
        self.checker.move_to(self.log.stack.state());
        next.checker.move_to(next.log.stack.state());
    }

    /// Takes all frames off the call stack, as the thread switches to another machine stack.
    pub fn save_stack(&mut self) -> SavedStack {
        self.log.stack.save()
    }

    /// Makes `saved` the call stack.
    pub fn restore_stack(&mut self, saved: SavedStack) {
        self.log.stack.restore(saved);
    }

    /// The return address of the innermost function.
    pub fn caller(&self) -> Option<usize> {
        self.log.stack.callers(1).0.next()
    }

    /// The stack of an event at `pc`.
    pub fn capture_stack(&self, pc: usize) -> Stack {
        self.log.stack.capture(pc, REPORT_FRAMES)
    }

    /// A hash of the innermost `frames` of the stack of an event at `pc`.
    pub fn hash_of_stack(&self, pc: usize, frames: usize) -> u64 {
        self.log.stack.hash(pc, frames)
    }

    /// Enters a function that will return to `pc`. Returns the depth to [`leave`](Self::leave) it.
    pub fn enter(&mut self, pc: usize) -> usize {
        self.log.stack.enter(pc)
    }

    /// Leaves a function, and all that it called.
    pub fn leave(&mut self, depth: usize) {
        self.log.stack.leave(depth);
    }
}

//! Calls, returns, and switches between machine stacks.

use std::ops::Range;
use std::ptr::NonNull;

use racewatch_abi::entry::ThreadState;
use racewatch_events::Stack;

use super::Thread;
use crate::cell::Cell;
use crate::part::stack::{REPORT_FRAMES, SavedStack};
use crate::shadow::{PAGE, Page, ReadCell, Span, WORD, pieces};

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
        self.enter_lap();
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
        next.enter_lap();
    }

    /// Takes all frames off the call stack, as the thread switches to another machine stack.
    pub fn save_stack(&mut self) -> SavedStack {
        self.log.stack.save()
    }

    /// Makes `saved` the call stack.
    pub fn restore_stack(&mut self, saved: SavedStack) {
        self.log.stack.restore(saved);
    }

    /// Where the thread's stack lies, if that is known.
    pub fn stack(&self) -> &Range<usize> {
        &self.stack
    }

    /// Says that new locals begin in `range`. The accesses that the thread has made there in this
    /// epoch go to the spill: they can still race, but those to the new locals no longer hit.
    pub fn renew(&mut self, range: Range<usize>) {
        let epoch = self.epoch();
        let is_own = |cell: Cell| cell.epoch() == epoch && cell.is_ordinary();
        let is_own_read = |cell: ReadCell| cell.epoch() == epoch && cell.is_ordinary();
        let epochs = &self.detector.epochs;
        let spill = |page: &mut Page, word, cell: Cell| {
            let gives_way =
                |old: Cell| cell.is_as_strong_as(old) && epochs.is_up_to(old.epoch(), epoch);
            page.update_spill(word, |old| {
                old.less(u8::from(gives_way(old)) * cell.bytes())
            });
            page.spill(word, cell);
        };
        for part in pieces(range, PAGE) {
            let start = part.start - part.start % PAGE;
            let has_own = |word: &usize| {
                let (write, read) = self.shadow.peek(start + word * WORD).cells();
                is_own(write) || is_own_read(read)
            };
            let mut page = None;
            for word in Span::new(&part).words().filter(has_own) {
                let page = page.get_or_insert_with(|| self.shadow.lock(start));
                let (cells, is_ordinary) = (page.word(word), page.is_ordinary(word));
                let (write, read) = cells.cells();
                if is_ordinary && is_own(write) {
                    spill(page, word, write);
                    cells.write().set(Cell::EMPTY);
                }
                if is_ordinary && is_own_read(read) {
                    // An echo is no access.
                    if !read.access().is_empty() {
                        spill(page, word, read.access());
                    }
                    cells.set_read(ReadCell::EMPTY);
                }
            }
        }
        self.sweeps.count_free();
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

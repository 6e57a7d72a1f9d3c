//! The call stack, which instrumented code keeps in line.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use racewatch_abi::entry::{FRAME_OF_STD, ThreadState};
use racewatch_events::Stack;
use smallvec::SmallVec;

use super::state::State;
use crate::history::Recorder;

/// Set on a frame that the history has. Entering a function stores a frame without it, and all
/// frames above that one are entered later: so the frames that have it are the outermost ones.
const RECORDED: usize = 1 << 63;
const ADDRESS: usize = !(RECORDED | FRAME_OF_STD);
/// How many frames of std are searched for the code that called it.
const STD_FRAMES: usize = 48;
/// How many frames of an access a report gets.
pub(crate) const REPORT_FRAMES: usize = 256;
const FIRST_CAPACITY: usize = 128;

pub(crate) struct CallStack {
    state: State,
    /// Where `state` leads at first.
    own_state: State,
    /// The last is in use. Code that a signal interrupted may still store into the others.
    buffers: Vec<Vec<Cell<usize>>>,
    /// The depth that the history shows.
    recorded_depth: usize,
    /// If the stack that the history shows ends in std, the call that led into it.
    call_into_std: Option<NonZeroUsize>,
}

/// The frames of a machine stack that is not running.
pub struct SavedStack(SmallVec<[usize; 32]>);

impl CallStack {
    pub(crate) fn new() -> Self {
        // SAFETY: the box lasts as long as the stack, and so as the thread.
        let state = unsafe { State::new(NonNull::from(Box::leak(Box::default()))) };
        Self {
            state,
            own_state: state,
            buffers: Vec::new(),
            recorded_depth: 0,
            call_into_std: None,
        }
    }

    /// # Safety
    ///
    /// As for [`Thread::move_state_to`](crate::Thread::move_state_to).
    pub(crate) unsafe fn move_to(&mut self, block: NonNull<ThreadState>) {
        // SAFETY: the caller promises the same.
        self.state = unsafe { State::new(block) };
        self.state.capacity.set(0);
        self.recorded_depth = usize::MAX;
    }

    /// Goes back to its own state, and lets `next` have the one that it was on.
    ///
    /// # Safety
    ///
    /// As for [`Thread::hand_state_to`](crate::Thread::hand_state_to).
    pub(crate) unsafe fn hand_state_to(&mut self, next: &mut Self) {
        let state = self.state;
        self.carry_to(self.own_state);
        next.carry_to(state);
    }

    /// Like `move_to`, but takes the frames along.
    fn carry_to(&mut self, state: State) {
        let old = std::mem::replace(&mut self.state, state);
        state.depth.set(old.depth.get());
        state.frames.set(old.frames.get());
        state.capacity.set(old.capacity.take());
    }

    pub(crate) fn state(&self) -> State {
        self.state
    }

    /// The return addresses, outermost first. One that is unknown is 0.
    #[inline(always)]
    fn frames(&self) -> &[Cell<usize>] {
        let state = self.state;
        match state.depth.get().min(state.capacity.get()) {
            0 => &[],
            // SAFETY: `grow` made `frames` point to one of `buffers`, of length `capacity`.
            depth => unsafe { std::slice::from_raw_parts(state.frames.get().cast(), depth) },
        }
    }

    pub(crate) fn enter(&mut self, pc: usize) -> usize {
        let depth = self.state.depth.get();
        if depth >= self.state.capacity.get() {
            self.grow((2 * depth).max(FIRST_CAPACITY));
        }
        self.state.depth.set(depth + 1);
        self.frames()[depth].set(pc);
        depth
    }

    pub(crate) fn leave(&mut self, depth: usize) {
        self.state.depth.set(depth);
    }

    pub(crate) fn save(&mut self) -> SavedStack {
        let frames = self.frames().iter();
        let saved = SavedStack(frames.map(|frame| frame.get() & !RECORDED).collect());
        self.leave(0);
        saved
    }

    pub(crate) fn restore(&mut self, saved: SavedStack) {
        self.leave(0);
        for frame in saved.0 {
            self.enter(frame);
        }
    }

    fn grow(&mut self, capacity: usize) {
        let mut buffer = self.frames().to_vec();
        buffer.resize(capacity, Cell::new(0));
        self.state.frames.set(buffer.as_mut_ptr().cast());
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
        self.state.capacity.set(capacity);
        self.buffers.push(buffer);
    }

    /// Whether the history's idea of the stack is out of date.
    #[inline(always)]
    pub(crate) fn has_changed(&self) -> bool {
        let (state, depth) = (self.state, self.recorded_depth);
        // SAFETY: the frames had room for the recorded depth, and only `move_to` takes room away.
        let top = || unsafe { state.frames.get().add(depth - 1).read() };
        state.depth.get() != depth || depth != 0 && top() & RECORDED == 0
    }

    /// How many of the outermost frames are as the history has them.
    #[inline(always)]
    pub(crate) fn unchanged_depth(&self) -> usize {
        let is_recorded = |frame: &Cell<usize>| frame.get() & RECORDED != 0;
        (self.frames().iter().rposition(is_recorded)).map_or(0, |at| at + 1)
    }

    /// The return addresses from a level inwards.
    #[inline(always)]
    pub(crate) fn frames_from(&self, level: usize) -> impl Iterator<Item = usize> {
        self.frames()[level..].iter().map(|it| it.get() & ADDRESS)
    }

    /// Brings the history up to date.
    #[inline(always)]
    pub(crate) fn record(&mut self, recorder: &mut Recorder, afresh: bool) {
        let frames = self.frames();
        let depth = frames.len();
        let mut first = self.unchanged_depth();
        if afresh {
            first = first.min(depth.saturating_sub(REPORT_FRAMES));
        }
        if first == depth {
            recorder.exit(depth);
        }
        let mark = |frame: &Cell<usize>| frame.replace(frame.get() | RECORDED) & ADDRESS;
        recorder.enter(first, frames[first..].iter().map(mark));
        self.call_into_std = call_into_std(frames);
        self.recorded_depth = depth;
    }

    /// The call that led into std, if the stack ended there when it was last recorded.
    #[inline(always)]
    pub(crate) fn call_into_std(&self) -> Option<usize> {
        self.call_into_std.map(NonZeroUsize::get)
    }

    /// The innermost `limit` callers, and whether there are more.
    #[inline(always)]
    pub(crate) fn callers(&self, limit: usize) -> (impl Iterator<Item = usize>, bool) {
        let frames = self.frames();
        let callers = frames[frames.len().saturating_sub(limit)..].iter().rev();
        let callers = callers.map(|frame| frame.get() & ADDRESS);
        (callers, frames.len() > limit)
    }

    /// The stack of an event at `pc`, with at most `limit` callers.
    pub(crate) fn capture(&self, pc: usize, limit: usize) -> Stack {
        let (callers, cut) = self.callers(limit);
        stack_of(pc, callers, cut)
    }

    /// A hash of what `capture` would return.
    #[inline]
    pub(crate) fn hash(&self, pc: usize, limit: usize) -> u64 {
        // The products do not depend on each other, which makes it fast.
        let spread = |pc: usize| (pc as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (callers, cut) = self.callers(limit);
        callers.fold(spread(pc) ^ u64::from(cut), |hash, pc| {
            hash.rotate_left(23).wrapping_add(spread(pc))
        })
    }
}

/// The call that led into std, if the frames end there.
#[inline(always)]
fn call_into_std(frames: &[Cell<usize>]) -> Option<NonZeroUsize> {
    let mut call = 0;
    for frame in frames.iter().rev().take(STD_FRAMES) {
        if frame.get() & FRAME_OF_STD == 0 {
            return NonZeroUsize::new(call & ADDRESS);
        }
        call = frame.get();
    }
    None
}

impl Drop for CallStack {
    fn drop(&mut self) {
        self.state.capacity.set(0);
        self.state.planes.set(std::ptr::null());
        self.state.stamp.set(ThreadState::default().stamp.get());
        // SAFETY: `new` leaked the box, and nothing uses it after this.
        drop(unsafe { Box::from_raw(self.own_state.block().as_ptr()) });
    }
}

/// Ends the stack at the first caller that is unknown.
pub(crate) fn stack_of(pc: usize, callers: impl IntoIterator<Item = usize>, cut: bool) -> Stack {
    let mut frames: Vec<_> = std::iter::once(pc).chain(callers).collect();
    let unknown = frames.iter().position(|&pc| pc == 0);
    frames.truncate(unknown.unwrap_or(frames.len()));
    Stack {
        frames,
        cut: cut || unknown.is_some(),
    }
}

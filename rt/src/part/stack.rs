//! The call stack, which instrumented code keeps in line.

use std::cell::Cell;
use std::ptr::NonNull;

use racewatch_abi::entry::{FRAME_ADDRESS as ADDRESS, FRAME_OF_STD, ThreadState};
use racewatch_events::Stack;
use smallvec::SmallVec;

use super::state::State;
use crate::history::{DEEP, Recorder, Room};

/// Set on a frame that the history has. Entering a function stores a frame without it, and all
/// frames above that one are entered later: so the frames that have it are the outermost ones.
const RECORDED: usize = 1 << 63;
/// Set on such a frame while it is not known that the accesses just under it may take the short way.
const BARRED: usize = 1 << 61;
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
        }
    }

    /// # Safety
    ///
    /// As for [`Thread::move_state_to`](crate::Thread::move_state_to).
    pub(crate) unsafe fn move_to(&mut self, block: NonNull<ThreadState>) {
        // SAFETY: the caller promises the same.
        self.state = unsafe { State::new(block) };
        self.state.capacity.set(0);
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
        let saved = SavedStack(
            frames
                .map(|frame| frame.get() & !(RECORDED | BARRED))
                .collect(),
        );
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

    #[inline(always)]
    pub(crate) fn depth(&self) -> usize {
        self.frames().len()
    }

    /// Whether the history lacks some frame.
    #[inline(always)]
    pub(crate) fn has_changed(&self) -> bool {
        (self.frames().last()).is_some_and(|top| top.get() & RECORDED == 0)
    }

    /// The frames, unless there are none or some are unknown.
    #[inline(always)]
    pub(crate) fn whole(&self) -> Option<Frames<'_>> {
        let (state, depth) = (self.state, self.state.depth.get());
        if depth.wrapping_sub(1) >= state.capacity.get() {
            return None;
        }
        let start = state.frames.get();
        // SAFETY: `grow` made `frames` point to one of `buffers`, of length `capacity`.
        unsafe {
            std::hint::assert_unchecked(!start.is_null());
            let all = std::slice::from_raw_parts(start.cast(), depth);
            Some(Frames(all, start.add(depth - 1).read()))
        }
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

    /// Brings the history up to date. New frames are barred if they `may_matter` to a screen.
    #[inline(always)]
    pub(crate) fn record(&self, recorder: &mut Recorder, afresh: bool, may_matter: bool) {
        let frames = self.frames();
        let marks = RECORDED | (usize::from(may_matter || frames.len() >= DEEP) * BARRED);
        let fresh = frames
            .len()
            .saturating_sub(usize::from(afresh) * REPORT_FRAMES);
        let unchanged = self.unchanged_depth();
        // Outermost first, so that a deep stack loses those.
        for (level, frame) in frames.iter().enumerate().skip(unchanged.min(fresh)) {
            recorder.frame(level, frame.get());
            if level >= unchanged {
                frame.set(frame.get() | marks);
            }
        }
    }

    /// Lets the accesses just under the innermost frame, which is recorded, take the short way.
    pub(crate) fn unbar(&self) {
        if let Some(top) = self.frames().last().filter(|_| self.depth() < DEEP) {
            top.set(top.get() & !BARRED);
        }
    }

    /// The call that led into std, if the stack ends there.
    #[inline(always)]
    pub(crate) fn call_into_std(&self) -> Option<usize> {
        let frames = self.frames();
        Frames(frames, frames.last()?.get()).call_into_std()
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

/// The frames of a stack, outermost first, and what the innermost was at first.
#[derive(Clone, Copy)]
pub(crate) struct Frames<'a>(&'a [Cell<usize>], usize);

/// The frames that a history does not have yet.
pub(crate) enum Lack {
    Nothing,
    /// One or more.
    Innermost,
}

impl Frames<'_> {
    #[inline(always)]
    pub(crate) fn depth(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn top(self) -> usize {
        self.1
    }

    /// What the history lacks of them, unless they are barred or end in std and that is not `IN_STD`.
    #[inline(always)]
    pub(crate) fn lack<const IN_STD: bool>(self) -> Option<Lack> {
        const _: () = assert!(RECORDED >> 61 == 4 && (FRAME_OF_STD | BARRED) >> 61 == 3);
        let marks = match IN_STD {
            true => self.top() & !FRAME_OF_STD,
            false => self.top(),
        };
        match marks >> 61 {
            4 => Some(Lack::Nothing),
            0 => Some(Lack::Innermost),
            _ => None,
        }
    }

    /// [`CallStack::record`], for frames that no screen looks at and whose innermost is new.
    ///
    /// # Safety
    ///
    /// `room` was made for all of them.
    #[inline(always)]
    pub(crate) unsafe fn record_quickly(self, room: &mut Room) {
        let (mut level, mut frame) = (self.depth() - 1, self.top());
        loop {
            // SAFETY: the caller vouches for the room, and the level is below the depth.
            unsafe {
                room.frame(level, frame);
                self.0.get_unchecked(level).set(frame | RECORDED);
                let Some(outer) = level.checked_sub(1) else {
                    break;
                };
                (level, frame) = (outer, self.0.get_unchecked(outer).get());
            }
            if frame & RECORDED != 0 {
                break;
            }
        }
    }

    /// The call that led into std, if they end there.
    #[inline(always)]
    pub(crate) fn call_into_std(self) -> Option<usize> {
        if self.top() & FRAME_OF_STD == 0 {
            return None;
        }
        let (mut call, mut level) = (self.top(), self.depth() - 1);
        let lowest = self.depth().saturating_sub(STD_FRAMES);
        while level > lowest {
            level -= 1;
            // SAFETY: it is below the depth.
            let frame = unsafe { self.0.get_unchecked(level) }.get();
            if frame & FRAME_OF_STD == 0 {
                return Some(call & ADDRESS).filter(|&pc| pc != 0);
            }
            call = frame;
        }
        None
    }
}

impl Drop for CallStack {
    fn drop(&mut self) {
        self.state.capacity.set(0);
        self.state.plane.set(0);
        self.state.stamp.set(ThreadState::default().stamp.get());
        // SAFETY: `new` leaked the box, and nothing uses it after this.
        drop(unsafe { Box::from_raw(self.own_state.block().as_ptr()) });
    }
}

/// Ends the stack at the first caller that is unknown.
pub(crate) fn stack_of(pc: usize, callers: impl IntoIterator<Item = usize>, cut: bool) -> Stack {
    let mut frames = Vec::new();
    let cut = append_stack(&mut frames, pc, callers) || cut;
    Stack { frames, cut }
}

/// Adds the frames up to the first that is unknown, and says whether there is one.
#[inline(always)]
pub(crate) fn append_stack(
    frames: &mut Vec<usize>,
    pc: usize,
    callers: impl IntoIterator<Item = usize>,
) -> bool {
    let mut all = std::iter::once(pc).chain(callers);
    all.try_for_each(|pc| (pc != 0).then(|| frames.push(pc)))
        .is_none()
}

//! The operations of std's channels, and the slow paths of its `RwLock`.
//!
//! An exhaustive search takes each in one step, or in one before each wait and one after. That loses no
//! result, as they are linearizable, and their atomics still make the edges that they make.

use std::cell::Cell;

use super::member::Member;

/// The most parts of one step. One with more waits for a thread that is held up in other code.
const PARTS: u32 = 256;

thread_local! {
    /// How many such functions the thread is in.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// The step that has its last part, and how many it has.
    static STEP: Cell<Option<(u64, u32)>> = const { Cell::new(None) };
}

pub(super) fn begin() {
    if DEPTH.replace(DEPTH.get() + 1) == 0 {
        STEP.set(None);
    }
}

pub(super) fn end() {
    DEPTH.set(DEPTH.get().saturating_sub(1));
}

pub(super) fn is_inside() -> bool {
    DEPTH.get() > 0
}

/// Whether what the thread does next is a part of the step that is under way.
pub(super) fn goes_on(member: Member) -> bool {
    let is_under_way = |step| member.with(|state, _| state.scheduler.run.steps()) == Some(step);
    let step = STEP
        .get()
        .filter(|&(step, _)| is_inside() && is_under_way(step));
    if step.is_some_and(|(_, parts)| parts == PARTS) {
        DEPTH.set(0);
    }
    STEP.set(step.map(|(step, parts)| (step, parts + 1)));
    step.is_some() && is_inside()
}

/// The thread has done a part in the step of this number.
pub(super) fn note_part(step: u64) {
    if STEP.get().is_none_or(|own| own.0 != step) {
        STEP.set(Some((step, 0)));
    }
}

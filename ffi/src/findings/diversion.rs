//! The code that an annotated lock diverts to, with `__tsan_mutex_pre_divert`, in order to sleep or
//! to wake a thread.
//!
//! Abseil's maps memory for its waiters there, and the lock hands that on through the atomics that it
//! has us ignore. So what such code touches follows its mapping by an edge that we do not see.

use std::cell::Cell;

use racewatch_events::{AccessKind, Memory, Report};

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

pub fn begin() {
    DEPTH.set(DEPTH.get() + 1);
}

pub fn end() {
    DEPTH.set(DEPTH.get().saturating_sub(1));
}

/// Whether the calling thread has made an atomic access in such code, and the other side is a mapping.
pub(super) fn explains(report: &Report) -> bool {
    let Report::Race(race) = report else {
        return false;
    };
    DEPTH.get() > 0
        && matches!(
            race.current.kind,
            AccessKind::AtomicRead | AccessKind::AtomicWrite
        )
        && race.previous.kind == AccessKind::Allocate
        && race.memory == Memory::Other
}

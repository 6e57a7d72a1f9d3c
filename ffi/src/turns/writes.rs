//! Shows the scheduler what plain writes overwrite, while it doubts that a schedule gets anywhere.

use std::cell::Cell;

use super::member::member;
use super::state::State;
use crate::runtime::context;
use crate::sys::given::Given;

/// A write that lies so little above our frame is to a local, such as a count of tries.
const LOCALS: usize = 64 << 10;

thread_local!(static IS_WANTED: Cell<bool> = const { Cell::new(false) });

/// Begins or ends that for the calling thread, which has come to a step.
pub(super) fn review(state: &State) {
    let is_wanted = state.scheduler.wants_writes() && !state.token.rules.is_of_format_1;
    if !IS_WANTED.replace(is_wanted) && is_wanted {
        context::current().escort();
    }
}

#[cold]
#[inline(never)]
pub(super) fn note(address: usize) {
    let frame = (&raw const address).addr();
    if !IS_WANTED.get() || address.wrapping_sub(frame) < LOCALS {
        return;
    }
    if let Some((member, old)) = member().zip(Given::<u64>::in_register(address & !7).get()) {
        member.with(|state, _| state.scheduler.overwrite(address, old));
    }
}

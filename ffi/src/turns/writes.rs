//! Shows the scheduler what plain writes overwrite, while it doubts that a schedule gets anywhere.

use std::cell::Cell;

use racewatch_sched::ThreadIndex;

use super::member::member;
use super::state::State;
use crate::runtime::context;
use crate::sys::given::Given;

/// A write that lies so little above our frame is to a local, such as a count of tries.
const LOCALS: usize = 64 << 10;
/// One so near the object of the thread's step is to the data of that lock or queue all the same.
const NEAR: usize = 128;

thread_local! {
    /// The object of the thread's last step, or 0, while its writes are wanted.
    static WANTED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Begins or ends that for the calling thread, which has come to a step.
pub(super) fn review(state: &State, thread: ThreadIndex) {
    let is_wanted = state.scheduler.wants_writes() && !state.token.rules.is_of_format_1;
    let object = || state.scheduler.object(thread).unwrap_or(0);
    if WANTED.replace(is_wanted.then(object)).is_none() && is_wanted {
        context::current().escort();
    }
}

#[cold]
#[inline(never)]
pub(super) fn note(address: usize) {
    let frame = (&raw const address).addr();
    let is_local =
        |object: usize| address.wrapping_sub(frame) < LOCALS && address.abs_diff(object) > NEAR;
    if WANTED.get().is_none_or(is_local) {
        return;
    }
    if let Some((member, old)) = member().zip(Given::<u64>::in_register(address & !7).get()) {
        member.with(|state, _| state.scheduler.overwrite(address, old));
    }
}

//! What code for x86 writes in place of a `SeqCst` fence.
//!
//! To the language a `SeqCst` compare-exchange is no fence. One is meant as a fence if it stands beside
//! a `SeqCst` compiler fence, as in crossbeam-epoch, or if no other thread has used its location, as
//! in event-listener and concurrent-queue.

use std::cell::Cell;

use racewatch_abi::atomic::Order;
use racewatch_sched::{Access, Action};

use super::member::member;
use super::state::State;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Half {
    Exchange,
    CompilerFence,
}

thread_local! {
    /// Which of the two the thread has run last, unless another atomic operation has come since.
    static LAST: Cell<Option<Half>> = const { Cell::new(None) };
}

pub(super) fn may_be_fence(access: &Access) -> bool {
    matches!(access.action, Action::CompareExchange { .. }) && access.order == Order::SeqCst
}

/// Follows each atomic operation.
pub(super) fn is_fence(state: &State, access: &Access) -> bool {
    let before = LAST.replace(may_be_fence(access).then_some(Half::Exchange));
    may_be_fence(access)
        && (before == Some(Half::CompilerFence)
            || state.memory.is_private(access.address)
            || state.token.rules.is_of_format_1)
}

#[cold]
pub fn compiler_fence() {
    let Some(member) = member() else { return };
    if LAST.take() == Some(Half::Exchange) {
        member.with(|state, thread| state.barrier(thread));
    } else {
        LAST.set(Some(Half::CompilerFence));
    }
}

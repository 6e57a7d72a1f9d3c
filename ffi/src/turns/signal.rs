//! Signals. A handler runs at once, even on a thread that waits for its turn, and may end a wait.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use racewatch_report::search::Deed;
use racewatch_sched::Operation;

use super::member::{Member, member};
use super::places::Interruption;
use super::step::step;
use super::world::is_on;
use crate::runtime::context::with_runtime;
use crate::runtime::signal::is_handled;
use crate::sys::kernel::{self, MILLISECOND};

/// How long a sender waits for the handler, which does not run while the signal is blocked.
const DELIVERY: u64 = 50 * MILLISECOND;

/// Counts the handlers that have returned.
static HANDLED: AtomicU32 = AtomicU32::new(0);

/// The calling thread's handler of `signal` has returned.
#[inline(always)]
pub fn handled(signal: c_int) {
    #[cold]
    fn interrupt(member: Member, signal: c_int) {
        let interruption = match kernel::restarts(signal) {
            true => Interruption::OfPolls,
            false => Interruption::OfAll,
        };
        with_runtime(|inside| {
            member.world().visit(inside, |state| {
                if state.scheduler.rouse(member.index()) {
                    state.place(member.index()).interruption = interruption;
                }
            })
        });
    }
    if is_on() {
        Member::own().inspect(|&member| interrupt(member, signal));
        HANDLED.fetch_add(1, SeqCst);
        kernel::wake(&HANDLED);
    }
}

/// Lets `real` send a signal within the process, as a step that includes its handler.
pub fn send(signal: c_int, pc: usize, real: impl FnOnce() -> c_int) -> c_int {
    let member = step(Operation::Any, pc);
    let before = HANDLED.load(SeqCst);
    let status = real();
    if let Some(member) = member.filter(|_| status == 0 && is_handled(signal)) {
        member.aside(|| kernel::sleep_on(&HANDLED, before, Some(DELIVERY)));
    }
    status
}

/// The calling thread is about to die of `signal`, at the instruction whose address is `at`.
pub fn crashed(signal: c_int, at: usize) {
    let pc = if signal == libc::SIGABRT { 0 } else { at + 1 };
    if let Some(member) = member() {
        member.with(|state, _| state.tell_own(member.index(), pc, Deed::Crashes(signal)));
    }
}

//! Signals. One that comes between a thread's turns ends its wait, and its handler runs in the next.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use racewatch_report::search::Deed;
use racewatch_sched::{Operation, Wait};

use super::member::{Member, member};
use super::step::{step, test_cancel};
use super::world::is_on;
use crate::runtime::context::with_runtime;
use crate::runtime::handler::{Arrival, sending};
use crate::runtime::signal::is_handled;
use crate::sys::kernel::{self, MILLISECOND};
use crate::sys::signal::{PROGRAM_SIGNALS, swap_mask};

/// How long a sender waits for the signal to arrive, which it does not while it is blocked.
const DELIVERY: u64 = 50 * MILLISECOND;

/// Changes when a signal has been postponed or handled.
static ARRIVALS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Counts the thread's handlers that have returned.
    static HANDLED: Cell<u32> = const { Cell::new(0) };
}

/// The calling thread's handler of `signal` waits for its turn.
#[cold]
pub fn postponed(signal: c_int) {
    if let Some(member) = Member::own() {
        let (world, index) = (member.world(), member.index());
        with_runtime(|inside| world.visit(inside, |state| state.interrupt(index, signal)));
    }
    ARRIVALS.fetch_add(1, SeqCst);
    kernel::wake(&ARRIVALS);
}

/// It has returned. That of a fault has not waited, and ends a wait only now.
#[inline(always)]
pub fn handled(signal: c_int) {
    if is_on() {
        HANDLED.set(HANDLED.get().wrapping_add(1));
        postponed(signal);
    }
}

/// Lets `real` send a signal within the process, as a step that includes its arrival.
pub fn send(signal: c_int, pc: usize, real: impl FnOnce() -> c_int) -> c_int {
    super::pool::scatter();
    let member = step(Operation::Any, pc);
    let before = ARRIVALS.load(SeqCst);
    let status = real();
    if let Some(member) = member.filter(|_| status == 0 && is_handled(signal)) {
        member.aside(|| kernel::sleep_on(&ARRIVALS, before, Some(DELIVERY)));
    }
    status
}

/// Waits as `sigsuspend` does, and gives its result.
#[cold]
pub fn suspend(mask: u64, pc: usize) -> Option<isize> {
    let member = member().filter(|member| member.world().postpones_signals)?;
    super::pool::scatter();
    member.step(Operation::Any, pc)?;
    let before = HANDLED.get();
    let waits = || HANDLED.get() == before;
    sending(Arrival::Invited, || {
        let outer = swap_mask(Some(&(mask & PROGRAM_SIGNALS)));
        while let Some(Some(_)) = member.wait_if(Wait::sleep(None), pc, |_| waits()) {
            test_cancel();
        }
        swap_mask(Some(&outer));
    });
    (!waits()).then(|| kernel::with_errno(-libc::EINTR as isize))
}

/// The calling thread is about to die of `signal`, at the instruction whose address is `at`.
pub fn crashed(signal: c_int, at: usize) {
    let pc = if signal == libc::SIGABRT { 0 } else { at + 1 };
    if let Some(member) = member() {
        member.with(|state, _| state.tell_own(member.index(), pc, Deed::Crashes(signal)));
    }
}

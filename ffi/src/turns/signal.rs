//! Signals. A handler runs at once, even on a thread that waits for its turn, and may end a wait.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use libc::{pid_t, pthread_t};
use racewatch_sched::Operation;

use super::member::Member;
use super::{is_on, member};
use crate::runtime::context::with_runtime;
use crate::runtime::signal::is_handled;
use crate::sys::kernel::{self, MILLISECOND};

/// How long a sender waits for the handler, which does not run while the signal is blocked.
const DELIVERY: u64 = 50 * MILLISECOND;

/// Counts the handlers that have returned.
static HANDLED: AtomicU32 = AtomicU32::new(0);

/// The kinds of waits that a signal ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interruption {
    None,
    /// Sleeps and polls. Other calls start again, as the handler has `SA_RESTART`.
    OfPolls,
    OfAll,
}

/// The calling thread's handler of `signal` has returned.
#[inline(always)]
pub fn handled(signal: c_int) {
    #[cold]
    fn interrupt(member: Member, signal: c_int) {
        let interruption = match kernel::restarts(signal) {
            true => Interruption::OfPolls,
            false => Interruption::OfAll,
        };
        with_runtime(|_| {
            let mut state = member.world().lock();
            let is_waiting = |(thread, _): (_, _)| thread == member.index();
            if !state.is_over && state.scheduler.waits().any(is_waiting) {
                state.place(member.index()).interruption = interruption;
                state.scheduler.rouse(member.index());
            }
        });
    }
    if is_on() {
        Member::own().inspect(|&member| interrupt(member, signal));
        HANDLED.fetch_add(1, SeqCst);
        kernel::wake(&HANDLED);
    }
}

impl Member {
    /// Whether the wait that has just ended was interrupted so.
    pub fn is_interrupted(self, least: Interruption) -> bool {
        self.with(|state, _| state.place(self.index()).interruption >= least) == Some(true)
    }
}

/// Sends a signal within the process, as a step that includes its handler.
fn send(signal: c_int, pc: usize, real: impl FnOnce() -> c_int) -> c_int {
    let member = member().filter(|member| member.step(Operation::Any, pc).is_some());
    let before = HANDLED.load(SeqCst);
    let status = real();
    if let Some(member) = member.filter(|_| status == 0 && is_handled(signal)) {
        member.aside(|| kernel::sleep_on(&HANDLED, before, Some(DELIVERY)));
    }
    status
}

intercept! {
    fn pthread_kill(thread: pthread_t, signal: c_int) -> c_int
        = |real, pc| send(signal, pc, || real(thread, signal));
    fn kill(process: pid_t, signal: c_int) -> c_int = |real, pc| {
        match is_on() && process == std::process::id() as pid_t {
            true => send(signal, pc, || real(process, signal)),
            false => real(process, signal),
        }
    };
}

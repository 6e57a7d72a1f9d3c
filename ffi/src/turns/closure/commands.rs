//! Notes which of the harness's commands each thread runs.

use racewatch_abi::harness::NO_COMMAND;
use racewatch_rt::Release;
use racewatch_sched::Operation;

use crate::turns::member;

/// The calling thread begins the command `mark`, or with [`NO_COMMAND`] ends one. Gives the tick.
pub fn cross(mark: u64) -> Option<u64> {
    let member = member()?;
    // A command's end is no step: the earlier it counts as over, the more the checker can demand.
    if mark != NO_COMMAND {
        member.step(Operation::Any, 0)?;
    }
    member.with(|state, thread| {
        match state.closure()?.stale_commands {
            // Each command needs moments of its own.
            true => thread.release(&mut Release::default()),
            false => state.barrier(thread),
        }
        state.scheduler.progress();
        let closure = state.closure()?;
        let marks = closure.commands.entry(thread.number()).or_default();
        marks.push((thread.moment(), mark));
        closure.ticks += 1;
        Some(closure.ticks)
    })?
}

//! A host synchronises in ways that we cannot see, so what it does all by itself is not reported.

use racewatch_events::{Report, Stack};

use crate::sys::host;

/// Whether no instrumented code has a part in the finding.
pub fn is_alone_in(report: &Report) -> bool {
    let is_hosts = |stack: &Stack| stack.frames.iter().all(|&pc| host::owns(pc));
    host::is_one()
        && match report {
            Report::Race(race) => is_hosts(&race.current.stack) && is_hosts(&race.previous.stack),
            Report::LockCycle(cycle) => cycle.steps.iter().all(|it| is_hosts(&it.wanted_at)),
            Report::LockMisuse(misuse) => is_hosts(&misuse.stack),
            Report::Lapse(lapse) => is_hosts(&lapse.stack),
        }
}

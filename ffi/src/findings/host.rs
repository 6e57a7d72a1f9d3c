//! A host synchronises in ways that we cannot see, so what it does all by itself is not reported.

use racewatch_events::{Memory, Race, Report, Stack};

use crate::sys::host;

fn is_hosts(stack: &Stack) -> bool {
    stack
        .frames
        .iter()
        .all(|&pc| host::is_instrumented(pc) == Some(false))
}

/// A cut stack may have lost an extension's frames. Then it goes by whose the memory is.
fn is_hosts_race(race: &Race) -> bool {
    let stacks = [&race.current.stack, &race.previous.stack];
    let is_extensions = || match &race.memory {
        Memory::Heap { stack, .. }
        | Memory::Object {
            opened: Some((_, stack)),
            ..
        } => !is_hosts(stack),
        _ => host::is_instrumented(race.address) == Some(true),
    };
    stacks.into_iter().all(is_hosts) && !(stacks.iter().any(|it| it.cut) && is_extensions())
}

/// Whether no instrumented code has a part in the finding.
pub fn is_alone_in(report: &Report) -> bool {
    host::is_one()
        && match report {
            Report::Race(race) => is_hosts_race(race),
            Report::LockCycle(cycle) => cycle.steps.iter().all(|it| is_hosts(&it.wanted_at)),
            Report::LockMisuse(misuse) => is_hosts(&misuse.stack),
            Report::Lapse(lapse) => is_hosts(&lapse.stack),
        }
}

//! Threads that have ended, and that nobody has joined or detached by the exit.

use std::collections::BTreeMap;

use racewatch_events::{Lapse, LapseKind, Report, ThreadNumber};

use crate::runtime::context::Inside;

/// Makes one report for each place that has spawned some of `leaked`.
pub fn report(inside: Inside, leaked: Vec<ThreadNumber>) {
    let mut places = BTreeMap::<_, Lapse>::new();
    for thread in leaked {
        let threads = inside.detector.describe_threads([thread].into_iter());
        let own = threads.iter().find(|it| it.number == thread);
        let Some((_, stack)) = own.and_then(|own| own.spawned.clone()) else {
            continue;
        };
        let first = places.entry(stack.frames.clone()).or_insert(Lapse {
            kind: LapseKind::ThreadLeak,
            thread,
            stack,
            number: 0,
            threads,
        });
        first.number += 1;
    }
    let leaks = places.into_values().map(Report::Lapse).collect();
    super::submit(inside, super::sift(inside, leaks));
}

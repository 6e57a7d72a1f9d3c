//! What a world knows if it is a closure's.

use std::collections::BTreeMap;

use racewatch_abi::harness::{NO_COMMAND, Side};
use racewatch_events::{RawStuck, ThreadNumber};
use racewatch_report::Finding;
use racewatch_rt::{Moment, Release};

use super::deaths::Deaths;
use super::leaks::Blocks;

#[derive(Default)]
pub struct Closure {
    /// What the body has returned.
    pub status: Option<u32>,
    /// All that its threads have done.
    pub past: Release,
    pub stuck: Option<RawStuck>,
    pub deaths: Deaths,
    /// If leaks are looked for.
    pub blocks: Option<Blocks>,
    /// The thread of the body, once that has returned.
    pub first: ThreadNumber,
    pub is_expected_to_fail: bool,
    pub has_no_grace: bool,
    /// Whether its threads must not stay blocked once it has returned.
    pub awaits_threads: bool,
    /// Whether deadlocked threads wait on outside the schedule.
    pub frees: bool,
    pub(super) stale_commands: bool,
    /// The first, with the accesses of a race.
    pub(super) finding: Option<(Finding, [Side; 2])>,
    /// From which moment on each thread runs which command.
    pub(super) commands: BTreeMap<ThreadNumber, Vec<(Moment, u64)>>,
    pub(super) ticks: u64,
}

impl Closure {
    pub(super) fn side(&self, thread: ThreadNumber, moment: Option<Moment>) -> Side {
        let mut marks = self.commands.get(&thread).into_iter().flatten();
        let mark = marks.rfind(|(since, _)| Some(*since) <= moment);
        Side {
            thread,
            command: mark.map_or(NO_COMMAND, |mark| mark.1),
        }
    }
}

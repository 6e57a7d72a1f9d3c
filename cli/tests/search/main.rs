//! The schedule search from end to end.

#[macro_use]
extern crate racewatch_testing;
use racewatch_testing::main;

mod c;
mod cargo;
mod orderings;
// Both are shared with other tests, which use more of them.
#[allow(dead_code)]
#[path = "../cargo/project.rs"]
mod project;
mod snapshots;
#[allow(dead_code)]
#[path = "../c/subject.rs"]
mod subject;
mod suites;
mod tasks;
mod timing;
mod waits;

use project::Outcome;

/// The command that a report offers.
#[track_caller]
fn replay_command(outcome: &Outcome) -> &str {
    let line = outcome
        .stderr
        .lines()
        .find(|line| line.contains("--replay"));
    line.expect(&outcome.stderr).trim()
}

/// The lines of a report's story.
fn story(outcome: &Outcome) -> Vec<&str> {
    let lines = outcome.stderr.lines();
    let story = lines.skip_while(|line| !line.starts_with("  the schedule"));
    story.take_while(|line| !line.is_empty()).collect()
}

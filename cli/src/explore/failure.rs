//! Reports a schedule that has failed.

use super::addresses;
use super::flags::Plan;
use super::runs::{Ran, Verdict};
use super::subject::Subject;
use racewatch_report::Finding;
use racewatch_report::search::{self, Schedule};
use racewatch_sched::Token;

const UNSCHEDULED: &str = "a thread was blocked in the kernel or took no steps, and so ran beside \
                           the others: a replay may differ";
const CUT: &str =
    "the story is cut: its later steps were too large to record. The token replays them all";

/// What follows the place of a failed check, in GoogleTest and in Catch2.
const CHECKS: [&str; 2] = [": Failure", ": FAILED:"];

/// The lines of the run's findings file, with its schedule and the `note`.
pub fn findings(
    plan: &Plan,
    subject: &Subject,
    token: &Token,
    ran: &Ran,
    note: Option<&str>,
) -> String {
    let notes = [
        token.rules.is_randomised.then_some(addresses::WARNING),
        ran.unscheduled.then_some(UNSCHEDULED),
        ran.is_story_cut.then_some(CUT),
        note,
    ];
    let token = token.pinned(&ran.trace).to_string();
    let schedule = Schedule {
        command: plan.replay_command(&token),
        notes: notes.into_iter().flatten().map(str::to_owned).collect(),
        ..Schedule::new(&ran.events, token)
    };
    let failure = Finding::of_failure(
        &subject.program,
        &subject.title(),
        &message(ran),
        &ran.events,
    );
    search::attach(&ran.findings, schedule, failure)
}

/// The first panic or failed assertion that the program has printed, or else how it has ended.
fn message(ran: &Ran) -> String {
    let output = ran.output.concat();
    let output = String::from_utf8_lossy(&output);
    let mut lines = output.lines();
    while let Some(line) = lines.next() {
        if let Some((_, place)) = line.split_once(" panicked at ") {
            return format!("panicked at {place} {}", lines.next().unwrap_or_default());
        } else if let Some(start) = line.find("Assertion `") {
            return line[start..].to_owned();
        } else if let Some(place) = CHECKS.iter().find_map(|end| line.strip_suffix(end)) {
            let text = lines.next().unwrap_or_default().trim();
            return format!("the check at {place}: {text}");
        }
    }
    match ran.verdict {
        Verdict::Deadlock => "deadlock".to_owned(),
        Verdict::NoProgress => "no progress within the step limit".to_owned(),
        _ => ran.status.to_string(),
    }
}

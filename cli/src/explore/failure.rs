//! Reports a schedule that has failed.

use super::addresses;
use super::runs::{Ran, Verdict};
use super::task::Task;
use racewatch_report::Finding;
use racewatch_report::search::{self, Remedy, Schedule};
use racewatch_sched::{HoldUp, Token};
use std::os::unix::process::ExitStatusExt;

const UNSCHEDULED: &str = "a thread was blocked in the kernel or took no steps, and so ran beside \
                           the others: a replay may differ";
const HANG: &str = "it made no progress while it waited for the kernel, a child process or input. \
                    If that may take so long, raise --hang-after";
const CUT: &str =
    "the story is cut: its later steps were too large to record. The token replays them all";

const PANIC: &str = " panicked at ";
/// What follows the place of a failed check, in GoogleTest and in Catch2.
const CHECKS: [&str; 2] = [": Failure", ": FAILED:"];

/// The lines of the run's findings file, with its schedule and the `note`.
pub fn findings(
    Task { plan, subject, .. }: &Task,
    token: &Token,
    ran: &Ran,
    note: Option<&str>,
    remedies: Vec<Remedy>,
) -> String {
    let notes = [
        token.rules.is_randomised.then_some(addresses::WARNING),
        ran.unscheduled.then_some(UNSCHEDULED),
        (ran.verdict == Verdict::Hang).then_some(HANG),
        ran.is_story_cut.then_some(CUT),
        note,
    ];
    let token = token.pinned(&ran.trace).to_string();
    let schedule = Schedule {
        command: plan.replay_command(&token),
        notes: notes.into_iter().flatten().map(str::to_owned).collect(),
        remedies,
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

/// Whether it may have failed only because a watchdog's time ran out. After a hold-up, a failure
/// counts if it is no assertion's, or is known to have come once the program had got over that.
pub fn is_watchdogs(ran: &Ran) -> bool {
    let (stage, printed) = ran.hold_up;
    let (before, after) = ran.output[0].split_at(ran.output[0].len().min(printed as usize));
    let has = |output: &[u8], signs: &[&str]| {
        let output = String::from_utf8_lossy(output);
        signs.iter().any(|sign| output.contains(sign))
    };
    let signal = ran.status.signal();
    match (stage, ran.verdict) {
        (HoldUp::None, _) | (_, Verdict::Passed | Verdict::Killed) => false,
        (HoldUp::Fatal, _) => true,
        _ if has(before, &CHECKS) => true,
        (HoldUp::Lasts, _) if has(after, &CHECKS) => true,
        (HoldUp::Lasts, Verdict::Failed(_)) => signal.is_none_or(|it| it == libc::SIGABRT),
        (HoldUp::Over, Verdict::Failed(_)) => {
            signal.is_none() && !has(after, &CHECKS) && !has(&ran.output.concat(), &[PANIC])
        }
        _ => false,
    }
}

/// The first panic or failed assertion that the program has printed, or else how it has ended.
pub fn message(ran: &Ran) -> String {
    let output = ran.output.concat();
    let output = String::from_utf8_lossy(&output);
    let mut lines = output.lines();
    while let Some(line) = lines.next() {
        if let Some((_, place)) = line.split_once(PANIC) {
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
        Verdict::Hang => "it hangs".to_owned(),
        _ => ran.status.to_string(),
    }
}

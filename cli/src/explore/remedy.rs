//! The replays of a program that prove the cause of its failure.

use super::brief;
use super::orderings::Orderings;
use super::runs::{Ran, Verdict};
use super::task::Task;
use anyhow::Result;
use racewatch_abi::reorder::Change;
use racewatch_report::ordering::Site;
use racewatch_report::search::proof::{self, SCHEDULES, Symptoms};
use racewatch_report::search::{Remedy, Schedule};
use racewatch_sched::Token;
use racewatch_sched::driver::Conclusion;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// The most time for all replays.
const PATIENCE: Duration = Duration::from_secs(15);

/// The smallest remedies for the schedule of `token`, which has failed in `ran`.
pub fn find(task: &Task, token: &Token, ran: &Ran) -> Result<Vec<Remedy>> {
    let symptoms = Symptoms {
        has_stale_read: Schedule::new(&ran.events, String::new()).stale_reads > 0,
        is_finding: ran.verdict == Verdict::Finding,
    };
    if !symptoms.may_have_remedy() {
        return Ok(Vec::new());
    }
    let reached = NamedTempFile::new_in(task.member.directory())?;
    let mut orderings = task.plan.orderings.clone();
    orderings
        .names
        .get_or_insert_with(|| task.member.directory().to_owned());
    let replays = Replays {
        task,
        token: token.pinned(&ran.trace),
        orderings,
        deadline: Instant::now() + PATIENCE,
    };
    let mut listing = replays.orderings.with(&[])?;
    listing.reached = Some(reached.path().to_owned());
    // Naming the stacks for the first time can take so long that a thread loses its turn.
    let fails = || anyhow::Ok(replays.replay(listing.clone())? == ran.verdict);
    if !fails()? && !fails()? {
        return Ok(Vec::new());
    }
    proof::remedies(&replays, &Site::reached(reached.path()), symptoms)
}

struct Replays<'a> {
    task: &'a Task<'a>,
    token: Token,
    orderings: Orderings,
    deadline: Instant,
}

impl Replays<'_> {
    fn replay(&self, orderings: Orderings) -> Result<Verdict> {
        if Instant::now() >= self.deadline {
            return Ok(Verdict::Killed);
        }
        Ok(brief::run(&self.task.with(orderings), &self.token, self.deadline)?.verdict)
    }
}

impl proof::Replays for Replays<'_> {
    type Error = anyhow::Error;

    fn deadline(&self) -> Instant {
        self.deadline
    }

    fn passes(&self, changes: &[Change]) -> Result<bool> {
        Ok(self.replay(self.orderings.with(changes)?)? == Verdict::Passed)
    }

    fn lasts(&self, changes: &[Change], time: Duration) -> Result<bool> {
        let task = self.task.with(self.orderings.with(changes)?);
        let conclusion = brief::search(&task, self.token.rules, SCHEDULES, time)?;
        Ok(!matches!(
            conclusion,
            Conclusion::Failed(..) | Conclusion::FailedOnce(..)
        ))
    }
}

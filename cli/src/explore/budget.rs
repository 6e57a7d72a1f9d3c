//! `--budget`: one time for the whole run.
//!
//! Nobody knows the tests beforehand, so the user's command runs in rounds. In the first, each test
//! gets one schedule, if that takes little of the time. In each later one, those that can use more share the time that is left.

use super::tally::{Cut, Outcome, Tally};
use crate::session::Member;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::hash::Hasher;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

/// The files of the session. The first is made when the first search begins, after the build.
const START: &str = "budget-start";
const ROUND: &str = "budget-round";
/// It has a byte for each test that has taken its part in this round.
const TAKEN: &str = "budget-taken";
/// No round is begun for less than one part in so many of the budget.
const CRUMBS: u32 = 10;
/// In the first round a test may take one part in so many of what is left, so that stress tests
/// leave time for those behind them. It may take this long in any case.
const GLANCES: u32 = 100;
const GLANCE: Duration = Duration::from_millis(250);

#[derive(Default, Deserialize, Serialize)]
struct Round<T> {
    number: u64,
    /// That of the rounds before.
    tally: T,
}

pub enum Share {
    Part(Part),
    /// An earlier round has done all that there is to do, or there is no time for more.
    Done,
    /// There is no time for even a first schedule.
    Spent,
}

#[derive(Clone, Copy)]
pub struct Part {
    pub round: u64,
    pub time: Duration,
    /// The schedules of earlier rounds.
    pub done: u64,
}

fn left(directory: &Path, budget: Duration) -> Result<Duration> {
    let start = File::options()
        .create(true)
        .append(true)
        .open(directory.join(START))?;
    let used = start.metadata()?.modified()?.elapsed().unwrap_or_default();
    Ok(budget.saturating_sub(used))
}

/// Takes the share of the test that `key` names.
pub fn take(member: &Member, budget: Duration, key: &str) -> Result<Share> {
    let directory = member.directory();
    let Round::<Tally> { number, tally } = match fs::read(directory.join(ROUND)) {
        Ok(bytes) => serde_json::from_slice(&bytes)?,
        Err(_) => Round::default(),
    };
    let left = left(directory, budget)?;
    let done = match tally.0.get(key) {
        None if left.is_zero() => return Ok(Share::Spent),
        None => 0,
        Some(&(_, Outcome::Cut(done, Cut::Budget))) if !left.is_zero() => done,
        Some(_) => return Ok(Share::Done),
    };
    let mut taken = File::options()
        .create(true)
        .append(true)
        .open(directory.join(TAKEN))?;
    let sharers = (tally.open() as u64).saturating_sub(taken.metadata()?.len());
    taken.write_all(b".")?;
    Ok(Share::Part(Part {
        round: number,
        time: match number {
            0 => (left / GLANCES).max(GLANCE).min(left),
            _ => left.div_f64(sharers.max(1) as f64),
        },
        done,
    }))
}

/// Prepares the round of that `number`, if it is worth running, and gives the time that is left.
pub fn begin_round(
    directory: &Path,
    budget: Duration,
    number: u64,
    tally: &Tally,
) -> Result<Option<Duration>> {
    let left = left(directory, budget)?;
    if tally.open() == 0 || left <= budget / CRUMBS {
        return Ok(None);
    }
    fs::write(
        directory.join(ROUND),
        serde_json::to_vec(&Round { number, tally })?,
    )?;
    File::create(directory.join(TAKEN))?;
    Ok(Some(left))
}

/// Runs a program as a whole in the first round that asks for it. The later ones get its output and
/// its status again, for its runner.
pub fn run_once(member: &Member, key: &str, mut command: Command) -> Result<ExitStatus> {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(key.as_bytes());
    let file = |part| {
        member
            .directory()
            .join(format!("whole-{:x}.{part}", hasher.finish()))
    };
    let [stdout, stderr, status] = ["stdout", "stderr", "status"].map(file);
    if !status.exists() {
        command
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?);
        fs::write(&status, command.status()?.into_raw().to_string())?;
    }
    io::stdout().write_all(&fs::read(stdout)?)?;
    io::stdout().flush()?;
    io::stderr().write_all(&fs::read(stderr)?)?;
    Ok(ExitStatus::from_raw(fs::read_to_string(status)?.parse()?))
}

//! The tests that a search has met, with all that it takes to search each again with other orderings.

use super::runs::{Ran, Verdict};
use super::subject::Subject;
use super::tally::{Cut, Once, Outcome};
use super::task::Task;
use super::{Kind, Plan, Program, addresses, brief, failure};
use crate::session::Member;
use crate::signals::Signals;
use anyhow::Result;
use racewatch_abi::options::{self, Options};
use racewatch_abi::reorder::Change;
use racewatch_report::Collector;
use racewatch_report::ordering::Site;
use racewatch_sched::driver::{Conclusion, Limit};
use racewatch_sched::journal::Wishes;
use racewatch_sched::{Coverage, Rules, Token};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

const ENTRY: &str = "test";
const REACHED: &str = "reached";
/// A test's own search gets at least so many times the time that it took unchanged.
const SLOWDOWN: u32 = 5;

/// One test.
#[derive(Deserialize, Serialize)]
pub struct Entry {
    subject: Subject,
    /// The program, after the user's target runner if there is one.
    words: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    folder: OsString,
    /// What has come of it with no ordering changed.
    outcome: Outcome,
    pub time: Duration,
    #[serde(skip)]
    pub reached: Vec<Site>,
}

/// What a test makes of a change.
pub enum Fate {
    /// With the report's headline, and its token if it has one.
    Fails(String, Option<String>),
    /// All the schedules that it has.
    Covered,
    Passes,
    /// It has passed as far as it got in its time.
    Cut,
    /// The schedule fails without the change too, or only now and then.
    FailsAnyway,
}

fn file(roster: &Path, key: &str, extension: &str) -> PathBuf {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(key.as_bytes());
    roster.join(format!("{:x}.{extension}", hasher.finish()))
}

/// Has the task's runs list their orderings, if there is a roster.
pub(super) fn begin(task: &mut Task) {
    let (key, orderings) = (task.key(), &mut task.plan.orderings);
    if let Some(roster) = &orderings.roster {
        orderings.reached = Some(file(roster, &key, REACHED));
    }
}

/// What a test's own search is to heed. For the roster it gets the time that it needs.
pub(super) fn wishes(plan: &Plan) -> Wishes {
    let time_limit = plan.wishes.time_limit;
    Wishes {
        time_limit: time_limit.filter(|_| plan.orderings.roster.is_none()),
        ..plan.wishes.clone()
    }
}

pub(super) fn enter(task: &Task, outcome: Outcome) -> Result<()> {
    let Some(roster) = &task.plan.orderings.roster else {
        return Ok(());
    };
    let command = (task.program.command)();
    let mut variables = BTreeMap::from_iter(env::vars_os());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => variables.insert(name.into(), value.into()),
            None => variables.remove(name),
        };
    }
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let entry = Entry {
        subject: task.subject.clone(),
        words: words.map(OsStr::to_owned).collect(),
        variables: variables.into_iter().collect(),
        folder: env::current_dir()?.into(),
        outcome,
        time: task.started.elapsed(),
        reached: Vec::new(),
    };
    Ok(fs::write(
        file(roster, &task.key(), ENTRY),
        serde_json::to_vec(&entry)?,
    )?)
}

/// Its tests, the quickest first.
pub fn read(roster: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for file in fs::read_dir(roster)? {
        let path = file?.path();
        if path.extension() == Some(ENTRY.as_ref()) {
            entries.push(Entry {
                reached: Site::reached(&path.with_extension(REACHED)),
                ..serde_json::from_slice(&fs::read(&path)?)?
            });
        }
    }
    entries.sort_by_key(|entry| entry.time);
    Ok(entries)
}

/// How tests are searched again.
pub struct Again<'a> {
    pub member: Member,
    pub plan: &'a Plan,
    /// They are blocked, which the tests must not inherit.
    pub signals: &'a Signals,
}

impl Entry {
    pub fn name(&self) -> String {
        self.subject.name()
    }

    /// Otherwise it runs once.
    pub fn is_searched(&self) -> bool {
        !matches!(self.outcome, Outcome::Once(why) if why != Once::SearchesItself)
    }

    /// Whether its one run is all that it can do.
    pub fn is_sequential(&self) -> bool {
        self.outcome == Outcome::Once(Once::Sequential)
    }

    /// Whether the budget has kept us from seeing what it reaches.
    pub fn is_unknown(&self) -> bool {
        self.outcome == Outcome::Cut(0, Cut::Budget)
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let variable = self.variables.iter().find(|it| it.0 == name);
        variable.map(|(_, value)| value.as_os_str())
    }

    /// Searches it with `change`, for one of so many `parts` of its schedules and its time.
    pub fn search(
        &self,
        again: &Again,
        change: &Change,
        parts: u32,
        left: Duration,
    ) -> Result<Fate> {
        let command = || {
            let mut command = Command::new(&self.words[0]);
            command.args(&self.words[1..]).current_dir(&self.folder);
            command.env_clear().envs(self.variables.iter().cloned());
            again.signals.prepare(&mut command);
            command
        };
        let program = Program {
            name: &self.subject.program,
            path: self.words[0].as_ref(),
            command: &command,
            arguments: &self.subject.arguments,
            kind: Kind::Plain,
        };
        let own = self.variable(options::VARIABLE).unwrap_or_default();
        let unchanged = again
            .plan
            .orderings
            .after(own.to_string_lossy().into_owned());
        let task = Task::new(&again.member, again.plan, &program, &self.subject);
        let mut task = task.with(unchanged.with(std::slice::from_ref(change))?);
        let wishes = &mut task.plan.wishes;
        // A test with a search of its own heeds these.
        wishes.schedules = wishes.schedules.map(|all| all.div_ceil(parts.into()));
        let least = match self.outcome {
            Outcome::Once(Once::SearchesItself) => self.time * SLOWDOWN,
            _ => Duration::ZERO,
        };
        let all = (wishes.time_limit).map(|all| Duration::from_millis(all).max(least));
        let time = all.map_or(left, |all| left.min(all / parts));
        wishes.time_limit = Some(time.as_millis() as u64);
        let schedules = wishes.schedules.unwrap_or(u64::MAX);
        let rules = Rules {
            subject: self.subject.identity(),
            is_randomised: addresses::arrange(false),
            ..task.plan.rules
        };
        Ok(match brief::search(&task, rules, schedules, time)? {
            Conclusion::FailedOnce(_, ran) if ran.verdict != Verdict::Finding => Fate::FailsAnyway,
            Conclusion::Failed(token, ran) | Conclusion::FailedOnce(token, ran) => {
                let control = control(&task.with(unchanged.with(&[])?), &token.pinned(&ran.trace))?;
                match control.verdict {
                    _ if control.has_failed() => Fate::FailsAnyway,
                    Verdict::Killed if control.trace.steps <= ran.trace.steps => Fate::Cut,
                    _ => fate_of(
                        &failure::findings(&task, &token, &ran, None, Vec::new()),
                        &ran,
                    ),
                }
            }
            Conclusion::Final(ran) if ran.broken => anyhow::bail!(
                "the detector gave up in {}: {}",
                self.subject.title(),
                String::from_utf8_lossy(&ran.output[1])
            ),
            Conclusion::Final(ran) => match (ran.verdict, ran.covers) {
                // A test that asks for coverage fails when its time runs out.
                (Verdict::Failed(_), Some(false)) => Fate::Cut,
                _ if ran.has_failed() => fate_of(&ran.findings, &ran),
                (_, Some(true)) => Fate::Covered,
                _ => Fate::Passes,
            },
            Conclusion::Exhausted(_, Coverage::All) => Fate::Covered,
            Conclusion::TimedOut | Conclusion::Passed(_, Limit::Time) => Fate::Cut,
            _ => Fate::Passes,
        })
    }
}

/// Runs the schedule, for about the time that it took to find.
fn control(task: &Task, token: &Token) -> Result<Ran> {
    let deadline = Instant::now() + task.started.elapsed() + Duration::from_millis(250);
    brief::run(task, token, deadline)
}

fn fate_of(findings: &str, ran: &Ran) -> Fate {
    let mut collector = Collector::new(&Options::default());
    findings
        .lines()
        .for_each(|line| drop(collector.add_line(line)));
    match collector.document(0).findings.into_iter().next() {
        Some(first) => Fate::Fails(first.title, first.schedule.map(|it| it.token)),
        None => Fate::Fails(failure::message(ran), None),
    }
}

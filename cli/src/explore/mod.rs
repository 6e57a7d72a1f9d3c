//! `--explore` and `--replay`: runs a program again and again, each time under another schedule.
//!
//! This is the target runner's part, and that of a program which a test runner has started.

mod addresses;
mod brief;
pub mod budget;
mod cases;
mod failure;
pub mod flags;
mod hang;
mod orderings;
mod remedy;
mod replay;
pub mod roster;
mod runs;
mod search;
mod settings;
mod snapshot;
mod subject;
pub mod tally;
mod task;
mod trial;

use crate::processes::exit_code;
use crate::session::{Event, Member};
pub use addresses::WARNING as RANDOMISED;
use anyhow::Result;
pub use flags::Plan;
use racewatch_abi::harness::REPLAY_VARIABLE;
use racewatch_sched::Token;
use racewatch_sched::journal::SEARCHER_VARIABLE;
use serde::{Deserialize, Serialize};
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitStatus};
use subject::Subject;
use tally::{Once, Outcome};
use task::Task;

/// This file of the session says that its script has turned out to be a runner.
const IS_RUNNER: &str = "is-runner";

/// What the runner has been given to run.
pub struct Program<'a> {
    pub name: &'a str,
    pub path: &'a Path,
    /// Makes its command, as yet without arguments.
    pub command: &'a (dyn Fn() -> Command + Sync),
    pub arguments: &'a [OsString],
    pub kind: Kind,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Kind {
    Plain,
    /// It is not checked itself. If it starts several programs that are, it is a runner.
    Script,
    /// Such as Python. It is searched for its libraries' sake. If it starts a program that is checked,
    /// it is a runner.
    Host,
    /// Such as ctest. Each program that it starts is searched by itself.
    Runner,
    /// One of those.
    Started,
    Tests,
    /// A test program whose arguments select this one test.
    OneTest(String),
    Doctests,
}

impl Program<'_> {
    /// Runs it without a search, on our own input and output.
    fn run(&self, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<i32> {
        let mut command = (self.command)();
        let status = prepare(&mut command).args(self.arguments).status()?;
        Ok(self.code(status))
    }

    fn code(&self, status: ExitStatus) -> i32 {
        match self.kind {
            Kind::Started => crate::signals::end_as(status),
            _ => exit_code(status),
        }
    }

    /// Runs it once, and has each checked program that it starts come to us.
    fn delegate(&self, member: &Member) -> Result<i32> {
        let searcher = env::current_exe()?;
        let _offer = member.offer_search(&searcher)?;
        let mut command = (self.command)();
        let mut arguments = self.arguments.to_vec();
        if self.name == "meson" && arguments.first().is_some_and(|word| word == "test") {
            // Its 30 s are for one run. The user's own factor comes later, and wins.
            arguments.insert(1, "--timeout-multiplier=0".into());
        }
        command.args(arguments).env(SEARCHER_VARIABLE, searcher);
        Ok(exit_code(command.status()?))
    }

    /// Its tests, if they can be run one by one.
    fn parts(&self) -> Result<Option<Vec<Subject>>> {
        match &self.kind {
            Kind::OneTest(test) => Ok(Some(vec![self.test(test, self.arguments.to_vec())])),
            Kind::Tests => cases::of_libtest(self),
            Kind::Plain | Kind::Started => cases::of_framework(self),
            _ => Ok(None),
        }
    }
}

/// Searches the program, or each of its tests, and returns the exit status.
pub fn main(member: &Member, plan: &Plan, program: &Program) -> Result<i32> {
    if let Some(token) = &plan.replay {
        return replay(member, plan, program, &token.parse()?);
    }
    let whole = program.whole();
    let task = |subject| Task::new(member, plan, program, subject);
    match program.kind {
        Kind::Runner => return program.delegate(member),
        Kind::Script | Kind::Host if member.directory().join(IS_RUNNER).exists() => {
            return program.delegate(member);
        }
        Kind::Doctests => {
            task(&whole).count(Outcome::Once(Once::Doctest))?;
            // Only rustdoc knows whether one should panic.
            return program.run(|it| it);
        }
        _ => {}
    }
    let Some(parts) = program.parts()? else {
        if let Some(code) = search::search(task(&whole))? {
            return Ok(code);
        }
        File::create(member.directory().join(IS_RUNNER))?;
        return program.delegate(member);
    };
    let mut code = 0;
    for part in &parts {
        code = code.max(search::search(task(part))?.unwrap_or(0));
    }
    match program.kind {
        // For the output and the files that its user expects of it.
        Kind::Plain | Kind::Started if code == 0 && plan.budget.is_none() => program.run(|it| it),
        Kind::Plain | Kind::Started if code == 0 => {
            let mut command = (program.command)();
            command.args(program.arguments);
            Ok(program.code(budget::run_once(member, &task(&whole).key(), command)?))
        }
        _ => Ok(code),
    }
}

fn replay(member: &Member, plan: &Plan, program: &Program, token: &Token) -> Result<i32> {
    let wanted = token.rules.subject;
    match program.kind {
        Kind::Doctests => return Ok(0),
        _ if token.rules.in_process => {
            member.send(&Event::Searched(None))?;
            return program.run(|it| it.env(REPLAY_VARIABLE, token.to_string()));
        }
        Kind::Script | Kind::Host | Kind::Runner if wanted != 0 => return program.delegate(member),
        _ => {}
    }
    let subjects = match wanted {
        0 if program.kind == Kind::Plain => None,
        _ => program.parts()?,
    };
    let subjects = subjects.unwrap_or_else(|| vec![program.whole()]);
    match subjects.iter().find(|subject| subject.answers_to(wanted)) {
        Some(subject) => replay::replay(Task::new(member, plan, program, subject), token),
        None if program.kind == Kind::Started => program.run(|it| it),
        None => Ok(0),
    }
}

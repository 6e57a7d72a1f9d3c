//! One subject with all that its search or its replay needs, and what both tell of it.

use super::orderings::Orderings;
use super::runs::Ran;
use super::subject::Subject;
use super::tally::{Once, Outcome, Remark};
use super::{Kind, Plan, Program, failure, remedy, roster};
use crate::processes::exit_code;
use crate::session::{Event, Member};
use crate::signals;
use crate::toolchain::locate;
use anyhow::{Result, bail};
use racewatch_abi::options::Options;
use racewatch_report::Collector;
use racewatch_sched::Token;
use std::fs::File;
use std::io::{self, Write};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

pub struct Task<'a> {
    pub member: &'a Member,
    /// With the subject's own settings.
    pub plan: Plan,
    pub program: &'a Program<'a>,
    pub subject: &'a Subject,
    pub started: Instant,
}

impl<'a> Task<'a> {
    pub fn new(
        member: &'a Member,
        plan: &Plan,
        program: &'a Program,
        subject: &'a Subject,
    ) -> Self {
        let mut task = Self {
            member,
            plan: plan.for_test(&subject.program, &subject.name()),
            program,
            subject,
            started: Instant::now(),
        };
        roster::begin(&mut task);
        task
    }

    /// The same, whose runs do something else with their orderings.
    pub fn with(&self, orderings: Orderings) -> Self {
        let mut plan = self.plan.clone();
        plan.orderings = orderings;
        Self { plan, ..*self }
    }

    pub fn command(&self) -> Command {
        let mut command = (self.program.command)();
        command.args(&self.subject.arguments);
        self.plan.orderings.prepare(&mut command);
        // Instrumented code takes seconds to print one, and takes steps as it does.
        command.env("RUST_BACKTRACE", "0");
        if self.subject.test.is_some() {
            // The harness's own thread then waits without a timeout.
            command.env("RUST_TEST_THREADS", "1");
            // All shards but one would have nothing to run.
            command.env_remove("GTEST_TOTAL_SHARDS");
            command.env_remove("GTEST_SHARD_INDEX");
        }
        command
    }

    /// Whether a test runner or a script counts on the subject's own input, output and status.
    pub fn is_attended(&self) -> bool {
        self.program.kind == Kind::Started && self.subject.test.is_none()
    }

    /// Whether the command starts a program of ours, with no script or runner around it.
    pub fn is_direct(&self) -> bool {
        let command = (self.program.command)();
        !matches!(self.program.kind, Kind::Script | Kind::Host)
            && locate(command.get_program()).is_some_and(|path| path == self.program.path)
    }

    /// Runs it without a search, on our own input and output.
    pub fn run_plainly(&self) -> Result<i32> {
        let status = self.command().status()?;
        Ok(match self.is_attended() {
            true => signals::end_as(status),
            false => exit_code(status),
        })
    }

    /// Tells it from all others of the command.
    pub fn key(&self) -> String {
        let folder = env::current_dir().unwrap_or_default();
        format!("{:?}", (folder, self.program.path, &self.subject.arguments))
    }

    pub fn count(&self, outcome: Outcome) -> Result<()> {
        roster::enter(self, outcome)?;
        let (key, name) = (self.key(), self.subject.name());
        self.member.send(&Event::Concluded { key, name, outcome })
    }

    pub fn remark(&self, remark: Remark) -> Result<()> {
        self.member.send(&Event::Remarked(remark, self.key()))
    }

    pub fn say(&self, is_bad: bool, text: &str) -> Result<()> {
        let text = format!("{}: {text}", self.subject.name());
        self.member.send(&Event::Searched(Some((is_bad, text))))
    }

    pub fn ran_once(&self, why: Once) -> Result<()> {
        self.say(false, &format!("1 schedule, as {}", why.text()))?;
        self.count(Outcome::Once(why))
    }

    /// Passes lines of a run's findings file on to the command.
    pub fn forward(&self, lines: &str) -> Result<()> {
        let mut findings = File::options().append(true).open(self.member.findings())?;
        Ok(findings.write_all(lines.as_bytes())?)
    }

    pub fn report(&self, token: &Token, ran: &Ran, note: Option<&str>) -> Result<i32> {
        ran.show_output()?;
        let remedies = remedy::find(self, token, ran)?;
        let lines = failure::findings(self, token, ran, note, remedies);
        self.forward(&lines)?;
        if matches!(self.program.kind, Kind::Started | Kind::OneTest(_)) {
            // The test's runner keeps a log of it.
            let mut collector = Collector::new(&Options::default());
            for text in lines.lines().flat_map(|line| collector.add_line(line)) {
                io::stderr().write_all(text.unwrap_or_default().as_bytes())?;
            }
        }
        Ok(ran.failure_code())
    }

    /// Ends the whole command, with our own status and not the one that cargo would make of it.
    pub fn give_up(&self, message: String) -> Result<i32> {
        self.member.send(&Event::Failure { message })?;
        thread::sleep(Duration::from_secs(10));
        bail!("the search has ended")
    }

    /// Gives the result of a run that was not ours to schedule.
    pub fn pass_on(&self, ran: &Ran) -> Result<i32> {
        ran.show_output()?;
        self.forward(&ran.findings)?;
        if !ran.joined && !ran.broken {
            let title = self.subject.title();
            return self.give_up(format!(
                "{title} cannot be searched: this racewatch did not build it"
            ));
        }
        if ran.searches_itself {
            self.say(ran.has_failed(), "once, as it has a search of its own")?;
        }
        self.count(match ran.has_failed() {
            true => Outcome::Failed,
            false => Outcome::Once(Once::SearchesItself),
        })?;
        Ok(exit_code(ran.status))
    }
}

//! Runs a subject's schedules for the driver, and judges them by its first run.

use super::Kind;
use super::runs::{End, Ran, Runner, Verdict, is_input_repeatable};
use super::tally::Once;
use super::task::Task;
use anyhow::Result;
use racewatch_abi::harness::REPLAY_VARIABLE;
use racewatch_sched::Token;
use racewatch_sched::driver::{self, Purpose};
use racewatch_sched::journal::Job;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Instant;

/// How often a failure is run for its story, where the addresses differ each time.
const RANDOMISED_TELLINGS: u32 = 50;

/// What a subject's first run has shown.
#[derive(Clone, Copy)]
pub struct First {
    pub status: ExitStatus,
    pub steps: u64,
    /// The status is an error, and may be what the test's runner expects or takes for a skip. So
    /// only a schedule that ends otherwise shows a bug.
    pub is_excused: bool,
}

/// One job of a search.
pub struct Trial<'a> {
    pub task: &'a Task<'a>,
    pub runner: Runner,
    pub first: &'a OnceLock<First>,
}

impl driver::Subject for Trial<'_> {
    type Ran = Ran;
    type Error = anyhow::Error;

    fn run(&self, token: &Token, purpose: Purpose, deadline: Option<Instant>) -> Result<Ran> {
        match purpose {
            Purpose::Replay => {
                let mut command = self.task.command();
                // For a debugger that starts the program more than once.
                command.env(REPLAY_VARIABLE, token.to_string());
                self.runner.follow(&mut command, &self.job(token, purpose))
            }
            Purpose::Search if self.first.get().is_none() => self.run_first(token, deadline),
            Purpose::Tell if token.rules.is_randomised => {
                for _ in 1..RANDOMISED_TELLINGS {
                    let ran = self.run_held(token, purpose, deadline)?;
                    if ran.has_failed() {
                        return Ok(ran);
                    }
                }
                self.run_held(token, purpose, deadline)
            }
            _ => self.run_held(token, purpose, deadline),
        }
    }
}

impl Trial<'_> {
    fn job(&self, token: &Token, purpose: Purpose) -> Job {
        Job {
            token: token.clone(),
            tells: purpose.tells(),
            notes_behaviour: self.task.plan.budget.is_some(),
            is_hasty: purpose == Purpose::Simplify,
            wishes: self.task.plan.wishes.clone(),
        }
    }

    pub fn run_held(&self, token: &Token, purpose: Purpose, end: Option<Instant>) -> Result<Ran> {
        let job = self.job(token, purpose);
        let mut ran = self.runner.run(self.task.command(), &job, end)?;
        self.judge(&mut ran);
        Ok(ran)
    }

    fn judge(&self, ran: &mut Ran) {
        let excused = self.first.get().filter(|first| first.is_excused);
        match (ran.verdict, excused) {
            (Verdict::Failed(status), Some(first)) if status == first.status => {
                ran.verdict = Verdict::Passed;
            }
            (Verdict::Passed, Some(_)) => ran.end = Some(End::Contrary),
            _ => {}
        }
    }

    fn run_first(&self, token: &Token, deadline: Option<Instant>) -> Result<Ran> {
        let (task, job) = (self.task, self.job(token, Purpose::Search));
        let kind = &task.program.kind;
        let mut ran = match task.is_attended() {
            true => self.runner.attend(&mut task.command(), &job)?,
            false => self.runner.run(task.command(), &job, deadline)?,
        };
        let is_error = matches!(ran.verdict, Verdict::Failed(_)) && !ran.searches_itself;
        self.first.get_or_init(|| First {
            status: ran.status,
            steps: ran.trace.steps,
            is_excused: is_error && *kind == Kind::Started,
        });
        self.judge(&mut ran);
        if *kind == Kind::Script && ran.has_company {
            ran.end = Some(End::SeveralPrograms);
        } else if ran.has_failed() {
            // What has been found is told, even if it cannot be run again.
            ran.end = None;
        } else if ran.is_final() || ran.verdict == Verdict::Killed || ran.trace.steps == 0 {
        } else if task.is_attended() && ran.reads_input && !is_input_repeatable() {
            ran.end = Some(End::Once(Once::ReadsPipe));
        } else if !matches!(kind, Kind::Plain | Kind::Script) && !self.repeats(token, deadline)? {
            ran.end = Some(End::Once(Once::Unrepeatable));
        }
        Ok(ran)
    }

    /// Whether a schedule that has passed does so again. It does not in a test that makes a file which
    /// must be new, for one. That is asked before any failure can have left a mess.
    fn repeats(&self, token: &Token, deadline: Option<Instant>) -> Result<bool> {
        for _ in 0..2 {
            let ran = self.run_held(token, Purpose::Search, deadline)?;
            if ran.end.is_none() && !matches!(ran.verdict, Verdict::Failed(_) | Verdict::Deadlock) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

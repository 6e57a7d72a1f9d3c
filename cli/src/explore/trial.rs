//! Runs a subject's schedules for the driver, and judges them by its first run.

use super::hang::Patience;
use super::runs::{End, Ran, Runner, Verdict, is_input_repeatable};
use super::tally::{Once, Remark};
use super::task::Task;
use super::{Kind, failure, roster};
use anyhow::Result;
use racewatch_abi::harness::REPLAY_VARIABLE;
use racewatch_sched::driver::{self, Purpose};
use racewatch_sched::journal::Job;
use racewatch_sched::{Method, Search, Token};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Once as Single, OnceLock};
use std::time::{Duration, Instant};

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

/// What the jobs of a search learn of their subject.
pub struct Lessons {
    pub first: OnceLock<First>,
    /// Whether schedules may start from a snapshot.
    pub takes_copies: bool,
    /// Whether an earlier round has seen it pass twice.
    is_repeatable: bool,
    /// The microseconds of the longest schedule that has passed, or 0.
    longest: AtomicU64,
    watchdog: Single,
    has_tasks_in_order: AtomicBool,
}

impl Lessons {
    pub fn new(is_repeatable: bool) -> Self {
        Self {
            first: OnceLock::new(),
            takes_copies: true,
            is_repeatable,
            longest: AtomicU64::new(0),
            watchdog: Single::new(),
            has_tasks_in_order: AtomicBool::new(false),
        }
    }
}

/// One job of a search.
pub struct Trial<'a> {
    pub task: &'a Task<'a>,
    pub runner: Runner,
    pub lessons: &'a Lessons,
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
                self.runner.follow(
                    &mut command,
                    &self.job(token, purpose),
                    self.patience(purpose, None),
                )
            }
            Purpose::Search if self.lessons.first.get().is_none() => {
                self.run_first(token, deadline)
            }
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
            wishes: roster::wishes(&self.task.plan),
        }
    }

    fn patience(&self, purpose: Purpose, deadline: Option<Instant>) -> Patience {
        let longest = Duration::from_micros(self.lessons.longest.load(Relaxed));
        Patience {
            hang_after: self.task.plan.hang_after,
            // A story takes its own time to tell.
            longest: Some(longest * if purpose.tells() { 2 } else { 1 }).filter(|it| !it.is_zero()),
            deadline,
            wants_verdict: purpose == Purpose::Search,
        }
    }

    pub fn run_held(&self, token: &Token, purpose: Purpose, end: Option<Instant>) -> Result<Ran> {
        let job = self.job(token, purpose);
        let (command, patience) = (|| self.task.command(), self.patience(purpose, end));
        // A failure is told by a fresh process, as its replay will be.
        let mut ran = match self.lessons.takes_copies && self.task.is_direct() && !purpose.tells() {
            true => self.runner.run_copy(command, &job, patience)?,
            false => self.runner.run(command(), &job, patience)?,
        };
        self.judge(&mut ran)?;
        Ok(ran)
    }

    fn judge(&self, ran: &mut Ran) -> Result<()> {
        if ran.has_tasks_in_order && !self.lessons.has_tasks_in_order.swap(true, Relaxed) {
            self.task.remark(Remark::TasksInOrder)?;
        }
        if failure::is_watchdogs(ran) && !ran.is_final() {
            (ran.verdict, ran.findings) = (Verdict::Passed, String::new());
            let mut sent = Ok(());
            (self.lessons.watchdog).call_once(|| sent = self.task.remark(Remark::Watchdog));
            return sent;
        }
        let excused = self.lessons.first.get().filter(|first| first.is_excused);
        match (ran.verdict, excused) {
            (Verdict::Failed(status), Some(first)) if status == first.status => {
                ran.verdict = Verdict::Passed;
            }
            (Verdict::Passed, Some(_)) => ran.end = Some(End::Contrary),
            _ => {}
        }
        if ran.verdict == Verdict::Passed {
            (self.lessons.longest).fetch_max(ran.time.as_micros() as u64, Relaxed);
        }
        Ok(())
    }

    fn run_first(&self, token: &Token, deadline: Option<Instant>) -> Result<Ran> {
        let (task, mut job) = (self.task, self.job(token, Purpose::Search));
        let patience = |deadline| self.patience(Purpose::Search, deadline);
        let kind = &task.program.kind;
        let mut ran = match task.is_attended() {
            true => {
                // Its runner would see a watchdog's failure.
                job.token.rules.rare_choices = false;
                self.runner
                    .attend(&mut task.command(), &job, patience(None))?
            }
            false => self.runner.run(task.command(), &job, patience(deadline))?,
        };
        let is_driver = matches!(kind, Kind::Script | Kind::Host);
        if ran.has_company && !is_driver {
            task.remark(Remark::StartsPrograms)?;
        }
        let is_error = matches!(ran.verdict, Verdict::Failed(_)) && !ran.searches_itself;
        let is_excused = is_error && *kind == Kind::Started && !failure::is_watchdogs(&ran)
            // The runner sees nothing of a case, so its error must be one that it always has.
            && (task.is_attended() || self.run_held(&plainest(token), Purpose::Search, deadline)?.status == ran.status);
        self.lessons.first.get_or_init(|| First {
            status: ran.status,
            steps: ran.trace.steps,
            is_excused,
        });
        self.judge(&mut ran)?;
        if is_driver && ran.has_company {
            ran.end = Some(End::SeveralPrograms);
        } else if ran.has_failed() {
            // What has been found is told, even if it cannot be run again.
            ran.end = None;
        } else if ran.is_final() || ran.verdict == Verdict::Killed || ran.trace.steps == 0 {
        } else if task.is_attended() && ran.reads_input && !is_input_repeatable() {
            ran.end = Some(End::Once(Once::ReadsPipe));
        } else if !is_driver && *kind != Kind::Plain && !self.repeats(token, deadline)? {
            ran.end = Some(End::Once(Once::Unrepeatable));
        }
        Ok(ran)
    }

    /// Whether a schedule that has passed does so again. It does not in a test that makes a file which
    /// must be new, for one. That is asked before any failure can have left a mess.
    fn repeats(&self, token: &Token, deadline: Option<Instant>) -> Result<bool> {
        if self.lessons.is_repeatable {
            return Ok(true);
        }
        // A token may not repeat, if the program reads the processor's clock.
        for token in [token, &plainest(token)] {
            let ran = self.run_held(token, Purpose::Search, deadline)?;
            if ran.end.is_none() && !matches!(ran.verdict, Verdict::Failed(_) | Verdict::Deadlock) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The schedule in which each thread runs until it waits, under the rules of `token`.
fn plainest(token: &Token) -> Token {
    let first = Search::new(Method::Exhaustive, 0, token.rules).next_token();
    let mut first = first.expect("every search has a first schedule");
    first.rules = token.rules;
    first
}

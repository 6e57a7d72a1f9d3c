//! `--explore` and `--replay`: runs a program again and again, each time under another schedule.
//!
//! This is the target runner's part. Only a failing run's output and findings are passed on.

mod failure;
pub mod flags;
mod runs;
mod subject;

use crate::processes::exit_code;
use crate::session::{Event, Member};
use anyhow::{Result, bail};
pub use flags::Plan;
use racewatch_abi::harness::REPLAY_VARIABLE;
use racewatch_sched::driver::{self, Conclusion, Driver, Effort, Limits, News, Purpose};
use racewatch_sched::journal::Job;
use racewatch_sched::{Method, Rules, Search, Token};
use runs::{Ran, Runner};
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::num::NonZeroU64;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};
use subject::Subject;

/// How often the command hears how far a search is.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
const SIMPLIFYING: Effort = Effort {
    runs: 600,
    time: Duration::from_secs(15),
};

const UNFIT: &str = "the token does not fit: the program takes other steps than when it was made";
const UNREPEATABLE: &str = "the same schedule did not fail again: the program depends on something \
                            outside, such as a file, the date or another process";

/// What the runner has been given to run.
pub struct Program<'a> {
    pub name: &'a str,
    /// Makes its command, as yet without arguments.
    pub command: &'a (dyn Fn() -> Command + Sync),
    pub arguments: &'a [OsString],
    pub kind: Kind,
}

pub enum Kind {
    Plain,
    Tests,
    /// A test program whose arguments select this one test.
    OneTest(String),
    Doctests,
}

/// Searches the program, or each of its tests, and returns the exit status.
pub fn main(member: &Member, plan: &Plan, program: &Program) -> Result<i32> {
    let replay = plan
        .replay
        .as_deref()
        .map(str::parse::<Token>)
        .transpose()?;
    let whole = |test| Subject {
        program: program.name.to_owned(),
        test,
        arguments: program.arguments.to_vec(),
    };
    let mut command = (program.command)();
    let subjects = match (&program.kind, &replay) {
        (Kind::Doctests, Some(_)) => return Ok(0),
        // Only rustdoc knows whether one should panic.
        (Kind::Doctests, None) => return Ok(exit_code(command.args(program.arguments).status()?)),
        (_, Some(token)) if token.rules.in_process => {
            command
                .args(program.arguments)
                .env(REPLAY_VARIABLE, token.to_string());
            let status = command.status()?;
            member.send(&Event::Searched(None))?;
            return Ok(exit_code(status));
        }
        (Kind::Plain, _) => vec![whole(None)],
        (Kind::OneTest(test), _) => vec![whole(Some(test.clone()))],
        (Kind::Tests, _) => Subject::tests_of(command, program.name, program.arguments)?,
    };
    // Hashes of addresses then come out the same in each run, and as they do under gdb.
    // SAFETY: the calls take no pointers. The first only asks.
    unsafe {
        libc::personality((libc::personality(u32::MAX.into()) | libc::ADDR_NO_RANDOMIZE) as _)
    };

    let runners =
        (0..plan.jobs.map_or(1, NonZeroU64::get)).map(|_| Runner::new(member.directory()));
    let runners = runners.collect::<Result<Vec<_>>>()?;
    let mut code = 0;
    for subject in &subjects {
        let explorer = |runner| Explorer {
            member,
            plan,
            program,
            subject,
            runner,
        };
        let jobs: Vec<_> = runners.iter().map(explorer).collect();
        code = code.max(match &replay {
            Some(token) if token.rules.subject != subject.identity() => 0,
            Some(token) => jobs[0].replay(token)?,
            None => jobs[0].search(&jobs)?,
        });
    }
    Ok(code)
}

/// One job of the search of one subject.
struct Explorer<'a> {
    member: &'a Member,
    plan: &'a Plan,
    program: &'a Program<'a>,
    subject: &'a Subject,
    runner: &'a Runner,
}

impl driver::Subject for Explorer<'_> {
    type Ran = Ran;
    type Error = anyhow::Error;

    fn run(&self, token: &Token, purpose: Purpose, deadline: Option<Instant>) -> Result<Ran> {
        let mut command = (self.program.command)();
        command.args(&self.subject.arguments);
        // Instrumented code takes seconds to print one, and takes steps as it does.
        command.env("RUST_BACKTRACE", "0");
        if self.subject.test.is_some() {
            // The harness's own thread then waits without a timeout.
            command.env("RUST_TEST_THREADS", "1");
        }
        let job = Job {
            token: token.clone(),
            tells: purpose.tells(),
            wishes: self.plan.wishes.clone(),
        };
        if purpose != Purpose::Replay {
            return self.runner.run(command, &job, deadline);
        }
        // For a debugger that starts the program more than once.
        command.env(REPLAY_VARIABLE, token.to_string());
        self.runner.follow(&mut command, &job, deadline)
    }
}

impl Explorer<'_> {
    /// Passes lines of a run's findings file on to the command.
    fn forward(&self, lines: &str) -> Result<()> {
        let mut findings = File::options().append(true).open(self.member.findings())?;
        Ok(findings.write_all(lines.as_bytes())?)
    }

    fn conclude(&self, is_bad: bool, text: &str) -> Result<()> {
        let text = format!("{}: {text}", self.subject.name());
        self.member.send(&Event::Searched(Some((is_bad, text))))
    }

    fn report(&self, token: &Token, ran: &Ran, note: Option<&str>) -> Result<i32> {
        ran.show_output()?;
        self.forward(&failure::findings(
            self.plan,
            self.subject,
            token,
            ran,
            note,
        ))?;
        Ok(ran.failure_code())
    }

    fn replay(&self, token: &Token) -> Result<i32> {
        let (ran, fits) = driver::replay(self, token)?;
        self.member.send(&Event::Searched(None))?;
        if ran.is_final() {
            return self.pass_on(&ran);
        } else if ran.has_failed() {
            return self.report(token, &ran, (!fits).then_some(UNFIT));
        }
        self.forward(&ran.findings)?;
        if !fits {
            return self.give_up(format!("{UNFIT}. This run passed; search again to be sure"));
        }
        self.conclude(false, "the schedule passed")?;
        Ok(0)
    }

    /// Ends the whole command, with our own status and not the one that cargo would make of it.
    fn give_up(&self, message: String) -> Result<i32> {
        self.member.send(&Event::Failure { message })?;
        thread::sleep(Duration::from_secs(10));
        bail!("the search has ended")
    }

    /// Gives the result of a run that was not ours to schedule.
    fn pass_on(&self, ran: &Ran) -> Result<i32> {
        ran.show_output()?;
        self.forward(&ran.findings)?;
        if !ran.joined && !ran.broken {
            let title = self.subject.title();
            return self.give_up(format!(
                "{title} cannot be searched: this racewatch did not build it"
            ));
        }
        if ran.searches_itself {
            self.conclude(ran.has_failed(), "once, as it has a search of its own")?;
        }
        Ok(exit_code(ran.status))
    }

    fn search(&self, jobs: &[Self]) -> Result<i32> {
        let rules = Rules {
            subject: self.subject.identity(),
            ..self.plan.rules
        };
        let (index, count) = self.plan.shard.unwrap_or((0, 1));
        let seed = self.plan.wishes.seed.unwrap_or(0);
        let search = Search::new(self.plan.method(), seed, rules).shard(index, count);
        let limits = Limits {
            schedules: self.plan.schedules(),
            time: self.plan.wishes.time_limit.map(Duration::from_millis),
        };
        let started = Instant::now();
        let told = Mutex::new(started);
        let tell = |news: News<'_, Ran>| self.tell(news, &told);
        let conclusion = Driver::new(search, limits).explore(jobs, SIMPLIFYING, tell)?;

        let schedules = |count| match count {
            1 => "1 schedule".to_owned(),
            _ => format!("{count} schedules"),
        };
        let time = started.elapsed().as_secs_f64();
        let text = match conclusion {
            Conclusion::Final(ran) => return self.pass_on(&ran),
            Conclusion::Failed(token, ran) => return self.report(&token, &ran, None),
            Conclusion::FailedOnce(token, ran) => {
                return self.report(&token, &ran, Some(UNREPEATABLE));
            }
            Conclusion::TimedOut => {
                self.conclude(true, "no schedule has ended within the time limit")?;
                return Ok(racewatch_abi::EXIT_FAILURE);
            }
            Conclusion::Sequential => "1 schedule, as it starts no thread".to_owned(),
            Conclusion::Covered(count) => {
                format!("{}, which cover all there are", schedules(count))
            }
            Conclusion::Passed(count) if self.plan.method() == Method::Exhaustive => {
                let schedules = schedules(count);
                format!("{schedules} in {time:.1}s, which do not cover all there are")
            }
            Conclusion::Passed(count) => format!("{} in {time:.1}s", schedules(count)),
        };
        self.conclude(false, &text)?;
        Ok(0)
    }

    /// `told` is when the command last heard how far the search is.
    fn tell(&self, news: News<'_, Ran>, told: &Mutex<Instant>) -> Result<()> {
        match news {
            News::Failed(number) => {
                self.conclude(true, &format!("schedule {number} failed; simplifying it"))
            }
            News::Passed { ran, done, share } => {
                let mut told = told.lock().unwrap_or_else(PoisonError::into_inner);
                self.forward(&ran.findings)?;
                if told.elapsed() < PROGRESS_INTERVAL {
                    return Ok(());
                }
                *told = Instant::now();
                self.member.send(&Event::Searching {
                    text: format!("{done} schedules of {}", self.subject.name()),
                    percent: (100.0 * share) as usize,
                })
            }
        }
    }
}

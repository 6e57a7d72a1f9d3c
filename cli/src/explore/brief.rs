//! Runs and searches that say nothing, and do not simplify what fails.

use super::runs::{Ran, Runner};
use super::task::Task;
use super::trial::{Lessons, Trial};
use anyhow::Result;
use racewatch_sched::driver::{Conclusion, Driver, Effort, Limits, Purpose};
use racewatch_sched::{Rules, Search, Token};
use std::time::{Duration, Instant};

fn with_trial<R>(task: &Task, work: impl FnOnce(Trial) -> Result<R>) -> Result<R> {
    work(Trial {
        task,
        runner: Runner::new(task.member.directory())?,
        lessons: &Lessons::new(true),
    })
}

pub fn run(task: &Task, token: &Token, deadline: Instant) -> Result<Ran> {
    with_trial(task, |it| {
        it.run_held(token, Purpose::Simplify, Some(deadline))
    })
}

pub fn search(
    task: &Task,
    rules: Rules,
    schedules: u64,
    time: Duration,
) -> Result<Conclusion<Ran>> {
    let search = Search::new(
        task.plan.method(),
        task.plan.wishes.seed.unwrap_or(0),
        rules,
    );
    let limits = Limits {
        schedules: Some(schedules),
        time: Some(time),
        ..Limits::default()
    };
    let effort = Effort {
        runs: 0,
        time: Duration::ZERO,
    };
    with_trial(task, |it| {
        Driver::new(search, limits).explore(&[it], effort, |_| Ok(()))
    })
}

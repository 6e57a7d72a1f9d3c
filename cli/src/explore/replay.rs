//! Runs the one schedule that the user has named.

use super::addresses;
use super::runs::{Ran, Runner};
use super::task::Task;
use super::trial::{Lessons, Trial};
use crate::session::Event;
use anyhow::Result;
use racewatch_sched::Token;
use racewatch_sched::driver::{self, Purpose};
use std::time::{Duration, Instant};

/// How often and how long a schedule that passes is run again, where the addresses differ each time.
const TRIES: u32 = 200;
const PATIENCE: Duration = Duration::from_secs(10);

const UNFIT: &str = "the token does not fit: the program takes other steps than when it was made";
const VARIES: &str = "the replay proves nothing: addresses are randomised, and the program's steps \
                      differ from run to run. No run failed; search again to be sure";

pub fn replay(task: Task, token: &Token) -> Result<i32> {
    // One that was found at random addresses may not fail at the fixed ones.
    let is_randomised = addresses::arrange(token.rules.is_randomised);
    let trial = Trial {
        task: &task,
        runner: Runner::new(task.member.directory())?,
        lessons: &Lessons::new(false),
    };
    let report = |ran: &Ran| task.report(token, ran, (!token.fits(&ran.trace)).then_some(UNFIT));
    let (ran, fits) = driver::replay(&trial, token)?;
    task.member.send(&Event::Searched(None))?;
    if ran.is_final() {
        return task.pass_on(&ran);
    } else if ran.has_failed() {
        return report(&ran);
    }
    let (deadline, mut varies) = (Instant::now() + PATIENCE, false);
    for _ in (0..TRIES).take_while(|_| is_randomised && Instant::now() < deadline) {
        let again = trial.run_held(token, Purpose::Tell, None)?;
        if again.is_final() {
            break;
        } else if again.has_failed() {
            return report(&again);
        }
        varies |= again.trace.steps != ran.trace.steps || token.fits(&again.trace) != fits;
    }
    task.forward(&ran.findings)?;
    if varies {
        return task.give_up(VARIES.to_owned());
    } else if !fits {
        return task.give_up(format!("{UNFIT}. This run passed; search again to be sure"));
    }
    task.say(false, "the schedule passed")?;
    Ok(0)
}

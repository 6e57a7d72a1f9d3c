//! The replays of a closure that prove the cause of its failure.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use racewatch_abi::reorder::Change;
use racewatch_report::ordering::Site;
use racewatch_report::search::{Remedy, proof};
use racewatch_sched::driver::{Driver, Limits, Purpose, Ran, Status, Subject};
use racewatch_sched::{Method, Rules, Search, Token};

use super::member;
use crate::findings::orderings;
use crate::runtime::context::Inside;

/// The most time for all replays.
const PATIENCE: Duration = Duration::from_secs(10);

/// The calling thread's closure, by the address of its argument.
pub fn closure() -> Option<usize> {
    member().map(|member| member.world().argument)
}

/// A closure, and the schedule in which it has failed.
pub struct Replays<'a, S> {
    pub subject: &'a S,
    pub closure: usize,
    pub token: &'a Token,
    pub inside: Inside<'a>,
}

struct Timed<'a, S>(Replays<'a, S>, Instant);

impl<S: Subject<Error = Infallible>> Replays<'_, S> {
    /// The smallest remedies for the failure of `first`.
    pub fn remedies(self, first: &S::Ran, symptoms: proof::Symptoms) -> Vec<Remedy> {
        let (ran, sites) = self.replay(&[]);
        if !ran.fails_like(first) {
            return Vec::new();
        }
        let timed = Timed(self, Instant::now() + PATIENCE);
        let Ok(remedies) = proof::remedies(&timed, &sites, symptoms);
        remedies
    }

    fn replay(&self, changes: &[Change]) -> (S::Ran, Vec<Site>) {
        let run = || self.subject.run(self.token, Purpose::Simplify, None);
        let (Ok(ran), sites) = orderings::with_changes(self.inside, self.closure, changes, run);
        (ran, sites)
    }
}

impl<S: Subject<Error = Infallible>> proof::Replays for Timed<'_, S> {
    type Error = Infallible;

    fn deadline(&self) -> Instant {
        self.1
    }

    fn passes(&self, changes: &[Change]) -> Result<bool, Infallible> {
        Ok(Instant::now() < self.1 && self.0.replay(changes).0.status() == Status::Passed)
    }

    fn lasts(&self, changes: &[Change], time: Duration) -> Result<bool, Infallible> {
        let replays = &self.0;
        let limits = Limits {
            schedules: Some(proof::SCHEDULES),
            time: Some(time),
            ..Limits::default()
        };
        let rules = Rules {
            is_exhaustive: false,
            ..replays.token.rules
        };
        let driver = Driver::new(Search::new(Method::default(), 0, rules), limits);
        let next = || driver.try_next(replays.subject).ok().flatten();
        let all_pass = || std::iter::from_fn(next).all(|it| it.ran.status() == Status::Passed);
        Ok(orderings::with_changes(replays.inside, replays.closure, changes, all_pass).0)
    }
}

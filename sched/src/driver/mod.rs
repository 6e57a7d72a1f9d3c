//! The loop of every search: try schedules until one fails, simplify it, and tell it.
//!
//! A [`Subject`] says how to run one schedule. [`Driver::explore`] does the rest. A caller that judges
//! each schedule itself takes the same two parts one by one: [`Driver::try_next`] and [`explain`].

mod failure;
mod subject;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use rustc_hash::FxHashSet;

use crate::search::Search;
use crate::token::Token;
use crate::trace::Coverage;
pub use failure::{Effort, explain, replay};
pub use subject::{Purpose, Ran, Status, Subject};

/// When a search ends though nothing has failed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The most schedules.
    pub schedules: Option<u64>,
    /// The most time.
    pub time: Option<Duration>,
    /// The steps of all schedules, after which no more than a few are begun.
    pub steps: Option<u64>,
    /// The schedules in a row that may show no new behaviour, or as many as came before them if that
    /// is more. Their runs must [note](crate::Scheduler::note_behaviour) it.
    pub stale: Option<u64>,
}

/// Which of the [`Limits`] has ended a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Limit {
    Schedules,
    Time,
    Steps,
    Stale,
}

/// So many schedules are run however long they are.
const FEW: u64 = 3;

/// A schedule that has run.
pub struct Tried<R> {
    /// Its place in the search, from 1.
    pub number: u64,
    /// Its name.
    pub token: Token,
    /// What came of it.
    pub ran: R,
}

/// What there is to tell while a search goes on.
pub enum News<'a, R> {
    /// A schedule has not failed.
    Passed {
        /// Its run.
        ran: &'a R,
        /// How many have run to their end.
        done: u64,
        /// How much of the nearer limit is used up, from 0 to 1.
        share: f64,
    },
    /// The schedule of this number has failed, and is about to be simplified.
    Failed(u64),
}

/// How a search has ended.
#[derive(Debug)]
pub enum Conclusion<R> {
    /// So many schedules have passed, and a limit is reached.
    Passed(u64, Limit),
    /// So many have passed, and an exhaustive search has no others to try.
    Exhausted(u64, Coverage),
    /// The subject starts no thread, and its one schedule has passed.
    Sequential,
    /// No schedule has ended in time.
    TimedOut,
    /// This run was [`Status::Final`].
    Final(R),
    /// The simplest schedule that was found to fail, and its run with a story.
    Failed(Token, R),
    /// This run has failed, and its schedule did not fail again.
    FailedOnce(Token, R),
}

/// One search of one subject.
pub struct Driver {
    limits: Limits,
    started: Instant,
    progress: Mutex<Progress>,
}

struct Progress {
    search: Search,
    begun: u64,
    /// Schedules that have run to their end.
    done: u64,
    /// Their steps and their behaviours, and how many had run when the last of those came.
    steps: u64,
    behaviours: FxHashSet<u32>,
    last_novel: u64,
    is_stopped: bool,
}

type Found<S> = Result<Option<Tried<<S as Subject>::Ran>>, <S as Subject>::Error>;

impl Driver {
    /// Starts the clock.
    pub fn new(search: Search, limits: Limits) -> Self {
        let progress = Progress {
            search,
            begun: 0,
            done: 0,
            steps: 0,
            behaviours: FxHashSet::default(),
            last_novel: 0,
            is_stopped: false,
        };
        Self {
            limits,
            started: Instant::now(),
            progress: Mutex::new(progress),
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the next schedule, unless a limit is reached or none is left.
    pub fn try_next<S: Subject>(&self, subject: &S) -> Found<S> {
        let deadline = (self.limits.time).and_then(|time| self.started.checked_add(time));
        let mut progress = self.progress();
        let is_over = progress.is_stopped
            || self.limits.schedules == Some(progress.begun)
            || self.reached(&progress).is_some()
            || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let Some(token) = (!is_over).then(|| progress.search.next_token()).flatten() else {
            return Ok(None);
        };
        progress.begun += 1;
        let number = progress.begun;
        drop(progress);

        let ran = subject.run(&token, Purpose::Search, deadline)?;
        if ran.status() != Status::Unfinished {
            let mut progress = self.progress();
            progress.search.learn(ran.trace());
            progress.done += 1;
            progress.steps += ran.trace().steps;
            let known = progress.behaviours.len();
            progress.behaviours.extend(&ran.trace().behaviours);
            if progress.behaviours.len() > known {
                progress.last_novel = progress.done;
            }
        }
        Ok(Some(Tried { number, token, ran }))
    }

    /// What the schedules so far cover.
    pub fn coverage(&self) -> Coverage {
        self.progress().search.coverage()
    }

    /// The limit that the schedules so far have come to, unless it is that of time.
    fn reached(&self, progress: &Progress) -> Option<Limit> {
        let (limits, done, novel) = (self.limits, progress.done, progress.last_novel);
        if limits.schedules == Some(done) {
            Some(Limit::Schedules)
        } else if done >= FEW && limits.steps.is_some_and(|most| progress.steps >= most) {
            Some(Limit::Steps)
        } else {
            let is_stale = |most: u64| done - novel >= most.max(novel);
            limits.stale.is_some_and(is_stale).then_some(Limit::Stale)
        }
    }

    /// Searches to the end. `jobs` are copies of one subject, at least one, that can run at once.
    pub fn explore<S: Subject<Ran: Send, Error: Send> + Sync>(
        self,
        jobs: &[S],
        effort: Effort,
        tell: impl Fn(News<'_, S::Ran>) -> Result<(), S::Error> + Sync,
    ) -> Result<Conclusion<S::Ran>, S::Error> {
        let work = |job: &S, mut next: Option<Tried<S::Ran>>| {
            while let Some(Tried { ran, .. }) = next.as_ref().filter(|one| goes_on(&one.ran)) {
                let done = self.progress().done;
                let share = self.share(done);
                tell(News::Passed { ran, done, share })?;
                next = self.try_next(job)?;
            }
            Ok(next)
        };
        let other = |job| self.stop(self.try_next(job).and_then(|one| work(job, one)));
        // The first run tells the strategies how long a schedule is.
        let first = self.try_next(&jobs[0])?;
        let is_sequential = (first.as_ref())
            .is_some_and(|one| one.ran.status() == Status::Passed && one.ran.trace().steps == 0);
        let is_alone = {
            let mut progress = self.progress();
            progress.is_stopped = is_sequential || !first.iter().any(|one| goes_on(&one.ran));
            progress.is_stopped || progress.search.needs_trace()
        };
        let ends = thread::scope(|scope| {
            let spawn = |job| scope.spawn(move || other(job));
            let others: Vec<_> = jobs[1..].iter().filter(|_| !is_alone).map(spawn).collect();
            let own = self.stop(work(&jobs[0], first));
            let ends = others.into_iter().map(|other| other.join());
            let ends = ends.map(|end| end.unwrap_or_else(|cause| panic::resume_unwind(cause)));
            ends.chain([own]).collect::<Result<Vec<_>, _>>()
        })?;

        let progress = self.progress();
        Ok(
            match ends.into_iter().flatten().min_by_key(|one| one.number) {
                Some(last) if last.ran.status() == Status::Final => Conclusion::Final(last.ran),
                Some(Tried { number, token, ran }) => {
                    tell(News::Failed(number))?;
                    match explain(&jobs[0], &token, &ran, effort)? {
                        (simple, told) if told.fails_like(&ran) => Conclusion::Failed(simple, told),
                        _ => Conclusion::FailedOnce(token, ran),
                    }
                }
                None if progress.done == 0 && progress.begun > 0 => Conclusion::TimedOut,
                None if is_sequential => Conclusion::Sequential,
                None if progress.search.is_spent() => {
                    Conclusion::Exhausted(progress.done, progress.search.coverage())
                }
                None => {
                    let limit = self.reached(&progress).unwrap_or(Limit::Time);
                    Conclusion::Passed(progress.done, limit)
                }
            },
        )
    }

    /// One job has come to its `end`, so the others begin no more schedules.
    fn stop<T>(&self, end: T) -> T {
        self.progress().is_stopped = true;
        end
    }

    fn share(&self, done: u64) -> f64 {
        let by_time = (self.limits.time).map(|time| self.started.elapsed().div_duration_f64(time));
        let by_count = self.limits.schedules.map(|all| done as f64 / all as f64);
        by_time.unwrap_or(0.0).max(by_count.unwrap_or(0.0))
    }
}

fn goes_on(ran: &impl Ran) -> bool {
    matches!(ran.status(), Status::Passed | Status::Unfinished)
}

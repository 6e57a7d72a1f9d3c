//! Tries a case again and again, under search or on real threads, until it fails.

mod execute;
mod finding;
mod instance;
mod log;
mod release;
mod replica;
mod scene;
mod searched;
mod sleep;
mod waits;
mod watch;
mod worker;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::annotate;
use crate::case::Case;
use crate::panics::{self, Panic};
use crate::runtime::Runtime;
use crate::spec::Settings;
use crate::subject::Subject;
pub(crate) use finding::{Fault, Finding};
pub(crate) use log::{Log, Progress, Reply};
pub(crate) use replica::Replica;
pub(crate) use waits::Waits;
pub(crate) use watch::Watch;
use watch::Watched;
use worker::Worker;

/// Under search, hangs are counted in steps. The clock is only for what blocks outside a schedule.
const SEARCH_ALLOWANCE: Duration = Duration::from_secs(30);
/// The longest wait for the clean-up of a system that threads are stuck in.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(1);

/// The tries of one case.
#[derive(Clone)]
pub(crate) struct Trial {
    pub(crate) subject: Arc<Subject>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) waits: Arc<Waits>,
    pub(crate) case: Case,
    pub(crate) tries: u64,
    pub(crate) seed: u64,
    pub(crate) timeout: Duration,
    /// When no further try is begun.
    pub(crate) deadline: Option<Instant>,
    pub(crate) first: First,
    /// Whether as many tries again go to the schedules with the fewest switches, in order.
    pub(crate) is_thorough: bool,
    /// Whether a failing schedule is simplified, and told as a story.
    pub(crate) explains: bool,
    /// Whether a like case has deadlocked.
    pub(crate) is_hasty: bool,
    /// Whether time is spent on making sure that blocked commands stay so, before a try fails.
    pub(crate) is_careful: bool,
}

/// The schedule that is tried before new ones.
#[derive(Clone)]
pub(crate) enum First {
    None,
    /// One that this case failed under.
    Exactly(String),
    /// One that a similar case failed under.
    Like(String),
    /// None is tried at all. This earlier try is judged again.
    Again(Arc<Log>),
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) tries: u64,
    pub(crate) undecided: u64,
    /// The tries that have rightly ended with commands blocked, and the operations of those.
    pub(crate) blocked: u64,
    pub(crate) blocked_ops: Vec<usize>,
    /// A command of the prefix that has rightly blocked, so that the rest could not be tried.
    pub(crate) blocked_prefix: Option<usize>,
    pub(crate) finding: Option<Finding>,
}

impl Trial {
    pub(crate) fn run(self) -> Tally {
        let trial = Arc::new(self);
        loop {
            if let Some(tally) = trial.attempt() {
                return tally;
            }
        }
    }

    /// Gives nothing if it has learnt how commands wait, and must start over with that.
    fn attempt(self: &Arc<Self>) -> Option<Tally> {
        let (watch, runtime) = (Arc::new(Watch::default()), Runtime::get());
        let allowance = runtime.map_or(Duration::ZERO, |_| SEARCH_ALLOWANCE);
        let timeout = self.timeout.saturating_add(allowance);
        let watched = watch.run(timeout, {
            let (trial, watch) = (self.clone(), watch.clone());
            move || {
                let mut worker = Worker::new(&trial, &watch);
                worker.tally.finding = match (&trial.first, runtime) {
                    (First::Again(log), _) => {
                        (worker.fault(log)).map(|fault| Finding::unsearched(fault, log.clone()))
                    }
                    (_, Some(runtime)) => worker.search(runtime),
                    (_, None) => worker.repeat(),
                };
                worker.tally
            }
        });
        self.clean_up_stuck(&watch);
        match watched {
            Watched::Ended(tally) => (!watch.is_abandoned()).then_some(tally),
            Watched::Blocked => {
                self.waits.are_known.store(true, Relaxed);
                None
            }
            Watched::Hung => {
                let log = watch.log.lock().unwrap().take();
                let log = log.unwrap_or_else(|| Arc::new(Log::new(&self.case, None)));
                let fault = self.stray_panic(&log).unwrap_or(Fault::Timeout(timeout));
                Some(Tally {
                    tries: 1,
                    finding: Some(Finding::unsearched(fault, log)),
                    ..Tally::default()
                })
            }
        }
    }

    pub(crate) fn lanes(&self) -> Vec<Vec<usize>> {
        self.case.lanes(&self.subject)
    }

    fn may_block(&self) -> bool {
        self.subject.may_block(&self.settings)
    }

    /// Whether there is to be another try, after `done` of `tries`.
    fn goes_on(&self, done: u64, tries: u64) -> bool {
        done < tries && (done == 0 || self.deadline.is_none_or(|end| Instant::now() < end))
    }

    fn clean_up_stuck(&self, watch: &Watch) {
        let mut patience = CLEANUP_PATIENCE;
        for system in watch.take_stuck() {
            let subject = self.subject.clone();
            let watched = Watch::default().run(patience, move || {
                let cleanup = subject.cleanup.as_ref().expect("only then is it entrusted");
                // The hang is the failure, whatever the wreck does to the clean-up.
                let _ = panics::catch(|| annotate::ignore(|| cleanup(system.get())));
            });
            // It waits for a lock that a stuck thread holds, and so will the others.
            if matches!(watched, Watched::Hung) {
                patience = Duration::ZERO;
            }
        }
    }

    /// The command's panic, with its last tick, unless it may panic.
    fn panic_of<'a>(&self, log: &'a Log, index: usize) -> Option<(u64, &'a Panic)> {
        let may_panic = self.subject.ops[self.case.steps[index].op].may_panic;
        let record = log.get(index).filter(|_| !may_panic)?;
        Some((record.span.end, record.result.as_ref().err()?))
    }

    /// The first panic of a command that may not panic. Other threads may hang because of it.
    fn stray_panic(&self, log: &Log) -> Option<Fault> {
        let steps = 0..self.case.steps.len();
        let panics = steps.filter_map(|index| Some((index, self.panic_of(log, index)?)));
        let (index, (_, panic)) = panics.min_by_key(|&(_, (end, _))| end)?;
        Some(Fault::Panic(Some(index), panic.clone()))
    }
}

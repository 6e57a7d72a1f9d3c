//! Tries a case again and again, under search or on real threads, until it fails.

mod execute;
mod instance;
mod log;
mod searched;
mod watch;

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::case::Case;
use crate::check::{Checker, Judgement, Objection};
use crate::panics::{self, Panic};
use crate::random::Random;
use crate::runtime::{Outcome, Runtime, Search};
use crate::spec::Settings;
use crate::subject::Subject;
use crate::{FailureKind, annotate};
use execute::{Clock, Try};
pub(crate) use instance::Instance;
pub(crate) use log::{Log, Progress, Reply};
pub(crate) use watch::Watch;

/// Under search, hangs are counted in steps. The clock is only for what blocks outside a schedule.
const SEARCH_ALLOWANCE: Duration = Duration::from_secs(30);
/// The longest wait for the clean-up of a system that threads are stuck in.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(1);

/// The tries of one case.
#[derive(Clone)]
pub(crate) struct Trial {
    pub(crate) subject: Arc<Subject>,
    pub(crate) settings: Arc<Settings>,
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
}

/// The schedule that is tried before new ones.
#[derive(Clone)]
pub(crate) enum First {
    None,
    /// One that this case failed under.
    Exactly(String),
    /// One that a similar case failed under.
    Like(String),
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) tries: u64,
    pub(crate) undecided: u64,
    pub(crate) finding: Option<Finding>,
}

/// A try that failed.
pub(crate) struct Finding {
    pub(crate) fault: Fault,
    pub(crate) log: Arc<Log>,
    /// What the search says of it.
    pub(crate) outcome: Option<Outcome>,
    /// The search that it is the last schedule of.
    pub(crate) search: Option<Search>,
}

pub(crate) enum Fault {
    Race,
    Results(Objection),
    /// With the command that panicked, if it was one.
    Panic(Option<usize>, Panic),
    Deadlock,
    NoProgress,
    Timeout(Duration),
}

impl Finding {
    pub(crate) fn kind(&self) -> FailureKind {
        match self.fault {
            Fault::Race => FailureKind::Race,
            Fault::Results(_) => FailureKind::WrongResults,
            Fault::Panic(..) => FailureKind::Panic,
            Fault::Deadlock => FailureKind::Deadlock,
            Fault::NoProgress | Fault::Timeout(_) => FailureKind::Hang,
        }
    }

    /// The schedule's token, or nothing on real threads.
    pub(crate) fn schedule(&self) -> &str {
        self.outcome.as_ref().map_or("", |outcome| &outcome.token)
    }
}

impl Trial {
    pub(crate) fn run(self) -> Tally {
        let (trial, watch) = (Arc::new(self), Arc::new(Watch::default()));
        let runtime = Runtime::get();
        let allowance = runtime.map_or(Duration::ZERO, |_| SEARCH_ALLOWANCE);
        let timeout = trial.timeout.saturating_add(allowance);
        let tally = watch.run(timeout, {
            let (trial, watch) = (trial.clone(), watch.clone());
            move || {
                let mut worker = Worker::new(&trial, &watch);
                worker.tally.finding = match runtime {
                    Some(runtime) => worker.search(runtime),
                    None => worker.repeat(),
                };
                worker.tally
            }
        });
        trial.clean_up_stuck(&watch);
        tally.unwrap_or_else(|| {
            let log = watch.log.lock().unwrap().take();
            let log = log.unwrap_or_else(|| Arc::new(Log::new(&trial.case, false)));
            let fault = trial.stray_panic(&log).unwrap_or(Fault::Timeout(timeout));
            Tally {
                tries: 1,
                undecided: 0,
                finding: Some(Finding {
                    fault,
                    log,
                    outcome: None,
                    search: None,
                }),
            }
        })
    }

    /// Whether there is to be another try, after `done` of `tries`.
    fn goes_on(&self, done: u64, tries: u64) -> bool {
        done < tries && (done == 0 || self.deadline.is_none_or(|end| Instant::now() < end))
    }

    fn clean_up_stuck(&self, watch: &Watch) {
        let mut patience = CLEANUP_PATIENCE;
        for system in watch.take_stuck() {
            let subject = self.subject.clone();
            let ended = Watch::default().run(patience, move || {
                let cleanup = subject.cleanup.as_ref().expect("only then is it entrusted");
                // The hang is the failure, whatever the wreck does to the clean-up.
                let _ = panics::catch(|| annotate::ignore(|| cleanup(system.get())));
            });
            // It waits for a lock that a stuck thread holds, and so will the others.
            if ended.is_none() {
                patience = Duration::ZERO;
            }
        }
    }

    /// The first panic of a command that may not panic. Other threads may hang because of it.
    fn stray_panic(&self, log: &Log) -> Option<Fault> {
        let steps = self.case.steps.iter().enumerate();
        let strict = steps.filter(|(_, step)| !self.subject.ops[step.op].may_panic);
        let panics = strict.filter_map(|(index, _)| {
            let record = log.get(index)?;
            Some((record.span.end, index, record.result.as_ref().err()?))
        });
        let (_, index, panic) = panics.min_by_key(|&(end, ..)| end)?;
        Some(Fault::Panic(Some(index), panic.clone()))
    }
}

struct Worker<'a> {
    trial: &'a Trial,
    watch: &'a Watch,
    lanes: Vec<Vec<usize>>,
    checker: Checker<'a>,
    tally: Tally,
}

impl<'a> Worker<'a> {
    fn new(trial: &'a Trial, watch: &'a Watch) -> Self {
        let (subject, case) = (&*trial.subject, &trial.case);
        Self {
            trial,
            watch,
            lanes: case.lanes(subject),
            checker: Checker::new(subject, case, watch, trial.settings.consistency),
            tally: Tally::default(),
        }
    }

    /// What is wrong with a try that ran to its end.
    fn fault(&mut self, log: &Log, outside: Option<Panic>) -> Option<Fault> {
        let outside = outside.map(|panic| Fault::Panic(None, panic));
        let panic = self.trial.stray_panic(log).or(outside);
        if panic.is_some() || self.trial.settings.stress {
            return panic;
        }
        match self.checker.judge(log) {
            Judgement::Right => None,
            Judgement::Wrong(objection) => Some(Fault::Results(objection)),
            Judgement::Undecided => {
                self.tally.undecided += 1;
                None
            }
        }
    }

    fn repeat(&mut self) -> Option<Finding> {
        let mut random = Random(self.trial.seed);
        while self.trial.goes_on(self.tally.tries, self.trial.tries) && !self.watch.is_abandoned() {
            self.tally.tries += 1;
            self.watch.beat();
            let log = Arc::new(Log::new(&self.trial.case, false));
            let previous = self.watch.log.lock().unwrap().replace(log.clone());
            drop(previous);
            let attempt = Try {
                subject: &self.trial.subject,
                case: &self.trial.case,
                lanes: &self.lanes,
                watch: self.watch,
                clock: Clock::real(random.next()),
                log: &log,
            };
            // SAFETY: the log is new.
            let outside = unsafe { attempt.run() }.err();
            if self.watch.is_abandoned() {
                break;
            }
            if let Some(fault) = self.fault(&log, outside) {
                return Some(Finding {
                    fault,
                    log,
                    outcome: None,
                    search: None,
                });
            }
        }
        None
    }
}

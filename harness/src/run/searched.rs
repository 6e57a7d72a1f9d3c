//! The tries of a case under the schedule search.
//!
//! Results are judged in the review after a schedule, not in it, where replays would be steps of
//! the schedule. So the body never says that it has failed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use racewatch_abi::harness::{self as abi, Ending};

use super::execute::{Clock, Try, standstill};
use super::scene::Scene;
use super::worker::Worker;
use super::{Fault, Finding, First, Log};
use crate::FailureKind;
use crate::runtime::{Body, Outcome, Plan, Reviewed, Runtime, Work};
use crate::search::{self, End, Target};

impl Worker<'_> {
    pub(super) fn search(&mut self, runtime: Runtime) -> Option<Finding> {
        let (trial, settings) = (self.trial, &*self.trial.settings);
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let needs_grace = trial.waits.need_grace.load(Relaxed);
        let plan = Plan {
            seed: trial.seed,
            strategy: settings.strategy.as_deref(),
            replay: None,
            step_limit: settings.step_limit,
            flags: flag(settings.full_staleness, abi::Plan::STALE_COMMANDS)
                | flag(trial.is_hasty, abi::Plan::HASTY)
                | flag(trial.may_block(), abi::Plan::FREES)
                | flag(trial.may_block() && !needs_grace, abi::Plan::NO_GRACE),
        };
        let first = match &trial.first {
            First::Exactly(token) => Some((token, plan.flags)),
            First::Like(token) => Some((token, plan.flags | abi::Plan::LOOSE_REPLAY)),
            First::None | First::Again(_) => None,
        };
        let first = first.filter(|(token, _)| !token.is_empty());
        let replayed = first.and_then(|(token, flags)| {
            let replay = Some(token.as_str());
            self.follow(
                runtime,
                Plan {
                    replay,
                    flags,
                    ..plan
                },
                1,
            )
        });
        let found = replayed.or_else(|| self.follow(runtime, plan, trial.tries));
        if let Some(doubtful) = found.as_ref().filter(|_| self.is_in_doubt) {
            self.confirm(runtime, plan, doubtful.schedule());
        }
        if found.is_some() || !trial.is_thorough {
            return found;
        }
        let strategy = Some("exhaustive");
        self.follow(runtime, Plan { strategy, ..plan }, trial.tries)
    }

    /// Runs a deadlock again with time for threads outside, and starts over if they end it.
    fn confirm(&mut self, runtime: Runtime, plan: Plan<'_>, schedule: &str) {
        let plan = Plan {
            replay: Some(schedule),
            flags: plan.flags & !abi::Plan::NO_GRACE | abi::Plan::LOOSE_REPLAY,
            ..plan
        };
        match search::find(runtime, plan, self, |done| done == 0, false) {
            (_, End::Failed(..)) => self.trial.waits.is_confirmed.store(true, Relaxed),
            _ => self.start_over_with_grace(),
        }
    }

    fn follow(&mut self, runtime: Runtime, plan: Plan<'_>, tries: u64) -> Option<Finding> {
        let trial = self.trial;
        let goes_on = |done| trial.goes_on(done, tries);
        let (done, end) = search::find(runtime, plan, self, goes_on, trial.explains);
        self.tally.tries += done;
        match end {
            End::Failed(finding, search) => Some(Finding {
                search: Some(search),
                ..finding
            }),
            // A schedule of another version is no reason not to try its case.
            End::Refused(why) if plan.replay.is_none() => panic!("{why}"),
            _ => None,
        }
    }

    /// What is wrong with a schedule that has ended so.
    fn fault_of(&mut self, scene: &Arc<Scene>, ending: Ending, are_freed: bool) -> Option<Fault> {
        let (trial, log) = (self.trial, &scene.log);
        let stall = match ending {
            Ending::PASSED => return self.fault(log),
            Ending::DEADLOCK if are_freed => {
                if standstill(trial, log).is_some() && log.freeze() {
                    // SAFETY: a command is running, and each scene is reviewed once.
                    return unsafe { self.fault_of_stuck(scene) };
                }
                // What waits is no command, but the constructor or a destructor.
                if !trial.waits.need_grace.load(Relaxed) {
                    self.start_over_with_grace();
                    return None;
                }
                Fault::Deadlock
            }
            Ending::DEADLOCK => Fault::Deadlock,
            Ending::NO_PROGRESS => Fault::NoProgress,
            _ => return Some(Fault::Race),
        };
        Some(trial.stray_panic(log).unwrap_or(stall))
    }
}

/// The schedules of one call of the search.
struct Schedules<'w, 'a> {
    worker: &'w mut Worker<'a>,
    runtime: Runtime,
    /// The only kind of failure that counts.
    like: Option<FailureKind>,
    /// That of the next schedule.
    scene: Option<Arc<Scene>>,
    last: Option<(Fault, Arc<Log>)>,
}

impl Reviewed for Schedules<'_, '_> {
    fn prepare(&mut self) -> Work {
        let Worker { trial, watch, .. } = *self.worker;
        watch.beat();
        let scene = Scene::new(trial, watch, Some(self.runtime));
        self.scene = Some(scene.clone());
        let clock = Clock::Search(self.runtime);
        // SAFETY: the scene is new, and is frozen before it is released.
        Box::new(move || unsafe {
            Try {
                scene: &scene,
                clock,
            }
            .run()
        })
    }

    fn review(&mut self, ending: Ending, are_freed: bool) -> Ending {
        let scene = self.scene.take().expect("it was prepared");
        let fault = self.worker.fault_of(&scene, ending, are_freed);
        let is_alike = |fault: &Fault| self.like.is_none_or(|kind| kind == fault.kind());
        self.last = fault.filter(is_alike).map(|it| (it, scene.log.clone()));
        match &self.last {
            None => Ending::PASSED,
            Some((Fault::Results(_), _)) => Ending::FAILED,
            Some(_) if ending == Ending::PASSED => Ending::FAILED,
            Some(_) => ending,
        }
    }
}

impl Target for Worker<'_> {
    type Run = Option<(Fault, Arc<Log>)>;
    type Failure = Finding;

    fn schedule(
        &mut self,
        runtime: Runtime,
        like: Option<&Finding>,
        drive: impl FnOnce(Body<'_>) -> Option<Outcome>,
    ) -> Option<(Outcome, Self::Run)> {
        if like.is_none() && !self.goes_on() {
            return None;
        }
        let mut schedules = Schedules {
            worker: self,
            runtime,
            like: like.map(|old| old.fault.kind()),
            scene: None,
            last: None,
        };
        let outcome = drive(Body::Reviewed(&mut schedules))?;
        Some((outcome, schedules.last))
    }

    fn judge(&mut self, outcome: Outcome, run: Self::Run) -> Option<Finding> {
        let (fault, log) = run?;
        Some(Finding {
            outcome: Some(outcome),
            ..Finding::unsearched(fault, log)
        })
    }

    fn is_alike(new: &Finding, old: &Finding) -> bool {
        new.fault.kind() == old.fault.kind() && !new.schedule().is_empty()
    }
}

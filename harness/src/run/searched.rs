//! The tries of a case under the schedule search.
//!
//! Results are judged after a schedule, not in it, where replays would be steps of the schedule.
//! Only a failed schedule has a token, so the body says that every one has failed.

use std::sync::Arc;

use racewatch_abi::harness::{self as abi, Ending};

use super::execute::{Clock, Try};
use super::{Fault, Finding, First, Log, Worker};
use crate::panics::Panic;
use crate::runtime::{Body, Outcome, Plan, Runtime};
use crate::search::{self, End, Target};

/// How the last run of the body went.
#[derive(Default)]
pub(super) struct Run {
    log: Option<Arc<Log>>,
    outside: Option<Panic>,
}

impl Worker<'_> {
    pub(super) fn search(&mut self, runtime: Runtime) -> Option<Finding> {
        let (trial, settings) = (self.trial, &*self.trial.settings);
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let plan = Plan {
            seed: trial.seed,
            strategy: settings.strategy.as_deref(),
            replay: None,
            step_limit: settings.step_limit,
            flags: flag(settings.full_staleness, abi::Plan::STALE_COMMANDS)
                | flag(trial.is_hasty, abi::Plan::HASTY),
        };
        let first = match &trial.first {
            First::Exactly(token) => Some((token, plan.flags)),
            First::Like(token) => Some((token, plan.flags | abi::Plan::LOOSE_REPLAY)),
            First::None => None,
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
        if found.is_some() || !trial.is_thorough {
            return found;
        }
        let strategy = Some("exhaustive");
        self.follow(runtime, Plan { strategy, ..plan }, trial.tries)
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
}

impl Target for Worker<'_> {
    type Run = Run;
    type Failure = Finding;

    fn schedule(
        &self,
        runtime: Runtime,
        like: Option<&Finding>,
        drive: impl FnOnce(Body<'_>) -> Option<Outcome>,
    ) -> Option<(Outcome, Run)> {
        let (trial, watch, lanes) = (self.trial, self.watch, &*self.lanes);
        if watch.is_abandoned() {
            return None;
        }
        watch.beat();
        let like = like.map(|old| (&old.fault, &*old.log));
        let mut run = Run::default();
        // Dropping results is the user's code too, and must not add steps to a later schedule.
        let mut earlier = Vec::new();
        let outcome = drive(&mut || {
            earlier.push(std::mem::take(&mut run));
            let log = run.log.insert(Arc::new(Log::new(&trial.case, true)));
            let attempt = Try {
                subject: &trial.subject,
                case: &trial.case,
                lanes,
                watch,
                clock: Clock::Search(runtime),
                log,
            };
            // SAFETY: the log is new.
            run.outside = unsafe { attempt.run() }.err();
            match like {
                Some((Fault::Panic(..), _)) => {
                    run.outside.is_some() || trial.stray_panic(log).is_some()
                }
                Some((Fault::Results(_), wrong)) => is_as_wrong(wrong, log, trial.case.steps.len()),
                // The search sees the other faults for itself.
                _ => true,
            }
        })?;
        Some((outcome, run))
    }

    fn judge(&mut self, outcome: Outcome, run: Run) -> Option<Finding> {
        let log = run.log?;
        let fault = match outcome.ending {
            Ending::PASSED | Ending::FAILED | Ending::DIVERGED => self.fault(&log, run.outside)?,
            Ending::DEADLOCK => self.trial.stray_panic(&log).unwrap_or(Fault::Deadlock),
            Ending::NO_PROGRESS => self.trial.stray_panic(&log).unwrap_or(Fault::NoProgress),
            _ => Fault::Race,
        };
        let outcome = Some(outcome);
        Some(Finding {
            fault,
            log,
            outcome,
            search: None,
        })
    }

    fn is_alike(new: &Finding, old: &Finding) -> bool {
        new.kind() == old.kind() && !new.schedule().is_empty()
    }
}

/// Whether `new` has the results of `wrong`, and leaves no more orders to explain them by.
fn is_as_wrong(wrong: &Log, new: &Log, count: usize) -> bool {
    let result = |log: &Log, index| log.get(index).map(|record| format!("{:?}", record.result));
    let precedes = |log: &Log, a, b| log.ended(a).span.precedes(log.ended(b).span);
    (0..count).all(|index| result(wrong, index) == result(new, index))
        && (0..count).all(|a| (0..count).all(|b| !precedes(wrong, a, b) || precedes(new, a, b)))
}

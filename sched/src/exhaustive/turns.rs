//! Under a bound on preemptions: finds the switches after which a schedule only repeats another.
//!
//! A *turn* is the steps that a thread takes in a row. If one commutes with all steps back to an earlier
//! switch, it can be taken there with no more preemptions. Of two such schedules the search keeps the one
//! whose thread is first in line at that switch. Sleep sets do this by a turn's first step alone, which
//! is right only for a thread that was preempted.

use rustc_hash::FxHashMap;

use super::races::Step;
use crate::choice::ThreadIndex;
use crate::reduction::causality::Causality;
use crate::reduction::footprint::{Object, Use};

/// The threads that need not take a step, as the turn that they would end can be taken earlier.
#[derive(Clone, Copy, Default)]
pub(super) enum Needless {
    #[default]
    None,
    /// The one whose wait has begun that turn, and which would else not have waited.
    Only(ThreadIndex),
    All,
}

impl Needless {
    /// Whether `thread` is one of them at `step`.
    pub(super) fn has(self, step: &Step, thread: ThreadIndex) -> bool {
        match self {
            Self::None => false,
            Self::Only(only) => thread == only,
            Self::All => step.running != Some(thread),
        }
    }
}

fn awaited_by<'t>(step: &Step<'t>) -> impl Iterator<Item = Object> + 't {
    let waits = (step.footprint.touches.iter()).filter(|it| it.how == Use::Await);
    waits.map(|it| it.object)
}

/// Those of each step.
pub(super) fn needless(steps: &[Step], causality: &Causality) -> Vec<Needless> {
    // For each thread, the last step since its own at which it was passed over.
    let mut passed_over = FxHashMap::<ThreadIndex, usize>::default();
    // For each object, the last step of an earlier turn that has used it, and the last that has waited
    // for it, less the step that this turn follows.
    let (mut used, mut awaited) = (FxHashMap::default(), FxHashMap::default());
    // The turn that is under way: its start, where it can move, and whose wait that would spare.
    let (mut start, mut target, mut spared) = (0_usize, None, None);
    let mut all = Vec::with_capacity(steps.len());
    for (at, step) in steps.iter().enumerate() {
        all.push(target.map_or(Needless::None, |_| {
            spared.map_or(Needless::All, Needless::Only)
        }));
        let (thread, touches) = (step.stepper.thread, &step.footprint.touches);
        if step.running != Some(thread) {
            for (earlier, step) in (start..).zip(&steps[start..at]) {
                used.extend(step.footprint.touches.iter().map(|it| (it.object, earlier)));
            }
            if let Some(earlier) = start.checked_sub(1) {
                awaited.extend(awaited_by(&steps[earlier]).map(|it| (it, earlier)));
            }
            // A store that a loop could have missed would still have ended its wait.
            if steps[..at].last().is_some_and(|it| it.footprint.rests) {
                passed_over.clear();
            }
            (start, spared) = (at, None);
            // It may have been woken since.
            let was_ready = |&earlier: &usize| steps[earlier].candidates.contains(&step.stepper);
            target = passed_over.remove(&thread).filter(was_ready);
            passed_over.extend(step.passed_over().map(|other| (other, at)));
        }
        // A wait commutes with any step, but decides whether the next switch is a preemption.
        let waits = touches.iter().map(|touch| match touch.how {
            Use::Await => used.get(&touch.object).copied(),
            _ => awaited.get(&touch.object).copied(),
        });
        let obstacle = waits.fold(causality.last_obstacle(at), Option::max);
        target = target.filter(|&target| obstacle < Some(target));
        let is_touched = |object| touches.iter().any(|it| it.object == object);
        let waiter = steps[..start]
            .last()
            .filter(|it| awaited_by(it).any(is_touched));
        spared = spared.or(waiter.map(|it| it.stepper.thread));
    }
    all
}

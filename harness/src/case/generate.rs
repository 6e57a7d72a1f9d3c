//! Makes random cases, a step at a time.

use std::collections::HashSet;
use std::sync::Arc;

use super::valid::{Validity, validity};
use super::{Case, Phase, Source, Step, StepId, lane};
use crate::random::Random;
use crate::spec::Settings;
use crate::subject::{State, Subject};
use crate::task::{Cancel, Point};

/// How many commands are drawn for one place before it is left empty.
const ATTEMPTS: usize = 20;

/// The least and the most spare commands of an operation, and how many are drawn to find them.
const SPARES: [usize; 2] = [8, 24];
const SPARE_DRAWS: u32 = 64;

/// Most futures are pending once, so early points are likelier.
fn cancel(seed: u32) -> Cancel {
    let mut random = Random(!u64::from(seed));
    let points = [1, 2, 2, 2, 6, 32][random.below(6) as usize];
    (random.below(2) == 0).then(|| Point(random.below(points) as u32))
}

/// A case in the making.
pub(super) struct Draft<'a> {
    subject: &'a Subject,
    sources: &'a [Source],
    pub(super) case: Case,
    /// The model's state for each lane. A branch sees the prefix and itself, and so takes no
    /// result from another branch. The suffix sees everything.
    states: Vec<Box<dyn State>>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(subject: &'a Subject, sources: &'a [Source]) -> Self {
        let lanes = subject.threads.len() + 2;
        Self {
            subject,
            sources,
            case: Case::default(),
            states: (0..lanes).map(|_| subject.first_state()).collect(),
        }
    }

    fn state(&self, phase: Phase, thread: usize) -> &dyn State {
        &*self.states[lane(phase, thread, self.subject.threads.len())]
    }

    /// The step that could come next, if its own lane allows it.
    pub(super) fn step(&self, phase: Phase, thread: usize, op: usize, seed: u32) -> Option<Step> {
        let (state, rules) = (self.state(phase, thread), &self.subject.ops[op].rules);
        let tree = rules
            .is_enabled(state)
            .then(|| self.sources[op].tree(state, seed))??;
        let arguments = tree.value();
        let cancel = cancel(seed).filter(|_| !rules.cancelled.is_empty());
        // Nothing runs beside the prefix that could release it.
        let is_endless = || {
            phase == Phase::Prefix && cancel != Some(Point(0)) && rules.blocks(state, &*arguments)
        };
        (rules.allows(state, &*arguments) && !is_endless()).then(|| Step {
            id: StepId(self.case.steps.len()),
            op,
            phase,
            thread,
            arguments,
            cancel,
            seed,
            origin: state.fork().into(),
            moves: Vec::new(),
        })
    }

    /// Adds the step, unless that would break a precondition in some interleaving.
    pub(super) fn push(&mut self, step: Step) -> Validity {
        self.case.steps.push(step.clone());
        let is_certain = |step: &Step| step.phase == Phase::Prefix && step.cancel.is_none();
        let validity = match self.case.steps.iter().all(is_certain) {
            true => Validity::Valid,
            false => validity(self.subject, &self.case),
        };
        if validity != Validity::Valid {
            self.case.steps.pop();
            return validity;
        }
        let threads = self.subject.threads.len();
        let rules = &self.subject.ops[step.op].rules;
        // What may be cancelled has no result for later commands to take.
        if step.cancel.is_some() && !rules.updates.is_empty() {
            return validity;
        }
        for (lane, state) in self.states.iter_mut().enumerate() {
            let sees_it =
                step.phase == Phase::Prefix || lane == step.lane(threads) || lane == threads + 1;
            if sees_it && !rules.blocks(&**state, &*step.arguments) {
                rules.advance(&mut **state, &*step.arguments, step.id);
            }
        }
        validity
    }

    pub(super) fn finish(mut self) -> Case {
        self.case.drafted = self.case.steps.as_slice().into();
        self.case
    }

    /// Draws a step and adds it. Returns false if the case is too large to go on.
    fn extend(&mut self, phase: Phase, branch: Option<usize>, random: &mut Random) -> bool {
        for _ in 0..ATTEMPTS {
            let threads = self.subject.threads.len() as u64;
            let thread = branch.unwrap_or_else(|| random.below(threads) as usize);
            let op = self.choose(phase, thread, random);
            let step = op.and_then(|op| self.step(phase, thread, op, random.next() as u32));
            match step.map(|step| self.push(step)) {
                Some(Validity::Valid) => break,
                Some(Validity::TooLarge) => return false,
                Some(Validity::Invalid) | None => {}
            }
        }
        true
    }

    fn choose(&self, phase: Phase, thread: usize, random: &mut Random) -> Option<usize> {
        let state = self.state(phase, thread);
        let mut total = 0;
        let sums: Vec<u64> = (self.subject.ops.iter())
            .map(|op| {
                if self.subject.may_run(thread, op) && op.rules.is_enabled(state) {
                    total += u64::from(op.weight);
                }
                total
            })
            .collect();
        let point = random.below(total);
        sums.iter().position(|&sum| point < sum)
    }
}

/// For each operation whose arguments do not depend on the state, commands with many different ones.
pub(crate) fn spares(subject: &Subject, sources: &[Source]) -> Vec<Vec<Step>> {
    let state: Arc<dyn State> = subject.first_state().into();
    let of_op = |(op, source): (usize, &Source)| {
        if subject.ops[op].weight == 0 || source.is_dependent {
            return Vec::new();
        }
        let step = |seed| {
            Some(Step {
                id: StepId(0),
                op,
                phase: Phase::Suffix,
                thread: 0,
                arguments: source.tree(&*state, seed)?.value(),
                cancel: None,
                seed,
                origin: state.clone(),
                moves: Vec::new(),
            })
        };
        let (steps, mut seen) = ((0..SPARE_DRAWS).filter_map(step), HashSet::new());
        let steps = steps.filter(|step| seen.insert(format!("{:?}", step.arguments)));
        let steps: Vec<_> = steps.take(SPARES[1]).collect();
        let count = steps.len().max(SPARES[0]);
        steps.into_iter().cycle().take(count).collect()
    };
    sources.iter().enumerate().map(of_op).collect()
}

/// The settings of the next case, for a subject whose commands block. A lost wake-up shows only if
/// no later command makes up for it, and a long prefix often leaves nothing to wait for. So most
/// cases are short.
pub(crate) fn shortened(settings: &Settings, random: &mut Random) -> Settings {
    let mut settings = settings.clone();
    let extras = [[0, 1, 0], [0, 1, 0], [1, 1, 1], [2, 2, 1], [usize::MAX; 3]];
    let ranges = [
        &mut settings.prefix,
        &mut settings.branch,
        &mut settings.suffix,
    ];
    for (range, extra) in ranges
        .into_iter()
        .zip(extras[random.below(extras.len() as u64) as usize])
    {
        *range = *range.start()..=range.start().saturating_add(extra).min(*range.end());
    }
    settings
}

pub(crate) fn generate(
    subject: &Subject,
    sources: &[Source],
    settings: &Settings,
    random: &mut Random,
) -> Case {
    let mut places = vec![(Phase::Prefix, None); random.within(&settings.prefix)];
    let lengths: Vec<_> = (subject.threads.iter())
        .map(|_| random.within(&settings.branch))
        .collect();
    // In turns, or the first branch would use up all that the preconditions leave to share.
    for turn in 0..*settings.branch.end() {
        let threads = (0..lengths.len()).filter(|&thread| turn < lengths[thread]);
        places.extend(threads.map(|thread| (Phase::Branch, Some(thread))));
    }
    places.extend(vec![(Phase::Suffix, None); random.within(&settings.suffix)]);

    let mut draft = Draft::new(subject, sources);
    for (phase, branch) in places {
        if !draft.extend(phase, branch, random) {
            break;
        }
    }
    draft.finish()
}

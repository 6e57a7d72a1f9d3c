//! Whether a case may run: its preconditions must hold in every interleaving.

use super::{Case, Phase, Step, StepId};
use crate::check::order::{self, Oracle, Span, Verdict};
use crate::subject::{Effect, State, Subject};

/// The most steps of the model that one answer may take.
const BUDGET: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Validity {
    Valid,
    Invalid,
    /// There are too many states to tell.
    TooLarge,
}

pub(super) fn validity(subject: &Subject, case: &Case) -> Validity {
    let is_guarded = |step: &Step| subject.ops[step.op].rules.has_precondition();
    if !case.steps.iter().any(is_guarded) {
        return Validity::Valid;
    }
    let spans: Vec<_> = case.steps.iter().map(|step| Span::of(step.phase)).collect();
    let mut walk = Walk {
        subject,
        case,
        is_broken: false,
    };
    let start = (subject.first_state(), 0);
    match order::search(&case.lanes(subject), &spans, start, &mut walk, BUDGET) {
        _ if walk.is_broken => Validity::Invalid,
        Verdict::Undecided => Validity::TooLarge,
        Verdict::Explained | Verdict::Unexplained(_) => Validity::Valid,
    }
}

/// What has run on a system, for telling whether further commands keep the preconditions.
#[derive(Clone)]
pub(crate) struct Sequel {
    case: Case,
    next_id: usize,
}

impl Sequel {
    /// `returned` are those of the case's steps that have.
    pub(crate) fn new(case: &Case, returned: impl Iterator<Item = Step>) -> Self {
        let ids = case.steps.iter().map(|step| step.id.0 + 1);
        Self {
            next_id: ids.max().unwrap_or(0),
            case: Case {
                steps: returned.collect(),
                ..Case::default()
            },
        }
    }

    /// The step has taken effect, after all before.
    pub(crate) fn push(&mut self, step: &Step) {
        self.case.steps.push(Step {
            id: StepId(self.next_id),
            phase: Phase::Suffix,
            cancel: None,
            ..step.clone()
        });
        self.next_id += 1;
    }

    /// Whether `step` may run now, with those that are `blocked` going on after it in any order.
    pub(crate) fn allows(&self, subject: &Subject, step: &Step, blocked: &[&Step]) -> bool {
        let mut sequel = self.clone();
        sequel.push(step);
        validity(subject, &sequel.case) == Validity::Valid
            && (0..blocked.len()).all(|first| {
                let others = [&blocked[..first], &blocked[first + 1..]].concat();
                sequel.allows(subject, blocked[first], &others)
            })
    }
}

/// Whether each result that a step takes is there when it begins.
pub(super) fn has_its_inputs(steps: &[Step], index: usize) -> bool {
    let step = &steps[index];
    let is_beside = |other: &Step| {
        (step.phase, other.phase) == (Phase::Branch, Phase::Branch) && other.thread != step.thread
    };
    let mut inputs = step.inputs().into_iter();
    inputs.all(|id| steps[..index].iter().any(|s| s.id == id && !is_beside(s)))
}

/// Refuses the last step of every order, so that the search for one visits them all.
struct Walk<'a> {
    subject: &'a Subject,
    case: &'a Case,
    is_broken: bool,
}

impl Oracle for Walk<'_> {
    /// The model, and how many steps it has taken.
    type State = (Box<dyn State>, usize);

    /// A command that is to be cancelled may return first, which is its last way.
    fn ways(&self, index: usize) -> usize {
        let step = &self.case.steps[index];
        1 + (step.cancel).map_or(0, |_| self.subject.ops[step.op].rules.cancelled.len())
    }

    fn step(
        &mut self,
        (state, taken): &Self::State,
        index: usize,
        way: usize,
    ) -> Option<Self::State> {
        let step = &self.case.steps[index];
        let rules = &self.subject.ops[step.op].rules;
        self.is_broken = self.is_broken || !rules.allows(&**state, &*step.arguments);
        if self.is_broken || taken + 1 == self.case.steps.len() {
            return None;
        }
        let effect = step.cancel.and(rules.cancelled.get(way));
        Some((
            rules.after(effect.unwrap_or(&Effect::All), &**state, step)?,
            taken + 1,
        ))
    }

    fn key(&self, (state, _): &Self::State) -> Option<u64> {
        Some((**state).key())
    }
}

//! Makes a failing case smaller for as long as it fails.
//!
//! Fewer commands come first, since they make all later tries cheaper and likelier to fail; then
//! fewer of them in parallel; then earlier cancellations, or none; then simpler arguments. That is repeated until nothing helps.
//!
//! A candidate that passes costs all its tries, and most pass. So they get a glance at first, and
//! only the few around the smallest case get a thorough search.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use super::numbers;
use super::source::{MOVES, Move};
use super::valid::{Validity, has_its_inputs, validity};
use super::{Case, Phase, Source, Step, StepId};
use crate::subject::Subject;
use crate::task::Point;

/// Pairs of steps are tried only in cases up to this size.
const SMALL: usize = 8;

/// How hard to try a candidate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Effort {
    Glance,
    Thorough,
}

pub(crate) struct Shrunk {
    pub(crate) case: Case,
    pub(crate) ran_out_of_time: bool,
}

/// `fails` runs a candidate. The result is the last one for which it returned true.
pub(crate) fn shrink(
    subject: &Subject,
    sources: &[Source],
    case: Case,
    deadline: Option<Instant>,
    fails: &mut dyn FnMut(&Case, Effort) -> bool,
) -> Shrunk {
    let mut shrinker = Shrinker {
        subject,
        sources,
        case,
        deadline,
        fails,
        effort: Effort::Glance,
        passed: HashSet::new(),
    };
    loop {
        while shrinker.remove_runs() {}
        let has_shrunk = shrinker.serialise(1)
            || shrinker.remove_pair()
            || shrinker.cancel_earlier()
            || shrinker.simplify_together()
            || shrinker.simplify_each()
            || shrinker.lower_numbers()
            || shrinker.look_again();
        if !has_shrunk {
            return Shrunk {
                ran_out_of_time: shrinker.is_late(),
                case: shrinker.case,
            };
        }
    }
}

struct Shrinker<'a> {
    subject: &'a Subject,
    sources: &'a [Source],
    case: Case,
    deadline: Option<Instant>,
    fails: &'a mut dyn FnMut(&Case, Effort) -> bool,
    effort: Effort,
    /// The candidates that have passed, and the cases that have been shrunk from.
    passed: HashSet<(String, Effort)>,
}

/// All that tells candidates apart.
fn signature(steps: &[Step]) -> String {
    let line = |s: &Step| format!("{:?}\n", (s.id, s.phase, s.cancel, &s.arguments));
    steps.iter().map(line).collect()
}

impl Shrinker<'_> {
    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    /// Takes these steps for the case, if they are valid and fail.
    fn attempt(&mut self, mut steps: Vec<Step>) -> bool {
        steps.sort_by_key(|step| step.phase);
        // What has lost an input goes too.
        while let Some(index) = (0..steps.len()).find(|&index| !has_its_inputs(&steps, index)) {
            steps.remove(index);
        }
        if steps.iter().all(|step| step.phase != Phase::Branch) {
            steps.iter_mut().for_each(|step| step.phase = Phase::Prefix);
        }
        let key = (signature(&steps), self.effort);
        if self.is_late() || self.passed.contains(&key) {
            return false;
        }
        let drafted = self.case.drafted.clone();
        let case = Case { steps, drafted };
        let fails =
            validity(self.subject, &case) == Validity::Valid && (self.fails)(&case, self.effort);
        if fails {
            // Proptest may find a larger number simpler, and we must not go round in circles.
            self.passed
                .insert((signature(&self.case.steps), Effort::Glance));
            self.case = case;
        } else {
            self.passed.insert(key);
        }
        fails
    }

    fn remove(&mut self, ids: &[StepId]) -> bool {
        let mut steps = self.case.steps.clone();
        steps.retain(|step| !ids.contains(&step.id));
        steps.len() < self.case.steps.len() && self.attempt(steps)
    }

    fn lanes(&self) -> Vec<Vec<StepId>> {
        let ids = |lane: Vec<usize>| lane.iter().map(|&i| self.case.steps[i].id).collect();
        self.case.lanes(self.subject).into_iter().map(ids).collect()
    }

    /// Removes whole lanes, then halves of them, and so on down to single steps.
    fn remove_runs(&mut self) -> bool {
        let mut has_shrunk = false;
        let mut size = self.case.steps.len().next_power_of_two();
        while size > 0 && !self.is_late() {
            // From the end, where the steps that came after the failure are.
            for lane in self.lanes().iter().rev() {
                for run in lane.rchunks(size) {
                    has_shrunk |= self.remove(run);
                }
            }
            size /= 2;
        }
        has_shrunk
    }

    /// Thoroughly tries each step's removal, and then moves out of the branches. The more steps
    /// move, the likelier is the schedule that the rest need.
    fn look_again(&mut self) -> bool {
        self.effort = Effort::Thorough;
        let mut ids = self.lanes().concat().into_iter();
        let has_shrunk = ids.any(|id| self.remove(&[id])) || (1..=3).any(|n| self.serialise(n));
        self.effort = Effort::Glance;
        has_shrunk
    }

    fn pairs(&self) -> Vec<[usize; 2]> {
        let count = self.case.steps.len();
        let count = if count <= SMALL { count } else { 0 };
        (0..count)
            .flat_map(|b| (0..b).map(move |a| [a, b]))
            .collect()
    }

    /// A push and its pop may only go together.
    fn remove_pair(&mut self) -> bool {
        let mut pairs = self.pairs().into_iter();
        pairs.any(|pair| self.remove(&pair.map(|index| self.case.steps[index].id)))
    }

    /// Moves the first `count` steps of a branch into the prefix, or its last into the suffix.
    fn serialise(&mut self, count: usize) -> bool {
        let lanes = self.case.lanes(self.subject);
        let branches = lanes[1..lanes.len() - 1].iter();
        let branches = branches.filter(|lane| lane.len() >= count);
        let firsts = branches.clone().map(|lane| (&lane[..count], Phase::Prefix));
        let lasts = branches.map(|lane| (&lane[lane.len() - count..], Phase::Suffix));
        firsts.chain(lasts).any(|(run, phase)| {
            // The stable sort puts them after the old prefix, or before the old suffix.
            let mut steps = self.case.steps.clone();
            run.iter().for_each(|&index| steps[index].phase = phase);
            self.attempt(steps)
        })
    }

    fn cancel_earlier(&mut self) -> bool {
        (0..self.case.steps.len()).any(|index| {
            let Some(Point(point)) = self.case.steps[index].cancel else {
                return false;
            };
            let mut earlier = [None].into_iter().chain((0..point).map(Point).map(Some));
            earlier.any(|cancel| {
                let mut steps = self.case.steps.clone();
                steps[index].cancel = cancel;
                self.attempt(steps)
            })
        })
    }

    /// Lowers a number wherever it stands in the arguments, and else in one place.
    fn lower_numbers(&mut self) -> bool {
        let mut all: BTreeMap<u128, Vec<[usize; 2]>> = BTreeMap::new();
        for (index, step) in self.case.steps.iter().enumerate() {
            for (at, number) in numbers::numbers(step).into_iter().enumerate() {
                all.entry(number).or_default().push([index, at]);
            }
        }
        all.iter().rev().any(|(&number, places)| {
            let singles = places.chunks(1).filter(|_| places.len() > 1);
            let mut groups = [&places[..]].into_iter().chain(singles);
            groups.any(|group| numbers::below(number).any(|lower| self.put(lower, group)))
        })
    }

    /// Tries `number` in these places: each a step, and which of its numbers.
    fn put(&mut self, number: u128, places: &[[usize; 2]]) -> bool {
        let mut steps = self.case.steps.clone();
        let are_reached = places.chunk_by(|a, b| a[0] == b[0]).all(|places| {
            let step = &mut steps[places[0][0]];
            let mut wanted = numbers::numbers(step);
            places.iter().for_each(|&[_, at]| wanted[at] = number);
            let changed = (!self.is_late())
                .then(|| numbers::with_numbers(&self.sources[step.op], step, wanted));
            changed.flatten().map(|changed| *step = changed).is_some()
        });
        are_reached && self.attempt(steps)
    }

    /// Gives all steps their simplest arguments at once, or two of them: a key that two commands
    /// share can change only in both.
    fn simplify_together(&mut self) -> bool {
        let simplest: Vec<_> = self.case.steps.iter().map(|s| self.simplest(s)).collect();
        let groups = [(0..simplest.len()).collect()].into_iter();
        let mut groups = groups.chain(self.pairs().into_iter().map(Vec::from));
        groups.any(|group: Vec<usize>| {
            let mut steps = self.case.steps.clone();
            for index in group {
                steps[index] = simplest[index].clone();
            }
            signature(&steps) != signature(&self.case.steps) && self.attempt(steps)
        })
    }

    fn simplest(&self, step: &Step) -> Step {
        let mut step = step.clone();
        if let Some(mut tree) = self.sources[step.op].tree_of(&step) {
            while step.moves.len() < MOVES && tree.make(Move::Simplify) {
                step.moves.push(Move::Simplify);
            }
            step.arguments = tree.value();
        }
        step
    }

    fn simplify_each(&mut self) -> bool {
        let mut has_shrunk = false;
        for id in self.lanes().concat() {
            has_shrunk |= self.simplify(id).unwrap_or(false);
        }
        has_shrunk
    }

    /// Proptest's own search: simpler while it fails, and part of the way back when it passes.
    fn simplify(&mut self, id: StepId) -> Option<bool> {
        let position = |case: &Case| case.steps.iter().position(|step| step.id == id);
        let mut step = self.case.steps[position(&self.case)?].clone();
        let mut tree = self.sources[step.op].tree_of(&step)?;
        let (mut change, mut has_shrunk) = (Move::Simplify, false);
        while step.moves.len() < MOVES && !self.is_late() && tree.make(change) {
            step.moves.push(change);
            step.arguments = tree.value();
            let Some(index) = position(&self.case) else {
                break;
            };
            let mut steps = self.case.steps.clone();
            steps[index] = step.clone();
            let is_same = signature(&steps) == signature(&self.case.steps);
            let fails = is_same || self.attempt(steps);
            has_shrunk |= fails && !is_same;
            change = if fails {
                Move::Simplify
            } else {
                Move::Complicate
            };
        }
        Some(has_shrunk)
    }
}

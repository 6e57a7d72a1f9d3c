//! Cases: what they are, and how they are generated, shrunk and written down.

mod check;
mod generate;
mod numbers;
mod shrink;
mod source;
mod token;
mod valid;

use std::sync::Arc;

use crate::subject::{State, Subject, Value};
use crate::task::Cancel;
use crate::var;
pub(crate) use generate::{generate, shortened, spares};
pub(crate) use shrink::{Effort, shrink};
pub(crate) use source::Source;
pub(crate) use token::Token;
pub(crate) use valid::Sequel;

/// A step's place in the order of generation. Shrinking leaves it alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StepId(pub(crate) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Prefix,
    Branch,
    Suffix,
}

/// One command of a case.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) id: StepId,
    pub(crate) op: usize,
    pub(crate) phase: Phase,
    /// The thread whose handle it uses. In a branch, that thread also runs it.
    pub(crate) thread: usize,
    pub(crate) arguments: Arc<dyn Value>,
    pub(crate) cancel: Cancel,
    /// The arguments follow from the seed, the model's state then, and the moves since.
    seed: u32,
    origin: Arc<dyn State>,
    moves: Vec<source::Move>,
}

#[derive(Clone, Default)]
pub(crate) struct Case {
    /// Sorted by phase.
    pub(crate) steps: Vec<Step>,
    /// The steps as they were generated, by id. They gave the states that arguments came from.
    drafted: Arc<[Step]>,
}

impl Step {
    /// The sequence that it is in: the prefix, a branch for each thread, or the suffix.
    pub(crate) fn lane(&self, threads: usize) -> usize {
        lane(self.phase, self.thread, threads)
    }

    /// The thread whose handle it needs, if it is a role's.
    pub(crate) fn handle(&self, subject: &Subject) -> Option<usize> {
        subject.ops[self.op].role.map(|_| self.thread)
    }

    /// The steps whose results it takes.
    fn inputs(&self) -> Vec<StepId> {
        let mut names = Vec::new();
        var::show(&self.arguments, &mut names);
        names
    }
}

fn lane(phase: Phase, thread: usize, threads: usize) -> usize {
    match phase {
        Phase::Prefix => 0,
        Phase::Branch => 1 + thread,
        Phase::Suffix => 1 + threads,
    }
}

impl Case {
    /// The indices of the steps of each [lane](Step::lane).
    pub(crate) fn lanes(&self, subject: &Subject) -> Vec<Vec<usize>> {
        let threads = subject.threads.len();
        let mut lanes = vec![Vec::new(); threads + 2];
        for (index, step) in self.steps.iter().enumerate() {
            lanes[step.lane(threads)].push(index);
        }
        lanes
    }

    pub(crate) fn is_parallel(&self) -> bool {
        let branches = self.steps.iter().filter(|s| s.phase == Phase::Branch);
        let mut threads = branches.map(|step| step.thread);
        let first = threads.next();
        threads.any(|thread| Some(thread) != first)
    }

    /// Each step as a call, and the steps that the variables in them stand for.
    pub(crate) fn calls(&self, subject: &Subject) -> (Vec<String>, Vec<StepId>) {
        let mut names = Vec::new();
        let call = |step: &Step| {
            let name = &subject.ops[step.op].name;
            let cancel = step.cancel.map(|point| format!(" [drop at {point}]"));
            let cancel = cancel.unwrap_or_default();
            match var::show(&step.arguments, &mut names) {
                tuple if tuple.starts_with('(') => format!("{name}{tuple}{cancel}"),
                one => format!("{name}({one}){cancel}"),
            }
        };
        (self.steps.iter().map(call).collect(), names)
    }

    /// The case on one line: `a(); b() | c(), d(); e()`.
    pub(crate) fn line(&self, subject: &Subject) -> String {
        let (calls, _) = self.calls(subject);
        let text = |lane: &Vec<usize>| {
            let calls: Vec<_> = lane.iter().map(|&index| calls[index].as_str()).collect();
            calls.join(", ")
        };
        let join = |parts: &[String], separator| {
            let parts = parts.iter().filter(|part| !part.is_empty());
            parts.cloned().collect::<Vec<_>>().join(separator)
        };
        let lanes: Vec<_> = self.lanes(subject).iter().map(text).collect();
        let last = lanes.len() - 1;
        let branches = join(&lanes[1..last], " | ");
        join(&[lanes[0].clone(), branches, lanes[last].clone()], "; ")
    }
}

//! What sets a lock-order inversion apart where a program takes all its locks in one function.

use super::key::{line, spot};
use super::{Finding, LockStep};
use crate::frame::{Frame, Stack};

fn outside_std(stack: &Stack) -> impl DoubleEndedIterator<Item = &Frame> {
    stack.frames.iter().filter(|frame| !frame.is_std())
}

impl LockStep {
    /// Where its two stacks part, by what `name` makes of their frames.
    pub(super) fn parting(&self, name: fn(&Frame) -> String) -> Option<[&Frame; 2]> {
        let [held, wanted] = [&self.held_at, &self.wanted_at].map(|it| outside_std(it).rev());
        let mut pairs = held.zip(wanted).map(<[_; 2]>::from);
        pairs.find(|[held, wanted]| name(held) != name(wanted))
    }
}

/// For each step, the frame that has chosen the order of its locks: where its two stacks part. If
/// that is one place for all steps, then it takes any two locks, and its callers have chosen.
pub(crate) fn choosers(steps: &[LockStep]) -> Vec<Option<&Frame>> {
    let partings = steps.iter().map(|step| Some(step.parting(spot)?[1]));
    let partings: Vec<_> = partings.collect();
    let are_equal = |frames: &[Option<&Frame>], name: fn(&Frame) -> String| {
        (frames.windows(2)).all(|pair| pair[0].map(name) == pair[1].map(name))
    };
    if !are_equal(&partings, spot) {
        return partings;
    }
    let level = |depth| {
        let frames = steps.iter().map(|it| outside_std(&it.wanted_at).nth(depth));
        frames.collect::<Option<Vec<_>>>()
    };
    let mut levels = (0..)
        .map_while(level)
        .map(|level| Vec::from_iter(level.into_iter().map(Some)));
    (levels.find(|level| !are_equal(level, line))).unwrap_or(partings)
}

impl Finding {
    /// The name of the global that a step's held lock lies in, or nothing.
    pub(super) fn held_global(&self, step: &LockStep) -> &str {
        let lock = self.locks.iter().find(|it| it.address == step.held.lock);
        lock.and_then(|lock| lock.global.as_ref())
            .map_or("", |(name, _)| name)
    }
}

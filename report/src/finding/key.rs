//! Tells which findings are duplicates.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Finding, Kind, LockStep, Problem};
use crate::frame::{Frame, Stack};

/// Equal for findings that deserve one report between them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    kind: Kind,
    /// Sorted, so that it does not matter which side came first.
    sites: Vec<String>,
}

impl Finding {
    /// The kind, and each side's innermost source line outside std.
    pub fn key(&self) -> Key {
        let (kind, sites) = (self.kind(), self.sites(line));
        Key { kind, sites }
    }

    /// What `name` makes of the places that set the finding apart, sorted.
    pub(super) fn sites(&self, name: fn(&Frame) -> String) -> Vec<String> {
        let site = |stack: &Stack| stack.site().map(name).unwrap_or_default();
        let step = |step: &LockStep| {
            let [from, to] = parting(step).map_or_else(Default::default, |both| both.map(name));
            [site(&step.held_at), site(&step.wanted_at), from, to].join(" ")
        };
        let mut sites: Vec<_> = match &self.problem {
            Problem::Race(race) => race.accesses().map(|side| site(&side.stack)).into(),
            Problem::LockCycle(steps) => steps.iter().map(step).collect(),
            Problem::LockMisuse(misuse) => vec![site(&misuse.stack)],
            Problem::Lapse(lapse) => vec![site(&lapse.stack)],
            Problem::Halt(halt) => {
                let sites = halt.telling_stops().map(|stop| site(&stop.stack));
                let sites: BTreeSet<_> = sites.chain([halt.subject.clone()]).collect();
                sites.into_iter().collect()
            }
        };
        sites.sort();
        sites
    }
}

/// Where a step's two stacks part. Many programs take all their locks in one function.
fn parting(step: &LockStep) -> Option<[&Frame; 2]> {
    let [held, wanted] = [&step.held_at, &step.wanted_at]
        .map(|stack| stack.frames.iter().rev().filter(|frame| !frame.is_std()));
    let mut pairs = held.zip(wanted).map(<[_; 2]>::from);
    pairs.find(|[held, wanted]| line(held) != line(wanted))
}

/// Leaves out the column, in which the read and the write of `x = x + 1` differ.
fn line(frame: &Frame) -> String {
    match (frame.line(), &frame.function) {
        (Some(line), _) => {
            let file = frame.generated_from().unwrap_or(frame.file());
            format!("{file}:{line}")
        }
        (None, Some(function)) => function.clone(),
        (None, None) => {
            let module = frame.module.as_deref().unwrap_or_default();
            format!("{module}+{:#x}", frame.offset)
        }
    }
}

//! Tells which findings are duplicates.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Finding, Kind, LockStep, Problem, choosers};
use crate::frame::{Frame, Stack};

/// Equal for findings that deserve one report between them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    kind: Kind,
    /// Sorted, so that it does not matter which side came first.
    sites: Vec<String>,
}

impl Finding {
    /// The kind, and each side's innermost source line outside std. For an inversion also the
    /// globals that its locks lie in, and the lines that have chosen their order.
    pub fn key(&self) -> Key {
        let (kind, mut sites) = (self.kind(), self.sites(site_of));
        if let Problem::LockCycle(steps) = &self.problem {
            let choice = |(step, chooser): (_, Option<_>)| {
                format!(
                    "{} {}",
                    self.held_global(step),
                    chooser.map(line).unwrap_or_default()
                )
            };
            sites.extend(steps.iter().zip(choosers(steps)).map(choice));
            sites.sort();
        }
        if kind == Kind::Failure {
            // Tests of several programs may have one name, and so may the programs.
            sites.push(self.pid.to_string());
        }
        Key { kind, sites }
    }

    /// What `name` makes of the places that set the finding apart, sorted.
    pub(super) fn sites(&self, name: fn(&Frame) -> String) -> Vec<String> {
        let site = |stack: &Stack| stack.site().map(name).unwrap_or_default();
        let step = |step: &LockStep| {
            let [from, to] = step
                .parting(line)
                .map_or_else(Default::default, |both| both.map(name));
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

/// Code that the optimiser has merged from several lines has none, and so only its address.
fn site_of(frame: &Frame) -> String {
    match frame.location.is_some() && frame.line().is_none() {
        true => format!("{}+{:#x}", line(frame), frame.offset),
        false => line(frame),
    }
}

/// The line with its column.
pub(super) fn spot(frame: &Frame) -> String {
    let column = frame.location.as_ref().and_then(|it| it.column);
    format!("{}:{}", line(frame), column.unwrap_or(0))
}

/// Leaves out the column, in which the read and the write of `x = x + 1` differ.
pub(super) fn line(frame: &Frame) -> String {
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

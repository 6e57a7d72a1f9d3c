//! The suppression that a report offers.

use super::{Scope, names};
use crate::finding::{Finding, Kind, LockStep, Problem, choosers};
use crate::frame::{Frame, Stack};
use crate::name;

impl Finding {
    /// A narrow line for a suppression file that keeps this finding out.
    pub fn suppression(&self) -> Option<String> {
        let kind = match self.kind() {
            Kind::DataRace | Kind::UseAfterFree => "race",
            Kind::LockOrderInversion => "deadlock",
            Kind::LockMisuse(_) => "mutex",
            Kind::Lapse(kind) if Scope::of(kind) == Scope::Thread => "thread",
            Kind::Lapse(_) => "signal",
            Kind::Stuck(_) | Kind::Failure => return None,
        };
        if let Problem::LockCycle(steps) = &self.problem {
            if let Some(pattern) = behind_wrapper(steps) {
                return Some(format!("{kind}:{pattern}"));
            }
        }
        let line = |stack: &Stack| {
            let site = stack.site()?;
            // A cut stack may have lost the frames of std above its site.
            let is_top = kind == "race" && stack.site_index() == Some(0) && !stack.cut;
            let (top, pattern) = (if is_top { "_top" } else { "" }, pattern(site)?);
            // `race:` also hides all that the function calls, which for `main` is much.
            let breadth = (site.function.is_none(), !is_top, is_main(site));
            Some((breadth, format!("{kind}{top}:{pattern}")))
        };
        let stacks = self.operations().into_iter().map(|side| side.1);
        stacks.filter_map(line).min().map(|(_, line)| line)
    }
}

/// The pattern for an inversion with a step whose site takes other locks too, and would hide their
/// inversions.
fn behind_wrapper(steps: &[LockStep]) -> Option<String> {
    let choosers = choosers(steps);
    let is_wrapped = |(step, chooser): (&LockStep, &Option<&Frame>)| {
        let sites = [&step.held_at, &step.wanted_at].map(|it| it.site().map(Frame::name));
        chooser.is_some_and(|chooser| sites.iter().any(|site| *site != Some(chooser.name())))
    };
    steps.iter().zip(&choosers).any(is_wrapped).then_some(())?;
    let lines = choosers.into_iter().flatten();
    let lines = lines.filter_map(|frame| Some((is_main(frame), pattern(frame)?)));
    lines.min().map(|(_, line)| line)
}

fn is_main(frame: &Frame) -> bool {
    frame.name().rsplit("::").next() == Some("main")
}

fn pattern(frame: &Frame) -> Option<String> {
    let path = name::lasting_path(frame.name());
    // Line tables give inlined C++ no scope, and `operator()` or `get` alone would match std's too.
    let is_cpp = ![".c", ".rs"].iter().any(|it| frame.file().ends_with(it));
    let is_ambiguous = is_cpp && frame.inlined && !path.contains("::");
    let of_line = || names::of_lambda(frame).into_iter().next();
    let narrower = match is_ambiguous {
        true => of_line().or_else(|| names::in_file(frame)),
        false => path.ends_with(name::CLOSURE).then(of_line).flatten(),
    };
    let path = narrower.unwrap_or(path);
    match (path.is_empty(), frame.module_name()) {
        (false, _) => Some(format!("^{path}$")),
        (true, "") => None,
        (true, module) => Some(format!("{module}$")),
    }
}

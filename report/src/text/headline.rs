//! A finding in one line, for the top of its report and for the summary.

use super::Renderer;
use crate::finding::{External, Finding, Problem, Race};
use crate::frame::{Frame, Stack};

impl Renderer {
    pub fn headline(&self, finding: &Finding) -> String {
        match &finding.problem {
            Problem::Race(race) => self.race_headline(race),
            Problem::LockCycle(steps) => self.cycle_headline(finding, steps),
            Problem::LockMisuse(misuse) => self.misuse_headline(finding, misuse),
            Problem::Lapse(lapse) => self.lapse_headline(lapse),
            Problem::Halt(halt) => self.halt_headline(halt),
        }
    }

    /// Names the user's own lines, and then those of a dependency that made the accesses.
    fn race_headline(&self, race: &Race) -> String {
        let stacks = race.accesses().map(|access| &access.stack);
        let mut frames = stacks.map(|stack| stack.own().or(stack.site()));
        // std's line would only mislead, unless there is no other.
        if frames.iter().flatten().any(|frame| !frame.is_std()) {
            frames = frames.map(|frame| frame.filter(|frame| !frame.is_std()));
        }
        let what = match &race.external {
            _ if race.is_use_after_free() => self.use_after_free(frames),
            Some(External {
                header: Some(header),
                ..
            }) => self.race(header, frames),
            Some(External { object, .. }) => self.race(&format!("race on {object}"), frames),
            None if race.is_on_vptr() => self.race("data race on a vptr", frames),
            None => match race.object() {
                Some(object) => self.race(&format!("data race on {object}"), frames),
                None => self.race("data race", frames),
            },
        };
        what + &self.inside(stacks)
    }

    fn race(&self, what: &str, frames: [Option<&Frame>; 2]) -> String {
        let mut frames = distinct(frames);
        frames.sort_by_key(|frame| !frame.is_user());
        let places: Vec<_> = frames
            .iter()
            .map(|frame| self.places.in_brief(frame))
            .collect();
        match &places[..] {
            [first, second] => format!("{what} between {first} and {second}"),
            [only] => format!("{what} at {only}"),
            _ => what.to_owned(),
        }
    }

    fn use_after_free(&self, [used, freed]: [Option<&Frame>; 2]) -> String {
        let at = |words, frame: Option<&Frame>| {
            frame.map_or_else(String::new, |f| {
                format!("{words} {}", self.places.in_brief(f))
            })
        };
        format!(
            "use-after-free{}{}",
            at(" at", used),
            at(", freed at", freed)
        )
    }

    fn inside(&self, stacks: [&Stack; 2]) -> String {
        let sites = stacks.map(|stack| stack.own().and(stack.site()));
        let sites = distinct(sites.map(|site| site.filter(|site| site.is_dependency())));
        match sites[..] {
            [first, second] => {
                let second = match second.line() {
                    Some(line) if first.file() == second.file() => format!("line {line}"),
                    _ => self.places.of(second),
                };
                format!(", inside {} and {second}", self.places.of(first))
            }
            [only] => format!(", inside {}", self.places.of(only)),
            _ => String::new(),
        }
    }
}

/// The frames that there are, without the second if it is on the line of the first.
fn distinct(frames: [Option<&Frame>; 2]) -> Vec<&Frame> {
    let mut frames: Vec<_> = frames.into_iter().flatten().collect();
    frames.dedup_by(|a, b| match (a.generated_from(), a.line()) {
        (Some(doctest), _) => b.generated_from() == Some(doctest),
        (None, Some(_)) => (a.file(), a.line()) == (b.file(), b.line()),
        (None, None) => (&a.module, a.offset) == (&b.module, b.offset),
    });
    frames
}

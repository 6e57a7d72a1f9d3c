//! The results as they stand in the page: a section for each set. They are read back from there,
//! so that a run replaces only its own sets.

use crate::sets::{Section, Verdict};
use crate::suite::Set;

const TARGETS_HEADER: &str = "| set | figure | measured | target | |\n|---|---|--:|--:|---|\n";

/// One set's results, in Markdown.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub set: Set,
    /// Its rows in the table of targets, if it has just been measured.
    targets: String,
    /// What stands under its heading.
    pub body: String,
}

impl Part {
    pub fn new(section: &Section, conditions: &str) -> Self {
        let row = |(index, verdict)| {
            let title = if index == 0 { section.set.title() } else { "" };
            format!("| {title} | {} |\n", cells(verdict))
        };
        Self {
            set: section.set,
            targets: section.verdicts.iter().enumerate().map(row).collect(),
            body: format!("{}\n{conditions}", section.table),
        }
    }

    /// Finds the part of `set` in what `section` has written.
    fn read(results: &str, set: Set) -> Option<Self> {
        let (_, body) = results.split_once(&heading(set))?;
        let body = body.split("\n### ").next()?.trim_end().to_owned();
        let targets = String::new();
        Some(Self { set, targets, body })
    }

    pub fn section(&self) -> String {
        format!("{}{}\n\n", heading(self.set), self.body)
    }
}

fn heading(set: Set) -> String {
    format!("### {}\n\n", set.title())
}

fn cells(verdict: &Verdict) -> String {
    let mark = if verdict.is_met() {
        "met"
    } else {
        "**missed**"
    };
    let Verdict {
        what,
        figure,
        limit,
        unit,
    } = verdict;
    // Only a count has the target 0.
    let places = if *limit == 0.0 { 0 } else { 2 };
    format!("{what} | {figure:.places$}{unit} | ≤ {limit:.places$}{unit} | {mark}")
}

/// Each figure beside its target.
pub fn targets(parts: &[Part]) -> String {
    (parts.iter()).fold(TARGETS_HEADER.to_owned(), |text, part| text + &part.targets)
}

/// The parts of `new`, and those of the other sets as they stand in `old`.
pub fn merge(old: &str, new: &[Part]) -> Vec<Part> {
    let part = |set| {
        let measured = new.iter().find(|part| part.set == set).cloned();
        measured.or_else(|| Part::read(old, set))
    };
    Set::ALL.into_iter().filter_map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::super::render;
    use super::*;

    fn part(set: Set, figure: f64) -> Part {
        let section = Section {
            set,
            table: format!("| figure |\n|---|\n| {figure} |\n"),
            verdicts: ["time", "memory"]
                .map(|what| Verdict::ratio(what, figure, 2.0))
                .into(),
        };
        Part::new(&section, &format!("Run {figure}."))
    }

    #[test]
    fn a_run_replaces_only_its_own_sets() {
        let old = [Set::Single, Set::Threaded, Set::Growth].map(|set| part(set, 1.0));
        let new = [Set::Threaded, Set::Cpp].map(|set| part(set, 3.0));
        let expected = [&old[0], &new[0], &new[1], &old[2]].map(Part::section);
        let merged = merge(&render(&old), &new);
        assert_eq!(Vec::from_iter(merged.iter().map(Part::section)), expected);
    }
}

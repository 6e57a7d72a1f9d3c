//! The entries of a baseline, arranged for the two questions that are asked of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::document::Known;
use crate::finding::{Finding, Kind, SiteHash};
use crate::frame::{Frame, file_name};
use crate::source;

/// How the title of a lock-order inversion starts. Only its title tells an entry's kind.
const INVERSION: &str = "lock-order inversion";

#[derive(Clone, Debug, Default)]
pub(super) struct KnownFindings {
    /// By fingerprint, the `sites` of each entry.
    entries: BTreeMap<String, BTreeSet<Vec<String>>>,
    /// The lines of the races, each with its number.
    lines: BTreeMap<Line, u16>,
    has_inversions: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Line {
    Hashed(SiteHash),
    /// A file's name and a line's number, from the title of an entry that has no `sites`.
    Placed(String, u32),
}

impl KnownFindings {
    pub fn add(&mut self, entry: &Known) {
        let all = self.entries.entry(entry.fingerprint.clone()).or_default();
        all.insert(entry.sites.clone());
        if entry.title.starts_with(INVERSION) {
            self.has_inversions = true;
            return;
        }
        let hashes = entry.sites.iter().filter_map(|site| SiteHash::parse(site));
        let lines = match entry.sites.is_empty() {
            true => places(&entry.title),
            false => hashes.map(Line::Hashed).collect(),
        };
        for line in lines {
            let next = u16::try_from(self.lines.len()).unwrap_or(u16::MAX);
            self.lines.entry(line).or_insert(next);
        }
    }

    pub fn has_races(&self) -> bool {
        !self.lines.is_empty()
    }

    pub fn has_inversions(&self) -> bool {
        self.has_inversions
    }

    /// Whether an entry holds the finding, which gets the excerpts that it takes to tell.
    pub fn holds(&self, finding: &mut Finding) -> bool {
        if self.entries.is_empty() {
            return false;
        }
        source::add_excerpts(finding);
        self.entries.get(&finding.fingerprint()).is_some_and(|all| {
            // Different inversions behind one wrapper may have one fingerprint.
            finding.kind() != Kind::LockOrderInversion
                || all.contains(&Vec::new())
                || all.contains(&finding.site_hashes())
        })
    }

    /// The number of the frame's line, if a race has it.
    pub fn line_number(&self, frame: &Frame) -> Option<u16> {
        let place = || {
            Some(Line::Placed(
                file_name(frame.file()).to_owned(),
                frame.line()?,
            ))
        };
        // Only a line in one of the races' functions is worth reading.
        let hashed = || {
            let [first, last] = SiteHash::of(frame).function_range().map(Line::Hashed);
            self.lines.range(first..=last).next()?;
            let mut frame = frame.clone();
            source::add_excerpt(&mut frame);
            self.lines.get(&Line::Hashed(SiteHash::of(&frame)))
        };
        let number = self
            .has_races()
            .then(|| hashed().or_else(|| self.lines.get(&place()?)));
        number.flatten().copied()
    }
}

/// The places in a title such as `data race at a.rs:3:5, inside b/c.rs:7:1 and line 9`.
fn places(title: &str) -> Vec<Line> {
    let (mut places, mut file, mut previous) = (Vec::new(), "", "");
    for word in title.split([' ', ',']) {
        let number = match word.split_once(':') {
            Some((path, rest)) => {
                file = file_name(path);
                rest.split(':').next()
            }
            None => Some(word).filter(|_| previous == "line"),
        };
        let number = number.and_then(|number| number.parse().ok());
        places.extend(number.map(|number| Line::Placed(file.to_owned(), number)));
        previous = word;
    }
    places
}

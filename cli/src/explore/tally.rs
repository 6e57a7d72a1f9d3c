//! What has become of each test of a search, for the summary.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The most names in one line.
const NAMES: usize = 5;

/// The numbers are those of the schedules that have passed.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Outcome {
    Searched(u64),
    Failed,
    Cut(u64, Cut),
    Once(Once),
}

/// What has ended a search early.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Cut {
    Time,
    /// Its part of the budget is used up. It may get another.
    Budget,
    Length,
}

/// What a test's search has left out. The summary names the keys' tests.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Remark {
    Watchdog,
    StartsPrograms,
    TasksInOrder,
}

pub type Remarks = BTreeMap<Remark, BTreeSet<String>>;

/// Why a test was run once.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Once {
    Sequential,
    SearchesItself,
    Doctest,
    Skipped,
    ReadsPipe,
    Signalled,
    Unrepeatable,
}

impl Once {
    pub fn text(self) -> &'static str {
        match self {
            Self::Sequential => "it starts no thread",
            Self::SearchesItself => "it has a search of its own",
            Self::Doctest => "it is a program of doctests",
            Self::Skipped => "racewatch.toml skips it",
            Self::ReadsPipe => "it reads input that cannot be read again",
            Self::Signalled => "a signal from outside ends it",
            Self::Unrepeatable => "it fails when it is run a second time",
        }
    }
}

pub fn schedules(count: u64) -> String {
    format!("{count} schedule{}", if count == 1 { "" } else { "s" })
}

/// The name and the latest outcome of each test, by its key.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Tally(pub BTreeMap<String, (String, Outcome)>);

impl Tally {
    /// How many tests can use more of a budget.
    pub fn open(&self) -> usize {
        let is_open = |(_, outcome): &&(_, _)| matches!(outcome, Outcome::Cut(_, Cut::Budget));
        self.0.values().filter(is_open).count()
    }

    pub fn summary(&self, remarks: &Remarks) -> String {
        let mut groups = BTreeMap::<_, (Vec<&str>, u64)>::new();
        for (name, outcome) in self.0.values() {
            let (kind, count) = match *outcome {
                Outcome::Searched(count) => (Outcome::Searched(0), count),
                Outcome::Cut(0, _) => (Outcome::Cut(0, Cut::Time), 0),
                Outcome::Cut(count, cut) => (Outcome::Cut(1, cut), count),
                other => (other, 0),
            };
            let (names, total) = groups.entry(kind).or_default();
            names.push(name);
            *total += count;
        }
        let plural = if self.0.len() == 1 { "" } else { "s" };
        let title = format!("racewatch: the search met {} test{plural}\n", self.0.len());
        let lines = (groups.into_iter()).map(|(kind, (names, total))| line(kind, &names, total));
        let remarks = remarks.iter().map(|(remark, keys)| {
            let tests = keys.iter().filter_map(|key| self.0.get(key));
            let names = Vec::from_iter(tests.map(|(name, _)| name.as_str()));
            let text = match remark {
                Remark::Watchdog => "trusted a timeout not to run out, which is no failure",
                Remark::TasksInOrder => "had tasks that were not reordered",
                Remark::StartsPrograms => "started processes that were checked, but not searched",
            };
            format!("  of all these, {} {text}: {}\n", names.len(), list(&names))
        });
        title + &String::from_iter(lines.chain(remarks))
    }
}

fn line(kind: Outcome, names: &[&str], total: u64) -> String {
    let (count, total) = (names.len(), schedules(total));
    let text = match kind {
        Outcome::Searched(_) => return format!("  {count} searched, in {total}\n"),
        Outcome::Once(why @ (Once::Sequential | Once::Doctest)) => {
            return format!("  {count} run once ({})\n", why.text());
        }
        Outcome::Once(why) => format!("run once ({})", why.text()),
        Outcome::Failed => "failed".to_owned(),
        Outcome::Cut(0, _) => "cut short before a single schedule had ended".to_owned(),
        Outcome::Cut(_, Cut::Time) => format!("cut short by the time limit, after {total}"),
        Outcome::Cut(_, Cut::Length) => format!("cut short for their length, after {total}"),
        Outcome::Cut(_, Cut::Budget) => format!("cut short as the run ended, after {total}"),
    };
    format!("  {count} {text}: {}\n", list(names))
}

fn list(names: &[&str]) -> String {
    let shown = names[..names.len().min(NAMES)].join(", ");
    match names.len().saturating_sub(NAMES) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

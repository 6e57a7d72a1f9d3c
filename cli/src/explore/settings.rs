//! `racewatch.toml`: the settings of single tests.

use super::flags::{Plan, time};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::io::ErrorKind;
use std::num::NonZeroU64;
use std::path::Path;
use std::time::Duration;
use wildmatch::WildMatch;

const FILE: &str = "racewatch.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(default)]
    test: Vec<Entry>,
}

/// What holds for the tests that match. A later entry wins.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Entry {
    name: String,
    program: Option<String>,
    skip: Option<bool>,
    explore: Option<NonZeroU64>,
    time_limit: Option<Time>,
    early_timeouts: Option<Time>,
    hang_after: Option<Time>,
    rare_choices: Option<bool>,
    stale_reads: Option<bool>,
    step_limit: Option<NonZeroU64>,
    jobs: Option<NonZeroU64>,
}

/// In milliseconds.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(try_from = "String", into = "String")]
struct Time(u64);

impl TryFrom<String> for Time {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        time(&text).map(Self)
    }
}

impl From<Time> for String {
    fn from(Time(time): Time) -> Self {
        format!("{time}ms")
    }
}

impl Plan {
    /// Takes in the file in `folder`, if there is a search and a file.
    pub fn read_settings(&mut self, folder: &Path) -> Result<()> {
        let path = folder.join(FILE);
        let contents: Result<Contents> = match std::fs::read_to_string(&path) {
            _ if !self.is_wanted() => return Ok(()),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            text => (text.map_err(Into::into)).and_then(|text| Ok(toml::from_str(&text)?)),
        };
        self.tests = (contents.with_context(|| format!("cannot use {}", path.display()))?).test;
        Ok(())
    }

    /// The plan for one test, or for a program, whose `name` is then its own.
    pub fn for_test(&self, program: &str, name: &str) -> Self {
        let matches = |pattern: &String, text| WildMatch::new(pattern).matches(text);
        let applies = |entry: &&Entry| {
            matches(&entry.name, name) && entry.program.iter().all(|it| matches(it, program))
        };
        let mut plan = self.clone();
        for entry in self.tests.iter().filter(applies) {
            let (wishes, rules) = (&mut plan.wishes, &mut plan.rules);
            plan.skips = entry.skip.unwrap_or(plan.skips);
            plan.jobs = entry.jobs.or(plan.jobs);
            plan.is_count_exact |= entry.explore.is_some();
            wishes.schedules = entry.explore.map(u64::from).or(wishes.schedules);
            wishes.time_limit = entry.time_limit.map(|it| it.0).or(wishes.time_limit);
            rules.early_timeouts = entry.early_timeouts.map_or(rules.early_timeouts, |it| it.0);
            rules.trusts_timing &= entry.early_timeouts.is_none();
            plan.hang_after =
                (entry.hang_after).map_or(plan.hang_after, |it| Duration::from_millis(it.0));
            rules.rare_choices = entry.rare_choices.unwrap_or(rules.rare_choices);
            rules.stale_reads = entry.stale_reads.unwrap_or(rules.stale_reads);
            rules.step_limit = entry.step_limit.map_or(rules.step_limit, u64::from);
        }
        plan
    }
}

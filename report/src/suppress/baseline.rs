//! A baseline: the findings that are known, by fingerprint. Any JSON report is one.

use std::fs;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{SuppressionError, Suppressions};
use crate::document::{Document, Known, VERSION};
use crate::finding::Finding;

/// The contents of a baseline file.
#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    known: Vec<Known>,
    /// The rest of a report.
    #[serde(flatten)]
    rest: Map<String, Value>,
    /// What that report found.
    #[serde(skip)]
    found: Vec<Known>,
}

impl Default for Baseline {
    fn default() -> Self {
        Self {
            version: VERSION,
            known: Vec::new(),
            rest: Map::new(),
            found: Vec::new(),
        }
    }
}

impl Baseline {
    /// Reads a file.
    pub fn read(path: &str) -> Result<Self, SuppressionError> {
        let text = fs::read(path).map_err(|e| format!("cannot read the baseline: {e}"));
        let baseline = text.and_then(|bytes| Self::parse(&String::from_utf8_lossy(&bytes)));
        baseline.map_err(|reason| SuppressionError {
            place: path.to_owned(),
            reason,
        })
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let invalid = |error| format!("this is no baseline or JSON report of racewatch: {error}");
        let text = text.trim_start_matches('\u{feff}');
        let whole: Value = serde_json::from_str(text).map_err(invalid)?;
        if let Some(other) = whole["version"]
            .as_u64()
            .filter(|&v| v != u64::from(VERSION))
        {
            return Err(format!(
                "the baseline is in format {other}, and this racewatch reads format {VERSION}"
            ));
        }
        let mut baseline: Self = serde_json::from_str(text).map_err(invalid)?;
        if let Some(findings) = whole.get("findings") {
            baseline.found = Vec::deserialize(findings).map_err(invalid)?;
        }
        Ok(baseline)
    }

    fn entries(&self) -> impl Iterator<Item = &Known> {
        self.known.iter().chain(&self.found)
    }

    /// Adds the findings of a run, and returns how many were new. It drops none, since a race
    /// need not show in every run.
    pub fn add(&mut self, run: &Document) -> usize {
        for seen in &run.known {
            let is_vague =
                |old: &Known| old.fingerprint == seen.fingerprint && old.sites.is_empty();
            self.known.retain(|old| !is_vague(old));
            self.insert(seen.clone());
        }
        // What cannot be suppressed, such as a schedule that is stuck, cannot be kept out either.
        let findings = run.findings.iter().filter(|it| it.suppression.is_some());
        let entries = findings.map(|finding| Known {
            fingerprint: finding.fingerprint.clone(),
            title: finding.title.clone(),
            sites: finding.sites.clone(),
        });
        let added = entries.map(|entry| usize::from(self.insert(entry))).sum();
        self.known.sort();
        added
    }

    /// Returns whether the entry is new.
    fn insert(&mut self, entry: Known) -> bool {
        let covers = |old: &Known| {
            old.fingerprint == entry.fingerprint
                && (old.sites.is_empty() || old.sites == entry.sites)
        };
        let is_new = !self.entries().any(covers);
        self.known.extend(is_new.then_some(entry));
        is_new
    }
}

impl Suppressions {
    /// Also keeps out what the baseline holds.
    pub fn add_baseline(&mut self, baseline: &Baseline) {
        baseline.entries().for_each(|entry| self.known.add(entry));
    }

    /// Whether the baseline holds the finding, which gets the excerpts that it takes to tell.
    pub(crate) fn knows(&self, finding: &mut Finding) -> bool {
        self.known.holds(finding)
    }
}

//! A suite's findings, and their triage.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// True findings with one cause. The label is model-labelled, from the project's source.
pub struct Explained {
    pub reason: &'static str,
    pub fingerprints: &'static [&'static str],
}

#[derive(Serialize, Deserialize)]
struct Finding {
    fingerprint: String,
    title: String,
}

/// What we use of racewatch's JSON report.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    findings: Vec<Finding>,
}

impl Findings {
    pub fn read(report: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(report).ok()?).ok()
    }

    /// Adds those of another run that are new.
    pub fn merge(&mut self, other: Self) {
        self.findings.extend(other.findings);
        let mut seen = BTreeSet::new();
        self.findings
            .retain(|it| seen.insert(it.fingerprint.clone()));
    }

    pub fn len(&self) -> usize {
        self.findings.len()
    }

    pub fn is_empty(&self) -> bool {
        self.findings.is_empty()
    }

    /// Prints each finding that has a reason, and returns a line for each that has none.
    pub fn unexplained(&self, explained: &[Explained]) -> Vec<String> {
        let mut lines = Vec::new();
        for Finding { fingerprint, title } in &self.findings {
            let covers = |cause: &&Explained| cause.fingerprints.contains(&fingerprint.as_str());
            match explained.iter().find(covers) {
                Some(cause) => println!("{title}: {}", cause.reason),
                None => lines.push(format!("{fingerprint} is not explained: {title}")),
            }
        }
        lines
    }
}

#[test]
fn a_finding_counts_once_and_needs_a_reason() {
    let report = r#"{"version": 1, "findings": [
        {"fingerprint": "aa", "title": "first"}, {"fingerprint": "bb", "title": "second"}]}"#;
    let [mut findings, again]: [Findings; 2] =
        [report; 2].map(|text| serde_json::from_str(text).unwrap());
    findings.merge(again);
    let known = Explained {
        reason: "a flag without a lock",
        fingerprints: &["aa"],
    };
    assert_eq!(
        findings.unexplained(&[known]),
        ["bb is not explained: second"]
    );
}

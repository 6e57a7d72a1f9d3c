//! Runs a program and its clean twin.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use racewatch_abi::EXIT_FINDING;
use racewatch_abi::options::{FINDINGS_VARIABLE, Options, VARIABLE};
use racewatch_report::{Collector, Finding};

use crate::expectation::Expectation;

struct Outcome {
    status: Option<i32>,
    findings: Vec<Finding>,
    /// What the program printed, and then the reports.
    text: String,
}

fn run(program: &Path, fixed: bool) -> Result<Outcome> {
    let file = tempfile::NamedTempFile::new()?;
    // A program that hangs fails with the status 124, and does not hold up the others.
    let output = Command::new("timeout")
        .args(["--kill-after=5", "120"])
        .arg(program)
        .env_remove(VARIABLE)
        .env_remove("TSAN_OPTIONS")
        .env(FINDINGS_VARIABLE, file.path())
        .envs(fixed.then_some(("FIXED", "1")))
        .output()?;
    if output.status.code() == Some(77) {
        racewatch_testing::lacks("a kernel that runs the program");
    }
    let mut text = String::from_utf8_lossy(&output.stderr).into_owned();
    let mut collector = Collector::new(&Options::parse("color=never")?);
    let mut findings = Vec::new();
    for line in fs::read_to_string(file.path())?.lines() {
        text.extend(collector.add_line(line)?);
        let line: serde_json::Value = serde_json::from_str(line)?;
        if let Some(finding) = line.pointer("/event/finding") {
            findings.push(serde_json::from_value(finding.clone())?);
        }
    }
    Ok(Outcome {
        status: output.status.code(),
        findings,
        text,
    })
}

/// Checks `program` against the comments of its `source`.
pub fn check(source: &Path, program: &Path) -> Result<()> {
    let file = source.file_name().context("no name")?.to_string_lossy();
    let expectation = Expectation::parse(&format!("/{file}"), &fs::read_to_string(source)?)?;
    if !expectation.is_clean() {
        let Outcome {
            status,
            findings,
            text,
        } = run(program, false)?;
        ensure!(
            status == Some(EXIT_FINDING),
            "it exited with {status:?}\n{text}"
        );
        (expectation.check(&findings, &text)).map_err(|error| anyhow!("{error}\n{text}"))?;
    }
    let Outcome {
        status,
        findings,
        text,
    } = run(program, true)?;
    let silent = status == Some(0) && findings.is_empty();
    ensure!(silent, "the correct program exited with {status:?}\n{text}");
    Ok(())
}

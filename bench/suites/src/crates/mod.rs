//! The tests of published crates, under `cargo test` and `racewatch test`.

pub mod list;
mod sources;

use crate::findings::Findings;
use crate::results::{Format, Results};
use crate::search::Target;
use crate::tools::{EXIT_FINDING, ROOT, TIME_LIMIT, write_row};
use anyhow::{Result, ensure};
use list::Suite;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

const VARIABLES: [(&str, &str); 2] = [
    ("CARGO_INCREMENTAL", "0"),
    ("CARGO_PROFILE_DEV_DEBUG", "false"),
];

/// Builds the suite for a search, in its own folder, so that others can be searched meanwhile.
pub fn target(suite: &Suite) -> Result<Target> {
    let source = sources::prepare(suite)?;
    let mut build = Command::new("racewatch");
    build.args(["test", "--no-run", "--quiet"]).envs(VARIABLES);
    build.args(suite.arguments.split_whitespace());
    let built = build.current_dir(&source.directory).output()?;
    ensure!(
        built.status.success(),
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );
    Ok(Target {
        version: source.version,
        directory: source.directory,
        verb: "test",
        arguments: suite.arguments,
        variables: &VARIABLES,
    })
}

/// Writes the suite's row, and returns what is wrong.
pub fn compare(suite: &Suite) -> Result<Vec<String>> {
    let source = sources::prepare(suite)?;
    let logs = Path::new(ROOT).join("target/logs").join(suite.name);
    fs::create_dir_all(&logs)?;
    let test = |tool: &str, flags: &[&str]| -> Result<_> {
        let [stdout, stderr] = ["out", "err"].map(|ending| logs.join(format!("{tool}.{ending}")));
        let status = Command::new("timeout")
            .args([TIME_LIMIT, tool, "test"])
            .args(flags)
            .args(suite.arguments.split_whitespace())
            .current_dir(&source.directory)
            .env("CARGO_TARGET_DIR", Path::new(ROOT).join("target/shared"))
            .envs(VARIABLES)
            .stdin(Stdio::null())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(stderr)?)
            .status()?;
        let output = fs::read(stdout)?;
        Ok((
            status,
            Results::parse(Format::Libtest, &String::from_utf8_lossy(&output)),
        ))
    };
    let report = logs.join("findings.json");
    File::create(&report)?;
    let (native_status, native) = test("cargo", &["--no-fail-fast"])?;
    let (status, checked) = test("racewatch", &["--json", &report.to_string_lossy()])?;
    let Some(findings) = Findings::read(&report) else {
        return Ok(vec![format!("racewatch wrote no report ({status})")]);
    };

    let mut faults = Vec::new();
    if !native_status.success() || native.passed() == 0 {
        faults.push(format!("the native run is not good ({native_status})"));
    }
    if status.code() != Some(if findings.is_empty() { 0 } else { EXIT_FINDING }) {
        faults.push(format!("racewatch ended with {status}"));
    }
    let differences = native.differences(&checked);
    faults.extend(differences.iter().map(|test| format!("{test} differs")));
    let unexplained = findings.unexplained(suite.explained);
    let cells = format!(
        "{} | {} | {} | {} | {} | {} |",
        source.version,
        native.passed(),
        checked.passed(),
        differences.len(),
        findings.len(),
        unexplained.len(),
    );
    write_row("suites", &format!("| `{}` |", suite.name), &cells)?;
    faults.extend(unexplained);
    Ok(faults)
}

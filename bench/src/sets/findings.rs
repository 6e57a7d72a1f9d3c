//! Runs SQLite on a file that threads share, and sorts racewatch's findings into those that are
//! known to be true and all others. It is not timed, since the threads sleep while they wait.

use super::Verdict;
use crate::build::{Builder, Variant};
use crate::outcome::EXIT_FINDING;
use crate::suite::{Case, Toolchain};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::process::Command;

const HEADER: &str = "| build | journal | findings in |\n|---|---|---|\n";
/// They use the index of the write-ahead log under no common lock. docs/performance.md explains.
const TRUE_RACES: [&str; 5] = [
    "walCheckpoint",
    "walIndexTryHdr",
    "walIndexWriteHdr",
    "walRestartHdr",
    "walTryBeginRead",
];

pub fn measure(builder: &Builder, cases: &[Case]) -> Result<(String, Vec<Verdict>)> {
    let (mut table, mut unexplained) = (HEADER.to_owned(), 0);
    for case in cases {
        for (journal, flag) in [("rollback", None), ("write-ahead", Some("wal"))] {
            let mut command = Command::new(builder.program(Variant::Racewatch, case));
            command.arg(builder.output.join("shared.db")).args(flag);
            command.env("RACEWATCH_OPTIONS", "format=tsan");
            let output = command.env_remove("TSAN_OPTIONS").output();
            let output = output.with_context(|| format!("cannot run {command:?}"))?;
            let reports = String::from_utf8_lossy(&output.stderr);
            let functions = functions(&reports);
            let expected = if functions.is_empty() {
                0
            } else {
                EXIT_FINDING
            };
            ensure!(
                output.status.code() == Some(expected) && output.stdout == b"800 rows\n",
                "{command:?} failed ({}):\n{reports}",
                output.status
            );
            let others = functions.iter().filter(|name| !TRUE_RACES.contains(name));
            if let others @ 1.. = others.count() {
                unexplained += others;
                eprint!("{reports}");
            }
            let build = match case.toolchain {
                Toolchain::ClangPass => "clang, our pass",
                Toolchain::ClangAbi => "clang, the ABI",
                _ => "gcc",
            };
            let names = match functions.is_empty() {
                true => "none".to_owned(),
                false => Vec::from_iter(functions).join(", "),
            };
            table += &format!("| {build} | {journal} | {names} |\n");
        }
    }
    let verdict = Verdict::ratio("unexplained findings", unexplained as f64, 0.0);
    Ok((table, vec![verdict]))
}

/// The function that each summary line ends with.
fn functions(reports: &str) -> BTreeSet<&str> {
    let summaries = reports.lines().filter(|line| line.starts_with("SUMMARY: "));
    summaries
        .filter_map(|line| line.rsplit(' ').next())
        .collect()
}

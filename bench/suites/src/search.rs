//! The schedule search over a whole suite, with a budget. Each suite has a row and logs of its own.

use crate::crates::{self, list::SMALL, list::SUITES};
use crate::findings::{Explained, Findings};
use crate::projects::{self, list::PROJECTS};
use crate::tools::{EXIT_FINDING, ROOT, TIME_LIMIT, write_row};
use anyhow::{Context, Result};
use regex::Regex;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

/// Those of [`SUITES`] that are searched.
const CRATES: [&str; 7] = [
    "arc-swap",
    "crossbeam-channel",
    "flume",
    "once_cell",
    "parking_lot",
    "thread_local",
    "tokio",
];
/// Those of [`PROJECTS`], each with the test programs that are built.
const CTESTS: [(&str, &str); 2] = [
    (
        "abseil",
        "-- ctest --test-dir out --output-on-failure -R \
         ^absl_(mutex|notification|barrier|blocking_counter|call_once|spinlock|thread_identity)_test$",
    ),
    (
        "leveldb",
        "-- ctest --test-dir out --output-on-failure -R ^(db|env|skiplist)_test$",
    ),
];
/// The longest cases of those, which their plain runs leave out too.
const CASES: (&str, &str) = (
    "GTEST_FILTER",
    "-*.Mutex/*:*.Try/*:*.RW/*:ThreadCounts/*.Await/*:\
     *.Randomized:*.SparseMerge:*.ApproximateSizes*:*.Concurrent2:*.Concurrent3:*.Concurrent4:*.Concurrent5",
);
/// LevelDB's `db_test` otherwise runs its benchmarks before each case.
const NO_BENCHMARKS: (&str, &str) = ("BENCHMARK_FILTER", "none");
/// A failure that is racewatch's fault is not among these.
const EXPLAINED: &[Explained] = &[
    Explained {
        reason: "LevelDB's test counts on a compaction in the background to start after its snapshot is released",
        fingerprints: &["846fbd7db1f3af48"],
    },
    Explained {
        reason: "tokio's test counts on two tasks to run in the order of their spawns",
        fingerprints: &[
            "41c5578fe596273f",
            "18d5f8090e70769b",
            "8cced93606038519",
            "59989951f2fa822e",
        ],
    },
];

#[derive(clap::Args)]
#[group(id = "searching")]
pub struct Options {
    /// Search each suite's schedules, with this budget.
    #[arg(long = "search", value_name = "TIME")]
    pub budget: Option<String>,
}

/// A suite that is built.
pub struct Target {
    pub version: String,
    pub directory: PathBuf,
    /// These stand before and after the search's flags.
    pub verb: &'static str,
    pub arguments: &'static str,
    pub variables: &'static [(&'static str, &'static str)],
}

pub fn names() -> impl Iterator<Item = &'static str> {
    let crates = SMALL.iter().map(|suite| suite.name).chain(CRATES);
    crates.chain(CTESTS.map(|(name, _)| name))
}

fn build(name: &str) -> Result<Target> {
    if let Some(suite) = SMALL.iter().chain(SUITES).find(|it| it.name == name) {
        return crates::target(suite);
    }
    let project = PROJECTS.iter().find(|it| it.name == name);
    let both = project.zip(CTESTS.iter().find(|it| it.0 == name));
    let (project, (_, arguments)) = both.context("it is in no list")?;
    let target = projects::target(project, arguments)?;
    let variables = &[CASES, NO_BENCHMARKS];
    Ok(Target {
        variables,
        ..target
    })
}

/// Writes the suite's row, and returns what is wrong.
pub fn run(name: &str, budget: &str) -> Result<Vec<String>> {
    let (target, root) = (build(name)?, Path::new(ROOT));
    let logs = root.join("target/logs").join(name);
    fs::create_dir_all(&logs)?;
    let [log, report] = ["search.log", "search.json"].map(|file| logs.join(file));
    File::create(&report)?;
    let (output, started) = (File::create(&log)?, Instant::now());
    let status = Command::new("timeout")
        .args([TIME_LIMIT, "racewatch", target.verb])
        .args(["--budget", budget, "--jobs=1", "--json"])
        .arg(&report)
        .args(target.arguments.split_whitespace())
        .envs(target.variables.iter().copied())
        .current_dir(&target.directory)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .status()?;
    let seconds = started.elapsed().as_secs();

    let findings = Findings::read(&report).with_context(|| format!("no report ({status})"))?;
    let cells = counts(&String::from_utf8_lossy(&fs::read(log)?));
    let cells = cells.map(|count| count.to_string()).join(" | ");
    let cells = format!("{} | {cells} | {seconds} |", target.version);
    write_row("searched-suites", &format!("| `{name}` |"), &cells)?;
    let mut faults = findings.unexplained(EXPLAINED);
    let expected = if findings.is_empty() { 0 } else { EXIT_FINDING };
    faults.extend(
        (status.code() != Some(expected)).then(|| format!("racewatch ended with {status}")),
    );
    Ok(faults)
}

/// From the summary: all tests, those searched, cut short, not ended, run once and failed, and the schedules.
fn counts(log: &str) -> [u64; 7] {
    let summary = log.rsplit_once("racewatch: the search met ");
    let summary = summary.map_or("", |(_, summary)| summary);
    let patterns = [
        r"\A(\d+) test",
        r"(?m)^  (\d+) searched",
        r"(?m)^  (\d+) cut short [^b]",
        r"(?m)^  (\d+) cut short before",
        r"(?m)^  (\d+) run once",
        r"(?m)^  (\d+) failed",
        r"(?:in|after) (\d+) schedule",
    ];
    patterns.map(|pattern| {
        let pattern = Regex::new(pattern).expect("the patterns are tested");
        let numbers = pattern.captures_iter(summary);
        numbers.flat_map(|found| found[1].parse::<u64>()).sum()
    })
}

#[test]
fn the_summary_gives_the_row() {
    let log = "Explored a: 9 schedules in 1.0s\nracewatch: the search met 16 tests\n  \
               9 searched, in 9000 schedules\n  1 failed: a\n  \
               2 cut short as the run ended, after 1 schedule: b, c\n  \
               2 run once (it starts no thread)\n  1 cut short before a single schedule had ended: d\n  \
               1 run once (it fails when it is run a second time): e\n";
    assert_eq!(counts(log), [16, 9, 2, 1, 3, 1, 9001]);
}

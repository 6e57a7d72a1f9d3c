//! The time from a one-line edit to a test that is ready to run, beside cargo's own.
//!
//! The test is the tokio workload, in a copy of its package, in the default profile.

use super::{Effort, Verdict};
use crate::build::{self, BENCH, Builder};
use crate::measure;
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

const EDITED: &str = "src/bin/tasks.rs";
const UNCHANGED: [&str; 3] = ["Cargo.toml", "Cargo.lock", "src/lib.rs"];
const LIMIT: f64 = 2.0;

fn package(builder: &Builder) -> PathBuf {
    builder.output.join("edited")
}

fn original(file: &str) -> Result<String> {
    let path = Path::new(BENCH).join("workloads").join(file);
    Ok(fs::read_to_string(path)?)
}

/// Each edit is new, so that no cache has seen it.
fn edit(builder: &Builder) -> Result<()> {
    let number = SystemTime::UNIX_EPOCH.elapsed()?.as_micros();
    let test = format!(
        "#[test]\nfn edited() {{\n    println!(\"{{}}\", {number}_u64);\n    main();\n}}\n"
    );
    let path = package(builder).join(EDITED);
    Ok(fs::write(path, original(EDITED)? + &test)?)
}

/// cargo's, and racewatch's.
fn commands(builder: &Builder) -> [Command; 2] {
    [build::cargo(), Command::new(&builder.racewatch)].map(|mut command| {
        command.current_dir(package(builder));
        command.args(["test", "--no-run", "--locked", "--quiet", "--bin=tasks"]);
        command.env("CARGO_TARGET_DIR", package(builder).join("target"));
        command
    })
}

pub fn prepare(builder: &Builder) -> Result<()> {
    eprintln!("building the test that will be edited");
    fs::create_dir_all(package(builder).join("src/bin"))?;
    for file in UNCHANGED {
        fs::write(package(builder).join(file), original(file)?)?;
    }
    edit(builder)?;
    commands(builder).iter_mut().try_for_each(build::run)
}

pub fn measure(builder: &Builder, effort: Effort) -> Result<(String, Vec<Verdict>)> {
    let mut seconds = [Vec::new(), Vec::new()];
    for _ in 0..effort.rounds.max(5) {
        edit(builder)?;
        for (mut command, seconds) in commands(builder).into_iter().zip(&mut seconds) {
            let sample = measure::run(&mut command)?;
            ensure!(
                sample.status.success(),
                "{command:?} failed ({})",
                sample.status
            );
            seconds.push(sample.seconds);
        }
    }
    let [cargo, ours] = seconds.map(|seconds| measure::median(seconds.into_iter()));
    let table = format!(
        "| | `cargo test --no-run` | `cargo racewatch test --no-run` |\n|---|--:|--:|\n\
         | after a one-line edit | {cargo:.2} s | {ours:.2} s |\n"
    );
    let verdict = Verdict::ratio("time / cargo's", ours / cargo, LIMIT);
    Ok((table, vec![verdict]))
}

//! The programs of `programs/`, on crates that go past libc or the compiler's atomics.

use crate::tools::{EXIT_FINDING, ROOT};
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

pub const NAMES: [&str; 4] = ["jemalloc", "mimalloc", "portable-atomic", "rustix"];
/// The two lines of the planted race.
const SIDES: [&str; 2] = ["*letter() = 7", "assert_eq!(unsafe { *letter() }, 7)"];

/// Runs the program and its racy twin in both profiles, and returns what is wrong.
pub fn check(name: &str) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for profile in ["dev", "release"] {
        for twin in [None, Some("racy")] {
            let output = Command::new("racewatch")
                .args(["run", "--locked", "--repeat=10", "--bin", name])
                .args(["--profile", profile])
                .args(twin)
                .current_dir(Path::new(ROOT).join("programs"))
                .output()
                .context("cannot run racewatch")?;
            let text = String::from_utf8_lossy(&output.stderr);
            let is_right = match twin {
                None => output.status.success(),
                Some(_) => {
                    output.status.code() == Some(EXIT_FINDING)
                        && text.matches("  fingerprint ").count() == 1
                        && SIDES.iter().all(|line| text.contains(line))
                }
            };
            if !is_right {
                faults.push(format!("{profile} {twin:?}: {}\n{text}", output.status));
            }
        }
    }
    println!("{name}: {} of 4 verdicts are right", 4 - faults.len());
    Ok(faults)
}

//! Builds each file in `programs/` (Rust) and `c/` (C and C++) with racewatch, and runs it.
//!
//! A faulty program is its own clean twin: it runs once more with `FIXED` set, and must be silent.

#![forbid(unsafe_code)]

mod c;
mod calls;
mod expectation;
mod prebuilt;
mod run;
mod rust;
mod tsan;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Trial};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// The programs in `folder`, each with its name.
fn programs(folder: &str) -> Result<Vec<(String, PathBuf)>> {
    let mut programs = Vec::new();
    for entry in fs::read_dir(Path::new(ROOT).join(folder))? {
        let path = entry?.path();
        let name = path.file_stem().context("no name")?.to_string_lossy();
        if path.is_file() && path.extension().is_some_and(|extension| extension != "h") {
            programs.push((name.into_owned(), path));
        }
    }
    programs.sort();
    Ok(programs)
}

fn racewatch() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_racewatch-under-test"));
    command.env("RACEWATCH_CACHE_DIR", Path::new(SCRATCH).join("cache"));
    command
}

fn build(command: &mut Command) -> Result<()> {
    let output = command.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{errors}");
    Ok(())
}

/// A test of the program that `make` builds from `source`.
fn trial(
    name: String,
    source: PathBuf,
    make: impl FnOnce(&Path) -> Result<PathBuf> + Send + 'static,
) -> Trial {
    racewatch_testing::trial(name, move || {
        let outcome = make(&source).and_then(|program| run::check(&source, &program));
        Ok(outcome.map_err(|error| format!("{error:#}"))?)
    })
}

fn main() -> Result<ExitCode> {
    let mut trials = rust::trials()?;
    trials.extend(c::trials()?);
    trials.extend(calls::trials());
    trials.extend(tsan::trials());
    trials.extend(prebuilt::trials()?);
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

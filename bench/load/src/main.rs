//! Builds `program/` with the `racewatch` on `PATH`, runs its loads, and prints the rows of the
//! table in docs/load.md.

mod run;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use run::{Caps, Outcome, run};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RUNS_TOGETHER: usize = 10_000;

enum Demand {
    /// Both planted races are reported, and the second half adds at most so many MiB to the peak.
    LevelsOff(u64),
    /// Each of many runs reports its race.
    EveryTime,
}
use Demand::*;

/// The name, the caps in seconds and MiB, and the demand.
const LOADS: [(&str, u64, u64, Demand); 8] = [
    ("live-threads", 300, 2048, LevelsOff(64)),
    ("joined-threads", 900, 512, LevelsOff(96)),
    ("scoped-threads", 900, 512, LevelsOff(96)),
    ("synchronisation", 900, 128, LevelsOff(16)),
    ("heap-swept", 300, 9216, LevelsOff(64)),
    ("heap-scattered", 600, 4096, LevelsOff(64)),
    ("epochs", 900, 160, LevelsOff(16)),
    ("together", 10, 128, EveryTime),
];

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// Only these loads.
    #[arg(value_parser = LOADS.map(|load| load.0))]
    names: Vec<String>,
}

fn main() -> Result<()> {
    let Arguments { names } = Arguments::parse();
    let package = Path::new(ROOT).join("program");
    let mut build = Command::new("racewatch");
    build.args(["build", "--quiet", "--release"]);
    build.current_dir(&package).env_remove("CARGO_TARGET_DIR");
    let built = build.status().context("cannot run racewatch")?;
    ensure!(built.success(), "cannot build {}", package.display());
    let program = package.join("target/racewatch/x86_64-unknown-linux-gnu/release/load");

    let mut failed = Vec::new();
    for (name, seconds, mebibytes, demand) in LOADS {
        if !names.is_empty() && !names.iter().any(|wanted| wanted == name) {
            continue;
        }
        match measure(&program, name, Caps { seconds, mebibytes }, demand) {
            Ok(cells) => println!("| `{name}` | {seconds} s, {mebibytes} MiB | {cells} |"),
            Err(error) => {
                eprintln!("{name}: {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

/// The cells of the load's row: time, peak, growth and outcome.
fn measure(program: &Path, name: &str, caps: Caps, demand: Demand) -> Result<String> {
    let free = run::mebibytes("/proc/meminfo", "MemAvailable:").context("no /proc/meminfo")?;
    ensure!(free > caps.mebibytes, "only {free} MiB of memory are free");
    match demand {
        LevelsOff(allowed) => {
            let outcome = run(program, name, caps)?;
            reports(&outcome, &["OLD", "NEW"])?;
            let peaks = outcome.stdout.lines().map(str::parse);
            let [half, end] = peaks.collect::<Result<Vec<u64>, _>>()?[..] else {
                bail!("it printed {:?}", outcome.stdout);
            };
            let growth = end.saturating_sub(half) / 1024;
            ensure!(growth <= allowed, "the second half took {growth} MiB more");
            let (seconds, peak) = (outcome.seconds, outcome.mebibytes);
            Ok(format!(
                "{seconds:.0} s | {peak} MiB | {growth} MiB | both races"
            ))
        }
        EveryTime => {
            let started = Instant::now();
            for number in 1..=RUNS_TOGETHER {
                let checked = run(program, name, caps).and_then(|it| reports(&it, &["TOGETHER"]));
                checked.with_context(|| format!("in run {number}"))?;
            }
            let seconds = started.elapsed().as_secs();
            Ok(format!(
                "{seconds} s in all | | | the race, in each of {RUNS_TOGETHER} runs"
            ))
        }
    }
}

/// There is a race on each of the globals, with both of its lines, and no other finding.
fn reports(outcome: &Outcome, globals: &[&str]) -> Result<()> {
    let text = &outcome.stderr;
    let count = |part: &str| text.matches(part).count();
    let right = outcome.status == Some(66)
        && count("  fingerprint ") == globals.len()
        && (globals.iter()).all(|name| count(&format!("(&raw mut {name}) = 1")) == 2);
    ensure!(right, "status {:?}\n{text}", outcome.status);
    Ok(())
}

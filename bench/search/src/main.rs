//! Measures the schedule search of the `racewatch` on `PATH`.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BUILT: &str = "target/racewatch/x86_64-unknown-linux-gnu";
const STRATEGIES: [&str; 7] = [
    "random",
    "pct",
    "pos",
    "stall",
    "fresh",
    "exhaustive",
    "mix",
];
const SEEDS: u64 = 9;
const SCHEDULES: u64 = 1000;
const ROUNDS: usize = 5;

#[derive(Parser)]
#[command(about)]
enum Measure {
    /// How soon each strategy finds each bug.
    Strategies {
        #[arg(value_parser = STRATEGIES, default_values = STRATEGIES)]
        names: Vec<String>,
    },
    /// How many schedules of a closure run in a second, here and in other tools.
    Rate,
    /// How many of a whole process do.
    Processes,
}

fn main() -> Result<()> {
    match Measure::parse() {
        Measure::Strategies { names } => strategies(&names),
        Measure::Rate => rate(),
        Measure::Processes => processes(),
    }
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} has failed");
    Ok(String::from_utf8(output.stdout)?)
}

fn median(mut values: Vec<u64>) -> u64 {
    values.sort_unstable();
    values[values.len() / 2]
}

fn build(source: &Path, name: &str) -> Result<PathBuf> {
    let directory = Path::new(ROOT).join("target/bugs");
    fs::create_dir_all(&directory)?;
    let mut racewatch = Command::new("racewatch");
    racewatch
        .current_dir(&directory)
        .env_remove("CARGO_TARGET_DIR");
    let compiler: &[&str] = match source.extension().and_then(|ending| ending.to_str()) {
        Some("c") => &["cc"],
        Some("cpp") => &["c++", "-std=c++20"],
        _ => {
            let manifest = format!(
                "[package]\nname = {name:?}\nedition = \"2021\"\n[workspace]\n\
                 [[bin]]\nname = {name:?}\npath = {source:?}\n\
                 [lints.rust]\nunexpected_cfgs = \"allow\"\n"
            );
            fs::write(directory.join("Cargo.toml"), manifest)?;
            run(racewatch.args(["build", "--quiet"]))?;
            return Ok(directory.join(BUILT).join("debug").join(name));
        }
    };
    let flags = ["-O1", "-g", "-w", "-pthread", "-o", name];
    run(racewatch.args(compiler).args(flags).arg(source))?;
    Ok(directory.join(name))
}

/// The number of the first schedule that fails, or one more than the search has.
fn first_failure(program: &Path, strategy: &str, seed: u64) -> Result<u64> {
    let flags = format!("run --explore {SCHEDULES} --strategy {strategy} --seed {seed}");
    let mut search = Command::new("racewatch")
        .args(flags.split(' '))
        .args(["--no-detect-deadlocks", "--"])
        .arg(program)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let lines = BufReader::new(search.stderr.take().context("no pipe")?).lines();
    let mut lines = lines.map_while(Result::ok);
    let line = lines.find(|line| line.trim_start().starts_with("Explored "));
    let line = line.with_context(|| format!("`racewatch {flags}` has not searched {program:?}"))?;
    // Simplifying is not measured.
    run(Command::new("sh").args(["-c", &format!("kill {}", search.id())]))?;
    search.wait()?;
    match line.split_once(": schedule ") {
        Some((_, rest)) => Ok(rest.split(' ').next().unwrap_or_default().parse()?),
        None => Ok(SCHEDULES + 1),
    }
}

/// Ours, and the acceptance cases if they lie beside the checkout.
fn bugs() -> Result<Vec<PathBuf>> {
    let folders = ["bugs", "../../../shared/cases/schedule"].map(|it| Path::new(ROOT).join(it));
    let mut sources = Vec::new();
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        for entry in fs::read_dir(folder)? {
            sources.push(entry?.path());
        }
    }
    sources.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    Ok(sources)
}

fn strategies(names: &[String]) -> Result<()> {
    let sources = bugs()?;
    println!(
        "| bug | {} |\n|---|{}",
        names.join(" | "),
        "--:|".repeat(names.len())
    );
    let mut logarithms = vec![0.0; names.len()];
    for source in &sources {
        let name = source.file_stem().unwrap_or_default().to_string_lossy();
        let program = build(source, &name)?;
        print!("| `{name}` |");
        for (strategy, sum) in names.iter().zip(&mut logarithms) {
            let seeds = if *strategy == "exhaustive" { 1 } else { SEEDS };
            let counts = (0..seeds).map(|seed| first_failure(&program, strategy, seed));
            let count = median(counts.collect::<Result<_>>()?);
            *sum += (count as f64).ln();
            print!(
                " {}{} |",
                if count > SCHEDULES { "> " } else { "" },
                count.min(SCHEDULES)
            );
        }
        println!();
    }
    let mean = |sum: &f64| format!(" {:.1} |", (sum / sources.len() as f64).exp());
    println!(
        "| geometric mean |{}",
        logarithms.iter().map(mean).collect::<String>()
    );
    Ok(())
}

fn rate() -> Result<()> {
    let directory = Path::new(ROOT).join("rate");
    let tools = [
        ("racewatch", "racewatch", BUILT),
        ("shuttle", "cargo", "target"),
        ("loom", "cargo", "target"),
    ];
    let mut programs = Vec::new();
    for (name, tool, target) in tools {
        let mut build = Command::new(tool);
        build.current_dir(&directory).env_remove("CARGO_TARGET_DIR");
        run(build.args(["build", "--quiet", "--release", "--features", name]))?;
        let program = directory.join("target").join(format!("rate-{name}"));
        fs::copy(directory.join(target).join("release/rate"), &program)?;
        programs.push((name, Command::new(program)));
    }
    compare(programs, |program| Ok(run(program)?.trim().parse()?))
}

fn processes() -> Result<()> {
    let directory = Path::new(ROOT).join("processes");
    fs::create_dir_all(directory.join("target"))?;
    let racewatch = |line: &str| {
        let mut command = Command::new("racewatch");
        command
            .current_dir(&directory)
            .env_remove("CARGO_TARGET_DIR");
        command.args(line.split(' '));
        command
    };
    for line in [
        "cc -O1 -g -pthread count.c -o target/c",
        "c++ -O1 -g -pthread count.cpp -o target/cpp -lgtest -lgtest_main",
        "test --quiet --no-run",
    ] {
        run(&mut racewatch(line))?;
    }
    let searches = [
        ("C", format!("run -q --explore {SCHEDULES} -- target/c")),
        (
            "GoogleTest",
            format!("run -q --explore {SCHEDULES} -- target/cpp"),
        ),
        ("libtest", format!("test -q --explore {SCHEDULES}")),
    ];
    let searches = searches.map(|(name, line)| (name, racewatch(&line)));
    compare(searches.into(), |search| {
        let start = Instant::now();
        run(search)?;
        Ok((SCHEDULES as f64 / start.elapsed().as_secs_f64()) as u64)
    })
}

/// Measures the commands in turns, and prints the median of each.
fn compare(
    mut commands: Vec<(&str, Command)>,
    measure: impl Fn(&mut Command) -> Result<u64>,
) -> Result<()> {
    let mut rates = vec![Vec::new(); commands.len()];
    for _ in 0..ROUNDS {
        for ((_, command), rates) in commands.iter_mut().zip(&mut rates) {
            rates.push(measure(command)?);
        }
    }
    for ((name, _), rates) in commands.iter().zip(rates) {
        println!("{name}: {} schedules a second", median(rates));
    }
    Ok(())
}

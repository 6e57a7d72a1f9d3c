//! No optimiser may add an access that is then reported, and no cure for that may hide a race.
//!
//! By default each compiler builds one program. With `SPECULATION_SEEDS=A..B`, it builds those
//! programs at every level, and `SPECULATION_CC` may list the C compilers.

mod drawn;
mod program;

use crate::project::{Outcome, Project};
use crate::subject::project;
use program::{C, Program, RUST, generate};
use racewatch_testing::{does_not_apply, need, works};
use std::env;

/// gcc makes one load of two comparisons with fields in one word, and no flag stops that.
const MERGED_BY_GCC: [&str; 5] = ["both", "any", "all_four", "around", "equal"];

const C_LEVELS: [&str; 7] = [
    "-O3 -march=native",
    "-O1",
    "-O2",
    "-O3",
    "-Os -march=native",
    "-Ofast",
    "-O3 -flto",
];

fn compilers() -> String {
    env::var("SPECULATION_CC").unwrap_or("gcc clang-22".into())
}

/// Pairs of a seed and a level. The quick run has the first level alone.
fn builds(levels: &[&'static str]) -> Vec<(u64, &'static str)> {
    let Ok(seeds) = env::var("SPECULATION_SEEDS") else {
        return vec![(1, levels[0])];
    };
    let (from, to) = seeds.split_once("..").expect("SPECULATION_SEEDS is A..B");
    let seeds = from.parse().unwrap()..to.parse().unwrap();
    let at_each_level = |seed| levels.iter().map(move |&level| (seed, level));
    seeds.flat_map(at_each_level).collect()
}

/// Lists the wrong verdicts on both twins. `run` takes the program's arguments.
fn faults(program: &Program, excused: &[&str], run: impl Fn(&str) -> Outcome) -> Vec<String> {
    let (clean, racy) = (run(""), run("racy"));
    clean.exits(if clean.stderr.contains("touch_") {
        66
    } else {
        0
    });
    racy.exits(66);
    let mut faults = Vec::new();
    for shape in &program.shapes {
        let frame = format!("touch_{shape}_ ");
        if clean.stderr.contains(&frame) && !excused.contains(&&**shape) {
            faults.push(format!("false report on {shape}"));
        }
        if !racy.stderr.contains(&frame) {
            faults.push(format!("missed race on {shape}"));
        }
    }
    faults
}

/// The faults of each compiler whose name holds `family`. `command` takes flags and a source.
fn faults_in_c(name: &str, family: &str, command: &str) -> Vec<String> {
    let project = project(&format!("speculation_{name}"));
    let compilers = compilers();
    if !compilers.contains(family) {
        does_not_apply(&format!("SPECULATION_CC lists no {family}"));
    }
    let mut all = Vec::new();
    for compiler in compilers.split(' ').filter(|it| it.contains(family)) {
        // A missing compiler must not hide the faults of those before it.
        if !all.is_empty() && !works(compiler) {
            break;
        }
        need(compiler);
        let excused: &[_] = if compiler.contains("gcc") {
            &MERGED_BY_GCC
        } else {
            &[]
        };
        for (seed, flags) in builds(&C_LEVELS) {
            let program = generate(&C, seed);
            let build = format!("export RACEWATCH_CC={compiler}; {command} {flags} cases.c");
            project.file("cases.c", &program.text).sh(&build).exits(0);
            let run = |word: &str| project.sh(&format!("TSAN_OPTIONS=format=tsan ./a.out {word}"));
            let placed = |fault| format!("{compiler} {flags}, seed {seed}: {fault}");
            all.extend(faults(&program, excused, run).into_iter().map(placed));
        }
    }
    all
}

#[track_caller]
fn none(faults: Vec<String>) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn c_is_judged_by_its_source() {
    none(faults_in_c("driver", "", "racewatch cc"));
}

#[test]
fn c_is_judged_by_its_source_under_clangs_pass() {
    none(faults_in_c(
        "abi",
        "clang",
        "RACEWATCH_C_PASS=compiler racewatch cc",
    ));
}

#[test]
fn c_is_judged_by_its_source_when_built_by_hand() {
    let command = r#"eval "$RACEWATCH_CC -g $(racewatch config --cflags --libs)""#;
    none(faults_in_c("by_hand", "clang", command));
}

#[test]
fn the_programs_show_a_pass_that_speculates() {
    let faults = faults_in_c("uncured", "gcc", "racewatch cc -ftree-loop-im");
    let is_shown = faults
        .iter()
        .any(|fault| fault.ends_with("false report on counted"));
    assert!(is_shown, "{faults:?}");
}

#[test]
fn rust_is_judged_by_its_source() {
    let project = Project::new("speculation");
    let mut all = Vec::new();
    let levels = [
        "3 -Ctarget-cpu=native",
        "1",
        "2",
        "3",
        "s -Ctarget-cpu=native",
    ];
    for (seed, level) in builds(&levels) {
        let program = generate(&RUST, seed);
        project.file("src/main.rs", &program.text);
        let run = |word: &str| {
            let variables = format!("RUSTFLAGS='-Copt-level={level}' TSAN_OPTIONS=format=tsan");
            project.sh(&format!(
                "{variables} cargo-racewatch racewatch run --release -- {word}"
            ))
        };
        let found = faults(&program, &[], run);
        all.extend(
            found
                .iter()
                .map(|fault| format!("level {level}, seed {seed}: {fault}")),
        );
    }
    none(all);
}

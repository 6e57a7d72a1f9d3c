//! No optimiser may add an access that is then reported, and no cure for that may hide a race.
//!
//! By default each compiler builds one program. With `SPECULATION_SEEDS=A..B`, it builds those
//! programs at every level, and `SPECULATION_CC` may list the C compilers.

mod drawn;
mod program;

use crate::project::{Outcome, Project};
use crate::subject::{project, with_each_compiler};
use program::{C, Program, RUST, generate};
use std::env;

/// gcc makes one load of two comparisons with fields in one word, and no flag stops that.
const MERGED_BY_GCC: [&str; 5] = ["both", "any", "all_four", "around", "equal"];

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

/// `command` compiles and links, given a level and a source.
fn check_c(project: &Project, compiler: &str, command: &str) -> Vec<String> {
    let levels = [
        "-O3 -march=native",
        "-O1",
        "-O2",
        "-O3",
        "-Os -march=native",
        "-O3 -ffast-math",
    ];
    let (mut levels, mut excused) = (levels, &[][..]);
    if compiler.contains("gcc") {
        (levels[5], excused) = ("-Ofast", &MERGED_BY_GCC);
    }
    let mut all = Vec::new();
    for (seed, level) in builds(&levels) {
        let program = generate(&C, seed);
        project.file("cases.c", &program.text);
        project.build(&format!(
            "export RACEWATCH_CC={compiler}; {command} {level} cases.c"
        ));
        let run = |word: &str| project.sh(&format!("TSAN_OPTIONS=format=tsan ./a.out {word}"));
        let found = faults(&program, excused, run);
        all.extend(
            found
                .iter()
                .map(|fault| format!("{compiler} {level}, seed {seed}: {fault}")),
        );
    }
    all
}

fn check_each_compiler(name: &str, only: &str, command: &str) {
    let check = |project: &Project, compiler: &str| match compiler.contains(only) {
        true => check_c(project, compiler, command),
        false => Vec::new(),
    };
    let name = format!("speculation_{name}");
    match env::var("SPECULATION_CC") {
        Ok(list) => none(
            list.split(' ')
                .flat_map(|cc| check(&project(&name), cc))
                .collect(),
        ),
        Err(_) => with_each_compiler(&name, |project, compiler| none(check(project, compiler))),
    }
}

#[track_caller]
fn none(faults: Vec<String>) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn c_is_judged_by_its_source() {
    check_each_compiler("driver", "", "racewatch cc");
}

#[test]
fn c_is_judged_by_its_source_under_clangs_pass() {
    check_each_compiler("abi", "clang", "RACEWATCH_C_PASS=compiler racewatch cc");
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

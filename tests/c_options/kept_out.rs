//! A finding that is kept out, or that looks like another, takes no other with it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::harness::{Outcome, RACEWATCH, Run, build_with, outputs};

static PLAIN: LazyLock<PathBuf> = LazyLock::new(|| build("kept_out", "-O0"));

fn build(name: &str, level: &str) -> PathBuf {
    build_with(
        Command::new(RACEWATCH).arg("c++"),
        "kept_out.cpp",
        name,
        &[level],
    )
}

fn run(words: &str) -> Run {
    Run::new(&*PLAIN).args(words.split_whitespace())
}

fn suppressing(run: Run, lines: &str) -> Run {
    run.file("rules", lines).own("suppressions=rules")
}

fn first_offer(outcome: &Outcome) -> &str {
    let (_, rest) = outcome.stderr.split_once("suppress with ").unwrap();
    rest.lines().next().unwrap()
}

/// A baseline of what the program finds with these words.
fn baseline(name: &str, words: &str) -> String {
    let file = outputs().join(name);
    let _ = fs::remove_file(&file);
    update(name, words);
    fs::read_to_string(file).unwrap()
}

fn update(name: &str, words: &str) {
    let run = Run::new(RACEWATCH).args(["run", "--update-baseline", "--baseline"]);
    let run = run
        .args([outputs().join(name)])
        .args(["--"])
        .args([&*PLAIN]);
    run.args(words.split_whitespace()).exits(0);
}

fn knowing(baseline: &str, words: &str) -> Run {
    run(words).file("known", baseline).own("baseline=known")
}

#[test]
fn the_clean_twin_is_silent_whatever_is_kept_out() {
    let all = || run("fixed peek bill lambdas std disk sync net");
    all().exits(0).is_silent();
    let rules = "race:peek\nrace_top:deposit\ndeadlock:disk_write";
    suppressing(all(), rules).exits(0).is_silent();
}

#[test]
fn a_known_race_hides_no_new_one_on_its_bytes() {
    let known = baseline("peek.json", "peek");
    let mut without_sites: Value = serde_json::from_str(&known).unwrap();
    let entry = without_sites["known"][0].as_object_mut().unwrap();
    entry.remove("sites").unwrap();
    let without_sites = without_sites.to_string();
    // The sites hold when the lines have moved, and an entry that lacks them has its title.
    for known in [
        &known.replace("kept_out.cpp:", "kept_out.cpp:9"),
        &without_sites,
    ] {
        knowing(known, "peek").exits(0);
        let outcome = knowing(known, "peek bill").exits(66);
        outcome
            .says(1, "racewatch: 1 finding\n")
            .says(1, "  bill() at ");
    }
    fs::write(outputs().join("peek.json"), without_sites).unwrap();
    update("peek.json", "peek");
    assert_eq!(
        fs::read_to_string(outputs().join("peek.json")).unwrap(),
        known
    );
}

#[test]
fn the_line_that_is_offered_for_a_lambda_hides_no_other_lambda() {
    let program = build("kept_out_inlined", "-O1");
    let run = || Run::new(&program).args(["lambdas"]);
    let both = run().exits(66);
    both.says(1, "racewatch: 2 findings\n");
    let rest = suppressing(run(), first_offer(&both)).exits(66);
    rest.says(1, "racewatch: 1 finding\n")
        .says(1, "the global main::money");
}

#[test]
fn a_race_that_recurs_in_std_hides_none_with_another_caller() {
    let outcome = run("std").exits(66);
    outcome
        .says(1, "racewatch: 2 findings\n")
        .says(1, "  fill_last() at ");
}

#[test]
fn inversions_behind_one_wrapper_stay_apart() {
    let both = run("disk net").exits(66);
    both.says(1, "racewatch: 2 findings\n");
    assert_eq!(first_offer(&both), "deadlock:^disk_flush$");
    let known = baseline("disk.json", "disk");
    knowing(&known, "disk").exits(0);
    for rest in [
        suppressing(run("disk net"), first_offer(&both)),
        knowing(&known, "disk net"),
    ] {
        let rest = rest.exits(66);
        rest.says(1, "racewatch: 1 finding\n").says(0, "disk_");
    }
}

#[test]
fn a_suppressed_inversion_hides_no_other_of_its_locks() {
    suppressing(run("disk"), "deadlock:disk_write").exits(0);
    let outcome = suppressing(run("disk sync"), "deadlock:disk_write").exits(66);
    outcome.says(1, "  disk_sync() at ").says(0, "disk_write");
}

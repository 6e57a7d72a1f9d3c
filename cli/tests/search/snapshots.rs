//! Schedules start from a snapshot of the process, and cannot tell.

use crate::project::{Outcome, Project};
use std::collections::BTreeSet;
use std::sync::LazyLock;

const RUNS: usize = 12;

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::new("search_snapshots");
    project.file("snapshot.c", include_str!("files/snapshot.c"));
    project.file("text", "text");
    project.build("racewatch cc -O1 -g -w -pthread snapshot.c -o snapshot");
    project
});

/// What a run has noted.
struct Run {
    is_copy: bool,
    start: u64,
    seen: u64,
}

fn search(mode: &str, flags: &str, command: &str) -> Outcome {
    PROJECT.sh(&format!(
        "rm -f {mode}; racewatch run --explore {RUNS} {flags} -- {command} < text"
    ))
}

#[track_caller]
fn runs_of(mode: &str, flags: &str, command: &str) -> Vec<Run> {
    search(mode, flags, command).exits(0);
    let log = PROJECT.sh(&format!("cat {mode}")).stdout;
    let runs = Vec::from_iter(log.lines().map(|line| {
        let words = Vec::from_iter(line.split(' ').map(|word| word.parse().unwrap()));
        Run {
            is_copy: words[0] == 1,
            start: words[1],
            seen: words[2],
        }
    }));
    assert_eq!(runs.len(), RUNS, "{mode}");
    runs
}

/// All but the first of which are copies.
#[track_caller]
fn runs(mode: &str) -> Vec<Run> {
    let runs = runs_of(mode, "", &format!("./snapshot {mode}"));
    assert!(!runs[0].is_copy && runs[1..].iter().all(|run| run.is_copy));
    runs
}

fn distinct(runs: &[Run], field: fn(&Run) -> u64) -> usize {
    BTreeSet::from_iter(runs.iter().map(field)).len()
}

#[test]
fn copies_share_a_quiet_start_and_have_the_addresses_of_a_fresh_process() {
    let runs = runs("quiet");
    if PROJECT.sh("setarch -R true").code == Some(0) {
        assert_eq!(distinct(&runs, |run| run.seen), 1);
    }
    assert!(distinct(&runs, |run| run.start) < RUNS);
}

#[test]
fn a_start_that_copies_could_not_share_is_run_each_time() {
    for mode in ["effect", "pid", "lock", "shared", "open", "input"] {
        assert_eq!(distinct(&runs(mode), |run| run.start), RUNS, "{mode}");
    }
    assert!(distinct(&runs("random"), |run| run.seen) > RUNS / 2);
    assert!(runs("stat")[1..].iter().all(|run| run.seen == 1));
}

#[test]
fn a_copy_has_its_own_input_children_and_descriptors() {
    runs("late-input");
    runs("child");
    assert_eq!(distinct(&runs("descriptors"), |run| run.seen), 1);
}

#[test]
fn later_copies_have_taken_their_page_faults_in_advance() {
    let faults = Vec::from_iter(runs("faults").iter().map(|run| run.seen));
    // The first copy has had no list, and it writes 256 pages.
    assert!(
        faults[2..].iter().any(|it| it + 256 <= faults[1]),
        "{faults:?}"
    );
}

#[test]
fn each_job_has_a_snapshot() {
    let runs = runs_of("jobs", "--jobs 3", "./snapshot jobs");
    assert!(runs.iter().any(|run| run.is_copy));
}

#[test]
fn a_script_runs_in_each_schedule() {
    let script = "sh -c 'echo >> script-lines; exec ./snapshot script'";
    assert!(runs_of("script", "", script).iter().all(|run| !run.is_copy));
    let lines = PROJECT.sh("wc -l < script-lines; rm script-lines").stdout;
    assert_eq!(lines.trim(), RUNS.to_string());
}

#[test]
fn a_hang_that_only_copies_have_is_no_failure() {
    let searched = search("loader", "--hang-after 500ms", "./snapshot loader");
    searched.exits(0).says(&format!("1 searched, in {RUNS}"));
    // No copy has got to its end.
    assert_eq!(PROJECT.sh("grep -c ^1 loader").stdout, "0\n");
}

#[test]
fn the_status_of_a_copy_counts() {
    search("status", "", "./snapshot status").exits(66);
}

#[test]
fn the_time_limit_ends_a_copy_and_no_process_is_left() {
    PROJECT.build("cp snapshot endless-one");
    search("endless", "--time-limit 1s", "./endless-one endless").exits(0);
    let left = PROJECT.sh("cat /proc/[0-9]*/comm 2>/dev/null | grep -c -x endless-one");
    assert_eq!(left.stdout, "0\n");
}

#[test]
fn copies_share_the_start_of_libtest() {
    let project = Project::new("search_snapshots_rust");
    project.file("src/lib.rs", include_str!("files/snapshot.rs"));
    project.sh("rm -f starts");
    project
        .run(&format!("test --lib --explore {RUNS}"))
        .exits(0);
    let starts = project.read("starts");
    assert!(starts.lines().count() >= RUNS, "{starts}");
    assert!(BTreeSet::from_iter(starts.lines()).len() < RUNS, "{starts}");
}

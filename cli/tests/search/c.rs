//! `racewatch run --explore`, on C programs.

use crate::project::{Outcome, Project};
use crate::subject::line_of;
use crate::{replay_command, story};
use std::sync::LazyLock;

const BUGS: &str = include_str!("files/bugs.c");
const CORRECT: &str = include_str!("files/correct.c");

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::new("search_c");
    project.file("bugs.c", BUGS).file("correct.c", CORRECT);
    // The search must reach the deadlock itself.
    project.file("variables", "export RACEWATCH_OPTIONS=detect_deadlocks=0");
    project.build("for p in bugs correct; do racewatch cc -O1 -g -w -pthread $p.c -o $p; done");
    project
});

fn run(flags: &str, program: &str) -> Outcome {
    PROJECT.sh(&format!("racewatch run {flags} -- ./{program}"))
}

fn at(mark: &str) -> String {
    format!("bugs.c:{}:", line_of(BUGS, mark))
}

/// Finds the bug, replays it with the same story, and passes its mended twin.
#[track_caller]
fn find(bug: &str, flags: &str) -> Outcome {
    let found = run(&format!("--explore 500 {flags}"), &format!("bugs {bug}"));
    assert_eq!(found.exits(66).stdout, "started\n");
    let replayed = PROJECT.sh(replay_command(&found));
    assert_eq!(story(replayed.exits(66)), story(&found));
    let mended = run(
        &format!("--explore 50 {flags}"),
        &format!("bugs {bug} mended"),
    );
    assert_eq!(mended.exits(0).says("Explored bugs").stdout, "");
    found
}

#[test]
fn every_strategy_finds_a_lost_update() {
    for (strategy, _) in racewatch_sched::Method::ALL {
        let found = find("update", &format!("--strategy {strategy}"));
        found.says("Assertion `value == 2' failed").says("stores 1");
    }
}

#[test]
fn a_stale_load_is_told_with_the_store_that_it_missed() {
    let found = find("stale", "");
    found.says("the schedule, with 1 stale read:");
    let story = story(&found);
    let store = story
        .iter()
        .find(|line| line.ends_with("stores 7"))
        .unwrap();
    let step = store.split_whitespace().next().unwrap();
    let text = format!("the first value, and the latest is 7 from step {step}");
    let load = story.iter().find(|line| line.ends_with(&text)).unwrap();
    assert!(load.contains(&at("the stale load")), "{load}");
    run("--explore 100 --no-stale-reads", "bugs stale").exits(0);
}

#[test]
fn a_race_comes_with_its_schedule() {
    let found = find("race", "--jobs 2");
    found
        .says("data race")
        .says(&at("the race"))
        .says("races with thread 2");
}

#[test]
fn a_deadlock_names_each_wait() {
    find("deadlock", "")
        .says(&format!("deadlock at {}", at("the second lock")))
        .says("thread 1 waits for a mutex that thread 2 holds")
        .says("thread 2 waits for a mutex that thread 1 holds")
        .says("the main thread waits for thread 1 to end");
}

#[test]
fn a_reader_waits_behind_a_writer_if_the_lock_prefers_writers() {
    find("readers", "")
        .says(&at("the second read"))
        .says("thread 2 waits for a read-write lock");
}

#[test]
fn a_wait_for_an_initialisation_can_deadlock() {
    find("once", "")
        .says("deadlock at")
        .says("thread 2 waits for an initialisation");
}

#[test]
fn a_thread_may_spin_until_it_gives_up() {
    for flags in ["--no-rare-choices", "--strategy exhaustive"] {
        find("spin", flags).says(&format!("deadlock at {}", at("the late sleep")));
    }
    run("--explore 50 --no-rare-choices", "bugs clock").exits(0);
}

#[test]
fn a_branch_that_a_long_loop_takes_once_gets_its_switch() {
    find("branch", "--no-stale-reads").says("stores -1");
}

#[test]
fn a_load_after_a_sleep_may_be_stale() {
    find("sleep", "--strategy exhaustive").says("the schedule, with 1 stale read");
    run("--explore 200 --no-rare-choices", "bugs sleep").exits(0);
}

#[test]
fn an_endless_loop_makes_no_progress() {
    let headline = format!(
        "no progress within the step limit at {}",
        at("the endless loop")
    );
    find("livelock", "--step-limit 2000")
        .says(&headline)
        .says("thread 2 keeps running");
}

#[test]
fn a_crash_has_its_line() {
    let headline = format!("the program bugs failed at {}", at("the crash"));
    find("crash", "")
        .says(&headline)
        .says("thread 2 crashes with signal 11");
}

#[test]
fn rare_choices_are_named_and_can_be_left_out() {
    for (bug, step) in [
        ("spurious", "wakes spuriously"),
        ("weak", "fails spuriously"),
        ("timeout", "times out while other threads can still run"),
    ] {
        find(bug, "")
            .says(step)
            .says("1 rare choice")
            .says("--no-rare-choices");
        run("--explore 50 --no-rare-choices", &format!("bugs {bug}")).exits(0);
    }
}

#[test]
fn a_long_timeout_is_no_choice_unless_it_is_asked_to_be() {
    run("--explore 100 --early-timeouts 1ms", "bugs timeout").exits(0);
    run("--explore 100 --early-timeouts 1m", "correct watchdogs")
        .exits(66)
        .says("wakes up while other threads can still run");
}

#[test]
fn a_compare_exchange_is_a_fence_only_in_the_forms_that_stand_for_one() {
    for bug in ["exchange", "private"] {
        find(bug, "").says("loads 0, which is stale");
        run("--strategy exhaustive", &format!("bugs {bug} mended"))
            .exits(0)
            .says("which cover all there are");
    }
}

#[test]
fn a_race_that_is_kept_out_hides_no_assertion() {
    PROJECT.file("torn.supp", "race:torn");
    for flags in ["--no-report-bugs", "--suppressions torn.supp"] {
        find("torn", flags)
            .says("seen < 3 || high == 3")
            .omits("data race");
    }
}

#[test]
fn an_abort_has_its_own_line_and_an_exit_status_the_last_steps() {
    let headline = format!("the program bugs failed at {}", at("the abort"));
    find("abort", "").says(&headline);

    let source = "#include <pthread.h>
        static void *idle(void *none) { return none; }
        int main(void) { pthread_t thread; pthread_create(&thread, 0, idle, 0); return 1; }";
    PROJECT.file("status.c", source);
    PROJECT.build("racewatch cc -g -pthread status.c -o status");
    let found = run("--explore 5 --format sarif", "status");
    let log: serde_json::Value = serde_json::from_str(&found.exits(66).stdout).unwrap();
    let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert!(
        place["artifactLocation"]["uri"]
            .as_str()
            .unwrap()
            .ends_with("status.c")
    );
    assert_eq!(place["region"]["startLine"], 3);
}

#[test]
fn reaching_the_time_limit_is_a_pass_that_says_so() {
    run(
        "-q --explore 1000000 --time-limit 1ms",
        "bugs update mended",
    )
    .exits(0)
    .says("1 cut short ");
}

#[test]
fn random_addresses_are_named_and_let_no_replay_pass() {
    PROJECT.file("addresses.c", include_str!("files/addresses.c"));
    PROJECT.build("racewatch cc -O1 -g -pthread addresses.c -o addresses");
    let confined = |line: &str| PROJECT.sh(&format!("./addresses confine {line}"));
    let found = confined("racewatch run --explore 500 -- ./addresses");
    found
        .exits(66)
        .says("address randomisation cannot be turned off");
    for _ in 0..5 {
        confined(replay_command(&found)).exits(66);
    }
}

#[test]
fn random_bytes_replay() {
    find("random", "").says("byte % 16");
}

#[test]
fn a_token_needs_no_command() {
    let found = run("--explore 500", "bugs deadlock");
    let token = replay_command(&found).split(' ').nth(3).unwrap();
    let replay = |bug| PROJECT.sh(&format!("RACEWATCH_REPLAY={token} ./bugs {bug}"));
    replay("deadlock")
        .exits(66)
        .says("waits for a mutex that thread 2 holds");
    replay("sleep mended").exits(0).says("does not fit");
    run(&format!("--replay {token}"), "bugs sleep mended")
        .exits(70)
        .says("the token does not fit");
}

#[test]
fn a_story_that_fills_the_journal_says_so_and_keeps_its_token() {
    const LONG: &str = "#include <pthread.h>
        _Atomic int early, value;
        static void *add(void *none) { value = value + 1; return none; }
        __attribute__((noinline)) void NAME(void) { for (int i = 0; i < 900; i++) early = i; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, add, 0);
            pthread_join(thread, 0);
            NAME();
            pthread_create(&thread, 0, add, 0);
            add(0);
            pthread_join(thread, 0);
            return value != 3;
        }";
    // Each step's record holds the name of its function.
    for (length, is_cut) in [(80_000, true), (8, false)] {
        PROJECT.file("long.c", &LONG.replace("NAME", &"f".repeat(length)));
        PROJECT.build("racewatch cc -O1 -g -pthread long.c -o long");
        let found = run("--explore 500", "long");
        assert_eq!(found.exits(66).stderr.contains("story is cut"), is_cut);
        PROJECT
            .sh(replay_command(&found))
            .exits(66)
            .omits("does not fit");
    }
}

#[test]
fn an_exhaustive_search_says_whether_it_has_covered_all() {
    let search = |count| {
        run(
            &format!("--strategy exhaustive --explore {count}"),
            "bugs stale ok",
        )
    };
    search(1000).exits(0).says("which cover all there are");
    search(1).exits(0).says("which do not cover all there are");
}

#[test]
fn correct_programs_pass() {
    for name in [
        "locks",
        "meetings",
        "c11",
        "times",
        "spins",
        "descriptors",
        "cancels",
        "leftovers",
        "remaps",
        "hides",
    ] {
        run("--explore 40", &format!("correct {name}"))
            .exits(0)
            .says("40 schedules");
    }
    for name in ["signals", "suspends", "watchdogs"] {
        run("--explore 10", &format!("correct {name}"))
            .exits(0)
            .says("10 schedules");
    }
    run("--explore 1 --time-limit 1m", "correct dawdles")
        .exits(0)
        .says("1 searched");
    run("--explore 3", "correct kernel")
        .exits(0)
        .says("3 schedules");
}

#[test]
fn a_program_without_the_runtime_is_refused() {
    let outcome = PROJECT.sh("racewatch run --explore 5 -- true");
    outcome.exits(70).says("cannot be searched");
}

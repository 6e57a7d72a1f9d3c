//! Watchdogs, sleeps, long loops and schedules that hang.

use crate::project::{Outcome, Project};
use crate::replay_command;
use crate::subject::with_each_compiler;
use std::sync::LazyLock;

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::new("search_timing");
    project.file("timing.c", include_str!("files/timing.c"));
    project.build("racewatch cc -O1 -g -w -pthread timing.c -o timing");
    project
});

fn run(flags: &str, name: &str) -> Outcome {
    PROJECT.sh(&format!("racewatch run {flags} -- ./timing {name}"))
}

#[test]
fn a_test_may_count_on_time_unless_it_is_asked_not_to() {
    (run("--explore 60", "watchdog").exits(0)).says("1 trusted a timeout not to run out");
    run("--explore 60", "sleeps").exits(0).omits("trusted");
    for name in ["ticks", "shifted", "answers", "answers later"] {
        run("--explore 60", name).exits(0).says("1 trusted");
    }
    for name in ["watchdog", "sleeps", "ticks", "shifted", "answers"] {
        (run("--early-timeouts 2s", name).exits(66)).says("while other threads can still run");
    }
}

#[test]
fn a_bug_behind_a_timeout_of_the_same_length_is_found() {
    for (name, mended) in [
        ("fallback", "fallback mended"),
        ("delegates", "delegates mended"),
    ] {
        let found = run("--explore 500", name);
        found.exits(66).says("sent == 1").says("times out while");
        PROJECT.sh(replay_command(&found)).exits(66);
        run("--explore 60", mended).exits(0).omits("trusted");
    }
}

#[test]
fn a_loop_around_a_lock_may_be_long_if_its_data_gets_on() {
    let flags = "--explore 2 --step-limit 4000";
    run(flags, "counts").exits(0).says("1 searched");
    run(flags, "counts mended").exits(0).says("1 searched");
    run(flags, "flips").exits(66).says("no progress");
}

#[test]
fn a_child_hides_no_deadlock() {
    run("--explore 100", "child").exits(66).says("deadlock at");
    run("--explore 20", "child mended").exits(0);
}

#[test]
fn a_thread_that_parks_is_not_said_to_hold_the_lock() {
    let found = run("--explore 100", "parks");
    found.exits(66).says("waits for a Mutex").omits("holds");
    run("--explore 20", "parks mended").exits(0);
}

#[test]
fn a_schedule_that_hangs_fails_and_replays() {
    let token = |name| {
        let found = run("--explore 100 --hang-after 200ms", name);
        found.exits(66).says("failed: it hangs");
        replay_command(&found).split(' ').nth(3).unwrap().to_owned()
    };
    let replay = format!("--replay {} --hang-after 100ms", token("kernel"));
    run(&replay, "kernel").exits(66).says("it hangs");
    run("--explore 20", "kernel mended").exits(0);
}

#[test]
fn polling_for_a_child_is_no_progress() {
    (run("--time-limit 5s --hang-after 200ms", "polls").exits(66)).says("failed: it hangs");
}

#[test]
fn a_slow_child_outlasts_the_time_limit_and_is_no_hang() {
    run("--time-limit 50ms", "slow").exits(0);
}

#[test]
fn a_thread_that_spins_on_a_compare_exchange_gives_way() {
    run("--explore 20 --step-limit 5000", "alternates").exits(0);
}

#[test]
fn the_cycle_counter_follows_virtual_time() {
    with_each_compiler("cycles", |project, _| {
        project.file("cycles.c", include_str!("files/cycles.c"));
        for level in ["-O0", "-O2"] {
            project.build(&format!("racewatch cc {level} -pthread cycles.c -o cycles"));
            project.sh("./cycles").clean();
            (project.sh("racewatch run --explore 3 -- ./cycles searched")).exits(0);
        }
    });
}

#[test]
fn the_kernels_timers_run_out_before_a_watchdog_and_not_before_their_time() {
    PROJECT.file("timers.c", include_str!("files/timers.c"));
    PROJECT.build("racewatch cc -O1 -g -pthread timers.c -o timers");
    (PROJECT.sh("racewatch run --explore 5 -- ./timers").exits(0)).says("1 searched, in 5");
    (PROJECT.sh("racewatch run --explore 100 -- ./timers wrong"))
        .exits(66)
        .says("count == 2");
}

#[test]
fn a_child_that_starts_threads_is_named_as_not_searched() {
    let note = "started processes that were checked, but not searched: timing";
    run("--explore 3", "forks").exits(0).says(note);
    run("--explore 3", "slow").exits(0).omits(note);
}

#[test]
fn a_loop_around_a_spin_lock_does_not_always_give_way_while_it_holds_that() {
    for name in ["gate", "gate shifted"] {
        run("--explore 40 --step-limit 20000", name).exits(0);
    }
}

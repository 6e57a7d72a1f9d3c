//! The ways in which a process ends, with a finding and without.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::harness::{RACEWATCH, Run, build};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build("endings.c", "endings", &["-w"]));

const SIGNALS: [(&str, i32); 8] = [
    ("wild", 11),
    ("once", 11),
    ("overflow", 11),
    ("thread_overflow", 11),
    ("abort", 6),
    ("handled_abort", 6),
    ("term", 15),
    ("pipe", 13),
];

fn alone(words: &str) -> Run {
    Run::new(&*PROGRAM).args(words.split(' '))
}

fn under_the_command(flags: &str, words: &str) -> Run {
    let run = Run::new(RACEWATCH).args(format!("run {flags} --").split_whitespace());
    run.args([&*PROGRAM]).args(words.split(' '))
}

#[test]
fn after_a_finding_every_ending_gives_the_summary_and_66() {
    for how in SIGNALS
        .map(|it| it.0)
        .iter()
        .chain(&["_exit", "exit_group", "exec", "daemon"])
    {
        let words = format!("{how} racy");
        for run in [alone(&words), under_the_command("", &words)] {
            run.exits(66).says(1, "racewatch: 1 finding\n");
        }
    }
}

#[test]
fn without_a_finding_the_program_ends_as_it_would() {
    for (how, signal) in SIGNALS {
        assert_eq!(alone(how).finish().status.signal(), Some(signal), "{how}");
    }
    alone("_exit").exits(5).is_silent();
    alone("exit_group").exits(5).is_silent();
    alone("default").exits(0).is_silent();
}

#[test]
fn the_program_that_exec_starts_after_a_finding_runs_as_it_would() {
    assert_eq!(alone("exec").exits(5).stdout, "a b c d e\n");
    assert_eq!(alone("exec racy").exits(66).stdout, "a b c d e\n");
    let kept = alone("exec racy").tsan("exitcode=0").exits(5);
    kept.says(1, "racewatch: 1 finding\n");
    assert_eq!(alone("exec_signal racy").exits(66).stdout, "got\n");
}

#[test]
fn an_exit_waits_for_a_thread_that_a_timer_or_a_child_will_wake() {
    let woken = build("woken.c", "woken", &[]);
    for by in ["timerfd", "alarm", "timer", "child", "output"] {
        let run = |twin| {
            Run::new(&woken)
                .args([by, twin])
                .tsan("atexit_sleep_ms=100000")
        };
        (run("racy").exits(66)).says(1, "the memory is the global shared");
        run("fixed").exits(0).is_silent();
    }
}

#[test]
fn a_crash_shows_its_stack() {
    (alone("wild").finish())
        .says(
            1,
            "the main thread crashed with SIGSEGV at address 0x8\n    store_wildly at ",
        )
        .says(1, "\n    main at ");
    (alone("wild").own("format=tsan").finish())
        .says(
            1,
            "ERROR: ThreadSanitizer: SEGV on unknown address 0x000000000008",
        )
        .says(1, "    #0 store_wildly ")
        .says(1, "SUMMARY: ThreadSanitizer: SEGV ");
    (alone("thread_overflow").finish()).says(1, "thread 1 crashed with SIGSEGV");
    alone("wild").tsan("handle_segv=0").finish().is_silent();
    alone("abort").finish().says(0, "crashed");
    (alone("abort").tsan("handle_abort=1").finish()).says(1, "crashed with SIGABRT");
}

#[test]
fn an_exit_waits_for_threads_that_can_run_and_for_no_others() {
    let late = build("late.c", "late", &[]);
    // With a wait for the idle ones, `timeout` would end this.
    let idle = Run::new("timeout")
        .args(["100"])
        .args([&*PROGRAM])
        .args(["idle"]);
    idle.tsan("atexit_sleep_ms=1000000").exits(0).is_silent();
    Run::new(&late)
        .exits(66)
        .says(1, "the memory is the global shared");
    Run::new(&late).args(["fixed"]).exits(0).is_silent();
}

#[test]
fn a_child_without_an_environment_reports_to_the_run_and_follows_its_options() {
    (under_the_command("", "child").exits(66)).says(1, "racewatch: 1 finding\n");
    (under_the_command("--no-report-bugs", "child").exits(0)).is_silent();
}

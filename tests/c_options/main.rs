//! Options, suppressions, hooks and exit statuses, on small C programs.

mod endings;
mod harness;
mod kept_out;
mod libraries;
mod objects;

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use harness::{RACEWATCH, Run, SOURCES, build, build_with, outputs};

const RACE: &str = "WARNING: ThreadSanitizer: data race (pid=PID)\n";
const SIGABRT: i32 = 6;

static PLAIN: LazyLock<PathBuf> = LazyLock::new(|| build("race.c", "race", &[]));
// Its debug data is compressed.
static HOOKED: LazyLock<PathBuf> = LazyLock::new(|| build("race.c", "hooked", &["-DHOOKS", "-gz"]));

fn race(words: &str) -> Run {
    Run::new(&*PLAIN).args(words.split_whitespace())
}

#[test]
fn the_clean_twins_are_silent_whatever_the_options() {
    let options = "exitcode=9 halt_on_error=1 abort_on_error=1 print_suppressions=1 log_path=log";
    for words in ["fixed", "fixed atomic", "fixed locks"] {
        let outcome = race(words).tsan(options).exits(0);
        outcome.is_silent();
        assert_eq!(outcome.log("log"), None);
    }
}

#[test]
fn exitcode_is_the_status_after_a_finding() {
    for (words, options, status) in [
        ("", "", 66),
        ("return5", "", 66),
        ("_exit0", "", 66),
        ("_exit5", "", 66),
        ("_exit5", "exitcode=0", 5),
        ("return5", "exitcode=9", 9),
        ("return5", "exitcode=0", 5),
        ("_exit0", "exitcode=0", 0),
    ] {
        race(words)
            .tsan(options)
            .exits(status)
            .says(1, "racewatch: 2 findings\n");
    }
}

#[test]
fn a_finding_can_halt_or_abort_the_program() {
    let halted = race("").tsan("halt_on_error=1").exits(66);
    assert_eq!(halted.says(1, "racewatch: data race").stdout, "");
    for (options, stdout) in [
        ("abort_on_error=1", "end\n"),
        ("abort_on_error=1 halt_on_error=1", ""),
    ] {
        let aborted = race("").tsan(options).finish();
        assert_eq!(
            (aborted.status.signal(), &*aborted.stdout),
            (Some(SIGABRT), stdout)
        );
    }
}

#[test]
fn tsans_layout_has_what_scripts_look_for() {
    let options = format!("format=tsan strip_path_prefix='{SOURCES}/'");
    (race("").own(&options).exits(66).says(2, RACE))
        .says(4, "==================\n")
        .says(1, "    #0 late_first race.c:37")
        .says(2, "    #0 pthread_create <null> (")
        .says(1, "  Location is global 'first_counter' of size 4 at 0x")
        .says(2, "\nSUMMARY: ThreadSanitizer: data race race.c:")
        .says(1, "ThreadSanitizer: reported 2 warnings\n")
        .says(0, "racewatch_");
    race("")
        .own("format=tsan print_summary=0")
        .exits(66)
        .says(0, "SUMMARY");
}

#[test]
fn reports_go_where_log_path_says() {
    let logged = race("").tsan("log_path=logs/tsan").exits(66);
    logged.is_silent();
    assert!(
        logged
            .log("logs/tsan")
            .unwrap()
            .contains("racewatch: 2 findings")
    );
    let printed = race("").tsan("log_path=stdout").exits(66);
    printed.is_silent();
    assert!(printed.stdout.contains("racewatch: 2 findings"));
    let lost = race("")
        .file("file", "")
        .tsan("log_path=file/log halt_on_error=1")
        .exits(66);
    lost.says(2, "cannot write to \"file/log.PID\"")
        .says(1, "racewatch: data race");
}

#[test]
fn kinds_of_finding_can_be_turned_off() {
    race("").tsan("report_bugs=0").exits(0).is_silent();
    race("atomic").exits(66).says(1, "atomic write");
    race("atomic")
        .tsan("report_atomic_races=no")
        .exits(0)
        .is_silent();
    let [cycle, unlock] = ["racewatch: lock-order inversion of", "racewatch: unlock of"];
    race("locks")
        .tsan("detect_deadlocks=0")
        .exits(66)
        .says(0, cycle)
        .says(1, unlock);
    race("locks")
        .tsan("report_mutex_bugs=0")
        .exits(66)
        .says(1, cycle)
        .says(0, unlock);
}

#[test]
fn a_setting_that_is_not_honoured_is_a_warning_and_a_bad_one_an_error() {
    let warned = race("fixed")
        .tsan("bogus=1 report_thread_leaks=0 verbosity=2 verbosity=2")
        .exits(0);
    let expected = "\
racewatch: warning: TSAN_OPTIONS: unknown option \"bogus\" is ignored
racewatch: warning: TSAN_OPTIONS: verbosity=2 is not supported, and is ignored
";
    assert_eq!(warned.stderr, expected);
    race("")
        .own("bogus=1")
        .exits(70)
        .says(1, "RACEWATCH_OPTIONS: unknown option \"bogus\"");
    race("")
        .tsan("exitcode=x")
        .exits(70)
        .says(1, "TSAN_OPTIONS: option \"exitcode\"");
    race("fixed")
        .tsan("help=1")
        .exits(0)
        .says(1, "  exitcode=66 (0 to 255)\n");
}

#[test]
fn suppressions_keep_findings_out_and_are_counted() {
    let with = |words, text, options| {
        race(words)
            .file("s", text)
            .tsan(&format!("suppressions=s {options}"))
    };
    (with("", "race:early_first", "").exits(66))
        .says(0, "first_counter")
        .says(1, "racewatch: suppressions kept out 1 finding\n");
    with("", "race:race.c", "format=tsan").exits(0).is_silent();
    let listed = with("return5", "race_top:late_*", "print_suppressions=1").exits(5);
    listed.says(
        1,
        "ThreadSanitizer: Matched 2 suppressions (pid=PID):\n2 race_top:late_*\n",
    );
    with("locks", "deadlock:nest\nmutex:locks", "format=tsan")
        .exits(0)
        .is_silent();
    with("", "\nrace", "")
        .exits(70)
        .says(1, "racewatch: error: s:2: expected");
}

#[test]
fn a_suppression_file_is_also_looked_for_beside_the_program() {
    std::fs::write(outputs().join("beside.supp"), "race:_counter").unwrap();
    race("")
        .tsan("suppressions=beside.supp format=tsan")
        .exits(0)
        .is_silent();
    race("")
        .tsan("suppressions=absent")
        .exits(70)
        .says(1, "absent: cannot read the suppressions");
}

#[test]
fn the_programs_hooks_are_called_and_the_variables_override_them() {
    let hooked = || Run::new(&*HOOKED);
    let outcome = hooked().exits(7);
    outcome
        .says(1, RACE)
        .says(0, "second_counter")
        .says(2, "/race.c:37");
    assert_eq!(outcome.stdout, "on_report\nend\n");
    hooked().tsan("exitcode=8").exits(8);
    hooked().tsan("exitcode=8").own("exitcode=9").exits(9);
}

#[test]
fn the_sanitizers_interface_serves() {
    let outcome = race("sanitizer").exits(66);
    outcome.says(1, "    #1 main ").says(0, "data race");
    assert!(
        outcome
            .log("set")
            .unwrap()
            .contains("racewatch: 2 findings")
    );
    assert_eq!(outcome.stdout, "end\non_death\n");
}

#[test]
fn the_hooks_reach_the_shared_runtime_too() {
    let libs = Run::new(RACEWATCH)
        .args(["config", "--lib-dir"])
        .exits(0)
        .stdout;
    let rpath = format!("-Wl,-rpath,{}", libs.trim());
    let runtime = format!("{}/libracewatch.so", libs.trim());
    let flags = ["-DHOOKS", "-fsanitize=thread", "-c"];
    let object = build_with(&mut Command::new("cc"), "race.c", "shared.o", &flags);
    let program = outputs().join("shared");
    let link = Run::new("cc")
        .args([&object])
        .args([&runtime, &rpath, "-o"]);
    link.args([&program]).exits(0);
    let outcome = Run::new(program).exits(7);
    outcome
        .says(1, RACE)
        .says(1, "    #0 pthread_create <null> (libracewatch.so");
    assert_eq!(outcome.stdout, "on_report\nend\n");
}

#[test]
fn the_command_follows_the_hooks_and_warns_once_for_all_processes() {
    let twice = || {
        let run = Run::new(RACEWATCH).args(["run", "--", "sh", "-c", r#""$0"; "$0"; true"#]);
        run.args([&*HOOKED])
    };
    (twice().tsan("verbosity=2").exits(7))
        .says(1, "verbosity=2 is not supported")
        .says(1, "WARNING: ThreadSanitizer: data race")
        .says(1, "ThreadSanitizer: reported 1 warnings\n");
    (twice().tsan("log_path=log exitcode=0").exits(0))
        .says(0, "WARNING")
        .says(1, "racewatch: the reports are in ");
}

#[test]
fn a_late_race_is_explained_on_request() {
    let (why, hint) = (
        "is relaxed, and must be release",
        "a run with explain_all=1",
    );
    race("").exits(66).says(2, why).says(0, hint);
    race("busy").exits(66).says(0, why).says(2, hint);
    let outcome = race("busy").own("explain_all=1").exits(66);
    outcome.says(2, why).says(0, hint);
}

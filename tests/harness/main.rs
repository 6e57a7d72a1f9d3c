//! The crate `racewatch` under `cargo racewatch test`.

#![forbid(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use racewatch_abi::EXIT_FINDING;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

fn harness() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("harness")
}

/// Runs a line as a shell would, and returns all that it printed.
#[track_caller]
fn run(package: &Path, line: &str, status: i32) -> String {
    let (variables, arguments) = line.split_once("cargo racewatch ").unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_racewatch-under-test"))
        .args(arguments.split(' '))
        .current_dir(package)
        .envs(variables.split(' ').filter_map(|word| word.split_once('=')))
        .env("RACEWATCH_CACHE_DIR", Path::new(SCRATCH).join("cache"))
        // One for all packages, so that proptest is built once.
        .env(
            "CARGO_TARGET_DIR",
            Path::new(SCRATCH).join("harness/target"),
        )
        .env("RUST_BACKTRACE", "0")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{line}\n{text}");
    text
}

#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

fn replay_line(text: &str) -> &str {
    let line = text.lines().find_map(|line| line.strip_prefix("replay: "));
    line.unwrap_or_else(|| panic!("no replay line in:\n{text}"))
}

#[test]
fn the_suite_passes_under_search() {
    let text = run(&harness(), "cargo racewatch test --locked --test suite", 0);
    assert_shows(
        &text,
        &[
            "testing under searched schedules",
            "the_stack_on_twenty_seeds ... ok",
        ],
    );
}

#[test]
fn the_published_bugs_are_found() {
    let text = run(
        &harness().join("published"),
        "cargo racewatch test --locked",
        0,
    );
    assert_shows(&text, &["3 passed"]);
}

#[test]
fn a_c_library_is_checked_through_ffi() {
    let package = harness().join("examples/c_library");
    let text = run(
        &package,
        "cargo racewatch test --locked --test ring -- --nocapture",
        0,
    );
    assert_shows(&text, &["<== RACE", "src/ring.c"]);
}

#[test]
fn a_users_failures_are_findings_that_replay() {
    let package = Path::new(SCRATCH).join("harness/user");
    if package.exists() {
        fs::remove_dir_all(&package).unwrap();
    }
    fs::create_dir_all(package.join("tests")).unwrap();
    let manifest = format!(
        "[workspace]\n[package]\nname = 'user'\nedition = '2024'\n\
         [dev-dependencies]\nracewatch.path = {:?}\n",
        harness()
    );
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::write(package.join("tests/failing.rs"), include_str!("failing.rs")).unwrap();
    fs::copy(
        harness().with_file_name("Cargo.lock"),
        package.join("Cargo.lock"),
    )
    .unwrap();
    let fail = |line: &str| run(&package, line, EXIT_FINDING);

    let first = fail("cargo racewatch test --seed 1 described");
    assert_shows(&first, &["get() -> 1", "of seed 1)", "saved in "]);
    assert_shows(&first, &["a search in described failed", " is 'branch 2'"]);
    assert_shows(&fail(replay_line(&first)), &["get() -> 1", "(replayed)"]);
    let saved = fail("cargo racewatch test described");
    assert_shows(
        &saved,
        &[
            "(saved at ",
            "user/racewatch-regressions/tests/failing.txt:4)",
        ],
    );
    let fixed = "FIXED=1 cargo racewatch test --explore 5 described -- --nocapture";
    assert_shows(&run(&package, fixed, 0), &["21 cases passed"]);

    let first = fail("cargo racewatch test --seed 1 explored");
    assert_shows(
        &first,
        &[
            "an update was lost",
            "fails in a fresh process too",
            "racewatch: 1 finding\n",
        ],
    );
    assert_shows(
        &fail(replay_line(&first)),
        &["an update was lost", "replayed"],
    );
    let stateful = fail("cargo racewatch test remembers");
    assert_shows(&stateful, &["does NOT fail in a fresh process"]);
    let once = fail("cargo racewatch test --seed 1 races_once");
    assert_shows(&once, &["1 passed", "data race at tests/failing.rs"]);

    let first = fail("cargo racewatch test stale");
    let cause = [
        "passes if the load at tests/failing.rs:60:47 is Acquire, not Relaxed\n",
        "help: change Relaxed to Acquire",
        "no message",
    ];
    assert_shows(&first, &cause);
    assert_shows(&fail(replay_line(&first)), &cause);
    let mended = "cargo racewatch test --reorder tests/failing.rs:60=Acquire stale";
    run(&package, mended, 0);

    fs::write(package.join("tests/sound.rs"), include_str!("sound.rs")).unwrap();
    let mutated = "cargo racewatch mutate --file sound.rs --test sound";
    let verdicts = ["2 caught, 1 survived", "all schedules covered"];
    assert_shows(&run(&package, mutated, 2), &verdicts);
}

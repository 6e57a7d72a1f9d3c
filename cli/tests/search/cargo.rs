//! `cargo racewatch test --explore`.

use crate::project::Project;
use crate::{replay_command, story};
use racewatch_testing::need;
use std::sync::LazyLock;

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::new("search_rust");
    project.file("src/lib.rs", include_str!("files/lib.rs"));
    project
});

#[test]
fn tests_are_searched_one_by_one() {
    (PROJECT.run("test --explore 50 correct").exits(0))
        .says("correct::hours: 50 schedules")
        .says("correct::locks: 50 schedules")
        .says("correct::sequential: 1 schedule, as it starts no thread")
        .says("4 searched, in 200 schedules")
        .omits("ignored")
        .omits("bugs::");
}

#[test]
fn a_token_replays_its_own_test() {
    for (test, text) in [
        ("deadlocks", "waits for a Mutex that thread 1 holds"),
        ("reads_stale", "loads 0, which is stale"),
        ("falls_back", "times out while other threads can still run"),
        ("counts_on_hash_order", "failed: panicked at src/lib.rs"),
    ] {
        let found = PROJECT.run(&format!("test --explore 500 {test}"));
        let command = replay_command(found.exits(66).says(text));
        let token = command.split(' ').nth(4).unwrap();
        assert_eq!(
            command,
            format!("cargo racewatch test --replay {token} {test}")
        );

        let replayed = PROJECT.run(&format!("test --replay {token}"));
        replayed
            .exits(66)
            .prints("running 1 test")
            .says("1 finding");
        assert_eq!(story(&replayed), story(&found));
        let other = PROJECT.run(&format!("test --replay {token} correct"));
        other
            .exits(70)
            .says("a test or a program that this command does not run");
    }
}

#[test]
fn a_failure_under_nextest_is_in_its_own_entry() {
    need("cargo nextest");
    let settings = "store.dir = 'store'\nprofile.default.junit.path = 'log.xml'";
    PROJECT.file(".config/nextest.toml", settings);
    let found = PROJECT.run("nextest run --explore 500 reads_stale");
    found.exits(66).says("1 failed: bugs::reads_stale");
    assert!(
        PROJECT
            .read("store/default/log.xml")
            .contains(replay_command(&found))
    );
}

/// The second program has a harness of its own, which starts no thread for its test.
#[test]
fn tests_of_one_name_fail_each_by_itself_under_any_harness() {
    let project = Project::new("search_namesakes");
    let lose = "let count = std::sync::Mutex::new(0);
        let add = || { let old = *count.lock().unwrap(); *count.lock().unwrap() = old + 1 };
        std::thread::scope(|scope| { scope.spawn(add); add() });
        assert_eq!(*count.lock().unwrap(), 2);";
    let lists = r#"if std::env::args().any(|it| it == "--list") { return println!("adds: test") }"#;
    (project.manifest("2021", "[[test]]\nname = 'own'\nharness = false"))
        .file("tests/usual.rs", &format!("#[test] fn adds() {{ {lose} }}"))
        .file("tests/own.rs", &format!("fn main() {{ {lists} {lose} }}"));
    let found = project.run("test --explore 500");
    found
        .exits(66)
        .says("2 findings")
        .says("2 failed: adds, adds");
}

#[test]
fn an_allocator_keeps_its_edges_while_std_starts_a_thread() {
    let project = Project::program("search_allocator");
    project.file("src/main.rs", include_str!("files/allocator.rs"));
    project
        .run("run --explore 50")
        .exits(0)
        .says("50 schedules");
}

//! The search of async tasks.

use crate::project::{Outcome, Project};
use crate::{replay_command, story};
use std::sync::LazyLock;

const TOKIO: &str = include_str!("files/tokio.rs");
const SMOL: &str = include_str!("files/smol.rs");

fn project(name: &str, tokio: &str) -> Project {
    let project = Project::new(name);
    let dependencies = format!(
        "[dependencies]
        tokio = {{ version = '={tokio}', features = ['macros', 'rt-multi-thread', 'test-util'] }}
        async-executor = '1.13'
        async-task = '4.7'
        futures-lite = '2'"
    );
    (project.manifest("2024", &dependencies))
        .file("src/lib.rs", "mod on_smol;\nmod on_tokio;")
        .file("src/on_smol.rs", SMOL)
        .file("src/on_tokio.rs", TOKIO);
    project
}

static PROJECT: LazyLock<Project> = LazyLock::new(|| project("search_tasks", "1.55.1"));

/// The start of a place in the line of either file that has `text`.
fn line(text: &str) -> String {
    let find = |name, file: &str| {
        let number = file.lines().position(|line| line.contains(text))? + 1;
        Some(format!("src/on_{name}.rs:{number}:"))
    };
    find("tokio", TOKIO).or(find("smol", SMOL)).expect(text)
}

fn search(project: &Project, options: &str, test: &str) -> Outcome {
    project.run(&format!("test --lib {options} --explore 300 bugs::{test}"))
}

fn finds_orders(project: &Project, options: &str) {
    for (test, text) in [
        ("stops_before_it_drains", "tries branch 2 of select! first"),
        ("counts_on_a_tie", "is ready, but task 1 runs first"),
        ("counts_on_local_order", "is ready, but task 2 runs first"),
        ("counts_on_smol_order", "is ready, but task 2 runs first"),
        ("loses_an_update", "yields here"),
        ("joins_and_loses_an_update", "yields here"),
        (
            "counts_on_a_yield",
            "is ready, but the main task runs first",
        ),
        ("pool_loses_an_update", "spawns task 2"),
    ] {
        let found = search(project, options, test);
        found.exits(66).says("failed: panicked").says(text);
        let steps = story(&found).join("\n");
        assert!(!steps.contains("tokio-1."), "{steps}");
        let token = replay_command(&found)
            .split(' ')
            .find(|it| it.starts_with("rw"));
        let replayed = project.run(&format!("test --lib {options} --replay {}", token.unwrap()));
        assert_eq!(story(replayed.exits(66)), story(&found));
    }
}

fn shows_deadlocks(project: &Project, options: &str) {
    let (main, waiter) = (line("// the main task's"), line("// the waiter's"));
    for test in ["loses_a_wake_up", "pool_loses_a_wake_up"] {
        (search(project, options, test).exits(66))
            .says(&format!("deadlock at {main}"))
            .says(&format!(" and {waiter}"))
            .says("task 1 awaits, and has not been woken")
            .omits("the main thread waits");
    }
    (search(project, options, "awaits_for_ever").exits(66)).says(&line("// for ever"));
    (search(project, options, "blocks_its_thread").exits(66))
        .says("task 2 waits for a Mutex that is held on its own thread")
        .says("task 1 awaits");
}

fn passes_correct_tests(project: &Project, options: &str) {
    let passed = project.run(&format!("test --lib {options} --explore 20 correct::"));
    (passed.exits(0).says("11 searched"))
        .says("2 had tasks that were not reordered")
        .says("on_smol::correct::counts_ticks, on_smol::correct::has_its_own_executor");
}

fn covers_tasks_on_one_thread(project: &Project, options: &str) {
    let options = format!("{options} --strategy exhaustive");
    for test in [
        "loses_an_update",
        "stops_before_it_drains",
        "counts_on_smol_order",
    ] {
        (search(project, &options, test).exits(66)).says("failed: panicked");
    }
    (search(project, &options, "loses_a_wake_up").exits(66)).says("deadlock at");
    let run = |limit, test| project.run(&format!("test --lib {options} --explore {limit} {test}"));
    for test in ["correct::sorts", "correct::adds_under_the_lock"] {
        run(1000, test).exits(0).says("which cover all there are");
    }
    (run(10, "correct::on_a_pool").exits(0)).says("which do not cover all there are");
}

fn names_racing_tasks(project: &Project, options: &str) {
    let raced = project.run(&format!("test --lib {options} bugs::races"));
    let [first, second] = ["let first = spawn_blocking", "let second = spawn(async"].map(line);
    (raced.exits(66).says("by task 1 on thread"))
        .says("by task 2 on thread")
        .says(&format!("task 1 was spawned at {first}"))
        .says(&format!("task 2 was spawned at {second}"));
}

#[test]
fn orders_are_found_and_replayed() {
    finds_orders(&PROJECT, "");
}

#[test]
fn a_deadlock_is_shown_at_its_awaits() {
    shows_deadlocks(&PROJECT, "");
}

#[test]
fn a_heartbeat_is_no_progress() {
    (search(&PROJECT, "--step-limit 20000", "waits_beside").exits(66))
        .says("no progress")
        .says(&line("// beside the heartbeat"));
}

#[test]
fn correct_tests_pass() {
    passes_correct_tests(&PROJECT, "");
}

#[test]
fn an_exhaustive_search_covers_tasks_or_says_that_it_has_not() {
    covers_tasks_on_one_thread(&PROJECT, "");
}

#[test]
fn a_race_names_its_tasks_without_a_search() {
    names_racing_tasks(&PROJECT, "");
}

#[test]
fn our_executor_and_another_may_share_a_module() {
    let project = Project::new("search_two_executors");
    let rest = format!(
        "[dependencies]
        racewatch.path = '{}/../harness'
        async-task = '4.7'
        [profile.dev.package.search_two_executors]
        codegen-units = 1",
        env!("CARGO_MANIFEST_DIR")
    );
    let test = "#[test]
        fn both() {
            let (runnable, task) = async_task::spawn(async {}, |_| {});
            runnable.run();
            racewatch::task::block_on(async { racewatch::task::spawn(task).await });
        }";
    project.manifest("2024", &rest).file("src/lib.rs", test);
    project.run("test --lib").exits(0).prints("1 passed");
}

#[test]
#[ignore = "it builds tokio eight times"]
fn all_of_it_holds_for_other_versions_and_when_optimised() {
    for version in ["1.13.1", "1.25.3", "1.38.2", "1.55.1"] {
        let project = project(
            &format!("search_tokio_{}", version.replace('.', "_")),
            version,
        );
        for options in ["", "--release"] {
            finds_orders(&project, options);
            shows_deadlocks(&project, options);
            passes_correct_tests(&project, options);
            covers_tasks_on_one_thread(&project, options);
            names_racing_tasks(&project, options);
        }
    }
}

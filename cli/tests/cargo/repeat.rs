//! `--repeat`.

use crate::project::Project;
use racewatch_testing::need;

/// Counts its runs in a file, and does in the third what the file `third` says.
const LIBRARY: &str = r#"
    pub mod subject;
    pub fn once_more(log: &str) {
        let runs = std::fs::read_to_string(log).unwrap_or_default() + "x";
        std::fs::write(log, &runs).unwrap();
        println!("this is run {}", runs.len());
        let third = std::fs::read_to_string("third").unwrap();
        subject::contend(runs.len() == 3 && third == "race");
        assert!(runs.len() != 3 || third != "fail");
    }
    #[test] fn counted() { once_more("log") }"#;

fn counting(name: &str) -> Project {
    let project = Project::new(name);
    let program = format!("fn main() {{ {name}::once_more(\"log\") }}");
    project
        .file("src/lib.rs", LIBRARY)
        .file("src/main.rs", &program);
    project
}

/// Has `line` repeat through a clean series, a race and a failure.
fn check(project: &Project, line: &str, failure: i32) {
    let run = |third, runs| {
        let outcome = project.file("log", "").file("third", third).run(line);
        assert_eq!(project.read("log").len(), runs, "{}", outcome.stderr);
        outcome
    };
    run("pass", 5).clean().says("1 program 5 times");
    run("race", 3)
        .raced()
        .says("at run 3 of 5, which had a finding");
    run("fail", 3)
        .exits(failure)
        .says("at run 3 of 5, which failed");
}

#[test]
fn a_program_stops_at_its_first_bad_run() {
    let project = counting("repeat_run");
    check(&project, "run --repeat 5", 101);
    let outcome = project.file("log", "").run("run --repeat=2");
    assert_eq!(outcome.clean().stdout, "this is run 1\nthis is run 2\n");
}

#[test]
fn tests_show_only_their_first_run_and_a_bad_one() {
    let project = counting("repeat_test");
    check(&project, "test --repeat 5 --lib", 101);
    let outcome = project.file("log", "").run("test --repeat 5 --lib");
    assert_eq!(outcome.stdout.matches("running 1 test").count(), 2);
    outcome.prints("this is run 3");
}

#[test]
fn nextest_repeats_each_test() {
    need("cargo nextest");
    check(&counting("repeat_nextest"), "nextest --repeat 5", 100);
}

#[test]
fn doctests_are_repeated_and_may_panic() {
    for edition in ["2021", "2024"] {
        let name = format!("repeat_doc_{edition}");
        let project = counting(&name);
        let docs = format!(
            "//! ```\n//! {name}::once_more(\"log\");\n//! ```\n\
             //! ```should_panic\n//! panic!();\n//! ```\n"
        );
        project
            .manifest(edition, "")
            .file("src/lib.rs", &(docs + LIBRARY));
        let outcome = project.file("third", "pass").run("test --doc --repeat 4");
        outcome.clean().prints("2 passed").omits("Stopped");
        let only_once = outcome.stderr.contains("runs doctests only once");
        assert_eq!(project.read("log").len(), if only_once { 1 } else { 4 });
    }
}

//! `mutate`, and the orderings that a report asks for.

use crate::project::Project;
use crate::subject::{line_of, with_each_compiler};
use serde_json::{Value, json};

const SOURCE: &str = include_str!("files/orderings.c");
const LIBRARY: &str = r#"use std::sync::atomic::{AtomicBool, Ordering};
pub struct Flag(AtomicBool);
impl Flag {
    fn get(&self, order: Ordering) -> bool { self.0.load(order) }
    pub fn is_set(&self) -> bool { self.get(Ordering::Acquire) }
    pub fn claim(&self) -> bool {
        self.0.compare_exchange(false, true,
            Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
    pub fn clear(&self) { self.0.store(false, Ordering::SeqCst) }
}
#[test]
fn hands_over() {
    static FLAG: Flag = Flag(AtomicBool::new(false));
    static mut LETTER: u8 = 0;
    let reader = std::thread::spawn(|| FLAG.is_set().then(|| unsafe { LETTER }));
    unsafe { LETTER = 7 };
    FLAG.claim();
    assert_ne!(reader.join().unwrap(), Some(0));
    assert!(FLAG.0.load(Ordering::SeqCst));
}
"#;

const HELPERS: &str =
    "pub fn count() { super::DATA.store(true, std::sync::atomic::Ordering::SeqCst) }";

fn line(mark: &str) -> usize {
    line_of(SOURCE, &format!("// {mark}"))
}

fn read_json(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(name)).unwrap()
}

/// Each as `LINE TO VERDICT`.
fn verdicts(results: &Value) -> Vec<String> {
    let mutants = results["mutants"].as_array().unwrap().iter();
    let brief = |it: &Value| format!("{} {} {}", it["line"], it["to"], it["verdict"]);
    mutants.map(|it| brief(it).replace('"', "")).collect()
}

#[test]
fn each_ordering_of_a_c_program_gets_its_verdict() {
    with_each_compiler("mutate", |project, _| {
        project
            .file("o.c", SOURCE)
            .build("racewatch cc -g -pthread o.c -o o");
        let done = project.sh("racewatch mutate --explore 10 --json m.json --html m.html -- ./o");
        done.exits(2)
            .prints("4 caught, 2 survived, 2 never run")
            .prints("cannot tell which");
        let expected = [
            ("posts", "relaxed caught"),
            ("counts", "relaxed survived"),
            ("counts", "acq_rel survived"),
            ("takes", "relaxed caught"),
            ("fences", "nothing caught"),
            ("receives", "relaxed caught"),
            ("asks", "relaxed never-run"),
            ("unused", "relaxed never-run"),
        ];
        let expected = expected.map(|(mark, rest)| format!("{} {rest}", line(mark)));
        let results = read_json(project, "m.json");
        assert_eq!(verdicts(&results), expected);
        let page = project.read("m.html");
        assert!(
            page.contains("&lt;assert.h&gt;") && page.contains("<b>never run</b>"),
            "{page}"
        );

        let shown = project.sh(results["mutants"][0]["command"].as_str().unwrap());
        let cause = format!("passes if the store at o.c:{}:39 is release", line("posts"));
        shown.exits(66).says("data race").says(&cause);
        let shard = |part: &str| {
            project
                .sh(&format!(
                    "racewatch mutate --explore 2 --list --json l.json {part} -- ./o"
                ))
                .exits(0);
            verdicts(&read_json(project, "l.json"))
        };
        let mut parts = [shard("--shard 1/2"), shard("--shard 2/2")].concat();
        let mut whole = shard("");
        parts.sort();
        whole.sort();
        assert_eq!((parts, 8), (whole.clone(), whole.len()));
        project
            .sh("racewatch mutate --explore 1 --file 'x*' -- ./o")
            .exits(70)
            .says("no ordering to weaken");
    });
}

#[test]
fn a_replay_proves_the_cause_of_an_assertion_and_of_a_race_through_a_third_thread() {
    with_each_compiler("prove", |project, _| {
        let weak = SOURCE.replace("memory_order_seq_cst", "memory_order_release");
        project.file("o.c", &weak.replace("__ATOMIC_ACQUIRE", "__ATOMIC_RELAXED"));
        project.build("racewatch cc -g -pthread o.c -o o");
        let (asks, receives) = (line("asks"), line("receives"));
        (project
            .sh("racewatch run --explore 200 -- ./o ask")
            .exits(66))
        .says(&format!(
            "passes if the store at o.c:{asks}:43 is seq_cst, not release\n"
        ))
        .says("help: change memory_order_release to memory_order_seq_cst");
        let race = project.sh("racewatch run --explore 9 --sarif s.json --format github -- ./o");
        race.exits(66)
            .prints(&format!("o.c,line={receives},col=29,"));
        let fix = &read_json(project, "s.json")["runs"][0]["results"][0]["fixes"][0];
        let expected = json!([{
            "deletedRegion": {"startLine": receives, "startColumn": 29, "endColumn": 45},
            "insertedContent": {"text": "__ATOMIC_ACQUIRE"},
        }]);
        assert_eq!(fix["artifactChanges"][0]["replacements"], expected);
        let mended = format!("racewatch run --explore 9 --reorder o.c:{receives}=acquire -- ./o");
        project.sh(&mended).exits(0);
        project
            .sh("racewatch mutate -- ./o")
            .exits(66)
            .says("must pass as they are");
    });
}

#[test]
fn a_crates_orderings_are_found_through_wrappers_and_mended_by_an_edit() {
    let project = Project::new("mutate_rust");
    project.file("src/lib.rs", LIBRARY);
    project.run("mutate --explore 20 --json m.json").exits(2);
    let expected = [
        "5 Relaxed caught",
        "8 Relaxed caught",
        "8 Acquire caught",
        "8 Release survived",
        "8 Relaxed survived",
        "10 Relaxed never-run",
    ];
    assert_eq!(verdicts(&read_json(&project, "m.json")), expected);

    let weak = LIBRARY.replace("get(Ordering::Acquire)", "get(Ordering::Relaxed)");
    project.file("src/lib.rs", &weak.replace("AcqRel", "Relaxed"));
    (project.run("test --lib --explore 20").exits(66))
        .says("help: change Relaxed to Acquire at src/lib.rs:5:55")
        .says("help: change Relaxed to Release at src/lib.rs:8:23");
}

#[test]
fn a_word_counts_only_for_the_operation_that_it_is_known_to_reach() {
    let project = Project::new("mutate_words");
    let library = include_str!("files/words.rs");
    project
        .file("src/lib.rs", library)
        .file("src/helpers.rs", HELPERS);
    project.run("mutate --explore 20 --json m.json").exits(2);
    let line = |mark| line_of(library, &format!("// {mark}"));
    let expected = [
        ("first", "Relaxed survived"),
        ("second", "Relaxed caught"),
        ("fails", "Relaxed caught"),
        ("fails", "Relaxed survived"),
        ("fails", "Acquire survived"),
        ("fails", "Release survived"),
    ];
    let expected = expected.map(|(mark, rest)| format!("{} {rest}", line(mark)));
    assert_eq!(verdicts(&read_json(&project, "m.json")), expected);

    project.file(
        "src/lib.rs",
        &library.replace("Release, Release", "Relaxed, Relaxed"),
    );
    (project.run("test --lib --explore 20").exits(66))
        .says(&format!(
            "passes if the store at src/lib.rs:{}:",
            line("second")
        ))
        .omits("help:");
}

#[test]
fn an_edit_names_its_order_in_full_unless_that_is_imported() {
    let project = Project::new("mutate_imports");
    let weak = LIBRARY.replace(
        "{AtomicBool, Ordering};",
        "{AtomicBool, Ordering, Ordering::Relaxed}; // Release",
    );
    project.file("src/lib.rs", &weak.replace("Ordering::AcqRel", "Relaxed"));
    (project.run("test --lib --explore 20").exits(66))
        .says("help: change Relaxed to core::sync::atomic::Ordering::Release at src/lib.rs:8:13");
}

#[test]
fn a_failure_that_does_not_repeat_catches_nothing() {
    let project = Project::new("mutate_flaky");
    project.file("src/flaky.c", include_str!("files/flaky.c"));
    project.file(
        "tests/t.c",
        "#include <stdatomic.h>\nvoid help(void) { static atomic_int n; n++; }\n",
    );
    project.build(
        "mkdir -p build && cd build && racewatch cc -g -pthread ../src/flaky.c ../tests/t.c",
    );
    let done = project
        .sh("cd build && rm -f runs && racewatch mutate --explore 10 --json ../m.json -- ./a.out");
    done.exits(2).says("or only now and then");
    let line = |mark| line_of(include_str!("files/flaky.c"), mark);
    let expected = [
        format!("{} relaxed never-run", line("// unused")),
        format!("{} relaxed survived", line("// idle")),
    ];
    assert_eq!(verdicts(&read_json(&project, "m.json")), expected);
}

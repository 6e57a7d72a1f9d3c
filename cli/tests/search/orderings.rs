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
        let shard = project.sh("racewatch mutate --explore 10 --shard 1/9 -- ./o");
        shard.exits(0).prints("1 mutant, caught");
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

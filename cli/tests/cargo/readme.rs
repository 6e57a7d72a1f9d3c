//! The example that the README shows.

use crate::project::{Project, Run};

const README: &str = include_str!("../../../README.md");

#[test]
fn the_mailbox_races_where_the_readme_says_until_it_is_fixed() {
    let project = Project::new("readme");
    let run = |line| {
        project
            .racewatch(line)
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
            .args(["--manifest-path", "examples/mailbox/Cargo.toml"])
            .outcome()
    };
    run("test --lib").exits(66).summary_names("letter_arrives");
    let racy = run("run");
    racy.exits(66);
    let (_, sample) = README.split_once("```text\n").unwrap();
    let (sample, _) = sample.split_once("```").unwrap();
    assert!(sample.starts_with("racewatch: data race between"));
    for line in sample.lines().filter(|line| line.trim() != "…") {
        racy.says(line);
    }
    run("test --lib --features fixed")
        .exits(0)
        .omits("data race");
}

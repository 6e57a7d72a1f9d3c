//! `racewatch run -- PROGRAM`.

use crate::project::Project;
use crate::subject::{project, the_store};

fn built(name: &str) -> Project {
    let project = project(name);
    project.build("racewatch cc main.c store.c");
    project
}

#[test]
fn flags_take_the_place_of_variables() {
    let project = built("run_flags");
    let run = |flags| project.sh(&format!("racewatch run {flags} -- ./a.out racy"));
    project.check_c("racewatch run -- ./a.out").omits("warning");
    run("--format tsan").says("WARNING: ThreadSanitizer: data race");
    run("--exitcode=9").exits(9).says(&the_store());
    run("--exitcode 0").exits(0).says(&the_store());
    run("--color always").exits(66).says("\x1b[");
    assert_eq!(run("--halt-on-error").exits(66).stdout, "");
    run("--history-size 9").refused("'9' for '--history-size <VALUE>': it takes 0 to 7");
    run("--release").refused("no flag `--release`");

    let variable = "TSAN_OPTIONS=exitcode=5 racewatch run";
    let outcome = project.sh(&format!("{variable} -- ./a.out racy"));
    outcome.exits(5);
    let outcome = project.sh(&format!("{variable} --exitcode 6 -- ./a.out racy"));
    outcome.exits(6);
}

#[test]
fn a_relative_path_outlasts_a_change_of_directory() {
    let project = built("run_paths");
    project.file("known races", "race:store\n");
    project.script("elsewhere", "cd src; ../a.out racy");
    for command in [
        "racewatch run --suppressions 'known races'",
        "TSAN_OPTIONS='suppressions=\"known races\"' racewatch run",
    ] {
        let outcome = project.sh(&format!("{command} -- ./elsewhere"));
        outcome.exits(0).omits(&the_store()).prints("value 2");
    }
}

#[test]
fn the_reports_of_several_processes_are_merged() {
    let project = built("run_merged");
    let outcome = project.sh("racewatch run -- sh -c './a.out racy; ./a.out racy; true'");
    let single = project.sh("racewatch run -- ./a.out racy");
    let mentions = |text: &str| text.matches(&the_store()).count();
    outcome.exits(66).says(&the_store());
    assert_eq!(mentions(&outcome.stderr), mentions(&single.stderr));
}

#[test]
fn a_program_is_repeated_until_it_races() {
    let project = built("run_repeated");
    let clean = project.sh("racewatch run --repeat 3 -- ./a.out");
    assert_eq!(clean.clean().stdout, "value 2\n".repeat(3));
    let racy = project.sh("racewatch run --repeat 3 -- ./a.out racy");
    racy.exits(66).says("a.out at run 1 of 3");
}

#[test]
fn a_program_that_is_not_ours_is_named() {
    let project = project("run_foreign");
    let plain = project.sh("cc -pthread main.c store.c; racewatch run -- ./a.out racy");
    plain
        .exits(0)
        .says("`./a.out` was not built with racewatch");
    project.sh("racewatch run -- sh -c 'exit 3'").exits(3);
    let missing = project.sh("racewatch run -- ./nothing");
    missing.refused("no program `./nothing`");
}

#[test]
fn debug_data_that_was_split_off_is_read_if_it_is_of_this_build() {
    let project = built("run_split");
    project
        .build("objcopy --only-keep-debug a.out data; objcopy -S --add-gnu-debuglink=data a.out");
    project.check_c("./a.out");
    project.build("racewatch cc -O2 main.c store.c -o data");
    project.sh("./a.out racy").exits(66).omits("main.c");
}

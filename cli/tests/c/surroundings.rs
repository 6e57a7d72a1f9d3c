//! A program starts and reports under limits, at any addresses, and under a debugger.

use crate::project::Project;
use crate::subject::{project, the_store, the_update};
use racewatch_testing::{lacks, need};

fn built(name: &str) -> Project {
    let project = project(name);
    project.build("racewatch cc main.c store.c");
    project
}

#[test]
fn four_gibibytes_of_addresses_are_enough() {
    built("limited").check_c("ulimit -v 4194304; ./a.out");
    let rust = Project::program("limited_rust");
    rust.sh("racewatch build").exits(0);
    let program = "$CARGO_TARGET_DIR/racewatch/*/debug/limited_rust";
    let run = |word| rust.sh(&format!("ulimit -v 4194304; {program} {word}"));
    run("racy").raced();
    run("ordered").clean();
}

#[test]
fn addresses_may_be_laid_out_in_any_way() {
    let project = built("layouts");
    if project.sh("setarch -R true").code != Some(0) {
        lacks("a `setarch -R` that works");
    }
    // Without ASLR; with the legacy layout; with both.
    for flags in ["-R", "-L", "-RL"] {
        project.check_c(&format!("setarch {flags} ./a.out"));
    }
}

#[test]
fn gdb_meets_no_signal_and_no_second_exec() {
    need("gdb");
    let project = built("debugged");
    let gdb = "gdb -nx -batch -return-child-result -ex 'catch exec' -ex run --args ./a.out";
    project.sh(gdb).clean().prints("value 2");
    let racy = project.sh(&format!("{gdb} racy"));
    racy.exits(66).says(&the_store()).says(&the_update());
}

#[test]
fn a_kill_right_after_the_race_loses_no_report() {
    let project = project("killed");
    let main = project.read("main.c");
    let main = main.replace("/* the update */", "raise(SIGKILL);");
    project.file("main.c", &main);
    project.build("racewatch cc -include signal.h main.c store.c");
    project.sh("./a.out").exits(137).omits("data race");
    let racy = project.sh("./a.out racy");
    racy.exits(137).says(&the_store()).says(&the_update());
}

#[test]
fn a_fork_stops_the_other_threads_in_a_sandbox_without_membarrier() {
    let project = project("sandbox");
    project.file("sandbox.c", include_str!("files/sandbox.c"));
    project.build("racewatch cc -O1 sandbox.c");
    project.sh("./a.out").clean().prints("20 children");
    // With no way left to make the barrier, the child could inherit a lock.
    let refused = project.sh("./a.out mprotect");
    refused.exits(70).says("refuses membarrier");
}

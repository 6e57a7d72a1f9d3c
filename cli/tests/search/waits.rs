//! C++20's waits, part of which each C++ library keeps in code that is not instrumented.

use crate::project::Project;
use racewatch_testing::lacks;

const WAITS: &str = include_str!("files/waits.cpp");

/// Checks the waits of the library that `compiler` and `flags` choose.
fn check(name: &str, compiler: &str, flags: &str) -> Project {
    let project = Project::new(&format!("waits_{name}"));
    project.file("waits.cpp", WAITS);
    project.file("probe.cpp", PROBE);
    let flags = format!("-std=c++20 -g -pthread {flags}");
    if project
        .sh(&format!("{compiler} {flags} probe.cpp -o probe && ./probe"))
        .code
        != Some(0)
    {
        lacks(&format!("a `{compiler} {flags}` that builds a wait"));
    }
    project.build(&format!(
        "RACEWATCH_CXX={compiler} racewatch c++ {flags} waits.cpp -o waits"
    ));
    project.sh("./waits acquire 50").clean();
    let racy = project.sh("./waits relaxed 20");
    racy.exits(66).says("7 findings");
    for (number, _) in (1..)
        .zip(WAITS.lines())
        .filter(|line| line.1.ends_with("// races"))
    {
        racy.says(&format!("waits.cpp:{number}:"));
    }
    project
        .sh("racewatch run --explore 30 -- ./waits acquire 2")
        .clean();
    project
}

const PROBE: &str = "#include <atomic>\nint main() { std::atomic<long> word; word.wait(1); }";

/// From version 16 on, its waits are in the library. The variable names another `g++`'s directory.
#[test]
fn the_waits_of_libstdcxx_order_what_they_are_asked_to() {
    let others = std::env::var("RACEWATCH_TEST_COMPILERS");
    let compiler = others.map_or("g++".to_owned(), |directory| format!("{directory}/g++"));
    for (name, flags) in [("shared", ""), ("static", "-static-libstdc++")] {
        let project = check(name, &compiler, flags);
        let stuck = project.sh("racewatch run --explore 200 -- ./waits unnotified 1");
        stuck.exits(66).says("deadlock at").says("waits for ever");
    }
}

/// Its waits look again every two seconds, so a forgotten notification is no deadlock.
#[test]
fn the_waits_of_libcxx_order_what_they_are_asked_to() {
    check("libcxx", "clang++-22", "-stdlib=libc++ -static-libstdc++");
}

//! Whole suites: under test runners, in test frameworks, with settings and with a budget.

use crate::project::Project;
use crate::replay_command;
use racewatch_testing::{lacks, need};

fn project(name: &str) -> Project {
    let project = Project::new(&format!("search_{name}"));
    project.file("suite.c", include_str!("files/suite.c"));
    project.build("racewatch cc -O1 -g -pthread suite.c -o suite");
    project
}

/// Among the entries of a JUnit log.
#[track_caller]
fn assert_only_buggy_has(command: &str, log: &str) {
    let mut entries = log.split("<testcase name=").skip(1);
    assert!(
        log.contains(command)
            && entries.all(|it| it.starts_with("\"buggy") == it.contains(command)),
        "{log}"
    );
}

#[test]
fn each_test_of_ctest_is_searched_and_keeps_its_own_failure() {
    need("ctest");
    let project = project("ctest");
    let tests = ["good", "alone", "skips", "makes", "buggy"];
    let tests = tests.map(|name| format!("add_test({name} ./suite {name})\n"));
    let properties = "set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
        set_tests_properties(good PROPERTIES PASS_REGULAR_EXPRESSION added)";
    project.file("CTestTestfile.cmake", &(tests.concat() + properties));
    (project
        .sh("racewatch run -q --explore 30 -- ctest -E buggy")
        .exits(0))
    .says("2 searched, in 60 schedules")
    .says("1 run once (it starts no thread)")
    .says("1 run once (it fails when it is run a second time): suite makes");

    let found = project.sh("racewatch run --explore 100 -- ctest -E makes --output-junit log.xml");
    found.exits(66).says("1 failed: suite buggy");
    let command = replay_command(&found);
    assert_only_buggy_has(command, &project.read("log.xml"));
    project.sh(command).exits(66).says("count >= 2");
    let token = command.split(' ').nth(3).unwrap();
    let alone = project.sh(&format!("racewatch run --replay {token} -- ./suite buggy"));
    alone.exits(66).says("count >= 2");
}

#[test]
fn the_programs_of_make_and_of_scripts_keep_their_input_output_and_status() {
    need("make");
    let project = project("make");
    let rules =
        "check:\n\techo x | ./suite reads\n\t./suite good | grep -c added\n\t! ./suite skips
flaky:\n\t-./suite flaky\nnothing:\n\ttrue\n";
    project.file("Makefile", rules);
    let make = |goal| project.sh(&format!("racewatch run --explore 50 -- make -s {goal}"));
    let checked = make("check");
    (checked.exits(0).says("2 searched")).says("it reads input that cannot be read again");
    assert_eq!(checked.stdout, "added\n1\nadded\n");
    make("flaky")
        .exits(66)
        .says("suite flaky failed: exit status: 1");
    make("nothing").exits(70).says("nothing was searched");

    let script = |text| project.sh(&format!("racewatch run --explore 50 -- sh -c '{text}'"));
    script("./suite good; ./suite buggy")
        .exits(66)
        .says("1 failed: suite buggy");
    // Around one program, it is the judge of each schedule.
    script("./suite good | grep -q lost")
        .exits(66)
        .says("the program sh failed");
}

#[test]
fn each_test_of_meson_is_searched_and_keeps_its_own_failure() {
    need("meson");
    let project = project("meson");
    let tests = ["good", "alone", "skips", "buggy"];
    let tests = tests.map(|name| format!("test('{name}', suite, args: '{name}')\n"));
    let start = "project('suite')\nsuite = find_program('suite')\n";
    project.file("meson.build", &(start.to_owned() + &tests.concat()));
    project.build("rm -rf out; meson setup out");
    let run = |tests| {
        project.sh(&format!(
            "racewatch run --explore 100 -- meson test -C out {tests}"
        ))
    };
    (run("good alone skips").exits(0))
        .says("2 searched, in 200 schedules")
        .says("1 run once (it starts no thread)");

    let found = run("");
    found.exits(66).says("1 failed: suite buggy");
    let command = replay_command(&found);
    let log = project.read("out/meson-logs/testlog.junit.xml");
    assert_only_buggy_has(command, &log);
    project.sh(command).exits(66).says("count >= 2");
}

/// The program `cases`, from a `file` of a framework that has this `header` and these `libraries`.
#[track_caller]
fn cases(file: &str, source: &str, header: &str, libraries: &str) -> Project {
    let project = Project::new(&format!("search_{}", file.replace('.', "_")));
    project.file(file, source);
    project.file("twice.h", include_str!("files/twice.h"));
    let found = project.sh(&format!("echo '#include <{header}>' | c++ -M -xc++ -"));
    if found.code != Some(0) {
        lacks(header);
    }
    project.build(&format!(
        "racewatch c++ -g -pthread {file} {libraries} -o cases"
    ));
    project
}

#[test]
fn each_case_of_catch2_is_searched_by_itself() {
    let source = include_str!("files/catch.cpp");
    let project = cases("catch.cpp", source, "catch2/catch.hpp", "-lCatch2WithMain");
    let found = project.sh("racewatch run --explore 50 -- ./cases");
    (found.exits(66).says("adds, in one step: 50 schedules"))
        .says("1 run once (it starts no thread)")
        .says("the test adds [in two] failed: the check at catch.cpp:10");
    project
        .sh(replay_command(&found))
        .exits(66)
        .prints("1 == 2");
    let others = project.sh("racewatch run --explore 5 -- ./cases [sound] -r junit -o log.xml");
    others.exits(0).says("met 2 tests");
    assert!(project.read("log.xml").contains("adds, in one step"));
}

#[test]
fn each_case_of_googletest_is_searched_by_itself() {
    let source = include_str!("files/cases.cpp");
    let project = cases("cases.cpp", source, "gtest/gtest.h", "-lgtest -lgtest_main");
    let found = project.sh("racewatch run --explore 50 -- ./cases");
    (found.exits(66).says("Counter.Adds: 50 schedules"))
        .says("1 run once (it starts no thread)")
        .says("the test Counter.Loses failed: the check at cases.cpp:10: Expected");
    project
        .sh(replay_command(&found))
        .exits(66)
        .prints("Running 1 test");
    let others = project.sh("racewatch run --explore 5 -- ./cases --gtest_filter=-*.Loses");
    others
        .exits(0)
        .says("met 2 tests")
        .prints("[  PASSED  ] 2 tests");
}

#[test]
fn single_tests_have_their_own_settings() {
    let project = project("settings");
    let settings =
        "[[test]]\nname = 'suite *'\nexplore = 7\n[[test]]\nname = '* skips'\nskip = true";
    project.file("racewatch.toml", settings);
    let line = "racewatch run --explore 50 -- sh -c './suite good; ! ./suite skips'";
    (project.sh(line).exits(0).says("suite good: 7 schedules"))
        .says("1 run once (racewatch.toml skips it): suite skips");
    project.file(
        "racewatch.toml",
        "[[test]]\nname = '*'\ntime-limit = 'soon'",
    );
    project
        .sh(line)
        .exits(70)
        .says("racewatch.toml")
        .says("a time such as");
}

#[test]
fn a_budget_goes_to_the_tests_that_reach_new_behaviour() {
    let project = project("budget");
    let run = |flags, tests| project.sh(&format!("racewatch run {flags} -- sh -c '{tests}'"));
    (run("--budget 1h", "./suite good; ./suite alone").exits(0))
        .says("of the budget among 1 of 2 tests")
        .says("of which the last half showed nothing new")
        .says("1 searched");
    run("--budget 1h", "./suite alone; ./suite buggy").exits(66);
    let endless = project.sh("racewatch run --budget 300ms --explore 1000000 -- ./suite good");
    endless.exits(0).says("1 cut short as the run ended");
}

#[test]
fn a_program_is_searched_without_its_environment_and_under_a_driver() {
    let project = project("drivers");
    let run = |command: &str| project.sh(&format!("racewatch run --explore 50 -- {command}"));
    for script in [
        "./suite good; env -i ./suite buggy",
        "env -i ./suite good; env -i ./suite buggy",
    ] {
        let found = run(&format!("sh -c '{script}'"));
        found
            .exits(66)
            .says("1 searched")
            .says("1 failed: suite buggy");
        project.sh(replay_command(&found)).exits(66);
    }
    (run("./suite starts").exits(0))
        .says("1 started processes that were checked, but not searched");
    need("perl");
    let found = run(r#"perl -e 'system "./suite good"; system "./suite buggy; true"'"#);
    found
        .exits(66)
        .says("1 searched")
        .says("1 failed: suite buggy");
    project.sh(replay_command(&found)).exits(66);
}

//! The release archive, `doctor` and the completions.

use crate::subject::{project, with_each_compiler};
use racewatch_testing::need;
use std::path::Path;

const CMAKE_LISTS: &str = "\
cmake_minimum_required(VERSION 3.13)
project(subject C)
find_package(racewatch 0.1 REQUIRED)
add_library(store SHARED store.c)
target_link_libraries(store PUBLIC racewatch::racewatch)
add_executable(program main.c)
target_link_libraries(program store)
";

#[test]
fn the_archive_serves_c_wherever_it_is_unpacked() {
    let packed = project("archive");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../packaging/archive");
    let programs = Path::new(env!("CARGO_BIN_EXE_racewatch")).parent().unwrap();
    packed.build(&format!(
        "mkdir prefix; tar -xf $({script:?} {programs:?}) -C prefix --strip-components=1"
    ));
    let prefix = packed.root.join("prefix");
    with_each_compiler("unpacked", |project, compiler| {
        let family = compiler.split('-').next().unwrap();
        project.build(&format!("{prefix:?}/bin/racewatch-cc main.c store.c"));
        project.check_c("./a.out");
        need("pkg-config");
        project.build(&format!(
            "export PKG_CONFIG_PATH={prefix:?}/lib/pkgconfig
             {compiler} -g main.c store.c $(pkg-config --cflags --libs racewatch-{family}) -o b"
        ));
        project.check_c("./b");
        need("cmake");
        project.file("CMakeLists.txt", CMAKE_LISTS);
        project.build(&format!(
            "CC={compiler} cmake -B out -DCMAKE_PREFIX_PATH={prefix:?}; cmake --build out"
        ));
        project.check_c("out/program");
    });
}

#[test]
fn the_doctor_says_what_works_and_what_to_mend() {
    let project = project("doctor");
    let healthy = project.sh("racewatch doctor");
    healthy
        .exits(0)
        .prints("ok      C  ")
        .prints("ok      Rust     rustc 1.");

    project.file(
        ".cargo/config.toml",
        "build.rustflags = ['-Cprefer-dynamic']",
    );
    project.file("bad.supp", "stats");
    project.script("blind", "exec gcc \"$@\" -fno-sanitize=thread");
    let ill = project.sh(
        "RACEWATCH_CC=./blind RACEWATCH_CXX=nothing TSAN_OPTIONS=suppressions=bad.supp racewatch doctor",
    );
    ill.exits(70)
        .prints("FAILED  options  bad.supp:1: expected");
    ill.prints("FAILED  C        a race was missed");
    ill.prints("FAILED  C++      cannot run the compiler `nothing`");
    ill.prints("FAILED  Rust").prints("prefer-dynamic");
    let muted = project.sh("TSAN_OPTIONS=report_bugs=0 racewatch doctor");
    muted.prints("FAILED  options  `report_bugs=0` hides");
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let project = project("completions");
    let script = r#"source <(racewatch completions bash)
        COMP_WORDS=(racewatch "$@") COMP_CWORD=$#
        _racewatch racewatch "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    project.file("complete", script);
    for (words, offered) in [
        ("doc", "doctor"),
        ("test --halt", "--halt-on-error"),
        ("run --repe", "--repeat"),
        ("nextest --format s", "sarif"),
        ("config --cx", "--cxx"),
    ] {
        let outcome = project.sh(&format!("bash complete {words}"));
        assert_eq!(outcome.exits(0).stdout.trim(), offered);
    }
    for shell in ["zsh", "fish", "elvish"] {
        let script = project.sh(&format!("racewatch completions {shell}"));
        script.exits(0).prints("update-baseline");
    }
    project
        .sh("racewatch completions csh")
        .refused("values: bash");
}

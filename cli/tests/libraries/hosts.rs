//! Libraries that are opened at run time, also by programs that were not rebuilt.

use crate::need_library;
use crate::project::{Project, TARGET};
use crate::subject::{line_of, project, with_each_compiler};
use racewatch_testing::need;

const PLUGIN: &str = include_str!("files/plugin.c");
const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/python");

fn with_plugin(project: &Project) -> &Project {
    project.file("plugin.c", PLUGIN);
    project.file("host.c", include_str!("files/host.c"));
    project.build("racewatch cc -O1 -shared -fPIC plugin.c -o plugin.so")
}

#[track_caller]
fn check_twins(project: &Project, command: &str, output: &str) {
    project.sh(command).clean().prints(output);
    let racy = project.sh(&format!("{command} racy"));
    let the_count = format!("add at plugin.c:{}", line_of(PLUGIN, "the count"));
    racy.exits(66).says("1 finding").says(&the_count);
}

#[test]
fn a_deeply_bound_library_has_our_locks_and_its_own_functions() {
    with_each_compiler("deep", |project, _| {
        for binding in ["RTLD_NOW", "RTLD_LAZY"] {
            with_plugin(project).build(&format!(
                "racewatch cc -DBINDING={binding} -rdynamic host.c"
            ));
            check_twins(project, "./a.out", "whose 1");
        }
    });
}

#[test]
fn a_library_is_checked_in_a_program_that_was_not_rebuilt() {
    let project = project("plain_host");
    with_plugin(&project).build("cc -DBINDING=RTLD_NOW -pthread host.c");
    check_twins(&project, "racewatch run -- ./a.out", "whose 1");
}

#[test]
fn pythons_locks_order_an_extension_until_it_releases_them() {
    need("python3");
    with_each_compiler("ctypes", |project, _| {
        with_plugin(project).file("host.py", include_str!("files/host.py"));
        check_twins(project, "racewatch run -- python3 host.py", "added 400");
    });
}

#[test]
fn a_host_may_start_programs_that_have_a_runtime() {
    need("python3");
    let project = project("host_starts");
    project.file(
        "start.py",
        "import subprocess, sys\nsubprocess.run(sys.argv[1:])",
    );
    for build in ["racewatch cc", "gcc -g -Wno-tsan -fsanitize=thread"] {
        project.build(&format!("{build} main.c store.c"));
        project.check_c("racewatch run -- python3 start.py ./a.out");
    }
}

#[test]
fn the_manuals_module_is_checked_under_pytest() {
    need("pytest");
    let project = project("pyo3");
    let built = project.sh(&format!(
        "rm -r src; cp -r {EXAMPLE}/. .; racewatch build --locked
         cp $CARGO_TARGET_DIR/racewatch/{TARGET}/debug/libtally.so tests/tally.so"
    ));
    built.exits(0);
    let run = |test| project.sh(&format!("racewatch run -- pytest -k {test}"));
    run("with_the_gil").clean().prints("1 passed");
    let racy = run("without_the_gil");
    racy.exits(66).says("Tally::bump").says("add_slowly");
}

#[test]
fn an_opened_jemalloc_frees_its_blocks_by_either_function() {
    need_library("libjemalloc.so.2");
    let project = project("opened_jemalloc");
    project.file("main.c", include_str!("files/opens_jemalloc.c"));
    project.build("racewatch cc main.c");
    // Its thread-local variables need more room than the loader keeps spare.
    let run = project.sh("GLIBC_TUNABLES=glibc.rtld.optional_static_tls=65536 ./a.out");
    run.clean().prints("freed both");
}

#[test]
fn a_race_is_kept_when_the_extensions_frames_are_cut_off() {
    let project = project("cut_extension");
    project.file("cut.c", include_str!("files/cut.c"));
    project.build(
        "racewatch cc -DEXTENSION -shared -fPIC cut.c -o extension.so
         cc -fno-builtin -pthread cut.c",
    );
    project.sh("racewatch run -- ./a.out").clean();
    let racy = project.sh("racewatch run -- ./a.out racy");
    racy.exits(66).says("the stack is cut here").says("block");
}

/// A program in C opens a library in C++, which brings the standard library with it.
fn check_opened_cxx(name: &str, compiler: &str, flags: &str) {
    let project = project(name);
    project.file("opened.cpp", include_str!("files/opened.cpp"));
    project.file("main.c", include_str!("files/opens_cxx.c"));
    project.build(&format!(
        "RACEWATCH_CXX={compiler} racewatch c++ {flags} -shared -fPIC opened.cpp -o opened.so
         racewatch cc main.c"
    ));
    project.sh("./a.out").clean().prints("a text");
    project
        .sh("./a.out racy")
        .exits(66)
        .says("1 finding")
        .says("places");
}

#[test]
fn an_opened_libcxx_has_its_model() {
    need("clang++-22");
    need_library("libc++.so.1");
    check_opened_cxx("opened_libcxx", "clang++-22", "-stdlib=libc++");
}

#[test]
fn a_static_libstdcxx_has_its_model_inside_a_library() {
    need_library("libstdc++.a");
    check_opened_cxx("carried_libstdcxx", "g++", "-static-libstdc++");
}

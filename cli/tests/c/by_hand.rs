//! Linking with what `racewatch config` prints, and standing in for gcc's runtime.

use crate::project::Project;
use crate::subject::{project, with_each_compiler};
use racewatch_testing::lacks;

#[test]
fn either_library_links_by_hand() {
    with_each_compiler("by_hand", |project, compiler| {
        project.build(&format!(
            r#"eval "{compiler} -g -Werror -fPIC $(racewatch config --cflags) -c main.c store.c"
               eval "{compiler} -Werror main.o store.o $(racewatch config --libs) -o static"
               eval "{compiler} -Werror main.o store.o $(racewatch config --libs --shared)""#
        ));
        project.check_c("./static");
        project.check_c("./a.out");
        project.sh("ldd a.out").prints("libracewatch.so => /");
        project.check_c("racewatch run -- ./a.out").omits("warning");
    });
}

#[test]
fn our_libtsan_stands_in_under_a_program_that_gcc_linked() {
    let project = project("stand_in");
    let linked = project.sh("gcc -g -w -fsanitize=thread main.c store.c; readelf -d a.out");
    if !linked.stdout.contains("[libtsan.so.2]") {
        lacks("a gcc that links with libtsan.so.2");
    }
    // The clean twin needs fences, which the stock runtime does not model.
    let by_variable = r#"LD_LIBRARY_PATH="$(racewatch config --libtsan-dir)" ./a.out"#;
    let by_command = "racewatch run -- ./a.out";
    for command in [by_variable, by_command] {
        let racy = project.check_c(command);
        racy.says("WARNING: ThreadSanitizer: data race");
    }
    let soname = project.sh(r#"readelf -d "$(racewatch config --libtsan-dir)"/*"#);
    soname.prints("soname: [libtsan.so.2]");

    project.build("gcc -w -fsanitize=thread -static-libtsan main.c store.c");
    project.sh(by_command).refused("linked in statically");
    project.build(
        r#"gcc -w -fsanitize=thread main.c store.c -Wl,--disable-new-dtags,-rpath,'$ORIGIN'
           ln -s "$(gcc -print-file-name=libtsan.so)" libtsan.so.2"#,
    );
    project.sh(by_command).refused("its RPATH");
}

#[test]
fn rustcs_own_instrumentation_reports_through_our_runtime() {
    let project = Project::program("c_external_runtime");
    // The shipped std is not instrumented here, so only `join` is seen to end a thread.
    let subject = project.read("src/subject.rs");
    let subject = subject.replace("std::thread::scope(|scope| {", "{");
    let subject = subject.replace("(0_u64, AtomicBool::new(false))", "(0_u64, &WRITTEN)");
    let subject = subject.replace(
        "_unjoined = scope.spawn(||",
        "thread = std::thread::spawn(move ||",
    );
    let subject = subject.replace(
        "// second\n    });",
        "// second\n thread.join().unwrap(); }",
    );
    let subject = subject + "static WRITTEN: AtomicBool = AtomicBool::new(false);";
    project.file("src/subject.rs", &subject).build(
        r#"flags=$(racewatch config --compiler rustc --cflags --libs)
           eval "RUSTC_BOOTSTRAP=1 rustc -g --edition 2021 $flags src/main.rs""#,
    );
    project.sh("./main racy").raced().omits("ThreadSanitizer");
    project.sh("./main").clean().prints("value 2");
}

#[test]
fn config_names_its_paths_and_its_mistakes() {
    let project = project("config");
    project.build(
        r#"test -f "$(racewatch config --include-dir)/racewatch.h"
           test -f "$(racewatch config --lib-dir)/libracewatch.a"
           "$(racewatch config --cc)" main.c store.c"#,
    );
    project.check_c("./a.out");
    for (words, message) in [
        ("", "not provided: <--cflags|--libs"),
        ("--ldflags", "unexpected argument '--ldflags'"),
        ("--libs --cc", "'--libs' cannot be used with"),
        ("--compiler tcc --libs", "'tcc'"),
    ] {
        let outcome = project.sh(&format!("racewatch config {words}"));
        outcome.refused(message);
    }
}

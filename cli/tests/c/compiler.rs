//! `racewatch cc` and `racewatch c++`, called as build systems call a compiler.

use crate::subject::{project, with_each_compiler};
use racewatch_testing::lacks;

#[test]
fn one_call_compiles_and_links_without_the_stock_runtime() {
    with_each_compiler("one_call", |project, _| {
        let flags = "-Wall -Werror -O2 -D_FORTIFY_SOURCE=2 -fsanitize=thread -Wl,--as-needed -s";
        project.build(&format!(
            "racewatch cc {flags} main.c store.c -ltsan -latomic"
        ));
        project.check_c("./a.out");
        let libraries = project.sh("ldd a.out").stdout;
        assert!(libraries.contains("libc.so") && !libraries.contains("tsan"));
    });
}

#[test]
fn a_short_copy_is_not_expanded_out_of_sight() {
    with_each_compiler("expanded", |project, _| {
        let store = r#"#include <string.h>
            void store(int *place, int one) { memcpy(place, "\1\0\0\0eight...", 12); }"#;
        project.file("store.c", store);
        for fortify in ["-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2"] {
            let flags = format!("-O2 -Wall -Wpedantic {fortify}");
            project.build(&format!("racewatch cc {flags} main.c store.c"));
            project.check("./a.out").says("store.c:2");
        }
    });
}

#[test]
fn objects_may_pass_through_archives_and_partial_links() {
    with_each_compiler("separate", |project, _| {
        project.file("empty.s", ".section .note.GNU-stack,\"\",@progbits\n");
        project.build(
            "racewatch cc -Werror -c main.c store.c empty.s
             racewatch cc -Werror -r store.o empty.o -o part.o
             ar crs libstore.a part.o
             racewatch cc -Werror main.o -L. -lstore",
        );
        project.check_c("./a.out");
    });
}

#[test]
fn a_strict_shared_library_finds_the_runtime_when_it_is_opened() {
    with_each_compiler("plugin", |project, _| {
        project.build(
            r#"racewatch cc -shared -fPIC -Wl,--no-undefined -Wl,-z,defs store.c -o store.so
               racewatch cc -DPLUGIN='"./store.so"' main.c -ldl"#,
        );
        project.check_c("./a.out");
    });
}

#[test]
fn a_language_flag_does_not_reach_the_runtime() {
    with_each_compiler("language", |project, _| {
        project.build("echo '#include <racewatch.h>' | racewatch c++ -x c++ - main.c store.c");
        project.check_c("./a.out");
    });
}

#[test]
fn link_time_optimisation_keeps_the_checks() {
    with_each_compiler("lto", |project, compiler| {
        // clang needs a linker plugin, which is packaged apart.
        let plain = project.sh(&format!("{compiler} -flto main.c store.c -o plain"));
        if plain.code != Some(0) {
            lacks(&format!("a linker for `{compiler} -flto`"));
        }
        project.build(
            "racewatch cc -O1 -flto -c main.c store.c; racewatch cc -O1 -flto main.o store.o",
        );
        project.check_c("./a.out");
    });
}

#[test]
fn response_files_are_read() {
    with_each_compiler("response", |project, _| {
        project.file("compile", "-c store.c\n-fPIC -o 'the store.o'");
        project.file("strict", "-shared -Wl,-z,defs");
        project.file("library", "@strict the\\ store.o -o libstore.so");
        project.file("program", "main.c -L. -lstore -Wl,-rpath,$ORIGIN");
        project.build("racewatch cc @compile; racewatch cc @library; racewatch cc @program");
        project.check_c("./a.out");
        project.file("static", "-static");
        let refused = project.sh("racewatch cc @program @static");
        refused.refused("statically linked");
    });
}

#[test]
fn queries_and_preprocessing_are_the_compilers_own() {
    with_each_compiler("queries", |project, compiler| {
        for words in [
            "--version",
            "-v",
            "-dumpmachine",
            "-print-search-dirs",
            "-MM main.c",
        ] {
            let theirs = project.sh(&format!("{compiler} {words} 2>&1"));
            let ours = project.sh(&format!("racewatch cc {words} 2>&1"));
            assert_eq!(ours.exits(0).stdout, theirs.stdout, "{words}");
        }
        let macros = project.sh("echo __RACEWATCH__ | racewatch cc -E -P -");
        assert_eq!(macros.exits(0).stdout.trim(), "1");
        let assembly = project.sh("RACEWATCH_C_PASS=compiler racewatch cc -S store.c -o -");
        assembly.prints("__tsan_write4");
        project
            .file("a.h", "int a;")
            .build("racewatch cc a.h -o a.gch");
        let broken = project.sh("echo 'int a(' | racewatch cc -x c -c -");
        broken.exits(1).says("error");
    });
}

#[test]
fn undefined_behaviour_is_checked_too() {
    with_each_compiler("undefined", |project, _| {
        let line = "racewatch cc -fsanitize=thread,undefined";
        project.build(&format!("{line} main.c store.c"));
        project.check_c("./a.out");
        let shift = "int main(int n, char **w) { return (2 << 40 * n) * 0; }";
        let cast = "struct A { virtual ~A() {} }; struct B : A { int b; };
            int main() { A *a = new A; return static_cast<B *>(a) == nullptr; }";
        project.file("shift.c", shift).file("cast.cpp", cast);
        let shifted = project.sh(&format!("{line} shift.c; ./a.out"));
        shifted.exits(0).says("runtime error: shift exponent 40");
        let fatal = project.sh(&format!(
            "{line} -fno-sanitize-recover=all shift.c; ./a.out"
        ));
        fatal.exits(1).says("runtime error: shift exponent 40");
        let cast = project.sh("racewatch c++ -fsanitize=undefined,vptr cast.cpp; ./a.out");
        cast.exits(0).says("runtime error: downcast");
    });
}

#[test]
fn gccs_builtins_compile_as_ever_and_headers_stay_precompiled() {
    let project = project("builtins");
    let strict = "-O2 -Wall -Wextra -Wcast-qual -Wconversion -pedantic-errors -Werror";
    let copy = "void copy(char *to, const char *from) { __builtin_memcpy(to, from, 24); }";
    project
        .file("copy.c", copy)
        .file("all.h", "extern int all;");
    project.file("script.in", "{ global: a; };");
    for flags in [
        "-std=c89",
        "-ffreestanding",
        "-x c++ -std=c++98 -Wold-style-cast",
        "-x c++ -std=c++20 -Wuseless-cast",
    ] {
        let line = format!("racewatch cc {strict} {flags} -S copy.c -o -");
        let assembly = project.sh(&format!("RACEWATCH_CC=gcc {line}"));
        assembly.exits(0).prints("memcpy");
    }
    let used = project.sh("export RACEWATCH_CC=gcc
         racewatch cc -E -P -x c script.in; racewatch cc -E -P -traditional-cpp -x c script.in
         racewatch cc all.h; racewatch cc -H -include all.h -c copy.c");
    used.exits(0).says("! ./all.h.gch");
    let lines: Vec<_> = used
        .stdout
        .lines()
        .filter(|l| !l.trim().is_empty())
        .collect();
    assert_eq!(lines, ["{ global: a; };"; 2]);
}

#[test]
fn what_cannot_be_checked_is_refused() {
    let project = project("refusals");
    for (flag, reason) in [
        ("-static", "Link without `-static`"),
        ("-static-pie", "Link without `-static-pie`"),
        ("-fsanitize=thread,address", "`-fsanitize=address` cannot"),
        ("-fsanitize=memory", "`-fsanitize=memory` cannot"),
        ("-m32", "x86-64 only"),
    ] {
        let outcome = project.sh(&format!("racewatch cc {flag} main.c store.c"));
        outcome.refused(reason);
    }
    let with = |compiler| project.sh(&format!("RACEWATCH_CC={compiler} racewatch cc -c store.c"));
    with("nowhere").refused("cannot run the compiler `nowhere`");
    with("true").refused("does not answer as gcc or clang");
    project.script("loop-gcc", "exec racewatch cc \"$@\"");
    with("./loop-gcc").refused("calls racewatch again");
}

#[test]
fn the_real_compiler_may_hide_behind_a_wrapper() {
    let project = project("wrapper");
    project.script("wrapper", "echo \"$1\" >> calls; exec \"$@\"");
    project.script("unnamed", "exec cc \"$@\"");
    project.build(
        "RACEWATCH_CC='./wrapper ./unnamed -O1' racewatch cc -c store.c
         RACEWATCH_CC='racewatch cc' racewatch cc main.c store.o",
    );
    assert!(project.read("calls").contains("./unnamed"));
    project.check_c("./a.out");
}

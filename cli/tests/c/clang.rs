//! clang's code through our own pass: the driver's work is ours then, and must look the same.

use crate::project::Project;
use crate::subject::{project, the_store};
use racewatch_testing::need;

/// Calls `test` with a project whose shell insists on our pass.
fn with_our_pass(name: &str, test: impl Fn(&Project)) {
    need("clang-22");
    let project = project(&format!("pass_{name}"));
    let compilers = "RACEWATCH_CC=clang-22 RACEWATCH_CXX=clang++-22";
    let variables = format!("export {compilers} RACEWATCH_C_PASS=racewatch");
    test(project.file("variables", &variables));
}

#[test]
fn the_switch_chooses_the_pass() {
    with_our_pass("switch", |project| {
        let assembly = |variables| {
            let line = format!("{variables} racewatch cc -O1 -S store.c -o -");
            project.sh(&line)
        };
        for variables in ["", "RACEWATCH_C_PASS=auto", "unset RACEWATCH_C_PASS;"] {
            let ours = assembly(variables);
            assert!(!ours.prints("__racewatch_map").stdout.contains("_write4"));
        }
        let theirs = assembly("RACEWATCH_C_PASS=compiler");
        assert!(!theirs.prints("__tsan_write4").stdout.contains("_map"));
        assembly("RACEWATCH_C_PASS=yes").refused("takes auto, racewatch or compiler");
        assembly("RACEWATCH_CC=gcc").refused("needs clang");
    });
}

#[test]
fn a_clang_without_libllvm_instruments_the_code_itself() {
    with_our_pass("fallback", |project| {
        // It lists itself as the front end, and a script depends on no library.
        let script = r#"case "$*" in
            *'-###'*) clang-22 "$@" 2>&1 | sed "s|^ \"[^\"]*\" \"-cc1\"| \"$0\" \"-cc1\"|" >&2;;
            *) exec clang-22 "$@";;
            esac"#;
        project.script("static-clang", script);
        let line = "RACEWATCH_CC=./static-clang racewatch cc main.c store.c";
        project.sh(line).refused("has no libLLVM");
        let line = format!("RACEWATCH_CACHE_DIR=cache RACEWATCH_C_PASS=auto {line}");
        let first = project.sh(&format!("rm -rf cache; {line}"));
        first.exits(0).says("has no libLLVM").says("`fetch_max`");
        project.build(&line);
        project.check_c("./a.out");
    });
}

#[test]
fn objects_of_both_passes_mix() {
    with_our_pass("mix", |project| {
        project.build(
            "RACEWATCH_C_PASS=compiler racewatch cc -O1 -c store.c
             racewatch cc -O1 main.c store.o",
        );
        project.check_c("./a.out");
    });
}

#[test]
fn every_kind_of_code_is_checked() {
    with_our_pass("kinds", |project| {
        for flags in [
            "-O0 -g",
            "-Oz -fno-pie -no-pie",
            "-O3 -fPIC -march=native -fno-plt",
            "-O2 -g -fno-integrated-as -fstack-protector-all",
            "-O1 -save-temps -gdwarf-4",
            "-O1 --coverage",
        ] {
            project.build(&format!("racewatch cc {flags} main.c store.c"));
            project.check_c("./a.out");
        }
    });
}

#[test]
fn a_library_may_be_made_without_fpic_where_clang_allows_it() {
    with_our_pass("no_fpic", |project| {
        project.build(
            "racewatch cc -O1 -c store.c
             racewatch cc -shared store.o -o libstore.so
             racewatch cc -O1 main.c ./libstore.so",
        );
        project.check_c("./a.out");
    });
}

#[test]
fn files_have_the_names_and_sections_that_clang_gives_them() {
    with_our_pass("files", |project| {
        let flags = "-O1 -c -MMD -MP -g -gsplit-dwarf -ffunction-sections -fstack-usage \
                     --serialize-diagnostics notes -Wmissing-prototypes ../store.c";
        let made = |directory, compiler| {
            let look = "ls; cat store.d; grep -c prototype notes; readelf -SW store.o";
            let script = format!("mkdir {directory}; cd {directory}; {compiler} {flags}; {look}");
            let outcome = project.sh(&script);
            outcome.exits(0).prints(".text.store");
            let (files, _) = outcome.stdout.split_once("There are").unwrap();
            files.to_owned()
        };
        let ours = made("ours", "racewatch cc");
        assert_eq!(ours, made("theirs", "clang-22"));
        assert!(ours.contains("store.dwo") && ours.contains("store.o: ../store.c"));
    });
}

#[test]
fn diagnostics_come_once_and_a_failure_leaves_no_stale_object() {
    with_our_pass("diagnostics", |project| {
        let warned = project.sh("racewatch cc -c store.c -Wmissing-prototypes -lm");
        for warning in ["no previous prototype", "'linker' input unused"] {
            assert_eq!(warned.exits(0).stderr.matches(warning).count(), 1);
        }
        assert!(!warned.stderr.contains("InstalledDir"));
        let missing = project.sh("racewatch cc -c nowhere.c");
        missing.exits(1).says("no such file");
        let undefined = project.sh("racewatch cc main.c");
        undefined.exits(1).says("undefined reference to `store'");

        project.file("store.c", "int a(");
        project.sh("racewatch cc -c store.c main.c").exits(1);
        project.build("test -f main.o && test ! -e store.o");
        let unlinked = project.sh("racewatch cc store.c main.c");
        unlinked.exits(1).omits("ld:");
        let verbose = project.sh("racewatch cc -v -c main.c");
        verbose.says("InstalledDir").says(" -cc1 -triple ");
    });
}

#[test]
fn diagnostics_have_colour_on_a_terminal() {
    with_our_pass("colour", |project| {
        need("script");
        for (flag, coloured) in [("", true), ("-fno-color-diagnostics", false)] {
            let line = format!("racewatch cc -c store.c -Wmissing-prototypes {flag}");
            let shown = project.sh(&format!(
                "NO_COLOR= TERM=xterm script -qec '{line}' /dev/null"
            ));
            assert_eq!(shown.prints("warning").stdout.contains('\x1b'), coloured);
        }
    });
}

#[test]
fn no_sanitize_and_ignore_lists_leave_a_function_unchecked() {
    with_our_pass("no_sanitize", |project| {
        project.file("ignored", "fun:store");
        project.build("racewatch cc -O1 -fsanitize-ignorelist=ignored main.c store.c");
        project.sh("./a.out racy").clean();
        let attribute = "__attribute__((no_sanitize(\"thread\")))";
        let store = project.read("store.c");
        project.file("store.c", &format!("{attribute} {store}"));
        project.build("racewatch cc -O1 main.c store.c");
        project.sh("./a.out racy").clean();
    });
}

#[test]
fn what_tsans_pass_overlooks_is_checked() {
    with_our_pass("overlooked", |project| {
        for store in [
            "__atomic_fetch_max(place, value, __ATOMIC_RELAXED);",
            "__atomic_fetch_add((float *)place, 0x1p-149f, __ATOMIC_RELAXED);",
            "typedef long double __attribute__((aligned(4))) wide; *(wide *)place = 0x1p-16445L;",
        ] {
            let function = format!("void store(int *place, int value) {{\n{store}\n}}");
            project.file("store.c", &function);
            for flags in ["-MJ entry", "-flto", "-flto=thin -fwhole-program-vtables"] {
                project.build(&format!(
                    "racewatch cc -O1 -fno-strict-aliasing {flags} -c main.c store.c
                     racewatch cc main.o store.o"
                ));
                project.check_c("./a.out");
            }
            assert!(project.read("entry").contains("store.c"));
        }
    });
}

#[test]
fn libfuzzer_drives_a_checked_program() {
    with_our_pass("fuzzer", |project| {
        let target = "int program(int, char **);
            int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {
                char *words[] = {\"\", \"racy\", 0};
                return program(1 + (size && *data == 'r'), words);
            }";
        project.file("target.c", target);
        project.file("racy", "r").file("clean", "c");
        project.build(
            "racewatch cc -fsanitize=fuzzer -Dmain=program -c main.c store.c
             racewatch cc -fsanitize=thread,fuzzer target.c main.o store.o",
        );
        project.sh("./a.out clean").exits(0).prints("value 2");
        project.sh("./a.out racy").exits(66).says(&the_store());
    });
}

#[test]
fn a_copy_through_a_pointer_to_memcpy_is_checked() {
    with_our_pass("indirect", |project| {
        let store = "#include <string.h>\nvoid store(int *place, int value) { \
            void *(*volatile copy)(void *, const void *, size_t) = memcpy; copy(place, &value, 4); }";
        project.file("store.c", store);
        project.build("racewatch cc -O1 main.c store.c");
        project.check_c("./a.out");
    });
}

#[test]
fn constructors_run_in_their_order_and_coroutines_resume() {
    with_our_pass("constructors", |project| {
        let source = r#"#include <coroutine>
            #include <cstdio>
            struct Task { struct promise_type {
                Task get_return_object() { return {}; }
                std::suspend_never initial_suspend() { return {}; }
                std::suspend_never final_suspend() noexcept { return {}; }
                void return_void() {}
                void unhandled_exception() {}
            }; };
            std::coroutine_handle<> parked;
            struct Park : std::suspend_always {
                void await_suspend(std::coroutine_handle<> handle) { parked = handle; }
            };
            Task task() { printf("2"); co_await Park(); printf("4"); }
            inline Task started = task();
            __attribute__((constructor(200))) void early() { printf("1"); }
            __attribute__((destructor)) void late() { printf("5"); }
            int main() { printf("3"); parked.resume(); }"#;
        project.file("order.cpp", source);
        for level in ["-O0", "-O2"] {
            project.build(&format!("racewatch c++ -std=c++20 {level} order.cpp"));
            project.sh("./a.out").clean().prints("12345");
        }
    });
}

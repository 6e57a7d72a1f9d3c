//! The symbols that TSan's runtimes offer to programs.

use crate::project::Project;
use crate::subject::{project, with_each_compiler};
use racewatch_testing::{lacks, need};
use std::collections::BTreeSet;

/// How the names begin that we leave out, by reason.
const LEFT_OUT: [&str; 4] = [
    // For virtual machines, which also name their frames themselves.
    "__tsan_java_ __tsan_symbolize_external",
    // UBSan's own runtime has these.
    "__ubsan_",
    // C++ functions that no header declares, and the libraries that gcc's runtime contains.
    "_ZN _ZT _Z1 _Z2 _Z7 _Z8 _Z9 __asan_ _init _fini",
    // Parts of TSan that call each other.
    "__sanitizer_internal_ __sanitizer_get_dtls_size __sancov_default_options __tsan_resume \
     __tsan_setjmp __tsan_stack_initialization __tsan_tls_initialization __tsan_thread_start_func \
     real_ acquire_my_map_info_list release_my_map_info_list unwind_backtrace_signal_arch",
];

fn defined(project: &Project, nm_arguments: &str) -> BTreeSet<String> {
    let listing = project.sh(&format!("nm --defined-only -j {nm_arguments}"));
    let lines = listing.exits(0).stdout.lines();
    let names: BTreeSet<_> = (lines.filter(|line| !line.is_empty() && !line.ends_with(':')))
        .map(String::from)
        .collect();
    assert!(names.contains("__tsan_init"), "{nm_arguments}");
    names
}

fn missing<'a>(theirs: &'a BTreeSet<String>, ours: &'a BTreeSet<String>) -> Vec<&'a String> {
    let starts = || LEFT_OUT.iter().flat_map(|group| group.split_whitespace());
    let is_wanted = |name: &&String| !starts().any(|start| name.starts_with(start));
    theirs.difference(ours).filter(is_wanted).collect()
}

fn need_libtsan(project: &Project) {
    let path = project.sh("gcc -print-file-name=libtsan.so.2").stdout;
    if !path.starts_with('/') {
        lacks("gcc's libtsan.so.2");
    }
}

#[test]
fn our_libtsan_has_the_symbols_of_gccs() {
    let project = project("symbols_of_gcc");
    need_libtsan(&project);
    let theirs = defined(&project, "-D $(gcc -print-file-name=libtsan.so.2)");
    let ours = defined(&project, r#"-D "$(racewatch config --libtsan-dir)"/*"#);
    // The loader has it, in one version.
    assert_eq!(missing(&theirs, &ours), ["__tls_get_addr"]);
}

#[test]
fn a_program_exports_the_symbols_of_clangs_runtime() {
    need("clang-22");
    let project = project("symbols_of_clang");
    project.build("RACEWATCH_CC=clang-22 racewatch cc main.c store.c");
    let archives = "$(clang-22 -print-resource-dir)/lib/*/libclang_rt.tsan*.a";
    let mut theirs = defined(&project, &format!("-g {archives}"));
    // What we do not intercept, a program takes from libc.
    let all = theirs.clone();
    theirs.retain(|name| !all.contains(&format!("__interceptor_{name}")));
    // This header declares more than TSan defines.
    let header = project.sh("echo '#include <sanitizer/linux_syscall_hooks.h>' | clang-22 -E -");
    let words = header.exits(0).stdout.split([' ', '(', '\n']);
    theirs.extend((words.filter(|word| word.starts_with("__sanitizer_"))).map(String::from));
    assert_eq!(missing(&theirs, &defined(&project, "-D a.out")), [""; 0]);
}

#[test]
fn a_program_that_gcc_linked_gets_the_current_functions_from_our_libtsan() {
    let project = project("unversioned");
    need_libtsan(&project);
    project.file("main.c", include_str!("files/unversioned.c"));
    project.build("gcc -fsanitize=thread -Wl,--as-needed main.c -lm");
    let outcome = project.sh("racewatch run -- ./a.out");
    outcome.clean().prints("at exit\n");
}

#[test]
fn a_library_may_ask_for_the_old_condition_variables() {
    with_each_compiler("old_conditions", |project, compiler| {
        project.file("old.c", include_str!("files/old_conditions.c"));
        project.file(
            "user.c",
            "int meet(int); int main(int n, char **v) { return meet(n > 1); }",
        );
        project.build(&format!(
            "racewatch cc -shared -fPIC old.c -o old.so; racewatch cc user.c ./old.so -o linked
             racewatch cc user.c old.c -o whole
             {compiler} -shared -fPIC old.c -o plain.so; racewatch cc user.c ./plain.so -o plain"
        ));
        project
            .sh("nm -D old.so")
            .prints("pthread_cond_wait@GLIBC_2.2.5");
        project.sh("./plain").clean();
        for program in ["./linked", "./whole"] {
            project.sh(program).clean();
            project
                .sh(&format!("{program} racy"))
                .exits(66)
                .says("global message");
        }
    });
}

#[test]
fn thread_locals_may_be_aligned_above_a_page() {
    with_each_compiler("aligned", |project, compiler| {
        let arena = "__thread _Alignas(ALIGNMENT) char arena[64];
            int misplaced(void) { char *volatile at = arena; return (long)at % ALIGNMENT || *at; }";
        let user = "#include <pthread.h>
            int misplaced(void);
            void *check(void *failed) { return misplaced() ? failed : 0; }
            int main(void) {
                pthread_t thread; void *failed;
                return pthread_create(&thread, 0, check, main) || pthread_join(thread, &failed)
                    || failed || misplaced();
            }";
        project.file("arena.c", arena).file("user.c", user);
        project.build("racewatch cc -c user.c");
        for linker in ["bfd", "gold", "lld"] {
            let version = project.sh(&format!("{compiler} -fuse-ld={linker} -Wl,--version"));
            if version.stdout.is_empty() {
                lacks(&format!("an `ld.{linker}` that {compiler} finds"));
            }
            for alignment in [8 << 10, 1 << 20] {
                project.build(&format!(
                    "racewatch cc -DALIGNMENT={alignment} -fPIC -c arena.c
                     link='racewatch cc -fuse-ld={linker} -Wl,-z,relro'
                     $link user.o arena.o -o whole
                     $link -shared arena.o -o arena.so; $link user.o ./arena.so -o linked"
                ));
                project.sh("./whole; ./linked").clean();
            }
        }
    });
}

#[test]
fn blocks_are_glibcs_beside_a_library_that_has_its_own_allocator() {
    let user = r#"#define _GNU_SOURCE
        #include <malloc.h>
        #include <stdlib.h>
        #include <string.h>
        __attribute__((constructor)) void allocate(void) {
            void *blocks[] = {
                realloc(malloc(1), 99), reallocarray(calloc(1, 1), 2, 2), memalign(64, 1), valloc(1),
                pvalloc(1), aligned_alloc(64, 64), strdup("a"), strndup("a", 1), realpath(".", 0), 0
            };
            if (posix_memalign(&blocks[9], 64, 1) || reallocarray(0, -1ul, 2)) abort();
            for (int i = 0; i < 10; free(blocks[i++]))
                if (!malloc_usable_size(blocks[i])) abort();
        }"#;
    let project = project("allocator");
    project.file("allocator.c", include_str!("files/allocator.c"));
    project.file("user.c", user).build(
        "racewatch cc -fno-builtin -shared -fPIC allocator.c -o allocator.so
         racewatch cc -w -fno-builtin main.c store.c user.c -Wl,--no-as-needed ./allocator.so",
    );
    project.check_c("./a.out");
}

#[test]
fn a_library_keeps_its_own_use_of_an_ordinary_name() {
    with_each_compiler("own_names", |project, _| {
        let own = "int link = 1;
            int splice(int a, int b) { return a + b + link; }
            double truncate(double value) { return (long)value; }
            int error(int code) { return code + 1; }
            int getline(char *to, int size) { return size; }";
        let user = "#include <stdlib.h>
            int splice(int, int); double truncate(double); int error(int), getline(char *, int);
            __attribute__((constructor)) void use(void) {
                if (splice(1, 2) != 4 || truncate(2.5) != 2 || error(1) != 2 || getline(0, 3) != 3) abort();
            }";
        project.file("own.c", own).file("user.c", user).build(
            "racewatch cc -fPIC -c own.c user.c main.c store.c
             ar rc libown.a own.o; racewatch cc user.o main.o store.o -L. -lown -o whole
             racewatch cc -shared own.o -o own.so; racewatch cc user.o main.o store.o ./own.so -o linked",
        );
        project.check_c("./whole");
        project.check_c("./linked");
    });
}

#[test]
fn a_function_that_the_libraries_lack_is_not_found_in_the_runtime() {
    let project = project("absent");
    for name in ["strlcpy", "xdr_int", "__b64_ntop", "error"] {
        project.file(
            "probe.c",
            &format!("char {name}(); int main() {{ return {name}(); }}"),
        );
        let links = |compiler| {
            let script = format!("{compiler} -fno-builtin probe.c && echo found || echo absent");
            project.sh(&script).stdout
        };
        assert_eq!(links("racewatch cc"), links("cc"), "{name}");
    }
}

//! Libraries that are not instrumented.

use crate::subject::project;

const LOCK: &str = r#"
static int held;
void take(void) { while (__atomic_exchange_n(&held, 1, __ATOMIC_ACQUIRE)) {} }
void give(void) { __atomic_store_n(&held, 0, __ATOMIC_RELEASE); }
"#;

/// Correct, as long as the lock's atomics are seen.
const CALLER: &str = r#"
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
extern "C" { fn take(); fn give(); }
static mut COUNT: u32 = 0;
static DONE: AtomicBool = AtomicBool::new(false);
fn count() {
    unsafe { take(); COUNT += 1; give() }
    DONE.store(true, Relaxed);
}
fn main() {
    let mut other = Some(std::thread::spawn(count));
    while !DONE.load(Relaxed) {}
    other.take_if(|_| std::env::args().len() > 1).map(|it| it.join());
    count();
}
"#;

#[test]
fn a_race_comes_with_the_names_of_the_libraries_that_are_not_seen() {
    let project = project("prebuilt");
    project.file("lock.c", LOCK).file("sys/src/lib.rs", "");
    project.file("src/main.rs", &format!("{CALLER}use sys as _;"));
    project.manifest("2021", "[dependencies]\nsys.path = 'sys'");
    project.file(
        "sys/Cargo.toml",
        "[package]\nname = 'sys'\nedition = '2021'",
    );
    for (kind, name) in [
        ("dylib", "liblock.so"),
        ("static:-bundle", "lock"),
        ("static", "sys"),
    ] {
        for (compiler, is_seen) in [("cc", false), ("racewatch cc", true)] {
            project.build(&format!(
                "{compiler} -fPIC -c lock.c; {compiler} -shared lock.o -o liblock.so
                 ar rcs liblock.a lock.o"
            ));
            let script = format!(
                "fn main() {{ println!(\"cargo:rustc-link-search={}\ncargo:rustc-link-lib={kind}=lock\") }}",
                project.root.display()
            );
            project.file("sys/build.rs", &script);
            let run = |words| project.sh(&format!("LD_LIBRARY_PATH=$PWD racewatch run {words}"));
            if is_seen {
                run("").clean().omits("not instrumented");
            } else {
                let named = format!("not instrumented: {name}. ");
                run("").exits(66).says("COUNT").says(&named);
                run("joined").clean().omits("not instrumented");
            }
        }
    }
}

#[test]
fn a_c_program_names_its_static_libraries_however_they_are_linked() {
    let project = project("prebuilt_c");
    project
        .file("lock.c", LOCK)
        .build("cc -c lock.c; ar rcs liblock.a lock.o; mkdir thin; ar rcsT thin/liblock.a lock.o");
    for library in [
        "liblock.a",
        "-L. -llock",
        "-L . -l lock",
        "-L. -l:liblock.a",
        "-Wl,--whole-archive,liblock.a,--no-whole-archive",
        "-Lthin -llock",
    ] {
        project.build(&format!("racewatch cc main.c store.c {library}"));
        let racy = project.sh("./a.out racy");
        racy.exits(66).says("not instrumented: lock. ");
        project.sh("./a.out").clean().omits("not instrumented");
    }
    project.build(
        "racewatch cc -c lock.c; ar rcs liblock.a lock.o
         racewatch cc main.c store.c liblock.a",
    );
    project.check_c("./a.out").omits("not instrumented");
}

#[test]
fn objects_parts_of_archives_and_archives_in_the_compilers_folders_are_named() {
    let project = project("prebuilt_elsewhere");
    project
        .file("lock.c", LOCK)
        .file("nop.s", "nop\n.section .note.GNU-stack\n");
    project.build(
        "cc -c lock.c; racewatch cc -c store.c; ar rcs libmixed.a store.o lock.o
         mkdir folder; ar rcs folder/liblock.a lock.o",
    );
    for (inputs, name) in [
        ("store.o lock.o", "lock.o"),
        ("store.o nop.s", "nop.s"),
        ("libmixed.a", "part of mixed"),
        ("store.o -llock", "lock"),
    ] {
        project.build(&format!(
            "LIBRARY_PATH=$PWD/folder racewatch cc main.c {inputs}"
        ));
        let racy = project.sh("./a.out racy");
        racy.exits(66).says(&format!("not instrumented: {name}. "));
        project.sh("./a.out").clean().omits("not instrumented");
    }
}

#[test]
fn a_library_whose_model_is_not_in_force_is_named() {
    let project = project("stripped");
    project.file("throw.cpp", "void fail() { throw 1; }").build(
        "racewatch cc -c main.c store.c
         racewatch c++ main.o store.o throw.cpp -static-libstdc++; strip a.out -o stripped",
    );
    project.check_c("./a.out").omits("not instrumented");
    let racy = project.sh("./stripped racy");
    racy.exits(66).says("not instrumented: part of libstdc++. ");
    racy.says("build that code with `racewatch cc`");
}

#[test]
fn the_toolchains_own_objects_and_archives_are_not_named() {
    let project = project("toolchain_unseen");
    project.build(
        "own() { for name; do cc -print-file-name=$name; done; }
         racewatch cc -c main.c store.c
         racewatch cc -nostartfiles -pie $(own Scrt1.o crti.o crtbeginS.o) main.o store.o \
             -lgcc -lc -lc_nonshared $(own libgcc.a crtendS.o crtn.o)",
    );
    project.check_c("./a.out").omits("not instrumented");
}

#[test]
fn the_system_libraries_and_instrumented_ones_are_not_named() {
    let project = project("nothing_unseen");
    project.build(
        "racewatch cc -shared -fPIC store.c -o store.so
         racewatch cc main.c ./store.so -Wl,--no-as-needed -lm -lgcc_s",
    );
    project.check_c("./a.out").omits("not instrumented");
}

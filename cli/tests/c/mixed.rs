//! Programs of both Rust and C.

use crate::project::{Project, TARGET};
use crate::subject::{line_of, project, the_store, with_each_compiler};
use racewatch_testing::need;

/// Calls `store` of C in one thread, and updates the same variable in another.
const CALLER: &str = r#"
use std::sync::atomic::{AtomicBool, Ordering::*};
extern "C" {
    fn store(place: *mut i32, value: i32);
}
fn main() {
    let racy = std::env::args().nth(1).is_some();
    let (mut value, done) = (0, AtomicBool::new(false));
    let address = &raw mut value as usize;
    std::thread::scope(|scope| {
        let _unjoined = scope.spawn(|| {
            unsafe { store(address as *mut i32, 1) }; // the call
            done.store(true, if racy { Relaxed } else { Release });
        });
        while !done.load(Acquire) {}
        unsafe { *(address as *mut i32) += 1 }; // the update
    });
    println!("value {value}");
}
"#;

/// Takes the place of `store.c`. Only an instrumented std orders the threads at its lock.
const LIBRARY: &str = r#"
#[no_mangle]
pub unsafe extern "C" fn store(place: *mut i32, value: i32) {
    let count = std::sync::Mutex::new(0);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..1000).for_each(|_| *count.lock().unwrap() += 1));
        }
    });
    *place = value * count.into_inner().unwrap() / 3000; // the store
}
"#;

#[track_caller]
fn check_caller(project: &Project, variables: &str) {
    let command = format!("{variables} racewatch run --offline");
    project.sh(&command).clean().prints("value 2");
    let racy = project.sh(&format!("{command} racy"));
    racy.exits(66).says("data race").says(&the_store());
    for mark in ["the call", "the update"] {
        racy.says(&format!("main.rs:{}", line_of(CALLER, mark)));
    }
}

#[test]
fn c_from_the_cc_crate_races_with_rust_and_still_links_into_build_scripts() {
    with_each_compiler("cc_crate", |project, compiler| {
        let uses = "[dependencies]\nsys.path = 'sys'\n[build-dependencies]\nsys.path = 'sys'";
        let manifest = "[package]\nname = 'sys'\nedition = '2021'\n[build-dependencies]\ncc = '1'";
        let script = r#"fn main() { cc::Build::new().file("../store.c").compile("store") }"#;
        let on_the_host = r#"
            use sys as _;
            extern "C" { fn store(place: *mut i32, value: i32); }
            fn main() { unsafe { store(&mut 0, 1) } }"#;
        let needs_both = "#if !defined(BY_CC) || !defined(BY_CFLAGS)\n#error lost\n#endif\n";
        project.manifest("2021", uses).file("build.rs", on_the_host);
        project.file("src/main.rs", &format!("{CALLER}use sys as _;"));
        project.file("sys/Cargo.toml", manifest);
        project
            .file("sys/build.rs", script)
            .file("sys/src/lib.rs", "");
        project.file("store.c", &(project.read("store.c") + needs_both));
        project.file("variables", "export CFLAGS=-DBY_CFLAGS");
        check_caller(project, &format!("CC='{compiler} -DBY_CC'"));

        // Cargo's own configuration names another compiler, and the code is built again.
        project.file(".cargo/config.toml", &format!("env.CC = '{compiler}'"));
        let rebuilt = project.sh("racewatch build --offline");
        rebuilt.exits(101).says("#error lost");
    });
}

#[test]
fn cxx_from_the_cc_crate_races_with_rust() {
    let project = project("cxx_crate");
    let script = r#"fn main() { cc::Build::new().cpp(true).file("a.cpp").compile("store") }"#;
    let source = "#include <string>\nstd::string name(40, 'a');\n\
                  extern \"C\" {\n#include \"store.c\"\n}\n";
    project.manifest("2021", "[build-dependencies]\ncc = '1'");
    project.file("a.cpp", source).file("build.rs", script);
    check_caller(project.file("src/main.rs", CALLER), "");
}

#[test]
fn c_from_the_cmake_crate_races_with_rust() {
    need("cmake");
    need("make");
    let project = project("cmake_crate");
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(store C)\n\
                 add_library(store STATIC store.c)\ninstall(TARGETS store DESTINATION .)";
    let script = r#"fn main() {
        println!("cargo:rustc-link-search={}", cmake::build(".").display());
        println!("cargo:rustc-link-lib=static=store");
    }"#;
    project.manifest("2021", "[build-dependencies]\ncmake = '0.1'");
    project
        .file("CMakeLists.txt", lists)
        .file("build.rs", script);
    check_caller(project.file("src/main.rs", CALLER), "");
}

#[test]
fn a_rust_library_of_either_kind_links_into_a_c_program() {
    let project = project("rust_library");
    project.manifest("2021", "[lib]\ncrate-type = ['staticlib', 'cdylib']");
    project.file("src/lib.rs", LIBRARY);
    let store = format!("lib.rs:{}", line_of(LIBRARY, "the store"));
    // The last build finds everything fresh.
    for (flag, profile) in [("--release", "release"), ("", "debug"), ("", "debug")] {
        let built = project.sh(&format!("racewatch build {flag}"));
        built.exits(0).omits("warning").says("libc_rust_library.a");
        let out = format!("$CARGO_TARGET_DIR/racewatch/{TARGET}/{profile}");
        for kind in ["a", "so"] {
            let library = format!("{out}/libc_rust_library.{kind}");
            project.build(&format!("racewatch cc main.c \"{library}\" -lm"));
            project.check("./a.out").says(&store);
        }
    }
}

#[test]
fn a_rust_program_exports_the_runtime_to_a_c_library_that_it_opens() {
    let project = project("rust_opens");
    let opener = r#"
        extern "C" {
            fn dlopen(name: *const u8, flags: i32) -> usize;
            fn dlsym(library: usize, name: *const u8) -> unsafe extern "C" fn(*mut i32, i32);
        }
        unsafe fn store(place: *mut i32, value: i32) {
            let library = dlopen(b"./store.so\0".as_ptr(), 2);
            assert_ne!(library, 0);
            dlsym(library, b"store\0".as_ptr())(place, value)
        }"#;
    let caller = CALLER.replace("fn store(place: *mut i32, value: i32);", "");
    project.file("src/main.rs", &(caller + opener));
    check_caller(
        project.build("racewatch cc -shared -fPIC store.c -o store.so"),
        "",
    );
}

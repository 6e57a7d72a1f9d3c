//! Crates marked `#![no_builtins]`, for which rustc writes machine code.

use crate::project::{PROGRAM, Project, Run, TARGET, scratch};

/// Each loop is one that the optimiser would replace by a call of the function that it is in.
const ROUTINES: &str = r#"
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memset(to: *mut u8, byte: i32, length: usize) -> *mut u8 {
    (0..length).for_each(|index| unsafe { *to.add(index) = byte as u8 });
    to
}
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    let mut index = 0;
    while index < length {
        unsafe { *to.add(index) = *from.add(index) };
        index += 1;
    }
    to
}
pub fn filled() -> [u8; 100] {
    let (mut first, mut second, length) = ([0; 100], [0; 100], std::hint::black_box(100));
    unsafe { std::hint::black_box(memset as unsafe extern "C" fn(_, _, _) -> _)(first.as_mut_ptr(), 7, length) };
    unsafe { memcpy(second.as_mut_ptr(), first.as_ptr(), length) };
    second
}
"#;

/// The program's subject lies in a crate of a registry, which also defines `memcpy` and `memset`.
#[test]
fn a_dependency_is_checked_in_both_profiles_and_behind_a_wrapper() {
    let project = Project::new("no_builtins_user");
    let main = PROGRAM.replace("mod subject;", "use plain::subject;");
    let main = main.replace(
        "let racy",
        "assert_eq!(plain::filled(), [7; 100]); let racy",
    );
    project.manifest("2021", "[dependencies]\nplain = '1'");
    let sources = "source.crates-io.replace-with = 'here'\nsource.here.directory = 'vendor'";
    let manifest = "[package]\nname = 'plain'\nversion = '1.0.0'\nedition = '2021'";
    let library = format!("#![no_builtins]\npub mod subject;{ROUTINES}");
    project
        .file("src/main.rs", &main)
        .file(".cargo/config.toml", sources)
        .file("vendor/plain/.cargo-checksum.json", r#"{"files": {}}"#)
        .file("vendor/plain/Cargo.toml", manifest)
        .file("vendor/plain/src/lib.rs", &library)
        .file(
            "vendor/plain/src/subject.rs",
            &project.read("src/subject.rs"),
        );
    let wrapper = project.script("wrapper", "echo \"$@\" >> \"$0.log\"; exec \"$@\"");
    let mut racy = project.racewatch("run -- racy");
    racy.env("RUSTC_WRAPPER", wrapper)
        .outcome()
        .raced()
        .omits("not instrumented");
    assert!(
        project
            .read("wrapper.log")
            .contains("--crate-name no_builtins_user")
    );
    project.check_twins("");
    project.check_twins("--release");
}

#[test]
fn so_is_the_crate_that_is_linked() {
    let project = Project::new("no_builtins_root");
    project.file("src/main.rs", &format!("#![no_builtins]{PROGRAM}"));
    project.check_twins("");
    project.check_twins("--release");
}

#[test]
fn so_is_a_library_for_c() {
    let project = Project::new("no_builtins_shared");
    let export = "#[no_mangle] extern \"C\" fn contend(racy: bool) { subject::contend(racy); }";
    let host = "void contend(_Bool); int main(int count, char **words) { contend(count > 1); }";
    project.file(
        "src/lib.rs",
        &format!("#![no_builtins]\nmod subject;\n{export}"),
    );
    project.file("host.c", host);
    let library = format!("target/racewatch/{TARGET}/debug/libno_builtins_shared");
    for (types, extension) in [
        ("'cdylib'", "so"),
        ("'cdylib', 'rlib'", "so"),
        ("'staticlib', 'rlib'", "a"),
    ] {
        project.manifest("2021", &format!("[lib]\ncrate-type = [{types}]"));
        project.run("build").exits(0);
        let mut compiler = project.command(env!("CARGO_BIN_EXE_racewatch"));
        compiler
            .args(["cc", "host.c", "-o", "host"])
            .arg(scratch().join(&library).with_extension(extension));
        compiler.outcome().exits(0);
        let host = || project.command(project.root.join("host"));
        host().outcome().exits(0);
        let racy = host().arg("racy").outcome();
        racy.exits(66).says("subject.rs").omits("not instrumented");
    }
}

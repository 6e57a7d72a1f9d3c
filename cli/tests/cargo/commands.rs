//! `test`, `run`, `bench` and `nextest` find races wherever cargo runs code.

use crate::project::{Project, Run};
use racewatch_testing::need;

/// Each of two test programs has a racy test, and there is a clean twin.
fn suite(name: &str) -> Project {
    let project = Project::new(name);
    let library = "
        pub mod subject;
        #[test] fn a_unit_test_with_a_long_name_races() { subject::contend(true); }
        #[test] fn ordered_twin() { assert_eq!(subject::contend(false), 2); }";
    let later = format!("#[test] fn later_program_races() {{ {name}::subject::contend(true); }}");
    project
        .file("src/lib.rs", library)
        .file("tests/later.rs", &later);
    project
}

#[test]
fn captured_output_orders_only_its_buffer() {
    let library = r#"
        use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
        fn take_turns(value: fn()) {
            let say = || {
                println!("{:900}", "the buffer grows");
                assert!(std::panic::catch_unwind(|| panic!()).is_err());
            };
            let done = AtomicBool::new(false);
            std::thread::scope(|scope| {
                let _unjoined = scope.spawn(|| (value(), say(), done.store(true, Relaxed)));
                while !done.load(Relaxed) {
                    std::thread::yield_now();
                }
                (say(), value())
            });
        }
        static mut VALUE: u32 = 0;
        #[test] fn prints_and_races() { take_turns(|| unsafe { VALUE += 1 }); }
        static mut OTHER: u32 = 0;
        #[test] #[should_panic] fn panics() { take_turns(|| unsafe { OTHER += 1 }); panic!() }
        #[test] fn only_prints() { take_turns(|| {}); }"#;
    let project = Project::new("captured");
    project.file("src/lib.rs", library);
    let outcome = project.run("test --lib");
    outcome.exits(66).summary_names("prints_and_races");
    outcome.omits("only_prints").prints("1 passed; 2 failed");
}

#[test]
fn the_summary_names_the_racy_tests_of_every_program() {
    let project = suite("summary");
    for line in ["test", "test -- --test-threads=1"] {
        let outcome = project.run(line);
        outcome.raced().omits("ordered_twin");
        outcome.summary_names("a_unit_test_with_a_long_name_races");
        outcome.summary_names("later_program_races");
        outcome
            .prints("test later_program_races ... FAILED")
            .prints("test ordered_twin ... ok");
        outcome.prints("racewatch: data race between src/subject.rs");
    }
    let lenient = project.run("test --lib --exitcode 0");
    lenient.exits(0).prints("2 passed");
    project.run("test ordered_twin").clean().prints("1 passed");
}

#[test]
fn nextest_is_checked_too() {
    need("cargo nextest");
    let project = suite("nextest_suite");
    for line in [
        "nextest",
        "nextest run --fail-fast -E test(races) -j2 --lib",
    ] {
        let outcome = project.run(line);
        outcome
            .raced()
            .summary_names("a_unit_test_with_a_long_name_races");
    }
    project
        .run("nextest run")
        .summary_names("later_program_races");
    project
        .run("nextest run ordered_twin")
        .clean()
        .says("1 passed");
    project.run("nextest list").clean().prints("ordered_twin");
}

#[test]
fn doctests_are_checked_in_both_editions() {
    for edition in ["2021", "2024"] {
        let name = format!("doctests_{edition}");
        let project = Project::new(&name);
        let library = format!(
            "pub mod subject;
             /// ```
             /// {name}::subject::contend(true);
             /// ```
             pub fn racy() {{}}
             /// ```
             /// assert!(cfg!(racewatch));
             /// assert_eq!({name}::subject::contend(false), 2);
             /// ```
             pub fn ordered() {{}}"
        );
        project.manifest(edition, "").file("src/lib.rs", &library);
        project.run("test --doc").raced();
        project.run("test --doc ordered").clean().prints("1 passed");
    }
}

#[test]
fn build_scripts_and_macros_of_a_workspace_stay_unchecked() {
    let project = Project::new("members");
    let rest = "members = ['macros']\n[dependencies]\nmembers_macros = { path = 'macros' }";
    let macros = "[package]\nname = 'members_macros'\nedition = '2021'\n[lib]\nproc-macro = true";
    let answer = r#"
        use proc_macro::TokenStream;
        #[proc_macro]
        pub fn checked(_: TokenStream) -> TokenStream {
            cfg!(racewatch).to_string().parse().unwrap()
        }"#;
    // The script races, and probes rustc with the target's flags, as autocfg does.
    let script = r#"
        #[path = "src/subject.rs"] mod subject;
        use std::env::var;
        fn main() {
            subject::contend(true);
            assert!(var("CARGO_CFG_RACEWATCH").is_ok());
            for emit in ["--emit=metadata", "--emit=link"] {
                let status = std::process::Command::new(var("RUSTC").unwrap())
                    .args(var("CARGO_ENCODED_RUSTFLAGS").unwrap().split('\x1f'))
                    .args(["probe.rs", emit, "--out-dir", &var("OUT_DIR").unwrap()])
                    .status();
                assert!(status.unwrap().success());
            }
        }"#;
    let program = crate::project::PROGRAM.to_owned()
        + "const _: () = assert!(cfg!(racewatch) && !members_macros::checked!());";
    project.manifest("2021", rest).file("src/main.rs", &program);
    project
        .file("macros/Cargo.toml", macros)
        .file("macros/src/lib.rs", answer);
    project
        .file("build.rs", script)
        .file("probe.rs", "fn main() {}");
    project.check_twins("");
    project.run("test --workspace").clean();
}

#[test]
fn benchmarks_are_checked() {
    let project = Project::new("benchmarks");
    let rest = "[[bench]]\nname = 'main'\npath = 'src/main.rs'\nharness = false";
    project
        .manifest("2021", rest)
        .file("src/main.rs", crate::project::PROGRAM);
    project.run("bench --bench main -- racy").raced();
    project.run("bench --bench main").clean().prints("value 2");
}

#[test]
fn a_path_may_hold_spaces() {
    Project::program("with some spaces").check_twins("");
}

#[test]
fn racewatch_alone_does_the_same() {
    let project = Project::program("standalone");
    let racewatch = || project.command(env!("CARGO_BIN_EXE_racewatch"));
    racewatch().args(["run", "racy"]).outcome().raced();
    project.run("run").clean().omits("Compiling");
    let help = racewatch().arg("--help").outcome();
    help.exits(0).prints("Usage: racewatch <COMMAND>");
    let help = project.run("test --help");
    help.exits(0)
        .prints("Usage: cargo racewatch <COMMAND>")
        .prints("halt_on_error");
    project
        .run("--version")
        .exits(0)
        .prints(env!("CARGO_PKG_VERSION"));
}

#[test]
fn our_flags_reach_the_report_and_the_program() {
    let project = Project::program("report_flags");
    project
        .run("run racy")
        .raced()
        .omits("\x1b[")
        .omits("lang_start");
    project
        .run("run --full-stacks racy")
        .raced()
        .says("lang_start");
    project
        .run("run -q --color always racy")
        .exits(66)
        .says("\x1b[");

    let show = r#"fn main() { print!("{}", std::env::var("RACEWATCH_OPTIONS").unwrap()) }"#;
    project.file("src/main.rs", show);
    let mut command = project.racewatch("run --no-builtin-suppressions");
    let outcome = command.env("RACEWATCH_OPTIONS", "history_size=1").outcome();
    assert_eq!(
        outcome.clean().stdout,
        "history_size=1:builtin_suppressions=0"
    );
}

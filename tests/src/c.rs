//! The C and C++ programs, built with each compiler.
//!
//! A line `// flags: ...` adds to the compiler's arguments, and `// not: abi` leaves out clang's own pass.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use libtest_mimic::Trial;

use crate::{SCRATCH, programs, racewatch, trial};

/// Names a directory with a `gcc` and a `clang` to use in place of the system's.
const OTHERS: &str = "RACEWATCH_TEST_COMPILERS";

/// A label, the compilers of C and C++, and whose pass instruments the code.
pub fn compilers() -> [(&'static str, [String; 2], &'static str); 3] {
    let (gcc, clang, [label, abi_label]) = match env::var(OTHERS) {
        Ok(directory) => {
            let path = |name| format!("{directory}/{name}");
            (
                ["gcc", "g++"].map(path),
                ["clang", "clang++"].map(path),
                ["clang", "clang-abi"],
            )
        }
        Err(_) => (
            ["gcc", "g++"].map(str::to_owned),
            ["clang-22", "clang++-22"].map(str::to_owned),
            ["clang-22", "clang-22-abi"],
        ),
    };
    [
        ("gcc", gcc, "compiler"),
        (label, clang.clone(), "racewatch"),
        (abi_label, clang, "compiler"),
    ]
}

pub fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for (label, [c, cxx], pass) in compilers() {
        for (name, source) in programs("c")? {
            if label.ends_with("-abi") && fs::read_to_string(&source)?.contains("\n// not: abi\n") {
                continue;
            }
            let is_cxx = source
                .extension()
                .is_some_and(|extension| extension == "cpp");
            let compiler = if is_cxx { &cxx } else { &c }.clone();
            let program = Path::new(SCRATCH).join("c").join(label).join(&name);
            let make = move |source: &Path| {
                need(&compiler);
                build([&compiler, pass], is_cxx, source, program)
            };
            trials.push(trial(format!("{label}::{name}"), source, make));
        }
    }
    Ok(trials)
}

pub fn are_the_systems() -> bool {
    env::var_os(OTHERS).is_none()
}

/// Ends the test if `compiler` is missing. One that the variable names must be there.
pub fn need(compiler: &str) {
    if Command::new(compiler).arg("--version").output().is_err() {
        assert!(are_the_systems(), "cannot run {compiler}");
        racewatch_testing::lacks(&format!("`{compiler}`"));
    }
}

pub fn build(tools: [&str; 2], is_cxx: bool, source: &Path, program: PathBuf) -> Result<PathBuf> {
    build_with(tools, is_cxx, source, program, &[])
}

pub fn build_with(
    [compiler, pass]: [&str; 2],
    is_cxx: bool,
    source: &Path,
    program: PathBuf,
    more: &[String],
) -> Result<PathBuf> {
    let text = fs::read_to_string(source)?;
    let flags = text
        .lines()
        .filter_map(|line| line.strip_prefix("// flags: "));
    let (driver, variable): (&[_], _) = match is_cxx {
        true => (&["c++", "-std=c++20"], "RACEWATCH_CXX"),
        false => (&["cc", "-D_GNU_SOURCE"], "RACEWATCH_CC"),
    };
    fs::create_dir_all(program.with_file_name(""))?;
    crate::build(
        racewatch()
            .args(driver)
            .args(["-O1", "-g", "-pthread", "-o"])
            .args([&program, source])
            .args(flags.flat_map(str::split_whitespace))
            .args(more)
            .env(variable, compiler)
            .env("RACEWATCH_C_PASS", pass),
    )?;
    Ok(program)
}

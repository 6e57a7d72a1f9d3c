//! The system's libraries and interpreters, where a test takes more than one program.

#[macro_use]
extern crate racewatch_testing;
use racewatch_testing::main;

mod gaps;
mod hosts;
mod ring;
// Shared with the tests of the cargo commands and of C, which use more of them.
#[allow(dead_code)]
#[path = "../cargo/project.rs"]
mod project;
#[allow(dead_code)]
#[path = "../c/subject.rs"]
mod subject;

use std::process::Command;

#[track_caller]
fn need_library(file: &str) {
    let output = Command::new("cc")
        .arg(format!("-print-file-name={file}"))
        .output();
    if !output.is_ok_and(|output| output.stdout.starts_with(b"/")) {
        racewatch_testing::lacks(file);
    }
}

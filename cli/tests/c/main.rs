//! C and C++ from end to end: the compiler's stand-ins, build systems, and programs with Rust.

#[macro_use]
extern crate racewatch_testing;
use racewatch_testing::main;

mod by_hand;
mod caches;
mod clang;
mod compiler;
mod exports;
mod litmus;
mod litmus_in_c;
mod mixed;
mod prebuilt;
// Shared with the tests of the cargo commands, which use more of it.
#[allow(dead_code)]
#[path = "../cargo/project.rs"]
mod project;
mod run;
mod setup;
mod speculation;
mod subject;
mod surroundings;
mod symbols;
mod systems;

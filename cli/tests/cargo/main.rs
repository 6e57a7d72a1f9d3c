//! `cargo racewatch` from end to end, on small generated projects.

#[macro_use]
extern crate racewatch_testing;
use racewatch_testing::main;

mod commands;
mod flags;
mod no_builtins;
mod outputs;
mod processes;
mod profiles;
mod project;
mod readme;
mod refusals;
mod repeat;

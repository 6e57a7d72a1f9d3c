//! What the sanitizers' headers let a program or a debugger ask about reports and addresses.

pub mod answer;
mod common;
mod coverage;
mod locate;
mod query;
mod symbolize;

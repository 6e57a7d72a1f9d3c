//! A search of one closure, inside the process. `racewatch_abi::harness` describes its use.

pub mod commands;
mod deaths;
mod leaks;
mod record;
mod reports;
mod run;
mod search;

pub(super) use record::Closure;
pub use reports::take_reports;
pub use run::{Call, argument};
pub use search::{Plan, Search, request};

//! What a finding is, as data; its symbols; suppressions; and its text.
//!
//! The detector hands a [`racewatch_events::Report`] to the process's [`Reporter`], which gives it
//! names and so makes a [`Finding`]. A [`Collector`] drops duplicates and renders the rest: in the
//! same process, or, by way of a findings file, in the command that started it.
//!
//! Programs need `-Cdebuginfo=limited` or more. With line tables alone, an inlined function is
//! known by the last part of its name only.

mod builtin;
mod collector;
mod doctest;
pub mod document;
mod event;
mod explain;
mod finding;
mod frame;
mod libtest;
mod name;
pub mod ordering;
mod origin;
mod output;
mod reporter;
mod resolve;
mod runtime_frames;
pub mod search;
mod source;
mod suppress;
mod symbols;
mod text;

#[cfg(test)]
mod tests;

pub use collector::Collector;
pub use event::{Error, FAILURE_LINE};
pub use finding::{
    Access, Cause, External, Finding, Guard, Half, Hold, Key, Kind, Lapse, Lock, LockMisuse,
    LockStep, Memory, Object, Problem, Race, Test, Thread,
};
pub use frame::{Excerpt, Frame, Location, Origin, Stack};
pub use reporter::{Blame, Orderings, Reporter, Verdict};
pub use suppress::{ALLOCATORS, Baseline, SuppressionError, Suppressions};
pub use text::escape;

//! What the pass, the runtime and the command line agree on.

#![forbid(unsafe_code)]

pub mod atomic;
pub mod entry;
pub mod harness;
pub mod options;
pub mod reorder;
pub mod role;
pub mod shadow;
pub mod tasks;

/// The exit status of a run with at least one finding.
pub const EXIT_FINDING: i32 = 66;
/// The exit status when racewatch itself fails.
pub const EXIT_FAILURE: i32 = 70;

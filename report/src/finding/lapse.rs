//! What one thread does wrong by itself.

use racewatch_events::{LapseKind, ThreadNumber};
use serde::{Deserialize, Serialize};

use crate::frame::Stack;

/// A [`racewatch_events::Lapse`] with names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lapse {
    /// What was wrong.
    pub kind: LapseKind,
    /// Whose it is.
    pub thread: ThreadNumber,
    /// The place that its kind names.
    pub stack: Stack,
    /// For a leak, how many threads from that place have leaked. For a handler, its signal.
    pub number: u32,
}

impl Lapse {
    /// Whether a Rust `JoinHandle` owns the thread. To keep one until the exit is no leak: pools do.
    pub(crate) fn is_owned_in_rust(&self) -> bool {
        let spawner = self.stack.frames.iter().find(|frame| !frame.interceptor);
        let is_std = spawner.is_some_and(|frame| {
            frame.name().starts_with("std::sys::")
                || frame.name().starts_with("<std::sys::")
                || frame.is_std() && frame.file().ends_with(".rs")
        });
        self.kind == LapseKind::ThreadLeak && is_std
    }
}

//! What the driver asks of the thing that it searches.

use std::time::Instant;

use crate::token::Token;
use crate::trace::Trace;

/// What runs under schedules: a program, or a closure.
pub trait Subject {
    /// What comes of one run.
    type Ran: Ran;
    /// Why nothing could be run. It ends the search.
    type Error;

    /// Runs the schedule of `token`. The run may be ended at the `deadline`.
    fn run(
        &self,
        token: &Token,
        purpose: Purpose,
        deadline: Option<Instant>,
    ) -> Result<Self::Ran, Self::Error>;
}

/// Why a schedule is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To see whether it fails.
    Search,
    /// To see whether it fails as a longer one has.
    Simplify,
    /// For the story of one that has failed.
    Tell,
    /// For the story of one that the user has named.
    Replay,
}

impl Purpose {
    /// Whether the run must record its story.
    pub fn tells(self) -> bool {
        matches!(self, Self::Tell | Self::Replay)
    }
}

/// What has come of one run.
pub trait Ran {
    /// What it chose.
    fn trace(&self) -> &Trace;
    /// What it means for the search.
    fn status(&self) -> Status;
    /// Whether it has failed in the way of `first`.
    fn fails_like(&self, first: &Self) -> bool;
    /// Whether, if its token did not fit, it may in another run.
    fn may_fit_later(&self) -> bool {
        false
    }
}

/// What a run means for its search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Nothing went wrong.
    Passed,
    /// Something did.
    Failed,
    /// The deadline has ended it.
    Unfinished,
    /// It was not ours to schedule, so no other run is worth making.
    Final,
}

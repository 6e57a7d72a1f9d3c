//! A try that failed.

use std::sync::Arc;
use std::time::Duration;

use super::Log;
use crate::check::Objection;
use crate::panics::Panic;
use crate::runtime::{Outcome, Search};
use crate::{FailureKind, Mode};

pub(crate) struct Finding {
    pub(crate) fault: Fault,
    pub(crate) log: Arc<Log>,
    /// What the search says of it.
    pub(crate) outcome: Option<Outcome>,
    /// The search that it is the last schedule of.
    pub(crate) search: Option<Search>,
}

pub(crate) enum Fault {
    Race,
    Results(Objection),
    /// With the command that panicked, if it was one.
    Panic(Option<usize>, Panic),
    /// Commands stay blocked, and would in no sequential order.
    Blocked(Objection),
    /// This one stays blocked, as its operation has every time.
    NeverReturns(usize),
    Deadlock,
    NoProgress,
    Timeout(Duration),
}

impl Fault {
    pub(crate) fn kind(&self) -> FailureKind {
        match self {
            Self::Race => FailureKind::Race,
            Self::Results(_) => FailureKind::WrongResults,
            Self::Panic(..) => FailureKind::Panic,
            Self::NoProgress | Self::Timeout(_) => FailureKind::Hang,
            Self::Blocked(_) | Self::NeverReturns(_) | Self::Deadlock => match Mode::current() {
                Mode::Search => FailureKind::Deadlock,
                Mode::RealThreads => FailureKind::Hang,
            },
        }
    }

    /// Whether a smaller case with this fault may be shown in the place of one with `old`. The user
    /// gets the bug that was found, or a race, which may well be its cause.
    pub(crate) fn may_replace(&self, old: &Self) -> bool {
        let has_no_order = |fault: &Self| matches!(fault, Self::Results(_) | Self::Blocked(_));
        [old.kind(), FailureKind::Race].contains(&self.kind())
            || has_no_order(self) && has_no_order(old)
    }
}

impl Finding {
    pub(super) fn unsearched(fault: Fault, log: Arc<Log>) -> Self {
        Self {
            fault,
            log,
            outcome: None,
            search: None,
        }
    }

    /// The schedule's token, or nothing on real threads.
    pub(crate) fn schedule(&self) -> &str {
        self.outcome.as_ref().map_or("", |outcome| &outcome.token)
    }
}

//! What the schedules of a search cover, and how that is said.

use std::fmt;

use racewatch_abi::harness as abi;

/// What the schedules that have passed say about the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// Every schedule does what one of them has done.
    All,
    /// Every one with at most so many preemptions does.
    UpTo(u32),
    /// Others may fail.
    Partial,
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("covered"),
            Self::UpTo(1) => f.write_str("covered up to 1 preemption"),
            Self::UpTo(bound) => write!(f, "covered up to {bound} preemptions"),
            Self::Partial => f.write_str("not covered"),
        }
    }
}

/// The name of the strategy that covers all schedules, or those within a bound.
pub(crate) const EXHAUSTIVE: &str = "exhaustive";

impl Coverage {
    pub(crate) fn of(reached: abi::Coverage, strategy: Option<&str>) -> Self {
        let bound = strategy.and_then(|name| name.split_once(':')?.1.parse().ok());
        match (reached, bound) {
            (abi::Coverage::ALL, _) => Self::All,
            (abi::Coverage::BOUNDED, Some(bound)) => Self::UpTo(bound),
            _ => Self::Partial,
        }
    }
}

/// Why a search has not covered its schedules, and what helps.
pub(crate) fn obstacle(reached: abi::Coverage) -> &'static str {
    match reached {
        abi::Coverage::UNFINISHED => {
            "The limit on schedules or time came first. Raise it, make the test smaller, or bound \
             the search with `preemptions`."
        }
        abi::Coverage::TOO_LONG => {
            "A schedule has more than 10,000 steps, or its threads only poll. A loop that waits \
             must do the same in each round, and a thread must not go on for ever."
        }
        _ => {
            "The same choices did not give the same steps. The closure depends on something outside \
             it: a static that it keeps changing, a thread that it has not started, input, or addresses."
        }
    }
}

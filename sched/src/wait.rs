//! What a thread waits for, and how its wait ends.

use std::collections::BTreeMap;

use racewatch_events::Cause;

/// What a thread waits for.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// The kind of object.
    pub cause: Cause,
    /// Its address. A sleep has none.
    pub object: Option<usize>,
    /// A wake-up must have one of these bits.
    pub mask: u32,
    /// The virtual time at which it gives up.
    pub deadline: Option<u64>,
    /// Whether it is the parking of Rust's std, by which a scope awaits its threads.
    pub is_parking: bool,
}

impl Wait {
    /// A wait that any wake-up of `object` ends.
    pub fn on(cause: Cause, object: usize, deadline: Option<u64>) -> Self {
        Self {
            cause,
            object: Some(object),
            mask: u32::MAX,
            deadline,
            is_parking: false,
        }
    }

    /// A wait that no wake-up ends.
    pub fn sleep(deadline: Option<u64>) -> Self {
        Self {
            object: None,
            ..Self::on(Cause::Sleep, 0, deadline)
        }
    }

    /// Whether it may be for another thread's end, however late that comes.
    pub(crate) fn is_join(&self) -> bool {
        (self.cause == Cause::Join || self.is_parking) && self.deadline.is_none()
    }

    /// Whether the object may lie in memory that another process shares.
    pub(crate) fn is_shareable(&self) -> bool {
        !matches!(self.cause, Cause::Input | Cause::Join | Cause::Sleep)
    }
}

/// Why a thread runs again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Woken {
    /// It did not wait, or was woken.
    Normally,
    /// Its time ran out.
    Late,
    /// Its time ran out while other threads could have run.
    Early,
}

/// How many threads have arrived at each barrier in its current round, and which round that is.
#[derive(Default)]
pub struct Barriers(BTreeMap<usize, (u64, u64)>);

impl Barriers {
    /// A thread arrives at a barrier for `count`. Gives the round whose end it must wait for, or
    /// nothing if it is the last.
    pub fn arrive(&mut self, barrier: usize, count: u64) -> Option<u64> {
        let (waiting, round) = self.0.entry(barrier).or_default();
        *waiting = (*waiting + 1) % count;
        *round += u64::from(*waiting == 0);
        (*waiting != 0).then_some(*round)
    }

    /// The round that is under way at a barrier where a thread has arrived.
    pub fn round(&self, barrier: usize) -> u64 {
        self.0[&barrier].1
    }
}

//! A *hold-up*: a timeout that is not brief has run out while other threads could have run.
//!
//! Its length does not tell a watchdog, whose end is the failure, from a timeout with a fallback that
//! may have a bug. What follows does. A program *gets over* the hold-up if, with no panic, the thread
//! that timed out goes on to await another's end or ends itself, and the others come to rest.
//! One in which several such timeouts run out lives by the clock, as a test of a timer does, and does not.
//! Nor does one with several long sleeps in it: the hold-up has shifted those that order its threads.
//! Nor one in which a thread that was held up is left to judge: it may count on having been in time.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::threads::{Slot, Threads};
use crate::choice::ThreadIndex;

/// Where a schedule stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HoldUp {
    /// There has been none.
    #[default]
    None,
    /// A failure now may be a watchdog's.
    Lasts,
    /// The program has got over the last one.
    Over,
    /// A thread has panicked or thrown in one. All that follows may come of that.
    Fatal,
}

#[derive(Default)]
pub(super) struct Recovery {
    pub(super) stage: HoldUp,
    /// Those that have timed out, and have not awaited a thread since.
    hasty: SmallVec<[ThreadIndex; 2]>,
    /// The others that were not yet awaiting a thread then.
    held: SmallVec<[ThreadIndex; 4]>,
    /// How many timeouts that are not brief have run out, early or not.
    timeouts: u32,
    /// How many sleeps that are not brief have ended in a hold-up.
    sleeps: u32,
}

impl Recovery {
    pub(super) fn time_out(&mut self, thread: ThreadIndex, threads: &Threads) {
        if self.stage != HoldUp::Fatal {
            self.stage = HoldUp::Lasts;
            self.hasty.push(thread);
            let held = (threads.all().iter()).filter(|slot| slot.thread != thread && !slot.joins());
            self.held = held.map(|slot| slot.thread).collect();
        }
    }

    pub(super) fn count_sleep(&mut self) {
        self.sleeps = (self.sleeps).saturating_add(u32::from(self.stage == HoldUp::Lasts));
    }

    pub(super) fn count_timeout(&mut self) {
        self.timeouts = self.timeouts.saturating_add(1);
        if self.timeouts > 1 && self.stage == HoldUp::Over {
            self.stage = HoldUp::Lasts;
        }
    }

    pub(super) fn unwind(&mut self) {
        if self.stage == HoldUp::Lasts {
            self.stage = HoldUp::Fatal;
        }
    }

    /// The thread awaits another's end, or has ended.
    pub(super) fn go_on(&mut self, thread: ThreadIndex) {
        self.hasty.retain(|one| *one != thread);
    }

    /// Whether all that is missing is for the others to come to rest.
    pub(super) fn is_near(&self) -> bool {
        self.stage == HoldUp::Lasts && self.hasty.is_empty() && self.timeouts.max(self.sleeps) <= 1
    }

    /// A thread is about to take a step. All are at rest if it comes from a wait for another's end,
    /// and the others wait without a limit.
    pub(super) fn review(&mut self, threads: &Threads) {
        if !self.is_near() {
            return;
        }
        let rests = |slot: &&Slot| slot.wait().is_some_and(|wait| wait.deadline.is_none());
        let mut restless = threads.all().iter().filter(|slot| !rests(slot));
        let may_judge = |slot: &Slot| slot.has_joined && !self.held.contains(&slot.thread);
        if restless.next().is_some_and(may_judge) && restless.next().is_none() {
            self.stage = HoldUp::Over;
        }
    }
}

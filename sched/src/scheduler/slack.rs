//! How far time may jump while a thread can run.
//!
//! A short timeout may run out on any busy machine. A long one is a watchdog's, and no test is wrong
//! for trusting it. Nor may many short ones add up to it.

use crate::time::MILLISECOND;

pub(super) struct Slack {
    /// In nanoseconds.
    whole: u64,
    left: u64,
}

impl Slack {
    pub(super) fn new(milliseconds: u64) -> Self {
        let whole = milliseconds.saturating_mul(MILLISECOND);
        Self { whole, left: whole }
    }

    pub(super) fn is_long(&self, span: u64) -> bool {
        span > self.whole
    }

    /// This stays true of a deadline, since it comes nearer by all that is spent.
    pub(super) fn covers(&self, span: u64) -> bool {
        span <= self.left
    }

    pub(super) fn spend(&mut self, span: u64) {
        self.left = self.left.saturating_sub(span);
    }
}

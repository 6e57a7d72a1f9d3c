//! How far time may jump while a thread can run.
//!
//! A short timeout may run out on any busy machine. A long one is a watchdog's, and no test is wrong
//! for trusting it. Nor may many short ones add up to it.
//!
//! Real suites also trust far shorter times: they order threads by sleeps of 10 ms, and give up after
//! a second. Where the rules allow for that, only a *brief* jump is an ordinary choice. A timeout may
//! still run out beyond it, which is a [hold-up](super::hold_up). A sleep may not.

use crate::time::MILLISECOND;
use crate::token::Rules;
use crate::wait::Wait;

/// In all.
const BRIEF: u64 = 5 * MILLISECOND;

pub(super) struct Slack {
    /// In nanoseconds.
    whole: u64,
    left: u64,
    brief_left: u64,
    trusts_timing: bool,
}

impl Slack {
    pub(super) fn new(rules: Rules) -> Self {
        let whole = rules.early_timeouts.saturating_mul(MILLISECOND);
        Self {
            whole,
            left: whole,
            trusts_timing: rules.trusts_timing,
            brief_left: if rules.trusts_timing { BRIEF } else { whole },
        }
    }

    pub(super) fn is_long(&self, span: u64) -> bool {
        span > self.whole
    }

    /// This stays true of a deadline, since it comes nearer by all that is spent.
    pub(super) fn covers(&self, span: u64) -> bool {
        span <= self.left
    }

    pub(super) fn is_brief(&self, span: u64) -> bool {
        span <= self.brief_left
    }

    /// Whether the program may count on all that has begun to be over within `span`.
    pub(super) fn is_trusted(&self, span: u64) -> bool {
        self.trusts_timing && span > BRIEF
    }

    /// Whether `wait`, which has `span` to go, may end while a thread can run.
    pub(super) fn may_end(&self, wait: Wait, span: u64) -> bool {
        self.covers(span) && (wait.object.is_some() || self.is_brief(span))
    }

    pub(super) fn spend(&mut self, span: u64) {
        self.left = self.left.saturating_sub(span);
        self.brief_left = self.brief_left.saturating_sub(span);
    }
}

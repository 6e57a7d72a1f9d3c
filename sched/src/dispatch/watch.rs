//! Tells when the thread that has the turn is blocked where we cannot see, or takes no steps.

use super::kernel::{Activity, Kernel};
use crate::choice::ThreadIndex;
use crate::time::{MILLISECOND, SECOND};

/// A thread that has slept in the kernel for this long wastes its turn...
const BLOCKED: u64 = 40 * MILLISECOND;
/// ... and so does one that has computed for this long without a step.
const COMPUTED: u64 = SECOND;

/// What has been seen during one step.
#[derive(Default)]
pub(super) struct Watch {
    /// The virtual time, which each step changes.
    step: Option<u64>,
    /// The real time since which the thread has been found asleep.
    asleep_since: Option<u64>,
    computed_before: Option<u64>,
}

impl Watch {
    /// Takes another look at `thread`, at the virtual time `step`.
    pub(super) fn is_wasted(
        &mut self,
        thread: Option<ThreadIndex>,
        step: u64,
        kernel: &impl Kernel,
    ) -> bool {
        if self.step != Some(step) {
            *self = Self::default();
            self.step = Some(step);
            return false;
        }
        let Some(Activity { sleeps, computed }) = thread.and_then(|it| kernel.activity(it)) else {
            return false;
        };
        let (now, before) = (kernel.now(), *self.computed_before.get_or_insert(computed));
        self.asleep_since = self.asleep_since.or(Some(now)).filter(|_| sleeps);
        (self.asleep_since).is_some_and(|since| now - since >= BLOCKED)
            || computed.saturating_sub(before) >= COMPUTED
    }
}

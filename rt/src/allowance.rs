//! What the living threads share, beyond the part that each is sure of.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The units that are left.
pub(crate) struct Allowance(Arc<AtomicUsize>);

impl Allowance {
    pub(crate) fn new(units: usize) -> Self {
        Self(Arc::new(units.into()))
    }

    /// An empty one.
    pub(crate) fn loan(&self) -> Loan {
        Loan {
            left: Arc::clone(&self.0),
            units: 0,
        }
    }
}

/// What one thread has taken. It goes back when the thread ends.
pub(crate) struct Loan {
    left: Arc<AtomicUsize>,
    units: usize,
}

impl Loan {
    pub(crate) fn units(&self) -> usize {
        self.units
    }

    /// Takes so many `more` units, if they are left.
    pub(crate) fn grow(&mut self, more: usize) -> bool {
        let take = |left: usize| left.checked_sub(more);
        let is_granted = self.left.fetch_update(Relaxed, Relaxed, take).is_ok();
        self.units += usize::from(is_granted) * more;
        is_granted
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.left.fetch_add(self.units, Relaxed);
    }
}

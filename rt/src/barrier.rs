//! The edges of barriers.

use crate::clock::Release;
use crate::thread::Thread;

/// A POSIX barrier: all arrivals of a round happen before all departures from it.
///
/// It keeps rounds apart, so that a thread that is slow to leave one does not acquire what a quick
/// one has done in the next. The default is one whose initialisation was not seen.
#[derive(Default)]
pub struct Barrier {
    count: u64,
    arrivals: u64,
    /// How many rounds some thread has left.
    left: u64,
    /// Who meets whom cannot be told: there are more threads than a round takes, or other processes.
    loose: bool,
    /// Of the even and the odd rounds.
    rounds: [Release; 2],
}

/// The round of a [`Barrier`] in which a thread waits.
pub struct Round(u64);

impl Barrier {
    /// A barrier for `count` threads, which may be `shared` with other processes.
    pub fn new(count: u64, shared: bool) -> Self {
        Self {
            count,
            loose: shared,
            ..Self::default()
        }
    }

    /// How many threads a round takes, if that is known.
    pub fn count(&self) -> Option<u64> {
        (self.count > 0).then_some(self.count)
    }

    /// Comes before the wait.
    pub fn arrive(&mut self, thread: &mut Thread) -> Round {
        let round = self.arrivals.checked_div(self.count);
        self.loose |= round.is_none_or(|round| round > self.left);
        self.arrivals += 1;
        let round = round.unwrap_or(0);
        thread.release(&mut self.rounds[round as usize % 2]);
        Round(round)
    }

    /// Comes after it.
    pub fn leave(&mut self, thread: &mut Thread, Round(round): Round) {
        self.left = self.left.max(round + 1);
        thread.acquire(&self.rounds[round as usize % 2]);
        if self.loose {
            thread.acquire(&self.rounds[1 - round as usize % 2]);
        }
    }
}

/// An arrival at the `std::barrier` that `address` names. `count` counts it, and says whether it is
/// the phase's last. All others happen before that one, and before no other ([thread.barrier.class]).
pub fn arrive_in_phase(thread: &mut Thread, address: usize, count: impl FnOnce() -> bool) -> bool {
    thread.release_at(address);
    let is_last = count();
    if is_last {
        thread.acquire_at(address);
    }
    is_last
}

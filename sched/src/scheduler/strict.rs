//! The scheduler's rules under an exhaustive search. Who may run must then follow from what the
//! threads have done, and not from the order of steps that commute. So there is no fairness.

use super::Scheduler;
use super::polling::Verdict;
use super::threads::State;
use crate::choice::{Operation, ThreadIndex};
use crate::memory::Performed;
use crate::reduction::footprint::Use;

/// The most steps of a schedule that can be covered, less those of loops that poll and of
/// executors that pass tasks over.
const STEPS: u64 = 10_000;

impl Scheduler {
    /// Whether the schedule is one of an exhaustive search, or replays such a one.
    pub fn is_exhaustive(&self) -> bool {
        self.run.rules().is_exhaustive
    }

    pub(super) fn is_strict(&self) -> bool {
        self.is_exhaustive() && !self.has_relented && self.has_started()
    }

    /// The schedule is too long to be covered, and its rest is an ordinary one.
    pub(crate) fn relent(&mut self) {
        self.has_relented = true;
        self.run.end_survey();
    }

    /// The current step has `done` an atomic operation.
    pub fn observe(&mut self, done: &Performed) {
        if done.spurious {
            return self.polling.forget();
        }
        let values = [done.old].into_iter().chain(done.new);
        values.for_each(|it| self.polling.observe(it, done.missed.is_some()));
    }

    /// That operation, on `object`, is one of several that the step has.
    pub fn observe_part(&mut self, object: usize, done: &Performed) {
        (self.polling).observe_part(object, done.new.is_some_and(|new| new != done.old));
    }

    /// Whether the current thread's yield needs no step. One after a poll does not, so a loop that
    /// backs off from spinning to yielding stays the same loop.
    pub fn skips_yield(&mut self) -> bool {
        self.is_strict() && std::mem::take(&mut self.polling.has_polled)
    }

    /// The current step has taken a lock. No [`Operation::Lock`] of it runs until it is released.
    pub fn hold(&mut self, lock: usize) {
        self.held.push((lock, self.last));
        self.run.touch(lock, Use::Take);
        self.threads.bar(lock, true);
    }

    /// Whether a thread holds the lock.
    pub fn is_held(&self, lock: usize) -> bool {
        self.held.iter().any(|held| held.0 == lock)
    }

    /// The current step has given a lock back, if `lock` is one.
    pub fn release(&mut self, lock: usize) {
        if self.is_held(lock) {
            self.held.retain(|held| held.0 != lock);
            self.run.touch(lock, Use::Release);
            self.threads.bar(lock, false);
            self.polling.wake(lock);
        }
    }

    /// The locks of a thread that ends are left to decide for themselves who may have them.
    pub(super) fn abandon_locks(&mut self, thread: ThreadIndex) {
        while let Some(&(lock, _)) = self.held.iter().find(|held| held.1 == thread) {
            self.release(lock);
        }
    }

    /// Memory begins a new life.
    pub fn forget(&mut self, range: std::ops::Range<usize>) {
        self.held.retain(|held| !range.contains(&held.0));
        self.run.forget(range);
    }

    /// Makes a thread that has come to a step wait, if it is locked out or polls in vain.
    pub(super) fn detain(&mut self, thread: ThreadIndex, next: Operation, site: u64) {
        if let Some(lock) = next.lock().filter(|&lock| self.is_held(lock)) {
            self.threads.slot(thread).state = State::Barred(lock);
            return self.run.touch(lock, Use::Await);
        }
        if !self.is_strict() || thread != self.last {
            return;
        }
        let names_sites = !self.run.rules().is_randomised;
        let is_endless = |name| self.run.survey().is_some_and(|it| it.is_endless(name));
        if self
            .polling
            .stale_round(names_sites)
            .is_some_and(is_endless)
        {
            self.run.note_repeat();
        }
        match self.polling.arrive(next, site, names_sites) {
            Verdict::Goes => return,
            Verdict::Loops(name) if self.run.probes(name) => return,
            Verdict::Loops(_) => {}
            Verdict::Endless(name) => self.run.note_endless(name),
        }
        if let Some(rest) = self.polling.rest(thread) {
            self.steps_in_vain += rest.in_vain as u64;
            self.run.note_rest(rest);
            self.progress();
        }
    }

    /// Lists the threads that can run, less those that poll in vain.
    pub(super) fn gather_strictly(&mut self) {
        self.polling.end();
        loop {
            self.list_candidates();
            let any = !self.candidates.is_empty();
            (self.candidates).retain(|one| !self.polling.is_waiting(one.thread));
            let is_long = self.run.steps().saturating_sub(self.steps_in_vain) > STEPS;
            if !is_long && (!any || !self.candidates.is_empty()) {
                return;
            }
            let deadline = (self.threads.waits().filter_map(|(_, wait)| wait.deadline)).min();
            match deadline.filter(|_| !is_long) {
                Some(deadline) => self.time.pass_until(deadline),
                None => {
                    self.relent();
                    return self.list_candidates();
                }
            }
        }
    }
}

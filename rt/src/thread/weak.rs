//! What a model of weak memory needs: to ask what happens before what, and to perform atomic
//! operations on stores that are not the latest.

use racewatch_abi::atomic::Order;
use racewatch_events::ThreadNumber;

use super::Thread;
use crate::clock::Release;
use crate::epoch::{Epoch, ThreadId};
use crate::part::ignored::Ignore;
use crate::part::synchronize::{Effect, Location};
use crate::shadow::hot::Key;

/// A point in one thread's execution. It stands for all that the thread does between two releases.
/// Those of one thread compare by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    /// Its alias.
    thread: ThreadId,
    epoch: Epoch,
}

impl Release {
    /// Whether `moment` happens before some release that went into this one.
    pub fn covers(&self, moment: Moment) -> bool {
        moment.epoch <= self.clock.get(moment.thread)
    }
}

impl Location for Release {
    fn show(&mut self, _: Order, mut take: impl FnMut(&Release)) {
        take(self);
    }

    fn clear(&mut self, _: impl FnOnce(&Release) -> bool) {
        self.clear();
    }

    fn extend(&mut self) -> &mut Release {
        self
    }
}

impl Thread<'_> {
    /// The moment of the thread's next event.
    pub fn moment(&self) -> Moment {
        Moment {
            thread: self.checker.view.alias(),
            epoch: self.epoch(),
        }
    }

    /// Whether `moment` happens before the thread's next event.
    pub fn is_after(&mut self, moment: Moment) -> bool {
        // What a private call has borrowed has truly happened before.
        let view = &self.checker.view;
        view.has_passed(moment.thread, moment.epoch) || view.private.lent.covers(moment)
    }

    /// The moment of `other`'s access in the last race that this thread found with it.
    pub fn raced_with(&self, other: ThreadNumber) -> Option<Moment> {
        let (thread, epoch) = self.findings.rival(ThreadId(other))?;
        Some(Moment { thread, epoch })
    }

    /// Whether the thread's atomics make edges now.
    #[inline(always)]
    pub fn synchronises(&self) -> bool {
        !self.ignored.has(Ignore::Sync)
    }

    /// Runs an operation on this atomic, by which no later fence is to acquire anything.
    pub fn without_gathering<R>(
        &mut self,
        (address, size): (usize, usize),
        operation: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let pending = self.fences.pending().clone();
        let result = operation(self);
        self.fences.set_pending(pending);
        if let Some(pass) = self.passes.get(Key::atomic(address, size, self.one_size)) {
            pass.forget_gathered();
        }
        result
    }

    /// Accounts for an atomic operation that leaves the location's latest store alone: it reads an
    /// older one, which published `read`, or its own store is overwritten at once. Returns what the
    /// store that it has made, or else the one that it has read, publishes.
    pub fn atomic_behind(
        &mut self,
        (address, size): (usize, usize),
        pc: usize,
        effect: Effect,
        read: &Release,
    ) -> Release {
        let mut published = read.clone();
        (self.fences).read(&mut self.checker.view, &mut published, effect);
        self.begin_ignoring(Ignore::Sync);
        self.atomic(address, size, pc, || ((), effect));
        self.ignored.end(Ignore::Sync);
        (self.fences).write(&mut self.checker.view, &mut published, effect);
        published
    }
}

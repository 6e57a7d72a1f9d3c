//! What a model of weak memory needs: to ask what happens before what, and to perform atomic
//! operations on stores that are not the latest.

use racewatch_events::ThreadNumber;

use super::{Effect, Thread};
use crate::clock::Release;
use crate::epoch::{Epoch, ThreadId};

/// A point in one thread's execution. It stands for all that the thread does between two releases.
/// Those of one thread compare by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    thread: ThreadId,
    epoch: Epoch,
}

impl Release {
    /// Whether `moment` happens before some release that went into this one.
    pub fn covers(&self, moment: Moment) -> bool {
        moment.epoch <= self.clock.get(moment.thread)
    }
}

impl Thread<'_> {
    /// The moment of the thread's next event.
    pub fn moment(&self) -> Moment {
        Moment {
            thread: self.view.id,
            epoch: self.epoch(),
        }
    }

    /// Whether `moment` happens before the thread's next event.
    pub fn is_after(&mut self, moment: Moment) -> bool {
        self.view.knows(moment.epoch)
    }

    /// The moment of `other`'s access in the last race that this thread found with it.
    pub fn raced_with(&self, other: ThreadNumber) -> Option<Moment> {
        let thread = ThreadId(other);
        let epoch = *self.races.rivals.get(&thread)?;
        Some(Moment { thread, epoch })
    }

    /// Whether the thread's atomics make edges now.
    pub fn synchronises(&self) -> bool {
        self.ignored.sync == 0
    }

    /// Accounts for an atomic operation that leaves the location's latest store alone: it reads an
    /// older one, which published `read`, or its own store is overwritten at once. Returns what that
    /// store publishes.
    pub fn atomic_behind(
        &mut self,
        (address, size): (usize, usize),
        pc: usize,
        effect: Effect,
        read: &Release,
    ) -> Release {
        if let Effect::Load(order) | Effect::Update(order) = effect {
            match order.acquires() {
                true => self.acquire(read),
                false => self.fences.gather(read),
            }
        }
        self.ignored.sync += 1;
        self.atomic(address, size, pc, || ((), effect));
        self.ignored.sync -= 1;
        let (mut published, order) = match effect {
            Effect::Load(_) => return Release::default(),
            Effect::Store(order) => (Release::default(), order),
            Effect::Update(order) => (read.clone(), order),
        };
        match order.releases() {
            true => self.release(&mut published),
            false => published.add(self.fences.released()),
        }
        published
    }
}

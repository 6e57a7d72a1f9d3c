//! The threads of one schedule: who can run, and who waits for what. It makes no choice.

use racewatch_events::Cause;
use smallvec::SmallVec;

use super::habits::Habits;
use crate::choice::{Candidate, Operation, ThreadIndex};
use crate::wait::{Wait, Woken};

/// A thread that could run for so many steps, and did not, is starved.
const STARVATION: u64 = 2000;

#[derive(Clone, Copy)]
pub(super) enum State {
    Ready(Operation),
    /// With an `expiry` it may be chosen for that step, and time then jumps to its deadline.
    Waiting {
        wait: Wait,
        expiry: Option<Operation>,
        /// Its step once it is woken.
        sequel: Operation,
    },
    /// Its next step takes this lock, which is held.
    Barred(usize),
    /// It runs, or is blocked where we cannot see.
    Gone,
}

pub(super) struct Slot {
    pub(super) thread: ThreadIndex,
    pub(super) state: State,
    /// The step at which it began to wait, or to be ready.
    since: u64,
    pub(super) woken: Woken,
    pub(super) habits: Habits,
    /// Whether it has taken no step since it began to await a thread's end.
    pub(super) has_joined: bool,
    /// Its last wait, if the program may count on that to outlast all other delays.
    pub(super) long_wait: Option<Wait>,
}

impl Slot {
    pub(super) fn wait(&self) -> Option<Wait> {
        match self.state {
            State::Waiting { wait, .. } => Some(wait),
            State::Barred(lock) => Some(Wait::on(Cause::Futex, lock, None)),
            _ => None,
        }
    }

    /// Whether it awaits a thread's end.
    pub(super) fn joins(&self) -> bool {
        self.wait().is_some_and(|wait| wait.is_join())
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready(_))
    }

    pub(super) fn candidate(&self) -> Option<Candidate> {
        let next = match self.state {
            State::Ready(next) => next,
            State::Waiting { expiry, .. } => expiry?,
            _ => return None,
        };
        let thread = self.thread;
        Some(Candidate { thread, next })
    }

    fn wake(&mut self, wait: Wait, woken: Woken, steps: u64) {
        self.state = State::Ready(match self.state {
            State::Waiting { sequel, .. } => sequel,
            _ => wait.object.map_or(Operation::Local, Operation::Write),
        });
        (self.woken, self.since) = (woken, steps);
    }
}

#[derive(Default)]
pub(super) struct Threads {
    /// Those that have not ended, sorted.
    slots: Vec<Slot>,
    /// How many there have been.
    pub(super) born: ThreadIndex,
    /// How often one has been chosen.
    pub(super) steps: u64,
}

impl Threads {
    pub(super) fn add(&mut self) -> ThreadIndex {
        self.slots.push(Slot {
            thread: self.born,
            state: State::Ready(Operation::Local),
            since: self.steps,
            woken: Woken::Normally,
            habits: Habits::default(),
            has_joined: false,
            long_wait: None,
        });
        self.born += 1;
        self.born - 1
    }

    pub(super) fn remove(&mut self, thread: ThreadIndex) {
        self.slots.retain(|slot| slot.thread != thread);
    }

    pub(super) fn all(&self) -> &[Slot] {
        &self.slots
    }

    fn position(&self, thread: ThreadIndex) -> Option<usize> {
        (self.slots.binary_search_by_key(&thread, |slot| slot.thread)).ok()
    }

    /// Gives nothing for a thread that has ended.
    pub(super) fn find(&self, thread: ThreadIndex) -> Option<&Slot> {
        Some(&self.slots[self.position(thread)?])
    }

    pub(super) fn slot(&mut self, thread: ThreadIndex) -> &mut Slot {
        let position = self.position(thread).expect("the thread has not ended");
        &mut self.slots[position]
    }

    /// The thread comes to a step or a wait.
    pub(super) fn stop(&mut self, thread: ThreadIndex, state: State) -> &mut Slot {
        let steps = self.steps;
        let slot = self.slot(thread);
        (slot.state, slot.woken, slot.since) = (state, Woken::Normally, steps);
        slot.has_joined = slot.joins();
        slot
    }

    pub(super) fn waits(&self) -> impl Iterator<Item = (ThreadIndex, Wait)> {
        (self.slots.iter()).filter_map(|slot| Some((slot.thread, slot.wait()?)))
    }

    /// The threads whose waits are `meant`, the longest waiting first.
    pub(super) fn waiters(&self, meant: impl Fn(Wait) -> bool) -> SmallVec<[ThreadIndex; 8]> {
        let slots = (self.slots.iter()).filter(|slot| slot.wait().is_some_and(&meant));
        let mut slots: SmallVec<[&Slot; 8]> = slots.collect();
        slots.sort_by_key(|slot| slot.since);
        slots.iter().map(|slot| slot.thread).collect()
    }

    /// Returns whether the thread was waiting. It may have ended.
    pub(super) fn wake(&mut self, thread: ThreadIndex) -> bool {
        let (wait, steps) = (self.find(thread).and_then(Slot::wait), self.steps);
        if let Some(wait) = wait {
            self.slot(thread).wake(wait, Woken::Normally, steps);
        }
        wait.is_some()
    }

    /// Wakes those whose time has run out by `now`.
    pub(super) fn time_out(&mut self, now: u64) {
        let is_late = |wait: &Wait| wait.deadline.is_some_and(|deadline| deadline <= now);
        for slot in &mut self.slots {
            if let Some(wait) = slot.wait().filter(is_late) {
                slot.wake(wait, Woken::Late, self.steps);
            }
        }
    }

    /// Bars those who are about to take `lock`, or lets them.
    pub(super) fn bar(&mut self, lock: usize, is_held: bool) {
        for slot in &mut self.slots {
            slot.state = match slot.state {
                State::Ready(Operation::Lock(it)) if it == lock && is_held => State::Barred(it),
                State::Barred(it) if it == lock && !is_held => State::Ready(Operation::Lock(it)),
                state => state,
            };
        }
    }

    pub(super) fn starved(&self) -> Option<ThreadIndex> {
        let is_starved = |slot: &&Slot| slot.is_ready() && self.steps - slot.since > STARVATION;
        Some(self.slots.iter().find(is_starved)?.thread)
    }
}

//! Steps, waits and wake-ups, of which all that a member does is made.

use racewatch_report::search::Deed;
use racewatch_sched::{Operation, Wait, Woken};

use super::handover::{Handover, see_through};
use super::member::{Member, member};
use super::places::Interruption;
use super::state::State;
use super::world::World;
use crate::runtime::context::{self, Thread, with_runtime, with_thread_inside};

/// Enough to get from an atomic in an unoptimised library to the line that calls it.
const SITE_FRAMES: usize = 16;

impl Member {
    /// Comes to a step, and returns when it is the thread's turn to take it.
    pub fn step(self, next: Operation, pc: usize) -> Option<()> {
        let arrive = |state: &mut State, thread: &Thread| {
            state.place(self.index()).pc = pc;
            let site = thread.hash_of_stack(pc, SITE_FRAMES);
            state.scheduler.arrive(self.index(), next, site);
            super::writes::review(state, self.index());
            true
        };
        loop {
            // A handler uses the turn up.
            if let (turn, false) = self.before_handler(|| self.stop_if(arrive)) {
                return turn;
            }
        }
    }

    /// A step that samplers take to conflict with all, and that an exhaustive search knows better.
    pub fn step_as(self, exactly: Operation, pc: usize) -> Option<()> {
        match self.world().is_exhaustive {
            true => self.step(exactly, pc),
            false => self.step(Operation::Any, pc),
        }
    }

    /// A step that offers the others the turn.
    pub fn give_way(self, pc: usize) -> Option<()> {
        let is_step = self.with(|state, _| {
            state.scheduler.yielded(self.index());
            !state.scheduler.skips_yield()
        });
        match is_step? {
            true => self.step(Operation::Local, pc),
            false => Some(()),
        }
    }

    /// Waits if `must` says so. That runs with the world locked, so no wake-up is lost.
    /// Gives `Some(None)` if the thread did not wait.
    pub fn wait_if(
        self,
        wait: Wait,
        pc: usize,
        must: impl FnOnce(&mut State) -> bool,
    ) -> Option<Option<Woken>> {
        self.before_handler(|| self.park_if(wait, pc, must)).0
    }

    /// Runs `stop`, and then the handler of a signal that has come meanwhile, which so has the turn
    /// and takes steps like other code. Says whether there was one.
    fn before_handler<R>(self, stop: impl FnOnce() -> R) -> (R, bool) {
        let deferred = &context::current().deferred;
        if self.world().postpones_signals {
            deferred.postpone();
        }
        let result = stop();
        // The handler may wait too.
        let interruption = (deferred.waiting())
            .and_then(|_| self.with(|state, _| state.place(self.index()).interruption));
        let has_handled = deferred.resume();
        if let Some(interruption) = interruption {
            self.with(|state, _| state.place(self.index()).interruption = interruption);
        }
        (result, has_handled)
    }

    fn park_if(
        self,
        wait: Wait,
        pc: usize,
        must: impl FnOnce(&mut State) -> bool,
    ) -> Option<Option<Woken>> {
        let (index, cause, mut waits) = (self.index(), wait.cause, false);
        self.stop_if(|state, _| {
            waits = must(state);
            if waits {
                let place = state.place(index);
                (place.pc, place.interruption) = (pc, Interruption::None);
                state.tell(index, |state| Deed::Waits(cause, state.awaited(wait)));
                state.scheduler.wait(index, wait);
                let signal = context::current().deferred.waiting();
                signal.inspect(|&signal| state.interrupt(index, signal));
            }
            waits
        })?;
        if !waits {
            return Some(None);
        }
        self.with(|state, thread| {
            let woken = state.scheduler.resume(index);
            if woken != Woken::Normally {
                if state.scheduler.catches_up(index) {
                    state.memory.catch_up(thread, &mut state.scheduler.run);
                }
                let early = woken == Woken::Early;
                state.tell(index, |_| Deed::TimesOut { cause, early });
            }
            Some(woken)
        })
    }

    /// Whether the wait that has just ended was interrupted so.
    pub fn is_interrupted(self, least: Interruption) -> bool {
        self.with(|state, _| state.place(self.index()).interruption >= least) == Some(true)
    }

    /// If `stops` has brought the thread to a step or a wait, passes the turn on and awaits the next.
    fn stop_if(self, stops: impl FnOnce(&mut State, &Thread) -> bool) -> Option<()> {
        let decide = |state: &mut State, thread: &mut Thread| match stops(state, thread) {
            true => Handover::at_stop(state, self.index(), thread),
            false => Handover::Keep,
        };
        self.aside(|| {
            let (keeps_turn, poll) = with_thread_inside(|thread, inside| {
                // Once the schedule is over, the seat says what becomes of the thread.
                let handover = (self.visit(inside, thread, decide)).unwrap_or(Handover::Nothing);
                let keeps_turn = matches!(handover, Handover::Keep);
                (keeps_turn, handover.carry_out(inside, self.world()))
            })?;
            see_through(self.world(), poll);
            (keeps_turn || self.await_turn()).then_some(())
        })
    }
}

/// The calling thread, if it is a member and has now got the turn for this step.
#[inline(always)]
pub fn step(next: Operation, pc: usize) -> Option<Member> {
    member().filter(|member| member.step(next, pc).is_some())
}

/// Wakes up to `count` members that wait for `object`, whoever calls, and says how many. In other
/// worlds than the caller's it wakes all.
#[cold]
pub fn wake(object: usize, mask: u32, count: usize) -> usize {
    let member = member();
    let own = member.and_then(|it| it.with(|state, _| state.scheduler.wake(object, mask, count)));
    let world = member.as_ref().map(|member| &**member.world());
    let others = with_runtime(|inside| World::wake_in_others(inside, world, object));
    own.unwrap_or(0) + others.unwrap_or(0)
}

/// Acts on a request to cancel the thread.
pub fn test_cancel() {
    unsafe extern "C" {
        safe fn pthread_testcancel();
    }
    pthread_testcancel();
}

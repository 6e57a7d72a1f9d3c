//! The calling thread as a member of a world: its way to the world's state.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use racewatch_sched::ThreadIndex;

use super::handover::{Handover, pass_turn};
use super::seat::Seat;
use super::state::State;
use super::world::{World, is_on};
use super::{outsiders, pool};
use crate::runtime::context::{self, Inside, Thread, with_thread_inside};

thread_local! {
    /// A leaked box while the thread is a member.
    static OWN: Cell<Option<Member>> = const { Cell::new(None) };
    static IS_STEPLESS: Cell<bool> = const { Cell::new(false) };
}

pub struct Membership {
    pub world: Arc<World>,
    pub seat: Arc<Seat>,
    pub index: ThreadIndex,
}

/// The calling thread, as a member. Its methods give `None` once the schedule is over.
#[derive(Clone, Copy)]
pub struct Member(NonNull<Membership>);

/// The calling thread, if it is a member that may take a step.
#[inline(always)]
pub fn member() -> Option<Member> {
    #[inline(never)]
    fn current() -> Option<Member> {
        Member::even_if_busy().filter(|_| !context::current().is_busy() && !IS_STEPLESS.get())
    }
    is_on().then(current)?
}

/// Says whether the calling thread takes no steps, as if it were busy, though it is checked.
pub fn set_stepless(is_stepless: bool) {
    IS_STEPLESS.set(is_stepless);
}

impl Member {
    /// Makes the calling thread a member, and waits for its first turn.
    pub fn enrol(membership: Box<Membership>) {
        let member = Self(NonNull::from(Box::leak(membership)));
        member.seat().take();
        if !pool::is_riding() {
            outsiders::set_insider(true);
        }
        if !member.world().sites.is_empty() {
            context::current().escort();
        }
        OWN.set(Some(member));
        member.await_turn();
        member.seat().is_aside.store(false, SeqCst);
    }

    /// Ends the calling thread's membership.
    ///
    /// # Safety
    ///
    /// The thread must use no `Member` that it has got before.
    pub unsafe fn withdraw(_: Inside<'_>) {
        if let Some(member) = OWN.take() {
            // SAFETY: `enrol` leaked the box, and the caller's promise.
            drop(unsafe { Box::from_raw(member.0.as_ptr()) });
        }
    }

    /// The membership, even of a thread that is aside.
    pub fn own() -> Option<Self> {
        OWN.get()
    }

    pub fn even_if_busy() -> Option<Self> {
        let is_active = |member: &Self| {
            !member.seat().is_aside.load(Relaxed) && member.world().over.load(Relaxed) == 0
        };
        OWN.get().filter(is_active)
    }

    fn membership(&self) -> &Membership {
        // SAFETY: it lives until `withdraw`.
        unsafe { self.0.as_ref() }
    }

    pub fn world(&self) -> &Arc<World> {
        &self.membership().world
    }

    pub fn seat(&self) -> &Seat {
        &self.membership().seat
    }

    pub fn index(self) -> ThreadIndex {
        self.membership().index
    }

    /// Runs `work` as a thread that takes no steps, and that keeps its turn even if it blocks.
    pub fn aside<R>(self, work: impl FnOnce() -> R) -> R {
        self.seat().aside(work)
    }

    /// Works on the world, with the member's own `Thread`. There is no way to another's.
    pub fn with<R>(self, work: impl FnOnce(&mut State, &mut Thread) -> R) -> Option<R> {
        with_thread_inside(|thread, inside| self.visit(inside, thread, work))?
    }

    /// The same from inside the runtime.
    pub fn visit<R>(
        self,
        inside: Inside<'_>,
        thread: &mut Thread,
        work: impl FnOnce(&mut State, &mut Thread) -> R,
    ) -> Option<R> {
        self.world().visit(inside, |state| {
            let result = work(state, thread);
            if let Some(story) = &mut state.story {
                story.record(inside, thread);
            }
            result
        })
    }

    /// Parks the thread, which is aside. Returns whether the schedule goes on.
    pub fn await_turn(self) -> bool {
        self.seat().await_turn(|| {
            let mut members = 0;
            pass_turn(self.world(), |state| {
                members = state.places.len();
                Handover::if_wasted(state)
            });
            members
        })
    }
}

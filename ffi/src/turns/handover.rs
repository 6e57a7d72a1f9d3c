//! Does what the dispatcher says: wakes the next thread, polls while there is none, or ends the
//! schedule. Each is decided with the world locked, and carried out after that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use racewatch_events::{Cause, RawStuck, RawWait, Stall};
use racewatch_report::search::Deed;
use racewatch_sched::journal::Note;
use racewatch_sched::{Next, ThreadIndex};

use super::places::Linux;
use super::pool;
use super::seat::{Seat, Turn};
use super::state::{Scope, State};
use super::story::stack_of_step;
use super::world::World;
use crate::findings;
use crate::runtime::context::{Inside, Thread, with_runtime};
use crate::sys::failure;
use crate::sys::kernel::{self, MILLISECOND};

pub enum Handover {
    /// The caller keeps the turn.
    Keep,
    /// It has none to pass on: the others have gone on while it was blocked.
    Nothing,
    Give(Arc<Seat>),
    Poll(Poll),
    /// With the threads that are stuck, if the schedule has failed.
    End(Option<(Stall, Vec<RawWait>)>),
}

/// A wait for the outside. While it is nobody's turn, one thread holds this.
pub struct Poll {
    descriptors: Vec<libc::pollfd>,
    limit: u64,
}

impl Handover {
    /// The caller, `index`, has come to a step or a wait.
    pub fn at_stop(state: &mut State, index: ThreadIndex, own: &mut Thread) -> Self {
        let next = state.dispatcher.has_turn(index).then(|| dispatch(state));
        match next {
            Some(Next::Step { thread, .. }) if thread == index => return Self::Keep,
            Some(Next::Step { thread, preempts }) if preempts => {
                state.tell(index, |state| Deed::SwitchedOut(state.number(thread)));
            }
            _ => {}
        }
        // The schedule may end while the thread is parked, so it leaves what that needs of it.
        let place = state.place(index);
        place.parked_at = Some(stack_of_step(own, place.pc));
        if let Some(closure) = state.closure() {
            own.release(&mut closure.past);
        }
        next.map_or(Self::Nothing, |next| Self::to(state, next))
    }

    /// No thread holds on to the turn.
    pub fn next(state: &mut State) -> Self {
        let next = dispatch(state);
        Self::to(state, next)
    }

    /// Takes the turn from a thread that wastes it.
    pub fn if_wasted(state: &mut State) -> Self {
        if !(state.dispatcher)
            .is_turn_wasted(&state.scheduler, &Linux(&mut state.places, &state.timers))
        {
            return Self::Nothing;
        }
        state.note(&Note::Unscheduled);
        Self::next(state)
    }

    fn to(state: &mut State, next: Next) -> Self {
        match next {
            Next::Step { thread, .. } => {
                let place = state.place(thread);
                place.parked_at = None;
                Self::Give(Arc::clone(&place.seat))
            }
            Next::Poll(limit) => {
                let all = state.places.values().flat_map(|place| &place.descriptors);
                let descriptors = all.copied().collect();
                Self::Poll(Poll { descriptors, limit })
            }
            // A rider that has lost its turn must first give the search its kernel thread back.
            Next::End(None) if is_carrier_held(state) => Self::to(state, Next::Poll(MILLISECOND)),
            Next::End(stall) => {
                state.is_over = true;
                Self::End(stall.map(|stall| (stall, take_waits(state))))
            }
        }
    }

    /// Leaves a poll to [`see_through`], since it blocks.
    pub fn carry_out(self, inside: Inside<'_>, world: &World) -> Option<Poll> {
        match self {
            Self::Keep | Self::Nothing => {}
            Self::Give(seat) => seat.give(Turn::Now),
            Self::Poll(poll) => return Some(poll),
            Self::End(stuck) => end(inside, world, stuck),
        }
        None
    }
}

fn is_carrier_held(state: &State) -> bool {
    !pool::is_riding() && (state.places.values()).any(|place| place.seat.carrier().is_some())
}

fn dispatch(state: &mut State) -> Next {
    (state.dispatcher).dispatch(
        &mut state.scheduler,
        &mut Linux(&mut state.places, &state.timers),
    )
}

/// Does what `decide` says, for a thread that need not be checked.
pub fn pass_turn(world: &World, decide: impl FnOnce(&mut State) -> Handover) {
    let poll = with_runtime(|inside| world.visit(inside, decide)?.carry_out(inside, world));
    see_through(world, poll.flatten());
}

/// Polls and dispatches until a thread has the turn, or the schedule is over.
pub fn see_through(world: &World, mut next: Option<Poll>) {
    while let Some(mut poll) = next {
        kernel::poll(&mut poll.descriptors, poll.limit);
        let again = with_runtime(move |inside| {
            drop(poll);
            world
                .visit(inside, Handover::next)?
                .carry_out(inside, world)
        });
        next = again.flatten();
    }
}

/// What each parked thread waits for, and where.
fn take_waits(state: &mut State) -> Vec<RawWait> {
    let waits = state.scheduler.waits();
    let waits: BTreeMap<_, _> =
        (waits.map(|(thread, wait)| (thread, (wait.cause, state.awaited(wait))))).collect();
    let mut shown: BTreeSet<_> = state.places.keys().copied().collect();
    shown.retain(|&thread| !state.only_waits_for_tasks(thread));
    let places = state.places.iter_mut().filter(|it| shown.contains(it.0));
    let parked = places.filter_map(|(thread, place)| {
        let (cause, other) = *waits.get(thread).unwrap_or(&(Cause::Running, None));
        Some(RawWait {
            thread: place.seat.number,
            cause,
            other,
            stack: place.parked_at.take()?,
        })
    });
    parked.collect()
}

/// Sets the threads free. If they are stuck, a closure's may stay parked, and a process ends.
fn end(inside: Inside<'_>, world: &World, stuck: Option<(Stall, Vec<RawWait>)>) {
    let mut state = world.lock(inside);
    state.end_story(inside);
    let Some((stall, waits)) = stuck else {
        drop(state);
        return world.close(inside, Turn::Free);
    };
    let tasks = state.pending_tasks();
    let threads = (waits.iter().map(|it| it.thread)).chain(tasks.iter().map(|it| it.thread));
    let threads = inside.detector.describe_threads(threads);
    let stuck = RawStuck {
        stall,
        waits,
        tasks,
        threads,
    };
    if let Some(closure) = state.closure() {
        closure.stuck = Some(stuck);
        closure.frees &= stall == Stall::Deadlock;
        let turn = if closure.frees {
            Turn::Free
        } else {
            Turn::Never
        };
        drop(state);
        return world.close(inside, turn);
    }
    state.note(&match stall {
        Stall::Deadlock => Note::Deadlock,
        Stall::NoProgress => Note::NoProgress,
    });
    // Names take long to find, and of most runs the command wants only the verdict.
    if state.story.is_some() || matches!(state.scope, Scope::Process(None)) {
        findings::with_reporter(inside, |reporter| {
            let finding = reporter.stuck(&stuck);
            reporter.publish(finding, true);
            reporter.finish();
        });
    }
    failure::exit(findings::exit_status());
}

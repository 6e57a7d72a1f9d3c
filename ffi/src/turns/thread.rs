//! How threads enter a world and leave it.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;

use libc::pthread_t;
use racewatch_events::{Cause, ThreadNumber};
use racewatch_report::search::Deed;
use racewatch_sched::{Operation, ThreadIndex, Use, Wait, Woken};

use super::handover::{Handover, pass_turn};
use super::member::{Member, Membership, member};
use super::outsiders;
use super::pool::{self, Rider};
use super::seat::Seat;
use super::state::State;
use super::step::{step, test_cancel};
use super::time::Limit;
use super::world::{World, is_on};
use crate::findings;
use crate::runtime::context::{Inside, Thread, with_runtime};
use crate::sys::given::Given;

thread_local! {
    /// The world whose first thread the calling thread is about to spawn.
    static FOUNDING: Cell<Option<*const Arc<World>>> = const { Cell::new(None) };
}

/// A new thread's place in a world, if it has one.
#[derive(Default)]
pub struct Ticket(Option<Box<Membership>>);

/// Runs `spawn`, whose thread is the first of `world`.
pub(super) fn found<R>(world: &Arc<World>, spawn: impl FnOnce() -> R) -> R {
    FOUNDING.set(Some(world));
    let result = spawn();
    FOUNDING.set(None);
    result
}

/// libtest is about to spawn a test's thread. If that test is all that is searched, the search begins
/// when it spawns one in turn.
pub fn before_test() {
    outsiders::note_test_runner();
    if let Some(member) = member() {
        member.with(|state, _| {
            if state.token.rules.subject != 0 {
                state.scheduler.expect_test_thread();
            }
        });
    }
}

/// Whether a thread that the caller spawns now may come from the pool.
#[inline(always)]
pub fn may_be_pooled() -> bool {
    pool::is_riding() && (FOUNDING.get().is_some() || member().is_some())
}

/// The step before a thread is spawned.
#[inline(always)]
pub fn before_spawn(pc: usize) {
    super::snapshot::before_spawn();
    super::process::note_spawn();
    step(Operation::Spawn, pc);
}

/// Gives the thread that `parent` has just spawned a place in a world, if it belongs to one.
#[inline(always)]
pub fn admit(
    inside: Inside<'_>,
    parent: &mut Thread,
    number: ThreadNumber,
    handle: pthread_t,
    rider: Option<Arc<Rider>>,
) -> Ticket {
    if !is_on() {
        return Ticket(None);
    }
    let seat = Seat::new(number, handle, rider);
    match FOUNDING.get() {
        // SAFETY: `found` has borrowed it.
        Some(world) => admit_first(inside, unsafe { &*world }, seat),
        None => Ticket(admit_child(inside, parent, seat)),
    }
}

/// A world's first thread has the turn from the start.
#[cold]
pub(super) fn admit_first(inside: Inside<'_>, world: &Arc<World>, seat: Arc<Seat>) -> Ticket {
    let mut state = world.lock(inside);
    let (index, first) = (state.add(&seat), Handover::next(&mut state));
    drop(state);
    first.carry_out(inside, world);
    let world = Arc::clone(world);
    Ticket(Some(Box::new(Membership { world, seat, index })))
}

#[cold]
fn admit_child(inside: Inside<'_>, own: &mut Thread, seat: Arc<Seat>) -> Option<Box<Membership>> {
    let parent = Member::even_if_busy()?;
    let index = parent.visit(inside, own, |state, _| {
        let index = state.add(&seat);
        state.tell(parent.index(), |_| Deed::Spawns(seat.number));
        // By now the program has its own handlers, such as std's for stack overflows.
        if index == 1 && state.story.is_some() && state.closure().is_none() {
            findings::crash::watch();
        }
        index
    })?;
    let world = Arc::clone(parent.world());
    Some(Box::new(Membership { world, seat, index }))
}

fn find(state: &State, handle: pthread_t) -> Option<(ThreadIndex, &Seat)> {
    let mut seats = state.places.iter().map(|(&index, it)| (index, &*it.seat));
    seats.find(|(_, seat)| seat.handle == handle)
}

impl Ticket {
    /// Waits for the calling thread's first turn.
    pub fn redeem(self) {
        if let Some(membership) = self.0 {
            Member::enrol(membership);
        }
    }
}

/// The calling thread has panicked or thrown.
#[inline(always)]
pub fn unwinds() {
    if let Some(member) = member() {
        member.with(|state, _| state.scheduler.unwind());
    }
}

/// The last step of a thread, which is still checked.
#[inline(always)]
pub fn before_end() {
    if let Some(member) = member() {
        member.step(Operation::Write(member.seat().address()), 0);
        member.with(|state, thread| {
            state.tell(member.index(), |_| Deed::Ends);
            (state.scheduler.run).touch(member.seat().handle as usize, Use::End);
            if let Some(closure) = state.closure() {
                thread.release(&mut closure.past);
            }
        });
    }
}

/// Passes the turn on, from a thread that is no longer checked.
pub fn end() {
    if let Some(member) = Member::own() {
        leave(member);
    }
    if !pool::is_riding() {
        outsiders::set_insider(false);
    }
}

fn leave(member: Member) {
    let (index, seat) = (member.index(), member.seat());
    let leave = |state: &mut State| {
        state.scheduler.end(index);
        state.scheduler.wake(seat.address(), u32::MAX, usize::MAX);
        state.places.remove(&index);
        state.ended.insert(seat.handle);
        match state.dispatcher.has_turn(index) {
            true => Handover::next(state),
            false => Handover::Nothing,
        }
    };
    member.aside(|| pass_turn(member.world(), leave));
    // SAFETY: the thread ends, and that was its last use of a member.
    with_runtime(|inside| unsafe { Member::withdraw(inside) });
}

/// Joins a thread. `limit` is `None` for a call that only tries.
#[inline(always)]
pub fn join(
    handle: pthread_t,
    result: Given<usize>,
    limit: Option<Limit>,
    pc: usize,
) -> Option<c_int> {
    join_as(member()?, handle, result, limit, pc)
}

#[cold]
fn join_as(
    member: Member,
    handle: pthread_t,
    result: Given<usize>,
    limit: Option<Limit>,
    pc: usize,
) -> Option<c_int> {
    let target = |state: &State| Some(find(state, handle)?.1.address());
    let object = member.with(|state, _| target(state))?;
    if object == Some(member.seat().address()) {
        return None;
    }
    // It makes no difference when a thread begins to wait for another's end.
    if !matches!(limit, Some(Limit::None)) {
        member.step(object.map_or(Operation::Any, Operation::Write), pc)?;
        test_cancel();
    } else if object.is_none() {
        member.step_as(Operation::Local, pc)?;
        test_cancel();
    }
    if let Some(object) = object {
        let deadline = limit.unwrap_or(Limit::None).deadline(member)?;
        let wait = Wait::on(Cause::Join, object, deadline);
        let is_alive = |state: &mut State| target(state) == Some(object);
        if limit.is_none() && member.with(|state, _| is_alive(state))? {
            return Some(libc::EBUSY);
        }
        while let Some(woken) = member.wait_if(wait, pc, is_alive)? {
            test_cancel();
            if woken != Woken::Normally {
                return Some(libc::ETIMEDOUT);
            }
        }
    } else if !member.with(|state, _| state.ended.contains(&handle))? {
        return None;
    }
    member.with(|state, _| {
        state.scheduler.run.touch(handle as usize, Use::Follow);
        state.closure().map(|closure| closure.deaths.join(handle))
    });
    if let Some(value) = pool::collect(handle) {
        result.set(value);
        return Some(0);
    }
    // It has ended for us, and will for the kernel in a moment.
    let join = next!(pthread_join as fn(pthread_t, Given<usize>) -> c_int);
    Some(member.aside(|| join(handle, result)))
}

/// Lets `real` ask a thread to end. If that waits, it wakes to look whether it is cancelled.
pub fn cancel(handle: pthread_t, pc: usize, real: impl FnOnce() -> c_int) -> c_int {
    pool::scatter();
    let member = step(Operation::Any, pc);
    let status = real();
    let rouse = |state: &mut State| {
        let (target, _) = find(state, handle)?;
        Some(state.scheduler.rouse(target))
    };
    member.and_then(|member| member.with(|state, _| rouse(state)));
    status
}

//! How threads enter a world and leave it.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use libc::pthread_t;
use racewatch_events::{Cause, ThreadNumber};
use racewatch_sched::{Operation, ThreadIndex, Woken};

use super::member::{Member, Membership, Seat, Turn};
use super::sync::{on, test_cancel};
use super::world::{State, World};
use super::{Limit, is_on, member};
use crate::findings;
use crate::runtime::context::with_runtime;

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

/// The step before a thread is spawned.
#[inline(always)]
pub fn before_spawn(pc: usize) {
    if let Some(member) = member() {
        member.step(Operation::Spawn, pc);
    }
}

/// Gives the thread that has just been spawned a place in its parent's world. The parent is busy.
#[inline(always)]
pub fn admit(number: ThreadNumber, handle: pthread_t) -> Ticket {
    #[cold]
    fn admit(number: ThreadNumber, handle: pthread_t) -> Option<Box<Membership>> {
        let parent = Member::even_if_busy();
        let world = match FOUNDING.get() {
            // SAFETY: `found` has borrowed it.
            Some(world) => Arc::clone(unsafe { &*world }),
            None => Arc::clone(&parent?.membership().world),
        };
        let seat = Seat::new(number);
        seat.handle.store(handle as usize, SeqCst);
        let mut state = Some(world.lock()).filter(|state| !state.is_over)?;
        let index = state.add(&seat);
        match parent.filter(|_| index != 0) {
            Some(parent) => parent.aside(|| state.tell_spawn(parent.index(), number)),
            None => state.start_first(),
        }
        // By now the program has its own handlers, such as std's for stack overflows.
        if index == 1 && state.story.is_some() && state.closure().is_none() {
            findings::watch_crashes();
        }
        drop(state);
        Some(Box::new(Membership { world, seat, index }))
    }
    Ticket(is_on().then(|| admit(number, handle)).flatten())
}

impl State {
    /// Gives the first thread its turn.
    pub fn start_first(&mut self) {
        self.scheduler.choose();
        self.current = Some(0);
        self.place(0).seat.give(Turn::Now);
    }

    fn find(&self, handle: pthread_t) -> Option<(ThreadIndex, &Seat)> {
        let mut seats = self.places.iter().map(|(&index, one)| (index, &*one.seat));
        seats.find(|(_, seat)| seat.handle.load(SeqCst) == handle as usize)
    }
}

impl Ticket {
    /// Waits for the calling thread's first turn.
    pub fn redeem(self) {
        if let Some(membership) = self.0 {
            let member = Member::enrol(membership);
            member.await_turn();
            member.begin();
        }
    }
}

/// The last step of a thread, which is still checked.
#[inline(always)]
pub fn before_end() {
    if let Some(member) = member() {
        member.step(Operation::Write(member.seat().address()), 0);
        member.with(|state, thread| {
            state.tell_end(member.index());
            if let Some(closure) = state.closure() {
                thread.release(&mut closure.past);
            }
        });
    }
}

/// Passes the turn on, from a thread that is no longer checked.
pub fn end() {
    let Some(member) = Member::own() else { return };
    member.aside(|| {
        member.drive(|state| {
            let index = member.index();
            state.scheduler.end(index);
            (state.scheduler).wake(member.seat().address(), u32::MAX, usize::MAX);
            state.places.remove(&index);
            (state.ended).insert(member.seat().handle.load(SeqCst) as pthread_t);
            (state.current == Some(index)).then(|| state.dispatch(None))
        })
    });
    with_runtime(|_| Member::withdraw());
}

/// Joins a thread. `limit` is `None` for a call that only tries.
#[inline(always)]
pub fn join(handle: pthread_t, result: usize, limit: Option<Limit>, pc: usize) -> Option<c_int> {
    join_as(member()?, handle, result, limit, pc)
}

#[cold]
fn join_as(
    member: Member,
    handle: pthread_t,
    result: usize,
    limit: Option<Limit>,
    pc: usize,
) -> Option<c_int> {
    let target = |state: &State| Some(state.find(handle)?.1.address());
    let object = member.with(|state, _| target(state))?;
    if object == Some(member.seat().address()) {
        return None;
    }
    // It makes no difference when a thread begins to wait for another's end.
    if object.is_none() || !matches!(limit, Some(Limit::None)) {
        member.step(object.map_or(Operation::Any, Operation::Write), pc)?;
        test_cancel();
    }
    if let Some(object) = object {
        let wait = on(object, limit.unwrap_or(Limit::None).deadline(member)?);
        let is_alive = |state: &mut State| target(state) == Some(object);
        if limit.is_none() && member.with(|state, _| is_alive(state))? {
            return Some(libc::EBUSY);
        }
        while let Some(woken) = member.wait_if((Cause::Join, wait), pc, is_alive)? {
            test_cancel();
            if woken != Woken::Normally {
                return Some(libc::ETIMEDOUT);
            }
        }
    } else if !member.with(|state, _| state.ended.contains(&handle))? {
        return None;
    }
    // It has ended for us, and will for the kernel in a moment.
    type Join = unsafe extern "C" fn(pthread_t, usize) -> c_int;
    // SAFETY: the signature is libc's, and the program vouches for the arguments.
    Some(member.aside(|| unsafe {
        std::mem::transmute::<*mut std::ffi::c_void, Join>(next!(pthread_join).get())(
            handle, result,
        )
    }))
}

intercept! {
    fn pthread_cancel(handle: pthread_t) -> c_int = |real, pc| {
        let member = member().filter(|member| member.step(Operation::Any, pc).is_some());
        let status = real(handle);
        // It then looks whether it is cancelled.
        let rouse = |state: &mut State| {
            if let Some((target, _)) = state.find(handle) {
                state.scheduler.rouse(target);
            }
        };
        member.and_then(|member| member.with(|state, _| rouse(state)));
        status
    };
}

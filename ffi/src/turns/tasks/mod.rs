//! Async tasks under a search. They take no turns of their own: the thread that polls one takes its
//! steps, and `racewatch_sched::Tasks` says whether it polls the task that its executor offers.
//!
//! This file is the calling thread's side. [`layer`] says what a thread is in the middle of, and
//! [`roster`] what a world knows of its tasks. [`budget`] lets a task yield where it need not wait.

mod budget;
mod layer;
pub mod reactor;
mod roster;

use std::cell::Cell;

use racewatch_abi::tasks::{
    CAN_WAIT, Combinator, Executor, HAS_BUDGET, IS_BARE, RUNS_TASKS, SPENDS_BUDGET,
};
use racewatch_events::{Stack, Task, TaskName};
use racewatch_report::search::{Deed, TaskDeed};
use racewatch_sched::journal::Note;
use racewatch_sched::{Offer, ThreadIndex, root_of};

use super::member::member;
use super::state::State;
use super::story::stack_of_step;
use crate::runtime::context::{Thread, with_runtime};
use crate::runtime::marks;
use crate::sys::given::Given;
use crate::sys::waker::{Context, Waker};
use layer::Layer;
pub(super) use layer::Layers;
pub(super) use roster::Roster;

thread_local! {
    /// The thread is in a function that spawns a task, and that task has not been seen.
    static EXPECTS_TASK: Cell<bool> = const { Cell::new(false) };
}

/// What has begun: the mark that the call stack is to get, and how many layers the thread had before.
pub struct Begun {
    pub mark: Option<usize>,
    pub layers: Option<usize>,
}

/// What becomes of an `async` body.
pub enum Resumed {
    Postponed,
    AsRoot(Begun),
}

/// Works on the calling member's world. A schedule of format 1 knows of no tasks.
#[inline(always)]
fn with<R>(work: impl FnOnce(&mut State, ThreadIndex, &mut Thread) -> Option<R>) -> Option<R> {
    let member = member()?;
    member.with(|state, own| match state.token.rules.is_of_format_1 {
        true => None,
        false => work(state, member.index(), own),
    })?
}

/// Gives the new task's name.
pub fn spawn(address: usize, executor: Executor, pc: usize) -> Option<TaskName> {
    with(|state, thread, _| {
        EXPECTS_TASK.set(false);
        state.spawn_task(thread, address, executor, pc)
    })
}

pub fn expect(begins: bool) {
    if member().is_some() && EXPECTS_TASK.replace(begins) && !begins {
        with(|state, _, _| {
            state.note(&Note::TasksInOrder);
            Some(())
        });
    }
}

pub fn enter(address: usize) -> Option<usize> {
    with(|state, thread, _| {
        let layer = state
            .tasks
            .at(address)
            .map_or(Layer::Worker, Layer::Entered);
        Some(state.place(thread).layers.push(layer))
    })
}

/// Returns whether the task that the thread has entered is postponed.
pub fn offer(context: Given<Context>) -> bool {
    let waker = member().and_then(|_| Waker::of(context));
    let is_postponed = with(|state, thread, _| {
        let layers = &state.places[&thread].layers;
        let &Layer::Entered(task) = layers.top()? else {
            return None;
        };
        let record = state.tasks.record(task)?;
        let can_wait = match record.executor {
            Executor::Blocking | Executor::Worker | Executor::Searching => None,
            // One who asks for a single tick may count on it.
            Executor::Shared => Some(layers.is_hosted()),
            Executor::Unknown => Some(false),
            _ => Some(waker.is_some_and(|waker| waker.data == record.address)),
        };
        let has_budget = record.has_budget();
        if can_wait == Some(false) {
            state.note(&Note::TasksInOrder);
        }
        let may_host = false;
        let offer = Offer {
            task,
            thread,
            may_host,
        };
        let is_postponed = can_wait == Some(true) && state.postpones(offer);
        (!is_postponed).then(|| state.begin_poll(thread, task, has_budget));
        Some(is_postponed)
    }) == Some(true);
    if let Some(waker) = waker.filter(|_| is_postponed) {
        waker.wake_by_ref();
    }
    is_postponed
}

pub fn end(address: usize) {
    with(|state, thread, _| state.end_task(thread, address));
}

pub fn wake(data: usize) {
    with(|state, thread, _| state.wake_task(thread, data));
}

/// The task that is being polled is ready again, though its executor holds the wake-up back.
pub fn give_way() {
    with(|state, thread, _| {
        let task = state.places[&thread].layers.polled()?;
        Some(state.scheduler.tasks.wake(task))
    });
}

/// Limits the thread's later loads as a `SeqCst` fence does.
pub fn barrier() {
    with(|state, _, own| {
        state.barrier(own);
        Some(())
    });
}

pub fn block_on(flags: u32) -> Option<usize> {
    let [is_bare, runs_tasks, has_budget] =
        [IS_BARE, RUNS_TASKS, HAS_BUDGET].map(|it| flags & it != 0);
    with(|state, thread, _| {
        let layers = &state.places[&thread].layers;
        let polled = layers.polled();
        let is_of = |task| state.tasks.record(task).map(|it| it.executor);
        // Any other is a part of the `block_on` or of the task that it is in.
        let is_own = match runs_tasks {
            true => layers.is_in_root(thread),
            false => layers.is_free() || polled.and_then(is_of) == Some(Executor::Blocking),
        };
        let layer = Layer::Driver {
            is_bare,
            runs_tasks,
            has_budget,
        };
        is_own.then(|| state.place(thread).layers.push(layer))
    })
}

/// An `async` body is about to be polled. Gives nothing if that makes no difference.
#[inline(always)]
pub fn resume(context: Given<Context>, flags: u32, pc: usize) -> Option<Resumed> {
    member().and_then(|_| resume_as_member(context, flags, pc))
}

#[cold]
fn resume_as_member(context: Given<Context>, flags: u32, pc: usize) -> Option<Resumed> {
    let (waker, can_wait) = (Waker::of(context), flags & CAN_WAIT != 0);
    let spender = waker.filter(|_| can_wait && flags & SPENDS_BUDGET != 0);
    let is_spent = |waker: &Waker| {
        with(|state, thread, _| state.spend_budget(thread, waker.data, pc)).is_some()
    };
    if let Some(waker) = spender.filter(is_spent) {
        waker.wake_by_ref();
        return Some(Resumed::Postponed);
    }
    let (layers, is_main) = with(|state, thread, _| {
        let (task, layers) = (root_of(thread), &state.places[&thread].layers);
        let spawned = waker.and_then(|waker| state.tasks.at(waker.data));
        // Its executor has got at it by a way that we do not know.
        if spawned.is_some() && layers.polled().is_none() {
            state.note(&Note::TasksInOrder);
            return None;
        }
        let &Layer::Driver {
            is_bare,
            runs_tasks,
            has_budget,
        } = layers.top()?
        else {
            return None;
        };
        state.add_root(thread, waker.map_or(0, |waker| waker.data));
        let may_host = !runs_tasks;
        let offer = Offer {
            task,
            thread,
            may_host,
        };
        let is_postponed = is_bare && can_wait && waker.is_some() && state.postpones(offer);
        let layers = (!is_postponed).then(|| state.begin_poll(thread, task, has_budget && is_bare));
        Some((layers, state.scheduler.is_given(thread)))
    })?;
    if layers.is_none() {
        waker?.wake_by_ref();
        return Some(Resumed::Postponed);
    }
    let (name, spawned) = (TaskName::Main, Stack::default());
    let mark =
        is_main.then(|| with_runtime(|inside| marks::intern(inside, Task { name, spawned }))?);
    let mark = mark.flatten();
    Some(Resumed::AsRoot(Begun { mark, layers }))
}

#[cold]
pub fn combine(kind: Combinator, begins: bool) {
    with(|state, thread, _| {
        state
            .place(thread)
            .layers
            .poll()?
            .budget
            .as_mut()?
            .combine(kind, begins);
        Some(())
    });
}

/// An `async` body is pending at `pc`.
#[inline(always)]
pub fn pend(pc: usize) {
    with(|state, thread, own| (state.place(thread).layers).pend(|| stack_of_step(own, pc)));
}

/// Takes the thread's layers down to `count`.
#[cold]
pub fn leave(count: usize) {
    with(|state, thread, _| {
        while let Some(layer) = state.place(thread).layers.pop_to(count) {
            state.leave_layer(thread, layer);
        }
        Some(())
    });
}

/// Chooses the number that a `select!` draws.
pub fn branch(count: usize, is_first: bool, pc: usize) -> Option<usize> {
    with(|state, thread, _| {
        let task = state.places[&thread].layers.polled();
        let (number, is_chosen) =
            (count > 1).then(|| state.scheduler.branch(task, thread, count))?;
        if is_chosen {
            let deed = TaskDeed::Selects(is_first.then_some(number + 1));
            state.tell_own(thread, pc, Deed::Task(deed));
        }
        Some(number)
    })
}

/// A seed that the token decides.
pub fn seed() -> Option<u64> {
    with(|state, _, _| Some(state.draw() | 1))
}

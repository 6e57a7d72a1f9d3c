//! Async tasks. `racewatch_abi::tasks` describes the entry points.

use racewatch_abi::tasks::{Combinator, Executor, POSTPONED};

use super::entry;
use crate::runtime::context::{self, with_thread_inside};
use crate::runtime::marks;
use crate::sys::given::Given;
use crate::sys::symbol::Caller;
use crate::sys::waker::Context;
use crate::turns;
use crate::turns::tasks::{self, Begun, Resumed};

/// A token has two halves, each 0 or one more than what to go back to: the depth of the call stack, and
/// above it the number of the thread's layers in a search.
fn token(Begun { mark, layers }: Begun) -> u64 {
    let depth = mark.map_or(0, |mark| entry::enter(mark) + 1);
    (layers.map_or(0, |layers| layers + 1) << 32 | depth) as u64
}

fn leave(token: u64) {
    if let Some(layers) = (token as usize >> 32).checked_sub(1) {
        tasks::leave(layers);
    }
    if let Some(depth) = (token as u32 as usize).checked_sub(1) {
        context::current().state.depth.set(depth);
    }
}

export!("globl", "__racewatch_task_spawn", spawn);
extern "C" fn spawn(task: usize, executor: u32, caller: Caller) {
    let executor = Executor::ALL[executor as usize];
    let name = tasks::spawn(task, executor, caller.pc());
    with_thread_inside(|thread, inside| match executor {
        Executor::Worker => marks::remove(inside, task),
        _ => {
            let name = name.unwrap_or_else(marks::next_name);
            marks::add(inside, thread, task, name, caller.pc());
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_enter(task: usize) -> u64 {
    let mark = with_thread_inside(|_, inside| marks::of(inside, task)).flatten();
    let layers = tasks::enter(task);
    token(Begun { mark, layers })
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_offer(context: Given<Context>) -> u64 {
    match tasks::offer(context) {
        true => POSTPONED,
        false => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_end(task: usize) {
    tasks::end(task);
    with_thread_inside(|_, inside| marks::remove(inside, task));
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_wake(data: usize) {
    tasks::wake(data);
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_yield() {
    tasks::give_way();
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_barrier() {
    tasks::barrier();
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_react(begins: u32) {
    tasks::reactor::set_inside(begins != 0);
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_block_on(flags: u32) -> u64 {
    let layers = tasks::block_on(flags);
    token(Begun { mark: None, layers })
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_combine(kind: u32, begins: u32) {
    if turns::is_on() {
        tasks::combine(Combinator::ALL[kind as usize], begins != 0);
    }
}

export!("globl", "__racewatch_task_resume", resume);
extern "C" fn resume(context: Given<Context>, flags: u32, caller: Caller) -> u64 {
    match tasks::resume(context, flags, caller.pc()) {
        Some(Resumed::Postponed) => POSTPONED,
        Some(Resumed::AsRoot(begun)) => token(begun),
        None => 0,
    }
}

export!("globl", "__racewatch_task_await", pend);
extern "C" fn pend(token: u64, caller: Caller) {
    tasks::pend(caller.pc());
    leave(token);
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_leave(token: u64) {
    leave(token);
}

export!("globl", "__racewatch_task_branch", branch);
extern "C" fn branch(count: usize, drawn: usize, is_first: u32, caller: Caller) -> usize {
    tasks::branch(count, is_first != 0, caller.pc()).unwrap_or(drawn)
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_seed(drawn: u64) -> u64 {
    tasks::seed().unwrap_or(drawn)
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_task_expect(begins: u32) {
    tasks::expect(begins != 0);
}

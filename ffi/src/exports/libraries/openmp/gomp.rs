//! libgomp's regions, barriers and loops. Its `libgomp_g.h` has the signatures.

use std::cell::Cell;
use std::sync::Arc;

use super::super::rebind::{Call, WORDS};
use super::strand::{self, stack_pointer};
use super::task::{Handle, Task};
use super::team::Team;
use super::{spread, with_task};
use crate::runtime::context::{with_runtime, with_thread};

wrappers! {
    ENTRIES:
    only() [omp_get_num_threads];
    around(parallel) [
        GOMP_parallel GOMP_parallel_sections GOMP_parallel_loop_static GOMP_parallel_loop_dynamic
        GOMP_parallel_loop_guided GOMP_parallel_loop_runtime GOMP_parallel_loop_nonmonotonic_dynamic
        GOMP_parallel_loop_nonmonotonic_guided GOMP_parallel_loop_nonmonotonic_runtime
        GOMP_parallel_loop_maybe_nonmonotonic_runtime
    ];
    around(parallel_with_reductions) [GOMP_parallel_reductions];
    around(barrier) [GOMP_barrier GOMP_loop_end GOMP_sections_end GOMP_single_copy_end];
    around(barrier_unless_cancelled) [GOMP_barrier_cancel GOMP_loop_end_cancel GOMP_sections_end_cancel];
    around(end_reductions) [GOMP_workshare_task_reduction_unregister];
    around(start_copying) [GOMP_single_copy_start];
    around(start_doacross) [
        GOMP_loop_doacross_start GOMP_loop_doacross_static_start GOMP_loop_doacross_dynamic_start
        GOMP_loop_doacross_guided_start GOMP_loop_doacross_runtime_start
        GOMP_loop_ull_doacross_start GOMP_loop_ull_doacross_static_start
        GOMP_loop_ull_doacross_dynamic_start GOMP_loop_ull_doacross_guided_start
        GOMP_loop_ull_doacross_runtime_start
    ];
    around(post) [GOMP_doacross_post GOMP_doacross_ull_post];
    around(wait) [GOMP_doacross_wait GOMP_doacross_ull_wait];
    around(teams) [GOMP_teams_reg];
    around(next_team) [GOMP_teams4];
}

/// A function that gcc has made of a construct's body, and its data.
pub type Body = extern "C" fn(usize);

/// How many teams a league has, unless the program or its user chooses.
pub const TEAMS: usize = 2;

thread_local! {
    static CURRENT: Cell<Option<Handle>> = const { Cell::new(None) };
    /// The top of the frames of the innermost body.
    static TOP: Cell<usize> = const { Cell::new(0) };
    /// The pattern of the teams that `GOMP_teams4` goes through, and the one that it is at.
    static LEAGUE: Cell<Option<[Handle; 2]>> = const { Cell::new(None) };
}

pub fn current() -> Option<Handle> {
    CURRENT.get()
}

/// Outside all regions a thread is in a task that never ends.
pub fn current_or_first() -> Option<Handle> {
    CURRENT.set(current().or_else(|| with_thread(|_| Handle::new(Task::default()))));
    current()
}

pub fn body(address: usize) -> Body {
    // SAFETY: the program has passed it to libgomp as one.
    unsafe { std::mem::transmute::<usize, Body>(address) }
}

/// Runs `body` as `task`.
#[inline(never)]
pub fn run(task: Option<Handle>, body: Body, data: usize) {
    let top = stack_pointer();
    let outer = (CURRENT.replace(task), TOP.replace(top));
    task.inspect(|task| task.begin(top));
    body(data);
    task.inspect(|task| task.end());
    CURRENT.set(outer.0);
    TOP.set(outer.1);
}

/// Runs it as a task that ends with it.
pub fn run_once(task: Option<Handle>, body: Body, data: usize, last: impl FnOnce(Handle)) {
    run(task, body, data);
    if let Some(task) = task {
        last(task);
        // SAFETY: nobody else has had the handle.
        unsafe { task.free() };
    }
}

/// Takes the place of a region's data.
#[repr(C)]
struct Region<T> {
    /// libgomp finds the reductions in the first word.
    first: usize,
    body: Body,
    data: usize,
    shared: T,
}

/// Makes the call with `ours` for its body.
fn substitute<T>(
    mut call: Call,
    first: usize,
    shared: T,
    ours: extern "C" fn(&Region<T>),
) -> (usize, T) {
    let region = Region {
        first,
        body: body(call.words[0]),
        data: call.words[1],
        shared,
    };
    call.words[0] = ours as usize;
    call.words[1] = (&raw const region).expose_provenance();
    (call.forward(), region.shared)
}

fn parallel(call: Call) -> usize {
    fork(call, 0)
}

fn parallel_with_reductions(call: Call) -> usize {
    fork(call, call.pointer(1).read())
}

fn fork(call: Call, first: usize) -> usize {
    extern "C" fn take_part(region: &Region<Arc<Team>>) {
        let [number, size] = [
            &super::common::omp_get_thread_num::WRAPPER,
            &omp_get_num_threads::WRAPPER,
        ]
        .map(|it| it.call(&[]).unwrap_or(0) as u32 as usize);
        let team = || Arc::clone(&region.shared);
        let task = with_thread(|thread| Handle::new(Task::implicit(thread, team(), number, size)));
        run_once(task, region.body, region.data, |task| {
            task.with(Task::leave_team);
        });
    }
    spread::widen();
    let Some(team) = with_thread(Team::fork) else {
        return call.forward();
    };
    let (result, team) = substitute(call, first, team, take_part);
    with_thread(move |thread| team.join(thread));
    result
}

fn meet(call: Call, has_met: impl FnOnce(usize) -> bool) -> usize {
    with_task(Task::reach_barrier);
    let result = call.forward();
    if has_met(result) {
        with_task(Task::leave_barrier);
    }
    result
}

fn barrier(call: Call) -> usize {
    meet(call, |_| true)
}

fn barrier_unless_cancelled(call: Call) -> usize {
    meet(call, |is_cancelled| is_cancelled as u8 == 0)
}

fn end_reductions(call: Call) -> usize {
    meet(call, |_| call.words[0] as u8 == 0)
}

/// All threads wait in it but the one that gets no data, which meets them at the end.
fn start_copying(call: Call) -> usize {
    meet(call, |data| data != 0)
}

fn start_doacross(call: Call) -> usize {
    with_task(|task, _| task.dimensions = (call.words[0] as u32 as usize).min(WORDS));
    spread::ask_for_iterations(call)
}

fn post(call: Call) -> usize {
    with_task(|task, thread| {
        let iteration = call.pointer(0).slice(task.dimensions).to_vec();
        task.phase().iterations.lock().post(thread, iteration);
    });
    call.forward()
}

fn wait(call: Call) -> usize {
    let result = call.forward();
    with_task(|task, thread| {
        let iteration = &call.words[..task.dimensions];
        task.phase().iterations.lock().wait(thread, iteration);
    });
    result
}

// On the host, libgomp runs the teams of a league one after the other.

/// Returns the pattern of its teams.
fn begin_league(call: &Call) -> Option<Handle> {
    current_or_first()?.with(|task, thread| {
        let place = [call.pc, call.caller];
        task.begin_group();
        let mut pattern = task.create(thread, false, place);
        pattern.apart = strand::apart(thread, "OpenMP team", place);
        Handle::new(pattern)
    })
}

fn end_league(pattern: Handle) {
    with_task(Task::end_group);
    // SAFETY: all teams have ended.
    unsafe { pattern.free() };
}

fn one_like(pattern: Handle) -> Option<Handle> {
    with_runtime(|_| Handle::new(pattern.lock().sibling()))
}

fn teams(call: Call) -> usize {
    extern "C" fn run_team(region: &Region<Handle>) {
        run_once(one_like(region.shared), region.body, region.data, drop);
    }
    spread::widen();
    let Some(pattern) = begin_league(&call) else {
        return call.forward();
    };
    let (result, pattern) = substitute(call, 0, pattern, run_team);
    end_league(pattern);
    result
}

/// The body of a `target` region calls it before each team, and after the last.
fn next_team(mut call: Call) -> usize {
    let [_, most, _, is_first, ..] = call.words;
    if most as u32 == 0 && crate::sys::environment::variable("OMP_NUM_TEAMS").is_none() {
        call.words[..2].fill(TEAMS);
    }
    let pattern = match LEAGUE.take() {
        Some([pattern, team]) => {
            team.end();
            // SAFETY: nobody else has had the handle.
            unsafe { team.free() };
            Some(pattern)
        }
        None => (is_first as u8 != 0).then(|| begin_league(&call)).flatten(),
    };
    let has_more = call.forward();
    if let Some(pattern) = pattern {
        match (has_more as u8 != 0).then(|| one_like(pattern)).flatten() {
            Some(team) => {
                // All teams have their variables in the one frame of that body.
                team.begin(TOP.get());
                LEAGUE.set(Some([pattern, team]));
            }
            None => end_league(pattern),
        }
    }
    has_more
}

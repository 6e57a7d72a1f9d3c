//! Those of libomp's entries of which its tool interface tells too late, or too little. Its `kmp.h`
//! has the signatures.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use racewatch_abi::atomic::Order;
use racewatch_rt::Ignore;

use super::super::rebind::Call;
use super::common::{self, enter_ordered, leave_ordered, unseen};
use super::gomp::TEAMS;
use super::spread::{THREADS, ask_for_work, offer_single, widen};
use super::strand::bind;
use super::with_task;
use crate::runtime::context::{with_runtime, with_thread};
use crate::sys::environment::variable;
use crate::sys::given::Given;

wrappers! {
    ENTRIES:
    only() [kmp_set_defaults omp_get_max_teams omp_set_num_teams omp_get_teams_thread_limit omp_set_teams_thread_limit];
    ahead(widen) [__kmpc_fork_call __kmpc_fork_call_if __kmpc_serialized_parallel];
    ahead(widen_league) [__kmpc_fork_teams __kmpc_push_num_teams __kmpc_push_num_teams_51];
    around(offer_single) [__kmpc_single];
    around(ask_for_work) [
        __kmpc_dispatch_next_4 __kmpc_dispatch_next_4u __kmpc_dispatch_next_8 __kmpc_dispatch_next_8u
    ];
    around(enter_critical) [__kmpc_critical __kmpc_critical_with_hint];
    around(leave_critical) [__kmpc_end_critical];
    around(enter_ordered) [__kmpc_ordered];
    around(leave_ordered) [__kmpc_end_ordered];
    around(flush) [__kmpc_flush];
    around(reduce) [__kmpc_reduce __kmpc_reduce_nowait];
    around(allocate_task) [__kmpc_omp_task_alloc __kmpc_omp_target_task_alloc];
    around(launch) [__kmpc_omp_task __kmpc_omp_task_with_deps __kmpc_taskloop __kmpc_taskloop_5];
    // Each thread has its own copy of a reduction's variable.
    ahead(bind) [__kmpc_task_reduction_get_th_data];
    // The first thread to come sets up the copies of all.
    around(unseen) [__kmpc_taskred_modifier_init __kmpc_task_reduction_modifier_init];
    around(end_reductions) [__kmpc_task_reduction_modifier_fini];
}

const WORD: usize = size_of::<usize>();

thread_local! {
    /// The innermost call that creates tasks.
    static LAUNCH: Cell<Option<[usize; 2]>> = const { Cell::new(None) };
}

/// By itself libomp has one team, and gives all teams together no more threads than there are cores.
fn widen_league() {
    static IS_WIDE: AtomicBool = AtomicBool::new(false);
    widen();
    if IS_WIDE.swap(true, Relaxed) {
        return;
    }
    if variable("KMP_TEAMS_THREAD_LIMIT").is_none() {
        kmp_set_defaults::WRAPPER
            .call(&[c"KMP_TEAMS_THREAD_LIMIT=64".as_ptr().expose_provenance()]);
    }
    for (get, set, value) in [
        (
            &omp_get_max_teams::WRAPPER,
            &omp_set_num_teams::WRAPPER,
            TEAMS,
        ),
        (
            &omp_get_teams_thread_limit::WRAPPER,
            &omp_set_teams_thread_limit::WRAPPER,
            THREADS,
        ),
    ] {
        if get.call(&[]).is_some_and(|chosen| chosen as u32 == 0) {
            set.call(&[value]);
        }
    }
}

fn enter_critical(call: Call) -> usize {
    common::enter_critical(call, call.words[2])
}

fn leave_critical(call: Call) -> usize {
    common::leave_critical(call, call.words[2])
}

fn flush(call: Call) -> usize {
    with_thread(|thread| thread.fence(Order::SeqCst));
    call.forward()
}

/// Without the function that combines two results, each thread adds its own by atomics, as in a
/// small team. Otherwise one would do all that, after a barrier that OpenMP does not promise.
fn reduce(mut call: Call) -> usize {
    call.words[4..6].fill(0);
    call.forward()
}

/// The frames in which a task is created, or else those of the address that libomp gives.
pub fn place_of_task(site: usize) -> [usize; 2] {
    LAUNCH.get().unwrap_or([site; 2])
}

fn launch(call: Call) -> usize {
    let outer = LAUNCH.replace(Some([call.pc, call.caller]));
    let result = call.forward();
    LAUNCH.set(outer);
    result
}

type Routine = extern "C" fn(c_int, Given<Given<u8>>) -> c_int;

/// An untied task's routine lies just before its shared variables, which its first word leads to.
fn routine_of(task: Given<Given<u8>>) -> Given<Routine> {
    task.read().before(WORD)
}

/// An untied task runs in parts, and the thread that ends it need not be the one that ran the last.
extern "C" fn run_part(thread_number: c_int, task: Given<Given<u8>>) -> c_int {
    let start = with_task(|task, _| task.start().cloned()).flatten();
    let result = routine_of(task).read()(thread_number, task);
    with_thread(move |thread| start.inspect(|start| start.release(thread)).is_some());
    result
}

fn allocate_task(mut call: Call) -> usize {
    const TIED: usize = 1;
    let [_, _, flags, size, shared_size, routine, ..] = call.words;
    let is_untied = flags & TIED == 0 && routine != 0;
    if is_untied {
        let run = run_part as *const () as usize;
        call.words[3..6].copy_from_slice(&[size + 2 * WORD, shared_size.max(WORD), run]);
    }
    let task = Given::<Given<u8>>::in_register(call.forward());
    if is_untied {
        routine_of(task).cast().set(routine);
    }
    // It may be the memory of a loop's pattern, of whose end nothing tells.
    let end = (task.addr() + size).max(task.read().addr() + shared_size);
    with_runtime(|inside| inside.detector.forget(task.addr()..end));
    task.addr()
}

/// The last thread to come combines the copies of all.
fn end_reductions(call: Call) -> usize {
    with_task(|task, _| task.is_reducing = true);
    let result = call.forward();
    with_task(|task, thread| {
        task.is_reducing = false;
        thread.end_ignoring(Ignore::Accesses);
    });
    result
}

//! Those of libomp's entries of which its tool interface tells too late, or too little. Its `kmp.h`
//! has the signatures.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use racewatch_abi::atomic::Order;
use racewatch_rt::Ignore;

use super::super::allocator;
use super::super::rebind::Call;
use super::common::{self, enter_ordered, leave_ordered, unseen};
use super::gomp::TEAMS;
use super::spread::{THREADS, ask_for_work, offer_single, omp_get_num_procs, widen};
use super::strand::tie;
use super::{ompt, with_task};
use crate::findings;
use crate::runtime::context::{with_runtime, with_thread};
use crate::sys::environment::variable;
use crate::sys::given::Given;
use crate::sys::module;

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
    around(launch) [__kmpc_omp_task __kmpc_omp_task_with_deps];
    around(launch_plain_loop) [__kmpc_taskloop];
    around(launch_loop_with_modifier) [__kmpc_taskloop_5];
    around(allocate_first) [omp_alloc kmp_malloc kmp_aligned_malloc];
    around(allocate_second) [omp_aligned_alloc omp_realloc kmp_realloc __kmpc_alloc];
    around(allocate_third) [__kmpc_aligned_alloc];
    around(allocate_array) [omp_calloc kmp_calloc];
    around(allocate_aligned_array) [omp_aligned_calloc];
    // Each thread has its own copy of a reduction's variable, and of one that is `threadprivate`.
    ahead(tie) [__kmpc_task_reduction_get_th_data __kmpc_threadprivate_cached];
    // The first thread to come sets up the copies of all.
    around(unseen) [__kmpc_taskred_modifier_init __kmpc_task_reduction_modifier_init];
    around(end_reductions) [__kmpc_task_reduction_modifier_fini];
}

const WORD: usize = size_of::<usize>();

thread_local! {
    /// The innermost call that creates tasks.
    static LAUNCH: Cell<Option<[usize; 2]>> = const { Cell::new(None) };
}

/// Has reports name libomp if the program brings a tool of its own, or if libgomp has come first and
/// taken the wrappers that the two share.
pub fn check_model() {
    let [own, shared] = [&kmp_set_defaults::WRAPPER, &omp_get_num_procs::WRAPPER]
        .map(|wrapper| wrapper.real.load(Relaxed));
    if own != 0 {
        with_runtime(|_| {
            let is_first = module::at(own, |it| it.addresses().contains(&shared)) == Some(true);
            findings::note_model("libomp", is_first && ompt::is_on());
        });
    }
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

/// A thread has a pool of its own, which gives one block to the tasks that it runs in a row.
/// The size is the product of the arguments at `factors`.
fn allocate(call: Call, factors: Range<usize>) -> usize {
    let size = (call.words[factors].iter()).fold(1, |size, it| it.saturating_mul(size));
    let (pc, caller) = (call.pc, call.caller);
    allocator::Call { pc, caller }.made(call.forward(), size)
}

fn allocate_first(call: Call) -> usize {
    allocate(call, 0..1)
}

fn allocate_second(call: Call) -> usize {
    allocate(call, 1..2)
}

fn allocate_third(call: Call) -> usize {
    allocate(call, 2..3)
}

fn allocate_array(call: Call) -> usize {
    allocate(call, 0..2)
}

fn allocate_aligned_array(call: Call) -> usize {
    allocate(call, 1..3)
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

/// A `kmp_task_t`. Its first word leads to its shared variables, which come last.
type Descriptor = Given<Given<u8>>;
type Routine = extern "C" fn(c_int, Descriptor) -> c_int;

/// What we keep in a task, just before its shared variables. libomp copies it with the task.
#[derive(Clone, Copy)]
#[repr(C)]
struct Note {
    routine: Option<Routine>,
    /// Makes a loop's task from its pattern.
    copy: Option<extern "C" fn(Descriptor, Descriptor, c_int)>,
    shared_size: usize,
}

fn note(task: Descriptor) -> Given<Note> {
    task.read().before(size_of::<Note>())
}

/// A new task may have the memory of a loop's pattern, of whose end nothing tells.
fn forget(task: Descriptor) {
    let end = task.read().addr() + note(task).read().shared_size;
    with_runtime(|inside| inside.detector.forget(task.addr()..end));
}

/// An untied task runs in parts, and the thread that ends it need not be the one that ran the last.
extern "C" fn run_part(thread_number: c_int, task: Descriptor) -> c_int {
    let start = with_task(|task, _| task.start().cloned()).flatten();
    let result = (note(task).read().routine).map_or(0, |routine| routine(thread_number, task));
    with_thread(move |thread| start.iter().for_each(|start| start.release(thread)));
    result
}

fn allocate_task(mut call: Call) -> usize {
    const TIED: usize = 1;
    let [_, _, flags, size, shared_size, routine, ..] = call.words;
    let ours = if flags & TIED == 0 {
        run_part as *const () as usize
    } else {
        routine
    };
    // libomp rounds the size up to a word, and gives no address to variables without a size.
    call.words[3..6].copy_from_slice(&[size + size_of::<Note>(), shared_size.max(WORD), ours]);
    let task = Descriptor::in_register(call.forward());
    note(task).cast().set([routine, 0, shared_size]);
    forget(task);
    task.addr()
}

/// Its last argument makes a task from the pattern.
fn launch_loop(mut call: Call, last: usize) -> usize {
    extern "C" fn copy(task: Descriptor, pattern: Descriptor, is_last: c_int) {
        forget(task);
        (note(task).read().copy).inspect(|copy| copy(task, pattern, is_last));
    }
    let theirs = std::mem::replace(&mut call.words[last], copy as *const () as usize);
    note(call.pointer(2))
        .field(offset_of!(Note, copy))
        .set(theirs);
    launch(call)
}

fn launch_plain_loop(call: Call) -> usize {
    launch_loop(call, 10)
}

fn launch_loop_with_modifier(call: Call) -> usize {
    launch_loop(call, 11)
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

//! libomp's tool interface (OpenMP 5.2, chapter 19). The numbers are those of `omp-tools.h`.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::{Arc, OnceLock};

use racewatch_rt::Ignore;

use super::dependences::Dependence;
use super::kmp;
use super::task::{Handle, Task};
use super::team::Team;
use crate::runtime::context::{Thread, with_runtime, with_thread};
use crate::sys::given::Given;

const BEGIN: c_int = 1;

const TASKWAIT: c_int = 5;
const TASKGROUP: c_int = 6;
const REDUCTION: c_int = 7;
/// The barrier at a region's end. Before LLVM 19 it has no number of its own.
const LAST_BARRIER: c_int = 9;

const UNDEFERRED: c_int = 0x0800_0000;
const UNTIED: c_int = 0x1000_0000;
const FINAL: c_int = 0x2000_0000;

/// The words that libomp keeps for us. They start as zeros.
type TaskData = Given<Option<Handle>>;
type RegionData = Given<*const Team>;

type TaskInfo =
    extern "C" fn(c_int, Given, &mut TaskData, &mut Given<usize>, Given, Given) -> c_int;
type TaskMemory = extern "C" fn(&mut usize, &mut usize, c_int) -> c_int;

static INQUIRIES: OnceLock<(TaskInfo, TaskMemory)> = OnceLock::new();

/// The running task, and the top of its frames.
fn inquire() -> Option<(Handle, usize)> {
    let (mut data, mut frame) = (Given::NULL, Given::NULL);
    INQUIRIES.get()?.0(
        0,
        Given::NULL,
        &mut data,
        &mut frame,
        Given::NULL,
        Given::NULL,
    );
    Some((data.get()??, frame.get().unwrap_or(0)))
}

/// Whether libomp has taken us for its tool.
pub fn is_on() -> bool {
    INQUIRIES.get().is_some()
}

pub fn current() -> Option<Handle> {
    Some(inquire()?.0)
}

/// libomp has an allocator of its own for the private variables of tasks.
fn forget_variables() {
    let (mut start, mut size) = (0, 0);
    (INQUIRIES.get()).inspect(|it| _ = it.1(&mut start, &mut size, 0));
    with_runtime(|inside| inside.detector.forget(start..start + size));
}

#[repr(C)]
struct Tool {
    initialise: extern "C" fn(extern "C" fn(*const c_char) -> usize) -> c_int,
    finalise: extern "C" fn(),
    data: usize,
}

symbol!("weak", "__racewatch_libc_ompt_start_tool", ["jmp {0}"], sym start_tool);

/// libomp calls this if the program has it.
extern "C" fn start_tool() -> *mut Tool {
    extern "C" fn finalise() {}
    static mut TOOL: Tool = Tool {
        initialise,
        finalise,
        data: 0,
    };
    &raw mut TOOL
}

extern "C" fn initialise(look_up: extern "C" fn(*const c_char) -> usize) -> c_int {
    /// # Safety
    ///
    /// `F` is the type of the function `name`.
    unsafe fn find<F>(look_up: extern "C" fn(*const c_char) -> usize, name: &CStr) -> F {
        let address = look_up(name.as_ptr());
        assert!(address != 0, "the OpenMP library has no {name:?}");
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&address) }
    }
    // SAFETY: those are their types.
    let (set_callback, inquiries): (extern "C" fn(c_int, *const ()) -> c_int, _) = unsafe {
        let inquiries = (
            find(look_up, c"ompt_get_task_info"),
            find(look_up, c"ompt_get_task_memory"),
        );
        (find(look_up, c"ompt_set_callback"), inquiries)
    };
    INQUIRIES.get_or_init(|| inquiries);
    for (event, callback) in [
        (3, parallel_begin as *const ()),
        (5, task_create as _),
        (6, task_schedule as _),
        (7, implicit_task as _),
        (16, sync_region_wait as _),
        (18, dependences as _),
        (23, sync_region as _),
        (31, reduction as _),
    ] {
        set_callback(event, callback);
    }
    1
}

extern "C" fn parallel_begin(_: TaskData, _: Given, region: RegionData) {
    with_thread(|thread| region.set(Arc::into_raw(Team::fork(thread))));
}

fn team_of(region: RegionData) -> Option<*const Team> {
    region.get().filter(|team| !team.is_null())
}

/// Comes as a thread's part ends, which for the first is after all others. When libomp tells of the
/// region's own end, another region may have its data already.
fn join(task: &mut Task, thread: &mut Thread) {
    if task.place.number == 0 && task.team.progress.get().is_some() {
        task.team.join(thread);
        // SAFETY: `parallel_begin` has leaked this count, and a region has one first thread.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&task.team)) };
    }
}

extern "C" fn implicit_task(
    end: c_int,
    region: RegionData,
    data: TaskData,
    size: c_uint,
    number: c_uint,
) {
    if end == BEGIN {
        data.set(with_thread(|thread| {
            Handle::new(team_of(region).map_or_else(Task::default, |team| {
                // SAFETY: the region holds a count until all its threads have ended their parts.
                let team = unsafe {
                    Arc::increment_strong_count(team);
                    Arc::from_raw(team)
                };
                Task::implicit(thread, team, number as usize, size as usize)
            }))
        }));
    } else if let Some(task) = data.get().flatten() {
        data.set(None);
        task.with(join);
        // SAFETY: libomp tells no more of the task.
        unsafe { task.free() };
    }
}

extern "C" fn sync_region(kind: c_int, end: c_int, _: RegionData, data: TaskData) {
    data.get().flatten().map(|task| {
        task.with(|task, thread| match (kind, end == BEGIN) {
            (TASKGROUP, true) => task.begin_group(),
            (TASKWAIT, false) => task.have_waited_for_children(thread),
            (TASKGROUP | TASKWAIT | REDUCTION, _) => {}
            (LAST_BARRIER, true) => task.leave_team(thread),
            (LAST_BARRIER, false) => {}
            (_, true) => task.reach_barrier(thread),
            (_, false) => task.leave_barrier(thread),
        })
    });
}

/// A group's reductions are combined between the end of its wait and its own end.
extern "C" fn sync_region_wait(kind: c_int, end: c_int, _: RegionData, data: TaskData) {
    let task = data.get().flatten();
    task.filter(|_| kind == TASKGROUP && end != BEGIN)
        .map(|task| {
            task.with(|task, thread| {
                task.end_group(thread);
                if task.is_reducing {
                    thread.begin_ignoring(Ignore::Accesses);
                }
            })
        });
}

/// Where libomp combines results by itself, it does so in an order that it does not tell.
extern "C" fn reduction(_: c_int, end: c_int) {
    with_thread(|thread| match end {
        BEGIN => thread.begin_ignoring(Ignore::Accesses),
        _ => thread.end_ignoring(Ignore::Accesses),
    });
}

extern "C" fn task_create(
    parent: TaskData,
    _: Given,
    data: TaskData,
    flags: c_int,
    _: c_int,
    site: usize,
) {
    let create = |parent: &mut Task, thread: &mut _| {
        let is_deferrable = flags & (UNDEFERRED | UNTIED) == 0;
        let mut task = parent.create(thread, is_deferrable, kmp::place_of_task(site));
        task.is_final |= flags & FINAL != 0;
        task.is_untied = flags & UNTIED != 0;
        Handle::new(task)
    };
    data.set(parent.get().flatten().and_then(|it| it.with(create)));
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Item {
    /// An address, or one number of an iteration.
    variable: usize,
    kind: c_int,
}

extern "C" fn dependences(data: TaskData, items: Given<Item>, count: c_int) {
    const SOURCE: c_int = 5;
    const SINK: c_int = 6;
    let items = items.slice(count as usize);
    let Some((task, first)) = data.get().flatten().zip(items.first()) else {
        return;
    };
    if let SOURCE | SINK = first.kind {
        task.with(|task, thread| {
            let iteration = items.iter().map(|it| it.variable).collect();
            match first.kind {
                SOURCE => task.phase().iterations.lock().post(thread, iteration),
                _ => task.phase().iterations.lock().wait(thread, &iteration),
            }
        });
    } else if let Some(parent) = current() {
        with_runtime(|_| {
            // No two tasks are locked at once.
            let mut child = std::mem::take(&mut *task.lock());
            for item in items {
                let (address, kind) = match item.kind {
                    1 => (item.variable, Dependence::In),
                    4 => (item.variable, Dependence::Exclusive),
                    7 => (item.variable, Dependence::Set),
                    34 | 35 => (0, Dependence::Out),
                    _ => (item.variable, Dependence::Out),
                };
                parent.lock().depend(&mut child, address, kind);
            }
            *task.lock() = child;
        });
    }
}

extern "C" fn task_schedule(prior: TaskData, status: c_int, next: TaskData) {
    const COMPLETE: c_int = 1;
    const YIELD: c_int = 2;
    const LATE_FULFIL: c_int = 6;
    const SWITCH: c_int = 7;
    const WAIT_COMPLETE: c_int = 8;
    let task = prior.get().flatten();
    if let YIELD | SWITCH = status {
        // An untied task goes back to the queue, and `next` only goes on.
        task.map(|task| task.with(|task, thread| task.pause(thread)));
        let running =
            inquire().filter(|it| next.get().flatten().map(Handle::key) == Some(it.0.key()));
        if let Some((task, top)) = running {
            task.begin(top);
        }
        return;
    }
    let Some(task) = task else {
        return;
    };
    match status {
        WAIT_COMPLETE => {
            task.begin(0);
            task.end();
        }
        // An event is fulfilled, by any thread.
        _ if next.is_null() => drop(task.with(|task, thread| task.complete(thread))),
        _ => {
            task.end();
            forget_variables();
        }
    }
    // In a group that is cancelled all events have one status, so that none is known to be the last.
    if let COMPLETE | LATE_FULFIL | WAIT_COMPLETE = status {
        prior.set(None);
        // SAFETY: libomp tells no more of the task.
        unsafe { task.free() };
    }
}

//! libgomp's tasks and `target` regions.
//!
//! A task gets our function in place of its body, and a [`Header`] in front of its data.

use std::collections::BTreeMap;
use std::sync::Arc;

use racewatch_rt::SpinLock;

use super::super::rebind::Call;
use super::dependences::Dependence;
use super::gomp::{self, Body, body, current_or_first};
use super::strand::tie;
use super::task::{Handle, Task};
use super::{spread, with_task};
use crate::runtime::context::{Thread, with_runtime, with_thread};
use crate::sys::given::Given;

wrappers! {
    ENTRIES:
    only() [omp_get_num_devices];
    around(task) [GOMP_task];
    around(task_loop) [GOMP_taskloop GOMP_taskloop_ull];
    around(wait_for_children) [GOMP_taskwait];
    around(wait_for_dependences) [GOMP_taskwait_depend];
    around(pass_dependences_on) [GOMP_taskwait_depend_nowait];
    around(begin_group) [GOMP_taskgroup_start];
    around(end_group) [GOMP_taskgroup_end];
    // Each thread has its own copy of a reduction's variable.
    ahead(tie) [GOMP_task_reduction_remap];
    around(fulfil) [omp_fulfill_event omp_fulfill_event_];
    around(target) [GOMP_target_ext];
    around(move_data) [GOMP_target_update_ext GOMP_target_enter_exit_data];
}

// From gcc's `gomp-constants.h`.
const FINAL: usize = 1 << 1;
const DEPEND: usize = 1 << 3;
const IF: usize = 1 << 10;
const NO_GROUP: usize = 1 << 11;
const DETACH: usize = 1 << 13;
const TARGET_NOWAIT: usize = 1;
const MAP_BY_VALUE: u16 = 13;

const WORD: usize = size_of::<usize>();

/// What the events of `detach` complete.
static EVENTS: SpinLock<BTreeMap<usize, Arc<Task>>> = SpinLock::new(BTreeMap::new());

#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    /// libgomp takes these for the start of the data: a loop's bounds and reductions, or an event.
    first: [usize; 3],
    /// How many of them it sets.
    set: usize,
    body: Body,
    /// Copies the data, if that needs constructors.
    copy: Option<extern "C" fn(usize, usize)>,
    /// The program's data, and the header that we have given libgomp.
    original: Given<u8>,
    source: usize,
    /// Where the data lies behind the header.
    offset: usize,
    size: usize,
    subject: Subject,
}

#[derive(Clone, Copy)]
enum Subject {
    Task(Handle),
    /// Each of a loop's tasks is one like this, which outlives them.
    Pattern(*const Task),
}

fn set_first(header: &Header, data: Given<u8>) {
    let words = header.first.into_iter().zip(data.cast().each(header.set));
    words.for_each(|(word, place)| place.set(word));
}

extern "C" fn copy(to: Given<Header>, from: Given<Header>) {
    let header = from.read();
    to.set(header);
    if let Subject::Task(_) = header.subject {
        set_first(&header, header.original);
    }
    (header.copy).inspect(|copy| copy(to.addr() + header.offset, header.original.addr()));
    with_thread(|thread| {
        let start = match header.subject {
            Subject::Task(task) => task.lock().start().cloned(),
            // SAFETY: the pattern's promise.
            Subject::Pattern(pattern) => unsafe { &*pattern }.start().cloned(),
        };
        start.inspect(|start| start.release(thread));
    });
}

extern "C" fn run(place: Given<Header>) {
    let header = place.read();
    // libgomp copies nothing for a task that it runs at once, if it can help it.
    let is_copy = place.addr() != header.source;
    let data = match is_copy {
        true => place.field(header.offset),
        false => header.original,
    };
    set_first(&header, data);
    let task = with_runtime(|_| match header.subject {
        Subject::Task(task) => {
            if header.set == 1 {
                rename_event(task.key(), header.first[0]);
            }
            task
        }
        // SAFETY: the pattern's promise.
        Subject::Pattern(pattern) => Handle::new(unsafe { &*pattern }.sibling()),
    });
    // The next task may have its data at the same place in the creator's stack.
    let forget = || with_runtime(|it| it.detector.forget(data.addr()..data.addr() + header.size));
    let is_apart = task.and_then(|task| task.with(|task, _| task.apart.is_some())) == Some(true);
    gomp::run_once(task, header.body, data.addr(), |_| {
        is_apart.then(forget);
    });
}

/// Makes the call of `GOMP_task` or `GOMP_taskloop`, whose first five arguments are alike.
fn launch(mut call: Call, subject: Subject, set: usize, make: impl FnOnce(Call) -> usize) -> usize {
    let [function, _, copier, size, alignment, ..] = call.words;
    let (original, offset) = (call.pointer::<u8>(1), size_of::<Header>());
    let offset = offset.next_multiple_of(alignment.max(1));
    let source = with_runtime(|_| {
        let mut source = vec![0_usize; (offset + size).div_ceil(WORD)];
        let place = Given::of(&mut source[0]).cast::<Header>();
        let word = |at| (original.cast().each(size / WORD).nth(at)).map_or(0, Given::read);
        place.set(Header {
            // With constructors the program's data is another structure, but it starts alike.
            first: std::array::from_fn(word),
            set,
            body: body(function),
            // SAFETY: the program has passed it to libgomp as such a function, or null.
            copy: unsafe {
                std::mem::transmute::<usize, Option<extern "C" fn(usize, usize)>>(copier)
            },
            original,
            source: place.addr(),
            offset,
            size,
            subject,
        });
        if copier == 0 && size > 0 {
            // SAFETY: the data has that size, and so has the room behind the header.
            unsafe { std::ptr::copy(original.raw(), place.field(offset).raw(), size) };
        }
        source
    });
    if let Some(source) = &source {
        let copier = if copier == 0 {
            0
        } else {
            copy as *const () as usize
        };
        let (run, start) = (
            run as *const () as usize,
            source.as_ptr().expose_provenance(),
        );
        call.words[..5].copy_from_slice(&[run, start, copier, offset + size, alignment.max(WORD)]);
    }
    let result = make(call);
    with_runtime(move |_| drop(source));
    result
}

/// Reads the list of a `depend` clause, in either of its forms.
fn each_dependence(list: Given<usize>, mut visit: impl FnMut(usize, Dependence)) {
    use Dependence::{Exclusive, In, Out, Set};
    let word = |at| list.at(at).read();
    let (first, count, [outs, exclusives, ins]) = match list.get() {
        None => return,
        Some(0) if word(1) == 0 => return,
        Some(0) => (5, word(1), [2, 3, 4].map(word)),
        Some(count) => (2, count, [word(1), 0, count - word(1)]),
    };
    for (at, item) in (0..count).map(|at| (at, word(first + at))) {
        match at {
            _ if at < outs => visit(item, Out),
            _ if at < outs + exclusives => visit(item, Exclusive),
            _ if at < outs + exclusives + ins => visit(item, In),
            // A `depobj`.
            _ => match Given::<[usize; 2]>::in_register(item).read() {
                [address, 1] => visit(address, In),
                [address, 4] => visit(address, Exclusive),
                [address, 5] => visit(address, Set),
                [address, _] => visit(address, Out),
            },
        }
    }
}

fn create<R>(
    call: &Call,
    is_deferrable: bool,
    dependences: Given<usize>,
    finish: impl FnOnce(Task, &mut Thread) -> R,
) -> Option<R> {
    current_or_first()?.with(|parent, thread| {
        let mut task = parent.create(thread, is_deferrable, [call.pc, call.caller]);
        each_dependence(dependences, |at, kind| parent.depend(&mut task, at, kind));
        finish(task, thread)
    })
}

fn task(call: Call) -> usize {
    launch_task(call, |call| call.forward())
}

fn launch_task(call: Call, make: impl FnOnce(Call) -> usize) -> usize {
    let (is_deferrable, flags) = (call.words[5] as u8 != 0, call.words[6]);
    let dependences = Given::in_register(if flags & DEPEND != 0 {
        call.words[7]
    } else {
        0
    });
    let is_detached = flags & DETACH != 0;
    let created = create(&call, is_deferrable, dependences, |mut task, _| {
        let is_awaited = !is_deferrable || task.is_final || task.team.progress.get().is_none();
        task.is_final |= flags & FINAL != 0;
        let end = (is_detached && is_awaited).then(|| task.add_end());
        let event = is_detached.then(|| Arc::new(task.sibling()));
        let handle = Handle::new(task);
        event.map(|event| EVENTS.lock().insert(handle.key(), event));
        (handle, end)
    });
    let Some((task, end)) = created else {
        return make(call);
    };
    let key = task.key();
    let result = launch(call, Subject::Task(task), is_detached.into(), make);
    if is_detached {
        with_thread(move |thread| {
            rename_event(key, call.pointer(9).read());
            end.inspect(|end| end.acquire(thread));
        });
    }
    result
}

/// An event goes by its task until the task or its creator learns the name that libgomp has given it.
fn rename_event(key: usize, event: usize) {
    let mut events = EVENTS.lock();
    events.remove(&key).map(|task| events.insert(event, task));
}

fn fulfil(call: Call) -> usize {
    with_thread(|thread| {
        let task = EVENTS.lock().remove(&call.words[0]);
        task.inspect(|task| task.complete(thread));
    });
    call.forward()
}

fn task_loop(call: Call) -> usize {
    let flags = call.words[5];
    let has_group = flags & NO_GROUP == 0;
    current_or_first().map(|task| task.with(|task, _| has_group.then(|| task.begin_group())));
    let pattern = create(&call, flags & IF != 0, Given::NULL, |mut task, _| {
        task.is_final |= flags & FINAL != 0;
        Arc::new(task)
    });
    let Some(pattern) = pattern else {
        return call.forward();
    };
    let subject = Subject::Pattern(Arc::as_ptr(&pattern));
    let result = launch(call, subject, 2, |call| call.forward());
    with_task(move |task, thread| match has_group {
        true => task.end_group(thread),
        // Outside a team the tasks have run already.
        false if task.team.progress.get().is_none() => drop(pattern),
        false => task.phase().patterns.lock().push(pattern),
    });
    result
}

fn wait_for_children(call: Call) -> usize {
    let result = call.forward();
    with_task(Task::have_waited_for_children);
    result
}

extern "C" fn nothing(_: usize) {}

fn wait_for_dependences(call: Call) -> usize {
    let task = create(&call, false, call.pointer(0), |task, _| Handle::new(task));
    let result = call.forward();
    gomp::run_once(task, nothing, 0, drop);
    result
}

/// Creates the task without a body that a construct stands for.
fn launch_nothing(mut call: Call, is_deferrable: bool, dependences: usize) -> usize {
    let nothing = nothing as *const () as usize;
    let words = [
        nothing,
        0,
        0,
        0,
        1,
        is_deferrable.into(),
        DEPEND,
        dependences,
        0,
    ];
    call.words[..words.len()].copy_from_slice(&words);
    launch_task(call, |call| {
        GOMP_task::WRAPPER.call(&call.words).unwrap_or(0)
    })
}

fn pass_dependences_on(call: Call) -> usize {
    launch_nothing(call, true, call.words[0])
}

fn begin_group(call: Call) -> usize {
    current_or_first().map(|task| task.with(|task, _| task.begin_group()));
    call.forward()
}

fn end_group(call: Call) -> usize {
    let result = call.forward();
    with_task(Task::end_group);
    result
}

fn has_device() -> bool {
    omp_get_num_devices::WRAPPER.call(&[]).unwrap_or(0) as u32 != 0
}

/// Without a device there is nothing to move.
fn move_data(call: Call) -> usize {
    let [_, _, _, _, _, flags, dependences, ..] = call.words;
    match dependences == 0 || has_device() {
        true => call.forward(),
        false => launch_nothing(call, flags & TARGET_NOWAIT != 0, dependences),
    }
}

/// Our own two words come before the region's variables, and are passed by value.
fn target(mut call: Call) -> usize {
    extern "C" fn run_target(variables: Given<usize>) {
        let (body, task) = (body(variables.read()), variables.field(WORD).read());
        spread::widen_again();
        gomp::run_once(Some(task), body, variables.addr() + 2 * WORD, drop);
    }
    // A device knows its code by the address of the host's.
    if has_device() {
        return call.forward();
    }
    let [_, function, count, _, _, _, flags, ..] = call.words;
    let is_deferrable = flags & TARGET_NOWAIT != 0;
    let maps = create(&call, is_deferrable, call.pointer(7), |mut task, _| {
        task.isolate();
        let ours = [function, Handle::new(task).key()];
        (
            [&ours, call.pointer(3).slice(count)].concat(),
            [&[0_usize; 2], call.pointer(4).slice(count)].concat(),
            [&[MAP_BY_VALUE; 2], call.pointer(5).slice(count)].concat(),
        )
    });
    if let Some((variables, sizes, kinds)) = &maps {
        let start = variables.as_ptr().expose_provenance();
        with_runtime(|it| it.detector.forget(start..start + size_of_val(&**variables)));
        let (sizes, kinds) = (sizes.as_ptr() as usize, kinds.as_ptr() as usize);
        let run = run_target as *const () as usize;
        call.words[1..6].copy_from_slice(&[run, count + 2, start, sizes, kinds]);
    }
    let result = call.forward();
    with_runtime(move |_| drop(maps));
    result
}

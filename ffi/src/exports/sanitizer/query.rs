//! What `__tsan_on_report` may ask about its report. Each function returns 1 for an answer.

use std::ffi::{CStr, c_int};

use racewatch_events::{
    Access, AccessKind, LapseKind, Lock, LockStep, Memory, Misuse, Object, Race, Report, Stack,
    Thread,
};

use super::answer::{Out, lasting};
use super::locate::Region;
use crate::exports::tsan::external;
use crate::findings::hooks::CURRENT;
use crate::runtime::context::{Inside, within};

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_current_report() -> *const Report {
    CURRENT.get()
}

/// TSan's word for the kind.
fn description(report: &Report) -> &'static CStr {
    use AccessKind::{Free, VptrRead, VptrWrite};
    match report {
        Report::Race(race) => match (race.current.kind, race.previous.kind) {
            (VptrRead | VptrWrite, Free) => c"heap-use-after-free-vptr",
            (_, Free) => c"heap-use-after-free",
            (VptrRead | VptrWrite, _) | (_, VptrRead | VptrWrite) => c"data-race-vptr",
            _ if race.external.is_some() => c"external-race",
            _ => c"data-race",
        },
        Report::Lapse(lapse) => match lapse.kind {
            LapseKind::ThreadLeak => c"thread-leak",
            LapseKind::SignalUnsafe => c"signal-unsafe-call",
            LapseKind::SpoiltErrno => c"errno-in-signal-handler",
            LapseKind::OpenRegion => c"ignore-not-ended",
        },
        Report::LockCycle(_) => c"lock-order-inversion",
        Report::LockMisuse(misuse) => match misuse.kind {
            Misuse::DoubleLock => c"mutex-double-lock",
            Misuse::BadUnlock => c"mutex-bad-unlock",
            Misuse::ReadLockOfWriteLocked => c"mutex-bad-read-lock",
            Misuse::ReadUnlockOfWriteLocked => c"mutex-bad-read-unlock",
            Misuse::DestroyLocked => c"locked-mutex-destroy",
            Misuse::Invalid => c"mutex-invalid-access",
            Misuse::Held => c"mutex-held-in-wrong-context",
        },
    }
}

fn accesses(report: &Report) -> Vec<(usize, &Access)> {
    match report {
        Report::Race(race) => vec![
            (race.current.address, &race.current),
            (race.previous.address, &race.previous),
        ],
        _ => Vec::new(),
    }
}

fn lock_stacks(report: &Report) -> Vec<&Stack> {
    match report {
        Report::LockCycle(cycle) => {
            let steps = cycle.steps.iter();
            steps.flat_map(|s| [&s.wanted_at, &s.held_at]).collect()
        }
        Report::LockMisuse(misuse) => {
            let holder = misuse.holder.iter().map(|(_, stack)| stack);
            [&misuse.stack].into_iter().chain(holder).collect()
        }
        Report::Lapse(lapse) if lapse.kind != LapseKind::ThreadLeak => vec![&lapse.stack],
        _ => Vec::new(),
    }
}

fn race(report: &Report) -> Option<&Race> {
    match report {
        Report::Race(race) => Some(race),
        _ => None,
    }
}

fn locks_and_threads(report: &Report) -> (&[Lock], &[Thread]) {
    match report {
        Report::Race(race) => (&race.locks, &race.threads),
        Report::Lapse(lapse) => (&[], &lapse.threads),
        Report::LockCycle(cycle) => (&cycle.locks, &cycle.threads),
        Report::LockMisuse(misuse) => (std::slice::from_ref(&misuse.lock), &misuse.threads),
    }
}

/// The steps of a cycle, whose threads TSan lists apart.
fn steps(report: &Report) -> &[LockStep] {
    match report {
        Report::LockCycle(cycle) => &cycle.steps,
        _ => &[],
    }
}

fn answer<T>(found: Option<T>, store: impl FnOnce(T, Inside)) -> c_int {
    found
        .and_then(|found| within(|inside| store(found, inside)))
        .is_some()
        .into()
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_data(
    report: &Report,
    kind: Out<usize>,
    repeats: Out<c_int>,
    stacks: Out<c_int>,
    operations: Out<c_int>,
    locations: Out<c_int>,
    mutexes: Out<c_int>,
    threads: Out<c_int>,
    thread_ids: Out<c_int>,
    sleep_trace: Out<usize>,
    size: usize,
) -> c_int {
    answer(Some(locks_and_threads(report)), |(locks, named), _| {
        kind.set_pointer(Some(description(report)));
        repeats.set(0);
        stacks.set(lock_stacks(report).len() as c_int);
        operations.set(accesses(report).len() as c_int);
        locations.set(race(report).is_some().into());
        mutexes.set(locks.len() as c_int);
        threads.set(named.len() as c_int);
        thread_ids.set(steps(report).len() as c_int);
        sleep_trace.set_frames(&[], size);
    })
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_stack(
    report: &Report,
    index: usize,
    trace: Out<usize>,
    size: usize,
) -> c_int {
    answer(lock_stacks(report).get(index), |stack, _| {
        trace.set_frames(&stack.frames, size)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_mop(
    report: &Report,
    index: usize,
    thread: Out<c_int>,
    address: Out<usize>,
    bytes: Out<c_int>,
    writes: Out<c_int>,
    is_atomic: Out<c_int>,
    trace: Out<usize>,
    size: usize,
) -> c_int {
    use AccessKind::{AtomicRead, AtomicWrite};
    answer(accesses(report).get(index), |&(at, access), _| {
        thread.set(access.thread as c_int);
        address.set(at);
        bytes.set(c_int::try_from(access.size.unwrap_or(0)).unwrap_or(c_int::MAX));
        writes.set((!access.kind.only_reads()).into());
        is_atomic.set(matches!(access.kind, AtomicRead | AtomicWrite).into());
        trace.set_frames(&access.stack.frames, size);
    })
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_loc(
    report: &Report,
    index: usize,
    kind: Out<usize>,
    address: Out<usize>,
    start: Out<usize>,
    bytes: Out<usize>,
    thread: Out<c_int>,
    fd: Out<c_int>,
    is_suppressible: Out<c_int>,
    trace: Out<usize>,
    size: usize,
) -> c_int {
    answer(race(report).filter(|_| index == 0), |race, _| {
        let region = Region::of(&race.memory, race.address, |_| {});
        let is_global = race.memory == Memory::Other;
        kind.set_pointer(Some(region.kind));
        address.set(if is_global { region.start } else { 0 });
        start.set(region.start);
        bytes.set(region.size);
        thread.set(region.thread as c_int);
        fd.set(match race.memory {
            Memory::Object {
                object: Object::Descriptor(number),
                ..
            } => number,
            _ => 0,
        });
        is_suppressible.set(is_global.into());
        match &race.memory {
            Memory::Heap { stack, .. }
            | Memory::Object {
                opened: Some((_, stack)),
                ..
            } => trace.set_frames(&stack.frames, size),
            _ => trace.set_frames(&[], size),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_loc_object_type(
    report: &Report,
    index: usize,
    name: Out<usize>,
) -> c_int {
    answer(race(report).filter(|_| index == 0), |race, inside| {
        name.set_pointer((race.external.as_ref()).map(|kind| lasting(inside, &kind.object)));
    })
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_tag(report: &Report, tag: Out<usize>) -> c_int {
    let kind = race(report).and_then(|race| race.external.as_ref());
    answer(Some(kind), |kind, inside| {
        tag.set(kind.map_or(0, |kind| external::tag_of(inside, kind)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_mutex(
    report: &Report,
    index: usize,
    number: Out<u64>,
    address: Out<usize>,
    is_destroyed: Out<c_int>,
    trace: Out<usize>,
    size: usize,
) -> c_int {
    answer(locks_and_threads(report).0.get(index), |lock, _| {
        number.set(index as u64);
        address.set(lock.address);
        is_destroyed.set(lock.created.frames.is_empty().into());
        trace.set_frames(&lock.created.frames, size);
    })
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_thread(
    report: &Report,
    index: usize,
    number: Out<c_int>,
    system_id: Out<u64>,
    is_running: Out<c_int>,
    name: Out<usize>,
    parent: Out<c_int>,
    trace: Out<usize>,
    size: usize,
) -> c_int {
    answer(locks_and_threads(report).1.get(index), |thread, inside| {
        let spawned = thread.spawned.as_ref();
        number.set(thread.number as c_int);
        system_id.set(inside.detector.system_id(thread.number).into());
        is_running.set((!thread.finished).into());
        name.set_pointer(thread.name.as_deref().map(|name| lasting(inside, name)));
        parent.set(spawned.map_or(-1, |(parent, _)| *parent as c_int));
        trace.set_frames(spawned.map_or(&[], |(_, stack)| &stack.frames), size);
    })
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_get_report_unique_tid(
    report: &Report,
    index: usize,
    thread: Out<c_int>,
) -> c_int {
    answer(steps(report).get(index), |step, _| {
        thread.set(step.thread as c_int)
    })
}

//! System V's semaphores. Raising one happens before lowering it, and both before finding its value.

use std::collections::BTreeMap;
use std::ffi::c_int;

use libc::sembuf;
use racewatch_rt::{Release, SpinLock};

use crate::runtime::context::{with_runtime, with_thread};

/// Stands for all of a set's semaphores.
pub const ALL: u16 = u16::MAX;

#[derive(Default)]
struct Changes {
    raised: Release,
    lowered: Release,
}

static SEMAPHORES: SpinLock<BTreeMap<(c_int, u16), Changes>> = SpinLock::new(BTreeMap::new());

/// Comes before the value changes by about `step`.
pub fn changing(set: c_int, number: u16, step: i16) {
    with_thread(|thread| {
        let mut semaphores = SEMAPHORES.lock();
        let changes = semaphores.entry((set, number)).or_default();
        match step {
            1.. => thread.release(&mut changes.raised),
            0 => {}
            _ => thread.release(&mut changes.lowered),
        }
    });
}

/// Comes after the thread has lowered it, or has found its exact value.
pub fn found(set: c_int, number: u16, is_exact: bool) {
    with_thread(|thread| {
        let semaphores = SEMAPHORES.lock();
        let first = if number == ALL { 0 } else { number };
        let changes = semaphores
            .range((set, first)..=(set, number))
            .map(|it| it.1);
        for changes in changes.chain(semaphores.get(&(set, ALL))) {
            thread.acquire(&changes.raised);
            if is_exact {
                thread.acquire(&changes.lowered);
            }
        }
    });
}

pub fn have_operated(set: c_int, operations: &[sembuf]) {
    for operation in operations.iter().filter(|it| it.sem_op <= 0) {
        found(set, operation.sem_num, operation.sem_op == 0);
    }
}

/// Only the removal itself stays, for the threads that it wakes.
pub fn removed(set: c_int) {
    with_runtime(|_| {
        SEMAPHORES
            .lock()
            .retain(|key, _| key.0 != set || key.1 == ALL)
    });
}

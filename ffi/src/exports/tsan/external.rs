//! Objects of a library that is not instrumented, and says itself when it reads or changes one.

use std::collections::BTreeMap;
use std::ffi::c_char;

use racewatch_events::{AccessKind, External, Report};
use racewatch_rt::SpinLock;

use crate::runtime::context::{Inside, with_runtime, with_thread};
use crate::sys::given::Given;
use crate::sys::symbol::Caller;

/// A tag is one more than its index.
static KINDS: SpinLock<Vec<External>> = SpinLock::new(Vec::new());
/// The tags that were assigned to objects, for accesses that give none.
static ASSIGNED: SpinLock<BTreeMap<usize, usize>> = SpinLock::new(BTreeMap::new());

#[unsafe(no_mangle)]
extern "C" fn __tsan_external_register_tag(object: Given<c_char>) -> usize {
    let tag = with_runtime(|_| {
        let object = object.lossy().into_owned();
        let mut kinds = KINDS.lock();
        kinds.push(External {
            object,
            header: None,
        });
        kinds.len()
    });
    tag.unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_external_register_header(tag: usize, header: Given<c_char>) {
    with_runtime(|_| {
        if let Some(kind) = KINDS.lock().get_mut(tag.wrapping_sub(1)) {
            kind.header = Some(header.lossy().into_owned());
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_external_assign_tag(object: usize, tag: usize) {
    with_runtime(|_| ASSIGNED.lock().insert(object, tag));
}

pub fn tag_of(_: Inside, kind: &External) -> usize {
    let index = KINDS.lock().iter().position(|known| known == kind);
    index.map_or(0, |index| index + 1)
}

export!("globl", "__tsan_external_read", access::<false>);
export!("globl", "__tsan_external_write", access::<true>);

/// `user` is the return address of the library's function, or 0.
extern "C" fn access<const WRITE: bool>(object: usize, user: usize, tag: usize, caller: Caller) {
    let kind = if WRITE {
        AccessKind::ExternalWrite
    } else {
        AccessKind::ExternalRead
    };
    with_thread(|thread| {
        // An instrumented library has that frame already.
        let depth = (user != 0 && thread.caller() != Some(user)).then(|| thread.enter(user));
        thread.touch(object, 1, kind, caller.pc());
        depth.inspect(|&depth| thread.leave(depth));
        for report in thread.reports_mut() {
            if let Report::Race(race) = report {
                let assigned = || ASSIGNED.lock().get(&object).copied();
                let tag = Some(tag).filter(|&tag| tag != 0).or_else(assigned);
                race.external = tag.and_then(|tag| KINDS.lock().get(tag.wrapping_sub(1)).cloned());
            }
        }
    });
}

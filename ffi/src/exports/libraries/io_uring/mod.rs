//! io_uring. A request's submission happens before a look at the ring that finds its completion, and
//! so does the output that it has received. The kernel uses its buffers in between, as a thread.
//!
//! We learn of submissions from the store to their tail, and of a look from the load of the other
//! tail. `io_uring_enter` and liburing's functions count as both.

pub mod layout;
mod request;
mod ring;

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use racewatch_rt::{SpinLock, rank};

use crate::runtime::context::with_thread_inside;
use crate::sys::given::Given;
use layout::{Memory, Parameters, position_at};
use ring::{Ring, User};

static RINGS: SpinLock<Vec<Ring>, rank::Library> = SpinLock::new(Vec::new());
static HAS_RINGS: AtomicBool = AtomicBool::new(false);
/// By a hash of the address: whether a ring has ever had a tail there.
static TAILS: [AtomicBool; 4093] = [const { AtomicBool::new(false) }; 4093];

fn tail_mark(address: usize) -> &'static AtomicBool {
    &TAILS[address % TAILS.len()]
}

/// How a call names its ring.
#[derive(Clone, Copy)]
pub enum Key {
    Descriptor(c_int),
    SubmissionTail(usize),
    CompletionTail(usize),
}

fn find(rings: &mut [Ring], key: Key) -> Option<&mut Ring> {
    // A descriptor's number may be used again while its ring is still mapped.
    rings.iter_mut().rfind(|ring| match key {
        Key::Descriptor(fd) => ring.fd == fd && fd >= 0,
        Key::SubmissionTail(address) => ring.memory.submission_tail == address,
        Key::CompletionTail(address) => ring.memory.completion_tail == address,
    })
}

fn with_rings(pc: usize, event: impl FnOnce(&mut Vec<Ring>, &mut User)) {
    if HAS_RINGS.load(Relaxed) {
        with_thread_inside(|thread, inside| {
            event(&mut RINGS.lock(), &mut User { thread, inside, pc })
        });
    }
}

fn with_ring(key: Key, event: impl FnOnce(&mut Ring)) {
    with_rings(0, |rings, _| _ = find(rings, key).map(event));
}

fn watch_tails(memory: &Memory) {
    super::atomics::watch();
    tail_mark(memory.submission_tail).store(true, Relaxed);
    tail_mark(memory.completion_tail).store(true, Relaxed);
}

/// A ring has been made. If its `memory` is not given, the program is yet to map it.
pub fn set_up(fd: c_int, parameters: Parameters, memory: Option<Memory>, pc: usize) {
    let memory = memory.unwrap_or_else(|| Memory::new(&parameters));
    HAS_RINGS.store(true, Relaxed);
    with_rings(pc, |rings, user| {
        end(rings, user, |ring| match ring.memory.is_whole() {
            true => ring.memory.completion_tail == memory.completion_tail,
            false => ring.fd == fd,
        });
        rings.push(Ring::new(user, fd, parameters, memory));
    });
    watch_tails(&memory);
}

fn end(rings: &mut Vec<Ring>, user: &mut User, has_ended: impl Fn(&Ring) -> bool) {
    while let Some(at) = rings.iter().position(&has_ended) {
        rings.remove(at).finish(user.thread);
    }
}

/// Any descriptor has been mapped.
pub fn mapped(fd: c_int, offset: usize, start: usize) {
    with_ring(Key::Descriptor(fd), |ring| {
        ring.memory.add(&ring.parameters, offset, start);
        watch_tails(&ring.memory);
    });
}

/// Any pages are about to go.
pub fn unmapping(pages: Range<usize>) {
    let is_hit = |ring: &Ring| ring.memory.parts().iter().any(|it| pages.contains(it));
    with_rings(0, |rings, user| end(rings, user, is_hit));
}

/// The entries up to `tail`, or to the ring's own, are about to be submitted.
pub fn submitting(key: Key, tail: Option<u32>, pc: usize) {
    with_rings(pc, |rings, user| {
        let Some(ring) = find(rings, key).filter(|it| it.memory.is_whole()) else {
            return;
        };
        let tail = tail.unwrap_or_else(|| position_at(ring.memory.submission_tail));
        for (fd, user_data) in ring.submit(user, tail) {
            if let Some(other) = find(rings, Key::Descriptor(fd)) {
                other.expect(user.thread, user_data);
            }
        }
    });
}

pub fn have_looked(key: Key, pc: usize) {
    with_rings(pc, |rings, user| {
        if let Some(ring) = find(rings, key).filter(|it| it.memory.is_whole()) {
            ring.reap(user);
        }
    });
}

/// Comes after `io_uring_enter`. A program that has waited in it may look with plain loads.
pub fn have_entered(key: Key, flags: u32, pc: usize) {
    if flags & layout::ENTER_GETS_EVENTS != 0 {
        have_looked(key, pc);
    }
}

/// Comes before any atomic store.
pub fn storing(address: usize, value: u32, pc: usize) {
    if tail_mark(address).load(Relaxed) {
        submitting(Key::SubmissionTail(address), Some(value), pc);
    }
}

/// Comes after any atomic load.
pub fn loaded(address: usize, pc: usize) {
    if tail_mark(address).load(Relaxed) {
        have_looked(Key::CompletionTail(address), pc);
    }
}

pub fn have_registered_files(key: Key, first: u32, fds: &[c_int]) {
    /// Leaves its slot as it is.
    const SKIP: c_int = -2;
    let slots = (first..).zip(fds.iter().copied()).filter(|it| it.1 != SKIP);
    with_ring(key, |ring| ring.files.extend(slots));
}

pub fn have_registered_buffers(key: Key, group: u16, address: usize) {
    with_ring(key, |ring| _ = ring.buffer_rings.insert(group, address));
}

pub fn have_registered_bell(key: Key, fd: Option<c_int>) {
    with_ring(key, |ring| ring.bell = fd);
}

/// Comes after `io_uring_register` has succeeded.
pub fn registered(key: Key, operation: u32, argument: Given, count: u32) {
    match operation {
        layout::REGISTER_FILES => {
            have_registered_files(key, 0, argument.cast().slice(count as usize))
        }
        layout::REGISTER_FILES_UPDATE => {
            let fds: Given<c_int> = argument.field(size_of::<u64>()).read();
            have_registered_files(key, argument.cast().read(), fds.slice(count as usize));
        }
        layout::REGISTER_BUFFER_RING => {
            let group = argument.field(size_of::<u64>() + size_of::<u32>()).read();
            have_registered_buffers(key, group, argument.cast().read());
        }
        layout::REGISTER_EVENTFD | layout::REGISTER_EVENTFD_ASYNC => {
            have_registered_bell(key, Some(argument.cast().read()))
        }
        layout::UNREGISTER_EVENTFD => have_registered_bell(key, None),
        _ => {}
    }
}

//! liburing, which makes its system calls by itself. They do to a ring what `io_uring` says.

use std::ffi::c_int;

use super::io_uring::layout::{self, Memory, Parameters, position_at};
use super::io_uring::{self, Key};
use super::rebind::{Call, Library};
use crate::exports::intercept::mmap;
use crate::sys::given::Given;

pub static LIBRARY: Library = Library {
    files: &["liburing"],
    marker: c"io_uring_queue_init",
    lacks: None,
    entries: &[ENTRIES],
    beside: &[],
    inside: &[],
};

wrappers! {
    ENTRIES:
    around(set_up) [io_uring_queue_init io_uring_queue_init_params io_uring_queue_init_mem];
    around(map) [io_uring_queue_mmap];
    around(end) [io_uring_queue_exit];
    around(submit) [
        io_uring_submit io_uring_submit_and_wait io_uring_submit_and_wait_timeout
        io_uring_submit_and_wait_min_timeout io_uring_submit_and_wait_reg io_uring_submit_and_get_events
    ];
    around(look) [
        __io_uring_get_cqe io_uring_wait_cqes io_uring_wait_cqe_timeout io_uring_wait_cqes_min_timeout
        io_uring_peek_batch_cqe io_uring_peek_cqe io_uring_wait_cqe io_uring_wait_cqe_nr io_uring_cq_ready
    ];
    around(register_files) [io_uring_register_files];
    around(update_files) [io_uring_register_files_update];
    around(register_buffers) [io_uring_register_buf_ring];
    around(register_bell) [io_uring_register_eventfd io_uring_register_eventfd_async];
    around(unregister_bell) [io_uring_unregister_eventfd];
    around(make_buffers) [io_uring_setup_buf_ring];
    around(set_up_plainly) [io_uring_setup];
    around(enter) [io_uring_enter io_uring_enter2];
    around(register) [io_uring_register];
}

/// `struct io_uring`, which is the same since liburing 1.0.
#[derive(Clone, Copy)]
#[repr(C)]
struct Queues {
    _submission_head: usize,
    submission_tail: usize,
    _submission_mask: usize,
    submission_count: usize,
    _flags_dropped_and_indexes: [usize; 3],
    submissions: usize,
    _flushed: u32,
    prepared: u32,
    submission_pages: [usize; 2],
    _submission_rest: [u32; 4],
    completion_head: usize,
    completion_tail: usize,
    _completion_mask: usize,
    completion_count: usize,
    _flags_and_overflow: [usize; 2],
    completions: usize,
    completion_pages: [usize; 2],
    _completion_rest: [u32; 4],
    flags: u32,
    fd: c_int,
}

fn queues(call: &Call) -> Queues {
    call.pointer(0).read()
}

fn key(call: &Call) -> Key {
    Key::CompletionTail(queues(call).completion_tail)
}

fn has_succeeded(result: usize) -> bool {
    result as c_int >= 0
}

fn adopt(call: Call, place: usize) -> usize {
    let result = call.forward();
    if !has_succeeded(result) {
        return result;
    }
    let queues: Queues = call.pointer(place).read();
    let memory = Memory {
        flags: queues.flags,
        submission_count: position_at(queues.submission_count),
        submission_tail: queues.submission_tail,
        indexes: 0,
        submissions: queues.submissions,
        completion_count: position_at(queues.completion_count),
        completion_head: queues.completion_head,
        completion_tail: queues.completion_tail,
        completions: queues.completions,
    };
    let entries = [
        memory.submission_count as usize * memory.submission_size(),
        memory.submissions,
    ];
    for [size, start] in [queues.submission_pages, queues.completion_pages, entries] {
        mmap::mapped(start, 0..size, 0, 0);
    }
    io_uring::set_up(queues.fd, Parameters::default(), Some(memory), call.pc);
    result
}

fn set_up(call: Call) -> usize {
    adopt(call, 1)
}

fn map(call: Call) -> usize {
    adopt(call, 2)
}

fn end(call: Call) -> usize {
    let tail = queues(&call).completion_tail;
    io_uring::unmapping(tail..tail + 1);
    call.forward()
}

fn submit(call: Call) -> usize {
    io_uring::submitting(key(&call), Some(queues(&call).prepared), call.pc);
    match call.name().to_bytes() {
        b"io_uring_submit" => call.forward(),
        _ => look(call),
    }
}

fn look(call: Call) -> usize {
    let (key, result) = (key(&call), call.forward());
    io_uring::have_looked(key, call.pc);
    result
}

fn after(call: Call, event: impl FnOnce(Key)) -> usize {
    let result = call.forward();
    if has_succeeded(result) {
        event(key(&call));
    }
    result
}

fn register_files(call: Call) -> usize {
    let count = call.words[2] as u32;
    after(call, |key| {
        io_uring::registered(key, layout::REGISTER_FILES, call.pointer(1), count)
    })
}

fn update_files(call: Call) -> usize {
    let (first, fds, count) = (call.words[1] as u32, call.pointer(2), call.words[3] as u32);
    after(call, |key| {
        io_uring::have_registered_files(key, first, fds.slice(count as usize))
    })
}

fn register_buffers(call: Call) -> usize {
    after(call, |key| {
        io_uring::registered(key, layout::REGISTER_BUFFER_RING, call.pointer(1), 1)
    })
}

fn register_bell(call: Call) -> usize {
    after(call, |key| {
        io_uring::have_registered_bell(key, Some(call.words[1] as c_int))
    })
}

fn unregister_bell(call: Call) -> usize {
    after(call, |key| io_uring::have_registered_bell(key, None))
}

fn make_buffers(call: Call) -> usize {
    /// The size of an `io_uring_buf`.
    const BUFFER: usize = 16;
    let start = call.forward();
    if start != 0 {
        mmap::mapped(start, 0..call.words[1] as u32 as usize * BUFFER, 0, 0);
        io_uring::have_registered_buffers(key(&call), call.words[2] as u16, start);
    }
    start
}

// The bare system calls.

fn set_up_plainly(call: Call) -> usize {
    let fd = call.forward();
    if has_succeeded(fd) {
        io_uring::set_up(fd as c_int, call.pointer(1).read(), None, call.pc);
    }
    fd
}

fn enter(call: Call) -> usize {
    let key = Key::Descriptor(call.words[0] as c_int);
    io_uring::submitting(key, None, call.pc);
    let result = call.forward();
    io_uring::have_entered(key, call.words[3] as u32, call.pc);
    result
}

fn register(call: Call) -> usize {
    let ([fd, operation, argument, count, ..], result) = (call.words, call.forward());
    if has_succeeded(result) {
        let (key, argument) = (Key::Descriptor(fd as c_int), Given::in_register(argument));
        io_uring::registered(key, operation as u32, argument, count as u32);
    }
    result
}

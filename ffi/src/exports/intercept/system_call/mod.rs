//! The hooks that a program calls around a system call which it makes past libc.
//!
//! They have the effects of libc's function for the same call.

use std::ffi::{c_int, c_void};

use super::descriptor::Buffers::{One, Vector};
use super::descriptor::{self, Buffers, LONGEST_CHECKED_OUTPUT, offer};
use super::ranges::{WHOLE, check, element};
use super::{channel, fork, mmap, poll};
use crate::sys::symbol::Caller;
use crate::turns::io;

/// Defines both hooks of each call. A row names the call's first arguments, at most five.
macro_rules! hooks {
    ($([$first:ident $($name:ident)*]($($argument:ident),*) => $($effect:expr),+;)+) => {$(
        mod $first {
            use super::*;

            fn effects([$($argument,)* ..]: [usize; 5]) -> impl Iterator<Item = Effect> {
                [$($effect),+].into_iter()
            }
            hooks!(@ $first $($name)*);
        }
    )+};
    (@ $($name:ident)+) => {
        type Caller = crate::sys::symbol::Caller;

        extern "C" fn before(a: usize, b: usize, c: usize, d: usize, e: usize, caller: Caller) {
            effects([a, b, c, d, e]).for_each(|effect| effect.before(caller));
        }

        extern "C" fn after(
            result: isize, a: usize, b: usize, c: usize, d: usize, e: usize, caller: Caller,
        ) {
            effects([a, b, c, d, e]).for_each(|effect| effect.after(result, caller));
        }
        $(
            export!("globl", concat!("__sanitizer_syscall_pre_impl_", stringify!($name)), before);
            export!("globl", concat!("__sanitizer_syscall_post_impl_", stringify!($name)), after);
        )+
    };
}

macro_rules! inert_hooks {
    ($($name:ident)+) => {$(
        symbol!("globl", concat!("__sanitizer_syscall_pre_impl_", stringify!($name)), ["ret"],);
        symbol!("globl", concat!("__sanitizer_syscall_post_impl_", stringify!($name)), ["ret"],);
    )+};
}

mod table;

/// Something that a call does. A descriptor comes first, and an address may be null.
#[derive(Clone, Copy)]
enum Effect {
    /// Reads a string.
    Text(usize),
    Reads(usize, usize),
    Writes(usize, usize),
    Gathers(Buffers),
    /// Writes as many bytes as it returns.
    Scatters(Buffers),
    Sends(usize, Buffers),
    SendsMany(usize, usize, usize),
    Receives(usize, Buffers),
    ReceivesMany(usize, usize),
    Closes(usize),
    MakesEvent,
    MakesPair(usize, usize),
    Polls(usize, usize),
    Selects(usize, usize),
    Watches(usize),
    GetsEvents(usize, usize),
    Submits(usize, usize),
    Completes(usize),
    Cancels(usize),
    Maps(usize),
    Unmaps(usize, usize),
    Forks,
    /// The child runs on the parent's records of this thread, and so is not checked.
    LendsThread,
}

impl Effect {
    #[inline(never)]
    fn before(self, caller: Caller) {
        let pc = caller.pc();
        match self {
            Self::Text(text @ 1..) => check((), pc, |it, ()| it.read_string::<u8>(text, WHOLE)),
            Self::Reads(from @ 1.., size) => offer(One(from, size), pc),
            Self::Gathers(buffers) => offer(buffers, pc),
            Self::Sends(fd, buffers) => _ = descriptor::output(fd as c_int, buffers, pc, || 0),
            Self::SendsMany(fd, array, count) => {
                descriptor::send_messages(fd as c_int, array, count, pc, || 0);
            }
            Self::Closes(fd) => _ = descriptor::closing(fd as c_int, || 0),
            Self::Watches(fd) => {
                io::before_output(fd as c_int);
                channel::release_to_epoll();
            }
            Self::Submits(requests @ 1.., count) => {
                (0..count as c_int).for_each(|at| submit(element(requests, at as usize), pc));
            }
            Self::Unmaps(start, size) => mmap::unmapping(start, size, pc),
            Self::Forks | Self::LendsThread => fork::announce(),
            _ => {}
        }
    }

    /// A failure is the kernel's negated error, or libc's -1.
    #[inline(never)]
    fn after(self, result: isize, caller: Caller) {
        let (pc, count) = (caller.pc(), result as usize);
        match self {
            Self::Forks => fork::announced(result == 0),
            Self::LendsThread if result != 0 => fork::announced(false),
            _ if result < 0 => {}
            Self::Writes(to, size) => check((), pc, |it, ()| it.write_optional(to, size)),
            Self::Scatters(buffers) => scatter(buffers, count, pc),
            Self::Receives(fd, to) => _ = descriptor::input(fd as c_int, to, pc, || result),
            Self::ReceivesMany(fd, to) => descriptor::got_messages(fd as c_int, to, count, pc),
            Self::MakesEvent => channel::add_event(result as c_int),
            Self::MakesPair(kind, ends) => descriptor::paired(kind as c_int, ends, pc),
            Self::Polls(array, length) => _ = poll::polled(result as c_int, array, length, pc),
            Self::Selects(limit, set) => _ = poll::selected(result as c_int, limit as c_int, set),
            Self::GetsEvents(fd, to) => _ = poll::got_events(result as c_int, fd as c_int, to, pc),
            Self::Completes(events) => {
                (0..count).for_each(|at| channel::complete(element::<Event>(events, at).request));
                scatter(One(events, WHOLE), count * size_of::<Event>(), pc);
            }
            Self::Cancels(request) => channel::complete(request),
            Self::Maps(size) => _ = mmap::mapped(count as *mut c_void, 0, size),
            _ => {}
        }
    }
}

fn scatter(buffers: Buffers, count: usize, pc: usize) {
    check((), pc, |ranges, ()| {
        buffers.visit(count, |start, size| ranges.write_optional(start, size));
    });
}

/// The start of the kernel's `iocb`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Request {
    _data_key_and_flags: [u64; 2],
    operation: u16,
    _priority_and_descriptor: [u16; 3],
    buffer: usize,
    size: usize,
}

/// The kernel's `io_event`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Event {
    _data: u64,
    request: usize,
    _results: [i64; 2],
}

/// The kernel may use the buffers from now on, until some thread learns of the completion.
fn submit(address: usize, pc: usize) {
    const READ: u16 = 0;
    const WRITE: u16 = 1;
    const READ_VECTOR: u16 = 7;
    const WRITE_VECTOR: u16 = 8;
    let request: Request = element(address, 0);
    let (buffer, size) = (request.buffer, request.size);
    match request.operation {
        READ => scatter(One(buffer, size), LONGEST_CHECKED_OUTPUT, pc),
        READ_VECTOR => scatter(Vector(buffer, size), LONGEST_CHECKED_OUTPUT, pc),
        WRITE => offer(One(buffer, size), pc),
        WRITE_VECTOR => offer(Vector(buffer, size), pc),
        _ => {}
    }
    channel::submit(address);
}

//! The kernel's asynchronous requests. It may use their buffers from the submission on, until some
//! thread learns of the completion.

use super::buffers::{Buffer, offer_all, parts, write_all};
use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::channel::{self, Way};
use crate::exports::intercept::ranges::check;
use crate::sys::given::Given;

/// The start of the kernel's `iocb`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Request {
    _data_key_and_flags: [u64; 2],
    operation: u16,
    _priority_and_descriptor: [u16; 3],
    buffer: Buffer,
}

/// The kernel's `io_event`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Event {
    _data: u64,
    request: usize,
    _results: [i64; 2],
}

impl Call {
    pub fn submits(&self, requests: Word, count: Word) {
        if self.phase == Phase::Release {
            let requests = requests.pointer().each(count.int().max(0) as usize);
            requests.for_each(|request| submit(request.read(), self.pc));
        }
    }

    pub fn completes(&self, events: Word) {
        if let Some(count) = self.success_in(Phase::Acquire) {
            let events = events.pointer::<Event>().each(count);
            events.for_each(|event| complete(event.read().request));
        }
        self.writes(events, self.result() * size_of::<Event>());
    }

    pub fn cancels(&self, request: Word) {
        if self.success_in(Phase::Acquire).is_some() {
            complete(request.value);
        }
    }
}

fn submit(request: Given<Request>, pc: usize) {
    const READ: u16 = 0;
    const WRITE: u16 = 1;
    const READ_VECTOR: u16 = 7;
    const WRITE_VECTOR: u16 = 8;
    let Some(Request {
        operation,
        buffer: Buffer(start, size),
        ..
    }) = request.get()
    else {
        return;
    };
    check((), pc, |ranges, ()| {
        let one = [Buffer(start, size)].into_iter();
        match operation {
            READ => write_all(ranges, one.map(Buffer::believable)),
            WRITE => offer_all(ranges, -1, one),
            READ_VECTOR | WRITE_VECTOR => {
                let buffers = parts(ranges, start.cast(), size, usize::MAX);
                match operation {
                    READ_VECTOR => write_all(ranges, buffers.map(Buffer::believable)),
                    _ => offer_all(ranges, -1, buffers),
                }
            }
            _ => {}
        }
    });
    channel::with(Way::Out, None, pc, &mut |it, act| {
        it.submit(act.thread, request.addr())
    });
}

fn complete(request: usize) {
    channel::with(Way::In, None, 0, &mut |it, act| {
        it.complete(act.thread, request)
    });
}

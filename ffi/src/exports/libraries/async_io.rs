//! The requests that glibc serves on threads of its own: `aio_*`, `lio_listio` and `getaddrinfo_a`.
//!
//! A request is a thread of the detector. It starts at the call, uses the buffers, and ends before
//! the notification, and before any call that says that it has ended.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::mem::offset_of;

use libc::{EINPROGRESS, aiocb, sigevent};
use racewatch_rt::{Release, SpinLock};

use super::errand;
use crate::exports::intercept::channel::{self, Way};
use crate::exports::intercept::ranges::{WHOLE, extent};
use crate::exports::intercept::{mmap::is_mapped, notify};
use crate::runtime::context::{Inside, Thread, with_thread, with_thread_inside};
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;

const SYNC: c_int = -1;
const GAI_WAIT: c_int = 0;
const EAI_INPROGRESS: c_int = -100;

/// The start of a `gaicb`.
#[derive(Clone, Copy)]
#[repr(C)]
struct LookUp {
    host: Given<c_char>,
    service: Given<c_char>,
    hints: Given<libc::addrinfo>,
    result: usize,
}

struct Request {
    end: Release,
    /// Its descriptor, and its operation as `lio_listio` has it.
    file: Option<(c_int, c_int)>,
}

/// By the address of the control block.
static REQUESTS: SpinLock<BTreeMap<usize, Request>> = SpinLock::new(BTreeMap::new());

fn request(
    (block, file): (usize, Option<(c_int, c_int)>),
    events: [Option<sigevent>; 2],
    pc: usize,
    work: impl FnOnce(&mut Thread, Inside),
) {
    with_thread_inside(|thread, inside| {
        let mut request = thread.spawn(pc);
        request.set_name("asynchronous request");
        errand::run(inside, &mut request, &errand::frames(thread, pc), |it| {
            work(it, inside)
        });
        (events.iter().flatten()).for_each(|event| notify::precede(&mut request, event));
        let end = request.finish();
        REQUESTS.lock().insert(block, Request { end, file });
    });
}

fn transfer(block: Given<aiocb>, operation: c_int, of_list: Option<sigevent>, pc: usize) {
    let Some(control) = block.get().filter(|_| operation != libc::LIO_NOP) else {
        return;
    };
    let (fd, start) = (control.aio_fildes, control.aio_buf.addr());
    let size = Some(control.aio_nbytes).filter(|&size| operation != SYNC && is_mapped(start, size));
    let size = size.unwrap_or(0);
    with_thread(|thread| thread.read(block.addr(), offset_of!(aiocb, aio_sigevent), pc));
    let events = [Some(control.aio_sigevent), of_list];
    request(
        (block.addr(), Some((fd, operation))),
        events,
        pc,
        |request, inside| match operation {
            libc::LIO_READ => request.write(start, size, pc),
            libc::LIO_WRITE => {
                request.read(start, size, pc);
                channel::on(request, inside, Way::Out, None, pc, &mut |it, act| {
                    it.writes_unseen(act, fd)
                });
            }
            _ => {}
        },
    );
}

fn ended(block: usize, pc: usize) {
    let file = with_thread(|thread| {
        let requests = REQUESTS.lock();
        let request = requests.get(&block)?;
        thread.acquire(&request.end);
        // A synchronisation waits for the earlier requests on its descriptor.
        let (fd, _) = request.file.filter(|it| it.1 == SYNC).unwrap_or((-1, 0));
        let earlier = requests.values().take_while(|_| fd >= 0);
        (earlier.filter(|it| it.file.is_some_and(|it| it.0 == fd)))
            .for_each(|it| thread.acquire(&it.end));
        request.file
    });
    if let Some((fd, libc::LIO_READ)) = file.flatten() {
        channel::with(Way::In, None, pc, &mut |it, act| {
            it.read(act, fd, usize::MAX)
        });
    }
}

/// Follows those of the blocks that have ended.
fn look_at(blocks: impl Iterator<Item = usize>, has_ended: fn(usize) -> bool, pc: usize) {
    for block in blocks.filter(|&it| it != 0 && keeping_errno(|| has_ended(it))) {
        ended(block, pc);
    }
}

fn is_transferred(block: usize) -> bool {
    next!(aio_error as fn(usize) -> c_int)(block) != EINPROGRESS
}

fn is_looked_up(block: usize) -> bool {
    next!(gai_error as fn(usize) -> c_int)(block) != EAI_INPROGRESS
}

fn each(list: Given<usize>, count: c_int) -> impl Iterator<Item = usize> {
    list.each(count.max(0) as usize).map(Given::read)
}

/// Defines each under its two names.
macro_rules! transfers {
    ($(fn $name:ident $large:ident $arguments:tt -> $result:ty = |$real:ident, $pc:ident| $body:expr;)+) => {$(
        intercept! {
            fn $name $arguments -> $result = |$real, $pc| $body;
            fn $large $arguments -> $result = |$real, $pc| $body;
        }
    )+};
}

transfers! {
    fn aio_read aio_read64(block: Given<aiocb>) -> c_int = |real, pc| {
        transfer(block, libc::LIO_READ, None, pc);
        real(block)
    };
    fn aio_write aio_write64(block: Given<aiocb>) -> c_int = |real, pc| {
        transfer(block, libc::LIO_WRITE, None, pc);
        real(block)
    };
    fn aio_fsync aio_fsync64(kind: c_int, block: Given<aiocb>) -> c_int = |real, pc| {
        transfer(block, SYNC, None, pc);
        real(kind, block)
    };
    fn lio_listio lio_listio64(mode: c_int, list: Given<usize>, count: c_int, event: Given<sigevent>)
        -> c_int = |real, pc| {
        let waits = mode == libc::LIO_WAIT;
        for block in each(list, count).map(Given::<aiocb>::in_register) {
            let operation = block.get().map_or(libc::LIO_NOP, |it| it.aio_lio_opcode);
            transfer(block, operation, (!waits).then(|| event.get()).flatten(), pc);
        }
        let status = real(mode, list, count, event);
        // Otherwise a notification may have freed the blocks.
        if waits || status != 0 {
            look_at(each(list, count), is_transferred, pc);
        }
        status
    };
    fn aio_error aio_error64(block: usize) -> c_int = |real, pc| {
        let status = real(block);
        if status != EINPROGRESS {
            ended(block, pc);
        }
        status
    };
    fn aio_return aio_return64(block: usize) -> isize = |real, pc| {
        look_at([block].into_iter(), is_transferred, pc);
        real(block)
    };
    fn aio_suspend aio_suspend64(list: Given<usize>, count: c_int, time: usize) -> c_int = |real, pc| {
        let status = real(list, count, time);
        look_at(each(list, count), is_transferred, pc);
        status
    };
    fn aio_cancel aio_cancel64(fd: c_int, block: usize) -> c_int = |real, _pc| {
        let status = real(fd, block);
        if status == libc::AIO_CANCELED || status == libc::AIO_ALLDONE {
            with_thread(|thread| {
                for (&address, request) in REQUESTS.lock().iter() {
                    if address == block || block == 0 && request.file.is_some_and(|it| it.0 == fd) {
                        thread.acquire(&request.end);
                    }
                }
            });
        }
        status
    };
}

intercept! {
    fn getaddrinfo_a(mode: c_int, list: Given<usize>, count: c_int, event: Given<sigevent>) -> c_int
        = |real, pc| {
        let waits = mode == GAI_WAIT;
        for block in each(list, count).map(Given::<LookUp>::in_register) {
            let Some(LookUp { host, service, hints, .. }) = block.get() else {
                continue;
            };
            let events = [(!waits).then(|| event.get()).flatten(), None];
            request((block.addr(), None), events, pc, |request, _| {
                for text in [host, service].into_iter().filter(|it| !it.is_null()) {
                    request.read(text.addr(), extent(text.cast::<u8>(), WHOLE), pc);
                }
                if !hints.is_null() {
                    request.read(hints.addr(), offset_of!(libc::addrinfo, ai_addrlen), pc);
                }
                let result = offset_of!(LookUp, result);
                request.read(block.addr(), result, pc);
                request.write(block.addr() + result, size_of::<usize>(), pc);
            });
        }
        let status = real(mode, list, count, event);
        if waits || status != 0 {
            look_at(each(list, count), is_looked_up, pc);
        }
        status
    };
    fn gai_error(block: usize) -> c_int = |real, pc| {
        let status = real(block);
        if status != EAI_INPROGRESS {
            ended(block, pc);
        }
        status
    };
    fn gai_suspend(list: Given<usize>, count: c_int, time: usize) -> c_int = |real, pc| {
        let status = real(list, count, time);
        look_at(each(list, count), is_looked_up, pc);
        status
    };
    fn gai_cancel(block: usize) -> c_int = |real, pc| {
        const EAI_NOTCANCELED: c_int = -102;
        let status = real(block);
        if status != EAI_NOTCANCELED {
            ended(block, pc);
        }
        status
    };
}

//! I/O: the buffers that it touches, and where it releases and acquires.

use std::ffi::{c_int, c_uint};

use libc::{iovec, mmsghdr, msghdr};

use super::channel::{self, acquire, release};
use super::ranges::element;
use crate::runtime::context::with_thread;
use crate::turns::io;

/// A size may be nonsense that the kernel will refuse, or far more than it will take at once.
pub const LONGEST_CHECKED_OUTPUT: usize = 1 << 20;
/// The kernel takes no more buffers or messages than this.
const LONGEST_VECTOR: usize = libc::UIO_MAXIOV as usize;

#[derive(Clone, Copy)]
pub enum Buffers {
    One(usize, usize),
    /// An array of `iovec`, whose length is an `int`.
    Vector(usize, usize),
    Message(usize),
}
use Buffers::{Message, One, Vector};

impl Buffers {
    /// Visits the first `count` bytes, as addresses and sizes.
    pub fn visit(self, mut count: usize, mut visit: impl FnMut(usize, usize)) {
        let (vector, length) = match self {
            One(start, size) => return visit(start, size.min(count)),
            Vector(vector, length) => (vector, length as c_uint as usize),
            Message(0) => return,
            Message(message) => {
                let message: msghdr = element(message, 0);
                (message.msg_iov.addr(), message.msg_iovlen)
            }
        };
        if vector != 0 && length <= LONGEST_VECTOR {
            for buffer in (0..length).map(|index| element::<iovec>(vector, index)) {
                let size = buffer.iov_len.min(count);
                count -= size;
                visit(buffer.iov_base.addr(), size);
            }
        }
    }
}

pub fn input(fd: c_int, buffers: Buffers, pc: usize, receive: impl FnOnce() -> isize) -> isize {
    let count = receive();
    if let Ok(count) = usize::try_from(count) {
        with_thread(|thread| {
            acquire(thread, fd);
            buffers.visit(count, |start, size| thread.write(start, size, pc));
        });
    }
    count
}

/// Checks buffers before the call, and so all of them: afterwards the thread has released, and its
/// read would seem to race with a receiver who frees them.
pub fn offer(buffers: Buffers, pc: usize) {
    with_thread(|thread| {
        buffers.visit(LONGEST_CHECKED_OUTPUT, |start, size| {
            thread.read(start, size, pc)
        });
    });
}

pub fn output(fd: c_int, buffers: Buffers, pc: usize, send: impl FnOnce() -> isize) -> isize {
    offer(buffers, pc);
    signal(fd, send)
}

fn signal<R>(fd: c_int, call: impl FnOnce() -> R) -> R {
    io::before_output(fd);
    release(fd);
    call()
}

/// Acquires if the call has got a connection or a value.
fn received(fd: c_int, pc: usize, receive: impl FnOnce() -> c_int) -> c_int {
    let status = io::await_input(fd, 0, pc).map_or_else(receive, |late| late as c_int);
    if status >= 0 {
        with_thread(|thread| acquire(thread, fd));
    }
    status
}

/// Defines functions that take a descriptor and then words, of which an `int` fills the lower half.
/// After the buffers come `recv`'s flags, if the call may wait for input.
macro_rules! transfers {
    ($how:ident: $([$($name:ident)+] $arguments:tt => $buffers:expr, $waits:expr;)+) => {
        $($(transfers!(@ $how $name $arguments $buffers, $waits);)+)+
    };
    (@ $how:ident $name:ident ($($argument:ident),+) $buffers:expr, $waits:expr) => { intercept! {
        fn $name(fd: c_int, $($argument: usize),+) -> isize = |real, pc| {
            let late = $waits.and_then(|flags| io::await_input(fd, flags, pc));
            late.unwrap_or_else(|| $how(fd, $buffers, pc, || real(fd, $($argument),+)))
        };
    } };
}

transfers! { input:
    [read](to, size) => One(to, size), (size > 0).then_some(0);
    [__read_chk](to, size, room) => One(to, size), (size > 0).then_some(0);
    [pread pread64](to, size, at) => One(to, size), None;
    [__pread_chk __pread64_chk](to, size, at, room) => One(to, size), None;
    [readv](to, count) => Vector(to, count), Some(0);
    [preadv preadv64](to, count, at) => Vector(to, count), None;
    [preadv2 preadv64v2](to, count, at, flags) => Vector(to, count), None;
    [recv](to, size, flags) => One(to, size), Some(flags);
    [__recv_chk](to, size, room, flags) => One(to, size), Some(flags);
    [recvfrom](to, size, flags, peer, length) => One(to, size), Some(flags);
    [__recvfrom_chk](to, size, room, flags, peer, length) => One(to, size), Some(flags);
    [recvmsg](message, flags) => Message(message), Some(flags);
}

transfers! { output:
    [write](from, size) => One(from, size), None;
    [pwrite pwrite64](from, size, at) => One(from, size), None;
    [writev](from, count) => Vector(from, count), None;
    [pwritev pwritev64](from, count, at) => Vector(from, count), None;
    [pwritev2 pwritev64v2](from, count, at, flags) => Vector(from, count), None;
    [send](from, size, flags) => One(from, size), None;
    [sendto](from, size, flags, peer, length) => One(from, size), None;
    [sendmsg](message, flags) => Message(message), None;
}

/// The addresses of the first `count` of an array of `mmsghdr`, each of which starts with a message.
fn messages(array: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = if array == 0 {
        0
    } else {
        count.min(LONGEST_VECTOR)
    };
    (0..count).map(move |index| array + index * size_of::<mmsghdr>())
}

pub fn send_messages(
    fd: c_int,
    array: usize,
    count: usize,
    pc: usize,
    send: impl FnOnce() -> c_int,
) -> c_int {
    messages(array, count).for_each(|message| offer(Message(message), pc));
    signal(fd, send)
}

pub fn got_messages(fd: c_int, array: usize, count: usize, pc: usize) {
    for message in messages(array, count) {
        let length = element::<mmsghdr>(message, 0).msg_len;
        input(fd, Message(message), pc, || length as isize);
    }
}

pub fn paired(kind: c_int, ends: usize, pc: usize) {
    with_thread(|thread| thread.write(ends, size_of::<[c_int; 2]>(), pc));
    // A datagram socket can still send to others.
    if kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK) != libc::SOCK_DGRAM {
        channel::add_pair(element(ends, 0));
    }
}

intercept! {
    fn recvmmsg(fd: c_int, array: usize, most: c_uint, flags: c_int, time: usize) -> c_int
        = |real, pc| {
        let count = real(fd, array, most, flags, time);
        got_messages(fd, array, count.max(0) as usize, pc);
        count
    };
    fn sendmmsg(fd: c_int, array: usize, count: c_uint, flags: c_int) -> c_int
        = |real, pc| send_messages(fd, array, count as usize, pc, || real(fd, array, count, flags));

    fn eventfd(value: c_uint, flags: c_int) -> c_int = |real, _| {
        let fd = real(value, flags);
        channel::add_event(fd);
        fd
    };
    fn eventfd_read(fd: c_int, value: usize) -> c_int
        = |real, pc| received(fd, pc, || real(fd, value));
    fn eventfd_write(fd: c_int, value: u64) -> c_int = |real, _| signal(fd, || real(fd, value));

    fn socketpair(domain: c_int, kind: c_int, protocol: c_int, ends: usize) -> c_int = |real, pc| {
        let status = real(domain, kind, protocol, ends);
        if status == 0 {
            paired(kind, ends, pc);
        }
        status
    };
    fn connect(fd: c_int, peer: usize, length: u32) -> c_int = |real, _| {
        io::before_connecting();
        signal(fd, || real(fd, peer, length))
    };
    fn accept(fd: c_int, peer: usize, length: usize) -> c_int
        = |real, pc| received(fd, pc, || real(fd, peer, length));
    fn accept4(fd: c_int, peer: usize, length: usize, flags: c_int) -> c_int
        = |real, pc| received(fd, pc, || real(fd, peer, length, flags));

    // The other end sees these as the end of its input.
    fn shutdown(fd: c_int, how: c_int) -> c_int = |real, _| signal(fd, || real(fd, how));
    fn close(fd: c_int) -> c_int = |real, _| closing(fd, || real(fd));
    fn dup2(old: c_int, fd: c_int) -> c_int = |real, _| closing(fd, || real(old, fd));
    fn dup3(old: c_int, fd: c_int, flags: c_int) -> c_int
        = |real, _| closing(fd, || real(old, fd, flags));
}

pub fn closing(fd: c_int, close: impl FnOnce() -> c_int) -> c_int {
    io::before_output(fd);
    release(fd);
    channel::retire(fd);
    close()
}

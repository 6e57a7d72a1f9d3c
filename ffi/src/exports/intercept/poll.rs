//! Waiting for descriptors. To learn that one can be read orders as reading it does.

use std::ffi::c_int;

use libc::{epoll_event, pollfd};

use super::channel::{self, acquire};
use super::ranges::element;
use crate::runtime::context::with_thread;
use crate::turns::io;

const READABLE: i16 =
    libc::POLLIN | libc::POLLRDNORM | libc::POLLPRI | libc::POLLHUP | libc::POLLRDHUP;

pub fn polled(ready: c_int, array: usize, count: usize, pc: usize) -> c_int {
    if ready >= 0 {
        with_thread(|thread| {
            let entries = (0..count).map(|index| element::<pollfd>(array, index));
            for entry in entries.filter(|entry| entry.revents & READABLE != 0) {
                acquire(thread, entry.fd);
            }
            for index in 0..count {
                let results = std::mem::offset_of!(pollfd, revents);
                thread.write(
                    array + index * size_of::<pollfd>() + results,
                    size_of::<i16>(),
                    pc,
                );
            }
        });
    }
    ready
}

pub fn selected(ready: c_int, limit: c_int, readable: usize) -> c_int {
    if ready > 0 && readable != 0 {
        let is_set = |&fd: &c_int| element::<u8>(readable, fd as usize / 8) >> (fd % 8) & 1 != 0;
        // The limit may lie far past the end of the set.
        let fds = (0..limit.min(libc::FD_SETSIZE as c_int))
            .filter(is_set)
            .take(ready as usize);
        with_thread(|thread| fds.for_each(|fd| acquire(thread, fd)));
    }
    ready
}

pub fn got_events(count: c_int, fd: c_int, events: usize, pc: usize) -> c_int {
    if count > 0 {
        with_thread(|thread| {
            channel::acquire_from_epoll(thread, fd);
            thread.write(events, count as usize * size_of::<epoll_event>(), pc);
        });
    }
    count
}

intercept! {
    fn poll(array: usize, count: usize, time: c_int) -> c_int = |real, pc| {
        let ready = io::poll(array, count, time, pc, |time| real(array, count, time));
        polled(ready, array, count, pc)
    };
    fn __poll_chk(array: usize, count: usize, time: c_int, room: usize) -> c_int = |real, pc| {
        let ready = io::poll(array, count, time, pc, |time| real(array, count, time, room));
        polled(ready, array, count, pc)
    };
    fn ppoll(array: usize, count: usize, time: usize, mask: usize) -> c_int = |real, pc| {
        let real = |time| real(array, count, time, mask);
        polled(io::ppoll([array, count, time, mask], pc, real), array, count, pc)
    };
    fn __ppoll_chk(array: usize, count: usize, time: usize, mask: usize, room: usize) -> c_int = |real, pc| {
        let real = |time| real(array, count, time, mask, room);
        polled(io::ppoll([array, count, time, mask], pc, real), array, count, pc)
    };

    fn select(limit: c_int, readable: usize, writable: usize, failed: usize, time: usize) -> c_int
        = |real, pc| {
        let real = || real(limit, readable, writable, failed, time);
        selected(io::select(limit, [readable, writable, failed], time, pc, real), limit, readable)
    };
    fn pselect(limit: c_int, readable: usize, writable: usize, failed: usize, time: usize, mask: usize)
        -> c_int
        = |real, _| selected(real(limit, readable, writable, failed, time, mask), limit, readable);

    fn epoll_ctl(fd: c_int, operation: c_int, watched: c_int, event: usize) -> c_int = |real, _| {
        io::before_output(fd);
        channel::release_to_epoll();
        real(fd, operation, watched, event)
    };
    fn epoll_wait(fd: c_int, events: usize, most: c_int, time: c_int) -> c_int = |real, pc| {
        let count = io::epoll(fd, time, 0, pc, |time| real(fd, events, most, time));
        got_events(count, fd, events, pc)
    };
    fn epoll_pwait(fd: c_int, events: usize, most: c_int, time: c_int, mask: usize) -> c_int
        = |real, pc| {
        let count = io::epoll(fd, time, mask, pc, |time| real(fd, events, most, time, mask));
        got_events(count, fd, events, pc)
    };
    fn epoll_pwait2(fd: c_int, events: usize, most: c_int, time: usize, mask: usize) -> c_int
        = |real, pc| got_events(real(fd, events, most, time, mask), fd, events, pc);
}

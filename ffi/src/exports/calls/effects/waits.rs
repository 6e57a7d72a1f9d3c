//! Calls that block, and others that a search decides. To learn that a descriptor can be read
//! orders as reading it does. To wait for it is no use of it: event loops wait on sets that others
//! have changed since.

use std::ffi::{c_int, c_short};
use std::mem::offset_of;

use libc::{epoll_event, pollfd, timespec, timeval};

use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::channel::{self, Way};
use crate::exports::intercept::clock;
use crate::exports::intercept::ranges::check;
use crate::sys::given::Given;
use crate::sys::kernel::{self, MILLISECOND};
use crate::turns::io::{self, End};
use crate::turns::timers;
use crate::turns::{Limit, futex, signal, time};

const READABLE: c_short = libc::POLLIN
    | libc::POLLERR
    | libc::POLLRDNORM
    | libc::POLLPRI
    | libc::POLLHUP
    | libc::POLLRDHUP;
/// The most that `getentropy` gives.
const ENTROPY_LIMIT: usize = 256;

static NO_TIME: timespec = timespec {
    tv_sec: 0,
    tv_nsec: 0,
};

/// The argument that limits a wait: an `int`, a `timeval` or a `timespec`.
#[derive(Clone, Copy)]
#[allow(non_camel_case_types)]
pub enum Timeout {
    millis(Word),
    micros(Word),
    nanos(Word),
}
pub use Timeout::{micros, millis, nanos};

impl Timeout {
    /// Gives `None` for a time that is not valid.
    fn limit(self) -> Option<Limit> {
        Some(match self {
            millis(time) => u64::try_from(time.int())
                .map_or(Limit::None, |time| Limit::Nanoseconds(time * MILLISECOND)),
            micros(time) => match time.pointer().get() {
                None => Limit::None,
                Some(timeval { tv_sec, tv_usec }) => {
                    let tv_nsec = tv_usec.saturating_mul(1000);
                    Limit::Nanoseconds(kernel::to_nanoseconds(timespec { tv_sec, tv_nsec })?)
                }
            },
            nanos(time) => Limit::After(time.pointer()),
        })
    }
}

impl Call {
    /// Waits for input, with `flags` as `recv` takes them.
    #[inline(always)]
    pub fn awaits(&mut self, fd: Word, flags: Word) {
        if self.phase == Phase::Search {
            self.answer = io::await_input(fd.int(), flags.int(), self.pc);
        }
    }

    /// The same, unless it asks for none.
    #[inline(always)]
    pub fn awaits_bytes(&mut self, fd: Word, size: Word) {
        if size.value > 0 {
            self.awaits(fd, Word::NONE);
        }
    }

    /// Waits for a signal that `mask` lets in.
    #[inline(always)]
    pub fn suspends(&mut self, mask: Word) {
        if self.phase == Phase::Search {
            self.answer = (mask.pointer().get()).and_then(|mask| signal::suspend(mask, self.pc));
        }
    }

    /// Has a search `wait`, and leaves the real call no time. One with a signal `mask` waits by itself.
    #[inline(always)]
    fn wait(&mut self, time: Timeout, mask: Word, wait: impl FnOnce(Limit, usize) -> Option<End>) {
        if self.phase != Phase::Search || mask.value != 0 {
            return;
        }
        match (time.limit().and_then(|limit| wait(limit, self.pc)), time) {
            (None, _) | (Some(End::Ready), micros(_)) => {}
            (Some(End::Interrupted), _) => self.answer = Some(-1),
            (_, millis(time)) => self.replace(time, 0),
            (_, nanos(time)) => self.replace(time, (&raw const NO_TIME).expose_provenance()),
            // `select` tells its caller what is left.
            (_, micros(time)) => time.pointer().set([0_i64; 2]),
        }
    }

    #[inline(always)]
    pub fn polls(&mut self, entries: Word, count: Word, time: Timeout, mask: Word) {
        let (entries, count) = (entries.pointer::<pollfd>(), count.value as u32 as usize);
        self.wait(time, mask, |limit, pc| {
            io::await_any(entries.slice(count), limit, pc)
        });
        if self.success_in(Phase::Acquire).is_some() {
            polled(entries, count, self.pc);
        }
    }

    #[inline(always)]
    pub fn selects(
        &mut self,
        end: Word,
        readable: Word,
        writable: Word,
        failed: Word,
        time: Timeout,
        mask: Word,
    ) {
        // The end may lie far past that of the sets.
        let fds = 0..end.int().min(libc::FD_SETSIZE as c_int);
        let sets = [readable, writable, failed].map(Word::pointer);
        self.wait(time, mask, |limit, pc| {
            io::await_sets(fds.clone(), sets, limit, pc)
        });
        if let Some(ready @ 1..) = self.success_in(Phase::Acquire) {
            let fds = fds.filter(|&fd| io::is_in(sets[0], fd)).take(ready);
            fds.for_each(|fd| found_ready(fd, self.pc));
        }
        // The kernel goes by whole words.
        let size = (end.int().clamp(0, libc::FD_SETSIZE as c_int) as usize).div_ceil(64) * 8;
        for set in [readable, writable, failed] {
            self.updates(set, size);
        }
    }

    /// Waits for the events of an epoll instance.
    #[inline(always)]
    pub fn hears(&mut self, epoll: Word, events: Word, time: Timeout, mask: Word) {
        self.uses(epoll);
        let wanted = [io::entry(epoll.int(), libc::POLLIN)];
        self.wait(time, mask, |limit, pc| io::await_any(&wanted, limit, pc));
        if let Some(count @ 1..) = self.success_in(Phase::Acquire) {
            channel::with(Way::In, self.known, self.pc, &mut |it, act| {
                let events = events.pointer::<epoll_event>().each(count).map(Given::read);
                let events = events.map(|it| (it.u64, it.events & READABLE as u32 != 0));
                it.heard(act, epoll.int(), events);
            });
        }
    }

    /// Sleeps for a time, or with `TIMER_ABSTIME` until it.
    #[inline(always)]
    pub fn sleeps(&mut self, clock: Word, flags: Word, time: Word, left: Word) {
        if self.phase == Phase::Search && time.is_address() {
            let (time, left) = (time.pointer(), left.pointer());
            let status = clock::sleep_on(clock.int(), flags.int(), time, left, self.pc);
            self.answer = status.map(|status| kernel::with_errno(-status as isize));
        }
    }

    #[inline(always)]
    pub fn sets_timerfd(&mut self, timer: Word, flags: Word, setting: Word) {
        if self.phase == Phase::Search && setting.is_address() {
            let name = timers::Name::Descriptor(timer.int());
            if let Some(relative) = timers::set(name, flags.int(), setting.pointer()) {
                self.replace(flags, 0);
                self.replace(setting, relative);
            }
        }
    }

    #[inline(always)]
    pub fn tells_time(&mut self, clock: Word, to: Word) {
        if self.phase == Phase::Search && to.is_address() {
            let time = time::read(clock.int(), self.pc);
            self.answer = time.map(|time| to.pointer().set(time)).map(|()| 0);
        }
    }

    /// Gets random bytes, and returns how many.
    #[inline(always)]
    pub fn draws(&mut self, to: Word, size: Word) {
        if self.phase == Phase::Search {
            self.answer = futex::fill(to.pointer(), size.value).map(|()| size.value as isize);
        }
    }

    /// Gets a few, and returns 0.
    #[inline(always)]
    pub fn draws_entropy(&mut self, to: Word, size: Word) {
        if self.phase == Phase::Search && size.value <= ENTROPY_LIMIT {
            self.answer = futex::fill(to.pointer(), size.value).map(|()| 0);
        }
    }
}

fn found_ready(fd: c_int, pc: usize) {
    channel::with(Way::In, channel::look_at(fd), pc, &mut |it, act| {
        it.found_ready(act, fd)
    });
}

fn polled(entries: Given<pollfd>, count: usize, pc: usize) {
    const RESULTS: usize = offset_of!(pollfd, revents);
    let ready = entries.each(count).map(Given::read);
    for entry in ready.filter(|entry| entry.revents & READABLE != 0) {
        found_ready(entry.fd, pc);
    }
    check((), pc, |ranges, ()| {
        for entry in entries.each(count) {
            ranges.read(entry, RESULTS);
            ranges.write_value(entry.field::<c_short>(RESULTS));
        }
    });
}

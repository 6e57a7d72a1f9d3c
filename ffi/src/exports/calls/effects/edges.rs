//! The order that descriptors make: a write happens before the read that gets its data.

use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::channel;
use crate::runtime::context::with_thread;
use crate::turns::io;

impl Call {
    #[inline(always)]
    pub fn sends(&self, fd: Word) {
        if self.phase == Phase::Release {
            io::before_output(fd.int());
            channel::release(fd.int());
        }
    }

    /// Gets data, a connection or the end of the input, if it succeeds.
    #[inline(always)]
    pub fn receives(&self, fd: Word) {
        if self.success_in(Phase::Acquire).is_some() {
            with_thread(|thread| channel::acquire(thread, fd.int()));
        }
    }

    #[inline(always)]
    pub fn connects(&self, fd: Word) {
        if self.phase == Phase::Release {
            io::before_connecting();
        }
        self.sends(fd);
    }

    #[inline(always)]
    pub fn closes(&self, fd: Word) {
        self.sends(fd);
        if self.phase == Phase::Release {
            channel::retire(fd.int());
        }
    }

    /// Changes what an epoll instance watches.
    #[inline(always)]
    pub fn watches(&self, epoll: Word) {
        if self.phase == Phase::Release {
            io::before_output(epoll.int());
            channel::release_to_epoll();
        }
    }

    #[inline(always)]
    pub fn makes_event(&self, fd: Word) {
        if self.success_in(Phase::Finish).is_some() {
            channel::add_event(fd.int());
        }
    }

    #[inline(always)]
    pub fn makes_pair(&self, kind: Word, ends: Word) {
        // A datagram socket can still send to others.
        let is_closed =
            kind.int() & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK) != libc::SOCK_DGRAM;
        if self.success_in(Phase::Finish).is_some() && is_closed {
            channel::add_pair(ends.pointer().read());
        }
    }
}

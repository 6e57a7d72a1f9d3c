//! Descriptors: their lives, and the order that their data makes.

use std::ffi::c_int;
use std::ops::RangeInclusive;

use libc::{epoll_event, mmsghdr, msghdr};
use racewatch_rt::{Act, Channels, Name};

use super::messages;
use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::channel::{self, Way};
use crate::exports::intercept::stdio;
use crate::runtime::context;
use crate::sys::descriptor::{LONGEST_ADDRESS, name_in};
use crate::sys::given::Given;
use crate::turns::io;

pub fn name_at(address: Given<u8>, length: usize) -> Option<Name> {
    name_in(address.slice(length.min(LONGEST_ADDRESS)))
}

impl Call {
    /// Tells the channels of an event on `fd`.
    #[inline(never)]
    fn tell(&mut self, way: Way, fd: c_int, event: &mut dyn FnMut(&mut Channels, &mut Act)) {
        if fd < 0 || context::current().is_busy() {
            return;
        }
        if self.known.is_none_or(|known| known.0 != fd) {
            self.known = channel::look_at(fd);
        }
        channel::with(way, self.known, self.pc, event);
    }

    /// Tells them how the call has ended.
    fn conclude(&self, way: Way, event: &mut dyn FnMut(&mut Channels, &mut Act)) {
        channel::with(way, None, self.pc, event);
    }

    /// It comes before the release, since whoever gets the data may close the descriptor.
    #[inline(always)]
    pub fn uses(&mut self, fd: Word) {
        if self.phase == Phase::Offer {
            self.use_now(fd.int());
        }
    }

    pub(super) fn use_now(&mut self, fd: c_int) {
        self.tell(Way::Neither, fd, &mut |it, act| it.uses(act, fd));
    }

    #[inline(always)]
    pub fn opens(&mut self, fd: Word) {
        if self.success_in(Phase::Finish).is_some() {
            self.open_now(fd.int());
        }
    }

    pub(super) fn open_now(&mut self, fd: c_int) {
        self.known = None;
        self.tell(Way::Neither, fd, &mut |it, act| it.opened(act, fd));
    }

    /// Opens a new descriptor if `old` is -1, and changes that one otherwise.
    #[inline(always)]
    pub fn opens_unless(&mut self, old: Word, fd: Word) {
        match old.int() {
            -1 => self.opens(fd),
            _ => self.uses(old),
        }
    }

    /// Opens those in an array of `count`.
    #[inline(always)]
    pub fn opens_each(&mut self, array: Word, count: usize) {
        if self.success_in(Phase::Acquire).is_some() {
            (array.pointer().each(count)).for_each(|fd| self.open_now(fd.read()));
        }
    }

    #[inline(always)]
    pub fn makes_pair(&mut self, ends: Word) {
        self.opens_each(ends, 2);
        if self.success_in(Phase::Finish).is_some() {
            let ends = ends.pointer().read();
            self.conclude(Way::Neither, &mut |it, act| it.paired(act, ends));
        }
    }

    #[inline(always)]
    pub fn copies(&mut self, fd: Word, copy: Word) {
        self.uses(fd);
        if self.success_in(Phase::Finish).is_some() {
            self.copy_now(Some(fd.int()), copy.int());
        }
    }

    pub(super) fn copy_now(&mut self, fd: Option<c_int>, copy: c_int) {
        self.conclude(Way::Neither, &mut |it, act| it.copied(act, fd, copy));
    }

    /// Makes `fd` a copy of `original`.
    #[inline(always)]
    pub fn redirects(&mut self, original: Word, fd: Word) {
        self.uses(original);
        let (original, fd) = (original.int(), fd.int());
        if self.phase == Phase::Release && original != fd {
            io::before_output(fd);
            self.tell(Way::Out, fd, &mut |it, act| it.replaces(act, fd));
        }
        if self.success_in(Phase::Finish).is_some() && original != fd {
            self.conclude(Way::Neither, &mut |it, act| it.replaced(act, original, fd));
            stdio::redirected(fd);
        }
    }

    #[inline(always)]
    pub fn closes(&mut self, fd: Word) {
        match self.phase {
            Phase::Release => {
                io::before_output(fd.int());
                self.close_now(fd.int(), false);
            }
            Phase::Finish => self.have_closed(fd.int()..=fd.int()),
            _ => {}
        }
    }

    pub(super) fn close_now(&mut self, fd: c_int, writes_first: bool) {
        self.tell(Way::Out, fd, &mut |it, act| {
            it.closes(act, fd);
            if writes_first {
                it.writes_unseen(act, fd);
            }
        });
    }

    pub(super) fn have_closed(&self, fds: RangeInclusive<c_int>) {
        self.conclude(Way::Neither, &mut |it, _| it.closed(fds.clone()));
    }

    /// Closes those from `first` to `last`, unless its `flags` make it do less.
    pub fn closes_range(&mut self, first: Word, last: Word, flags: Word) {
        let fds = first.int()..=c_int::try_from(last.value as u32).unwrap_or(c_int::MAX);
        match self.phase {
            _ if flags.int() != 0 || fds.is_empty() => {}
            Phase::Release => self.conclude(Way::Out, &mut |it, act| {
                (it.open_in(fds.clone()).into_iter()).for_each(|fd| it.closes(act, fd));
            }),
            Phase::Finish => self.have_closed(fds),
            _ => {}
        }
    }

    /// Puts out as many bytes as it returns.
    #[inline(always)]
    pub fn sends(&mut self, fd: Word) {
        self.sends_to(fd, Word::NONE, Word::NONE);
    }

    #[inline(always)]
    pub fn sends_to(&mut self, fd: Word, address: Word, length: Word) {
        let to = || name_at(address.pointer(), length.int() as usize);
        self.send(fd.int(), to);
    }

    #[inline(always)]
    pub fn sends_message(&mut self, fd: Word, message: Word) {
        self.send(fd.int(), || messages::receiver(message.pointer()));
    }

    #[inline(always)]
    pub fn sends_messages(&mut self, fd: Word, array: Word, count: Word) {
        let fd = fd.int();
        self.send(fd, || messages::receiver(array.pointer()));
        if self.phase == Phase::Release {
            let rest = messages::each(array.pointer(), count.int() as usize).skip(1);
            for to in rest.filter_map(|message| messages::receiver(message.cast())) {
                self.tell(Way::Out, fd, &mut |it, act| it.writes(act, fd, Some(to)));
            }
        }
    }

    #[inline(always)]
    fn send(&mut self, fd: c_int, to: impl FnOnce() -> Option<Name>) {
        match self.phase {
            Phase::Release => self.begin_sending(fd, to()),
            Phase::Acquire => self.end_sending(),
            _ => {}
        }
    }

    #[inline(never)]
    fn begin_sending(&mut self, fd: c_int, to: Option<Name>) {
        io::before_output(fd);
        self.tell(Way::Out, fd, &mut |it, act| {
            it.uses(act, fd);
            it.writes(act, fd, to);
        });
    }

    #[inline(never)]
    fn end_sending(&self) {
        let bytes = self.result().value;
        self.conclude(Way::Neither, &mut |it, act| it.wrote(act.thread, bytes));
    }

    /// Gets as many bytes as it returns, or the end of the input.
    #[inline(always)]
    pub fn receives(&mut self, fd: Word) {
        self.uses(fd);
        if self.phase == Phase::Acquire {
            self.receive(fd.int());
        }
    }

    #[inline(never)]
    fn receive(&mut self, fd: c_int) {
        let bytes = match self.outcome {
            Ok(bytes) => bytes,
            // So ends the input of a connection that is reset, and of a terminal.
            Err(libc::ECONNRESET | libc::EIO) => 0,
            Err(_) => return,
        };
        self.tell(Way::In, fd, &mut |it, act| it.read(act, fd, bytes));
    }

    /// Takes the descriptors that have come with a message.
    #[inline(always)]
    pub fn receives_rights(&mut self, message: Word) {
        if self.success_in(Phase::Finish).is_some() {
            self.take_rights(message.pointer());
        }
    }

    #[inline(always)]
    pub fn receives_all_rights(&mut self, array: Word) {
        if let Some(got) = self.success_in(Phase::Finish) {
            let array = array.pointer::<mmsghdr>();
            messages::each(array, got).for_each(|one| self.take_rights(one.cast()));
        }
    }

    fn take_rights(&mut self, message: Given<msghdr>) {
        messages::rights(message, |fd| self.copy_now(None, fd));
    }

    #[inline(always)]
    pub fn listens(&mut self, fd: Word) {
        self.uses(fd);
        if self.phase == Phase::Release {
            self.tell(Way::Neither, fd.int(), &mut |it, act| {
                it.listens(act, fd.int())
            });
        }
    }

    pub fn connects(&mut self, fd: Word, address: Word, length: Word) {
        self.uses(fd);
        let (fd, has_succeeded) = (fd.int(), self.outcome.is_ok());
        if self.phase == Phase::Release {
            io::before_connecting();
            io::before_output(fd);
            if let Some(to) = name_at(address.pointer(), length.int() as usize) {
                self.tell(Way::Out, fd, &mut |it, act| it.connects(act, fd, to));
            }
        }
        if self.phase == Phase::Acquire {
            self.conclude(Way::Neither, &mut |it, act| {
                it.connected(act, has_succeeded)
            });
        }
    }

    pub fn accepts(&mut self, listener: Word) {
        self.uses(listener);
        let (listener, outcome) = (listener.int(), self.outcome);
        match self.phase {
            Phase::Release => self.tell(Way::Neither, listener, &mut |it, act| {
                it.accepts(act, listener)
            }),
            Phase::Acquire => self.conclude(Way::In, &mut |it, act| {
                it.accepted(act, outcome.ok().map(|fd| fd as c_int));
                // The listener was shut down.
                if outcome == Err(libc::EINVAL) {
                    it.read(act, listener, 0);
                }
            }),
            _ => {}
        }
    }

    pub fn shuts_down(&mut self, fd: Word, how: Word) {
        self.uses(fd);
        if self.phase == Phase::Release {
            let (fd, how) = (fd.int(), how.int());
            io::before_output(fd);
            self.tell(Way::Out, fd, &mut |it, act| {
                it.shuts_down(act, fd, how != libc::SHUT_WR, how != libc::SHUT_RD)
            });
        }
    }

    /// Changes what an epoll instance watches.
    pub fn watches(&mut self, epoll: Word, operation: Word, fd: Word, event: Word) {
        self.uses(fd);
        self.uses(epoll);
        let is_removal = operation.int() == libc::EPOLL_CTL_DEL;
        let event = if is_removal { Word::NONE } else { event };
        self.reads(event, size_of::<epoll_event>());
        let (epoll, fd) = (epoll.int(), fd.int());
        if self.phase == Phase::Release {
            io::before_output(epoll);
            let data = event.pointer::<epoll_event>().get().map(|it| it.u64);
            self.tell(Way::Out, epoll, &mut |it, act| match data {
                Some(data) => it.registers(act, epoll, fd, data),
                None => it.unregisters(act, epoll, fd),
            });
        }
        if self.phase == Phase::Acquire && !is_removal {
            let has_succeeded = self.outcome.is_ok();
            self.conclude(Way::Neither, &mut |it, act| {
                it.registered(act.thread, has_succeeded)
            });
        }
    }

    /// Takes or gives up an advisory lock.
    pub fn locks(&mut self, fd: Word, is_taking: bool) {
        self.uses(fd);
        let fd = fd.int();
        // Whoever takes a lock may be giving up a stronger one.
        if self.phase == Phase::Release {
            self.tell(Way::Out, fd, &mut |it, act| it.unlocks(act, fd));
        }
        if self.success_in(Phase::Acquire).is_some() && is_taking {
            self.tell(Way::In, fd, &mut |it, act| it.locked(act, fd));
        }
    }

    /// What `fcntl` does.
    pub fn controls(&mut self, fd: Word, command: Word, argument: Word) {
        use libc::*;
        match command.int() {
            // Programs go through all numbers with these, to find the open ones.
            F_GETFD | F_SETFD => {}
            F_DUPFD | F_DUPFD_CLOEXEC => self.copies(fd, self.result()),
            F_GETLK | F_OFD_GETLK => {
                self.uses(fd);
                self.writes(argument, size_of::<flock>());
            }
            // The locks that belong to a process keep none of its threads out.
            F_SETLK | F_SETLKW => {
                self.uses(fd);
                self.reads(argument, size_of::<flock>());
            }
            F_OFD_SETLK | F_OFD_SETLKW => {
                let kind = argument.pointer::<flock>().get().map(|lock| lock.l_type);
                self.locks(fd, kind != Some(F_UNLCK as i16));
                self.reads(argument, size_of::<flock>());
            }
            _ => self.uses(fd),
        }
    }

    /// What `ioctl` does.
    pub fn requests(&mut self, fd: Word, request: Word, argument: Word) {
        use libc::*;
        /// The kernel's, which is shorter than libc's.
        const TERMIOS: usize = 36;
        self.uses(fd);
        let request = request.value as u32;
        // Some say that they take a `long`, and take an `int`.
        let size = match request as usize >> 16 & 0x3fff {
            8 => 4,
            size => size,
        };
        match (c_ulong::from(request), request >> 30) {
            (FIONBIO | FIOASYNC | TIOCSPGRP, _) => self.reads(argument, size_of::<c_int>()),
            (FIONREAD | TIOCOUTQ | TIOCGPGRP, _) => self.writes(argument, size_of::<c_int>()),
            (TIOCGWINSZ, _) => self.writes(argument, size_of::<winsize>()),
            (TIOCSWINSZ, _) => self.reads(argument, size_of::<winsize>()),
            (TCGETS, _) => self.writes(argument, TERMIOS),
            (TCSETS | TCSETSW | TCSETSF, _) => self.reads(argument, TERMIOS),
            (SIOCGIFFLAGS | SIOCGIFADDR | SIOCGIFMTU | SIOCGIFHWADDR | SIOCGIFINDEX, _) => {
                self.writes(argument, size_of::<ifreq>());
            }
            // The others have their direction in their number.
            (_, 1) => self.has_read(argument, size),
            (_, 2 | 3) => self.writes(argument, size),
            _ => {}
        }
        let is_count = self.success_in(Phase::Acquire).is_some() && request == FIONREAD as u32;
        if is_count && argument.pointer::<c_int>().read() > 0 {
            self.tell(Way::In, fd.int(), &mut |it, act| {
                it.found_ready(act, fd.int())
            });
        }
    }
}

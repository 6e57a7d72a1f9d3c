//! What one request does with memory and descriptors.

use std::ffi::c_int;
use std::ops::Range;

use libc::{iovec, msghdr};
use racewatch_rt::{Act, Channels, Name};

use super::layout::operation::*;
use super::layout::{SELECTS_BUFFER, Submission};
use crate::exports::intercept::mmap::is_mapped;
use crate::sys::descriptor::{LONGEST_ADDRESS, name_in};
use crate::sys::given::Given;

/// Up to this size we take a request at its word.
const TRUSTED: usize = 1 << 20;

/// What a request finds at a descriptor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Data(c_int),
    News(c_int),
    Connection(c_int),
}

impl Input {
    /// `result` is the request's, if it is known to be this one's.
    pub fn follow(self, it: &mut Channels, act: &mut Act, result: Option<i32>) {
        match (self, result) {
            (Self::Data(fd), Some(bytes @ 0..)) => it.read(act, fd, bytes as usize),
            (Self::Data(fd), None) => {
                it.read(act, fd, usize::MAX);
                it.found_ready(act, fd);
            }
            (Self::Connection(listener), Some(fd @ 0..)) => {
                it.accepts(act, listener);
                it.accepted(act, Some(fd));
            }
            (Self::News(fd), _) | (Self::Connection(fd), None) => it.found_ready(act, fd),
            (Self::Data(fd), Some(error)) if error == -libc::ECONNRESET => it.read(act, fd, 0),
            _ => {}
        }
    }
}

/// What it tells those at a descriptor's other end.
#[derive(Clone, Copy)]
pub enum Output {
    Data(c_int, Option<Name>),
    Connection(c_int, Name),
    End { fd: c_int, how: c_int },
    Close(c_int),
}

impl Output {
    pub fn precede(self, it: &mut Channels, act: &mut Act) {
        match self {
            Self::Data(fd, None) => it.writes_unseen(act, fd),
            Self::Data(fd, to) => {
                it.writes(act, fd, to);
                it.wrote(act.thread, 0);
            }
            Self::Connection(fd, to) => {
                it.connects(act, fd, to);
                it.connected(act, true);
            }
            Self::End { fd, how } => {
                it.shuts_down(act, fd, how != libc::SHUT_WR, how != libc::SHUT_RD)
            }
            Self::Close(fd) => {
                it.closes(act, fd);
                it.closed(fd..=fd);
            }
        }
    }
}

#[derive(Default)]
pub struct Effects {
    pub reads: Vec<Range<usize>>,
    /// It fills as many bytes of them as it returns, or all if it `is_whole`.
    pub fills: Vec<Range<usize>>,
    pub is_whole: bool,
    pub input: Option<Input>,
    pub output: Option<Output>,
}

/// The kernel answers a bad address with an error.
fn checked<T>(start: Given<T>, count: usize) -> Given<T> {
    match is_mapped(start.addr(), count.saturating_mul(size_of::<T>())) {
        true => start,
        false => Given::NULL,
    }
}

fn bytes(start: usize, size: usize) -> Range<usize> {
    let is_true = start != 0 && start < 1 << 47 && (size <= TRUSTED || is_mapped(start, size));
    start..start + if is_true { size } else { 0 }
}

fn vector(start: Given<iovec>, count: usize) -> Vec<Range<usize>> {
    let parts = checked(start, count)
        .each(count.min(libc::UIO_MAXIOV as usize))
        .map(Given::read);
    parts
        .map(|it| bytes(it.iov_base.addr(), it.iov_len))
        .collect()
}

fn name(start: usize, length: usize) -> Option<Name> {
    let length = length.min(LONGEST_ADDRESS);
    name_in(checked(Given::in_register(start), length).slice(length))
}

impl Effects {
    /// `fd` is the request's descriptor, or negative if only the ring has it.
    pub fn of(entry: &Submission, fd: c_int) -> Self {
        let (address, length) = (entry.address, entry.length as usize);
        let message = || checked(address.cast::<msghdr>(), 1).get();
        let mut to = None;
        let buffers = match entry.operation {
            _ if entry.flags & SELECTS_BUFFER != 0 => Vec::new(),
            READ | READ_FIXED | RECEIVE | WRITE | WRITE_FIXED | SEND | SEND_WITHOUT_COPY => {
                vec![bytes(address.addr(), length)]
            }
            READ_VECTOR | WRITE_VECTOR => vector(address.cast(), length),
            RECEIVE_MESSAGE | SEND_MESSAGE | SEND_MESSAGE_WITHOUT_COPY => {
                message().map_or_else(Vec::new, |it| {
                    if entry.operation != RECEIVE_MESSAGE {
                        to = name(it.msg_name.expose_provenance(), it.msg_namelen as usize);
                    }
                    vector(
                        Given::in_register(it.msg_iov.expose_provenance()),
                        it.msg_iovlen,
                    )
                })
            }
            STATUS => vec![bytes(entry.second, size_of::<libc::statx>())],
            _ => Vec::new(),
        };
        let mut effects = Self::default();
        match entry.operation {
            READ | READ_FIXED | READ_VECTOR | READ_OFTEN | RECEIVE | RECEIVE_MESSAGE => {
                (effects.fills, effects.input) = (buffers, Some(Input::Data(fd)));
            }
            WRITE
            | WRITE_FIXED
            | WRITE_VECTOR
            | SEND
            | SEND_WITHOUT_COPY
            | SEND_MESSAGE
            | SEND_MESSAGE_WITHOUT_COPY => {
                (effects.reads, effects.output) = (buffers, Some(Output::Data(fd, to)))
            }
            STATUS => (effects.fills, effects.is_whole) = (buffers, true),
            POLL => effects.input = Some(Input::News(fd)),
            ACCEPT if entry.other_fd == 0 => effects.input = Some(Input::Connection(fd)),
            ACCEPT => effects.input = Some(Input::News(fd)),
            CONNECT => {
                effects.output =
                    name(address.addr(), entry.second).map(|to| Output::Connection(fd, to))
            }
            SPLICE | TEE => {
                effects.input = Some(Input::News(entry.other_fd));
                effects.output = Some(Output::Data(fd, None));
            }
            SHUT_DOWN => {
                effects.output = Some(Output::End {
                    fd,
                    how: length as c_int,
                })
            }
            CLOSE if entry.other_fd == 0 => effects.output = Some(Output::Close(fd)),
            _ => {}
        }
        effects
    }
}

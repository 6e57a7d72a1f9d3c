//! The messages of `sendmsg` and its kin.

use std::ffi::{c_int, c_uint};
use std::mem::offset_of;

use libc::{cmsghdr, mmsghdr, msghdr};
use racewatch_rt::Name;

use super::buffers::{Buffer, LONGEST_VECTOR, offer_all, parts, write_all};
use super::edges::name_at;
use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::ranges::{Bytes, Ranges};
use crate::sys::descriptor::LONGEST_ADDRESS;
use crate::sys::given::Given;

pub fn each(array: Given<mmsghdr>, count: usize) -> impl Iterator<Item = Given<mmsghdr>> {
    array.each(count.min(LONGEST_VECTOR))
}

fn pointer<T>(message: Given<msghdr>, offset: usize) -> Given<T> {
    message.field(offset).read()
}

fn name(message: Given<msghdr>) -> Buffer {
    let start: Bytes = pointer(message, offset_of!(msghdr, msg_name));
    let size = (message.read().msg_namelen as usize).min(LONGEST_ADDRESS);
    Buffer(start, if start.is_null() { 0 } else { size })
}

fn control(message: Given<msghdr>) -> Buffer {
    let start: Bytes = pointer(message, offset_of!(msghdr, msg_control));
    let size = message.read().msg_controllen;
    Buffer(start, if start.is_null() { 0 } else { size })
}

pub fn receiver(message: Given<msghdr>) -> Option<Name> {
    let Buffer(start, size) = (!message.is_null()).then(|| name(message))?;
    name_at(start, size)
}

/// Goes through the descriptors that a message has brought.
pub fn rights(message: Given<msghdr>, mut take: impl FnMut(c_int)) {
    const HEADER: usize = size_of::<cmsghdr>();
    let (Buffer(start, size), mut at) = (control(message), 0);
    while at + HEADER <= size {
        let part = start.field::<cmsghdr>(at).read();
        let length = part.cmsg_len.clamp(HEADER, size - at);
        if (part.cmsg_level, part.cmsg_type) == (libc::SOL_SOCKET, libc::SCM_RIGHTS) {
            let fds = start.field(at + HEADER);
            (fds.each((length - HEADER) / size_of::<c_int>())).for_each(|fd| take(fd.read()));
        }
        at += length.next_multiple_of(size_of::<usize>());
    }
}

/// Reads a message's header, and gives its buffers.
fn parts_of(
    ranges: &mut Ranges,
    message: Given<msghdr>,
    total: usize,
) -> impl Iterator<Item = Buffer> + use<> {
    ranges.read(message, size_of::<msghdr>());
    let vector = pointer(message, offset_of!(msghdr, msg_iov));
    parts(ranges, vector, message.read().msg_iovlen, total)
}

/// Where the kernel says how many bytes of a message it has moved.
fn length_of(message: Given<mmsghdr>) -> Given<c_uint> {
    message.field(offset_of!(mmsghdr, msg_len))
}

fn read_message(ranges: &mut Ranges, fd: c_int, message: Given<msghdr>) {
    let buffers = parts_of(ranges, message, usize::MAX);
    let others = [name(message), control(message)];
    offer_all(ranges, fd, others.into_iter().chain(buffers));
}

/// `name_room` is what the message had for a name before the call.
fn fill_message(ranges: &mut Ranges, message: Given<msghdr>, total: usize, name_room: usize) {
    let (buffers, Buffer(start, size)) = (parts_of(ranges, message, total), name(message));
    let others = [Buffer(start, size.min(name_room)), control(message)];
    write_all(ranges, buffers.chain(others));
    ranges.write_value(message.field::<c_int>(offset_of!(msghdr, msg_flags)));
}

impl Call {
    #[inline(always)]
    pub fn reads_message(&self, fd: Word, message: Word) {
        self.offer(message, |ranges| {
            read_message(ranges, fd.int(), message.pointer())
        });
    }

    #[inline(always)]
    pub fn fills_message(&mut self, message: Word) {
        if self.phase == Phase::Offer && message.value != 0 {
            self.kept = Some(name(message.pointer()).1);
        }
        self.finish(message, |ranges, total| {
            fill_message(ranges, message.pointer(), total, self.kept.unwrap_or(0))
        });
    }

    /// Reads an array of `mmsghdr`, and writes the lengths of as many as it returns.
    #[inline(always)]
    pub fn reads_messages(&self, fd: Word, array: Word, count: Word) {
        self.offer(array, |ranges| {
            for message in each(array.pointer(), count.int() as usize) {
                read_message(ranges, fd.int(), message.cast());
            }
        });
        self.finish(array, |ranges, sent| {
            each(array.pointer(), sent).for_each(|one| ranges.write_value(length_of(one)));
        });
    }

    #[inline(always)]
    pub fn fills_messages(&mut self, array: Word, count: Word) {
        if self.phase == Phase::Offer {
            let messages = each(array.pointer(), count.int() as usize);
            self.kept = messages.map(|message| name(message.cast()).1).min();
        }
        self.finish(array, |ranges, got| {
            for message in each(array.pointer(), got) {
                let total = length_of(message).read() as usize;
                fill_message(ranges, message.cast(), total, self.kept.unwrap_or(0));
                ranges.write_value(length_of(message));
            }
        });
    }
}

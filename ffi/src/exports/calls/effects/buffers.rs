//! The memory that a call reads and writes.

use std::ffi::c_uint;
use std::mem::offset_of;

use libc::{mmsghdr, msghdr};

use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::ranges::{Ranges, WHOLE, check};
use crate::sys::given::Given;

/// A size may be nonsense that the kernel will refuse, or far more than it will take at once.
pub const LONGEST_OFFER: usize = 1 << 20;
/// The kernel takes no more buffers or messages than this.
const LONGEST_VECTOR: usize = libc::UIO_MAXIOV as usize;

/// An `iovec`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Buffer(pub Given<u8>, pub usize);

/// The buffers of an array of `iovec`, cut to `total` bytes in all.
pub fn parts(
    vector: Given<Buffer>,
    count: usize,
    mut total: usize,
) -> impl Iterator<Item = Buffer> {
    let count = if count <= LONGEST_VECTOR { count } else { 0 };
    vector.each(count).map(move |buffer| {
        let Buffer(start, size) = buffer.read();
        let size = size.min(total);
        total -= size;
        Buffer(start, size)
    })
}

/// Reads a message's header, and gives its buffers.
fn parts_of(
    ranges: &mut Ranges,
    message: Given<msghdr>,
    total: usize,
) -> impl Iterator<Item = Buffer> + use<> {
    ranges.read(message, size_of::<msghdr>());
    let vector = message.field::<Given<Buffer>>(offset_of!(msghdr, msg_iov));
    parts(vector.read(), message.read().msg_iovlen, total)
}

/// Where the kernel says how many bytes of a message it has moved.
fn length_of(message: Given<mmsghdr>) -> Given<c_uint> {
    message.field(offset_of!(mmsghdr, msg_len))
}

impl Call {
    /// Checks accesses through `pointer` before the call, and so all that it may make.
    #[inline(always)]
    fn offer(&self, pointer: Word, describe: impl FnOnce(&mut Ranges)) {
        if self.phase == Phase::Offer && pointer.value != 0 {
            check((), self.pc, |ranges, ()| describe(ranges));
        }
    }

    /// Checks accesses through `pointer` once the call has succeeded, given its result.
    #[inline(always)]
    fn finish(&self, pointer: Word, describe: impl FnOnce(&mut Ranges, usize)) {
        if let Some(result) = self
            .success_in(Phase::Finish)
            .filter(|_| pointer.value != 0)
        {
            check(result, self.pc, describe);
        }
    }

    /// Reads a string. We measure it only when the kernel has not refused its address.
    #[inline(always)]
    pub fn text(&self, text: Word) {
        let is_due = match self.is_hook {
            true => self.phase == Phase::Offer,
            false => self.phase == Phase::Finish && self.outcome != Err(libc::EFAULT),
        };
        if is_due && text.value != 0 {
            check((), self.pc, |ranges, ()| {
                ranges.read_string::<u8>(text.pointer(), WHOLE)
            });
        }
    }

    #[inline(always)]
    pub fn reads(&self, from: Word, size: impl Into<usize>) {
        let size = size.into().min(LONGEST_OFFER);
        self.offer(from, |ranges| ranges.read::<u8>(from.pointer(), size));
    }

    /// Reads a size that only the result tells. That is too late for a call that releases.
    #[inline(always)]
    pub fn has_read(&self, from: Word, size: usize) {
        self.finish(from, |ranges, _| ranges.read::<u8>(from.pointer(), size));
    }

    #[inline(always)]
    pub fn writes(&self, to: Word, size: impl Into<usize>) {
        self.finish(to, |ranges, _| {
            ranges.write::<u8>(to.pointer(), size.into())
        });
    }

    /// Writes as many bytes as it returns, but at most `size`.
    #[inline(always)]
    pub fn fills(&self, to: Word, size: Word) {
        self.writes(to, size.value.min(self.result().value));
    }

    #[inline(always)]
    pub fn writes_text(&self, to: Word) {
        self.finish(to, |ranges, _| ranges.write_string::<u8>(to.pointer()));
    }

    /// Writes the buffer whose address it leaves at `place`.
    #[inline(always)]
    pub fn writes_through(&self, place: Word, size: usize) {
        self.finish(place, |ranges, _| {
            ranges.write(place.pointer::<Given>().read(), size)
        });
    }

    /// Checked first, since the comparison may synchronise or never return.
    #[inline(always)]
    pub fn sorts(&self, array: Word, count: Word, unit: Word) {
        if count.value > 1 {
            self.offer(array, |ranges| {
                ranges.write::<u8>(array.pointer(), count * unit)
            });
        }
    }

    /// Reads the buffers of an array of `iovec`.
    #[inline(always)]
    pub fn gathers(&self, vector: Word, count: Word) {
        self.offer(vector, |ranges| {
            read_all(
                ranges,
                parts(vector.pointer(), count.int() as usize, LONGEST_OFFER),
            );
        });
    }

    /// Writes as many bytes of them as it returns.
    #[inline(always)]
    pub fn scatters(&self, vector: Word, count: Word) {
        self.finish(vector, |ranges, total| {
            write_all(ranges, parts(vector.pointer(), count.int() as usize, total));
        });
    }

    #[inline(always)]
    pub fn reads_message(&self, message: Word) {
        self.offer(message, |ranges| read_message(ranges, message.pointer()));
    }

    #[inline(always)]
    pub fn fills_message(&self, message: Word) {
        self.finish(message, |ranges, total| {
            fill_message(ranges, message.pointer(), total)
        });
    }

    /// Reads an array of `mmsghdr`, and writes the lengths of as many as it returns.
    #[inline(always)]
    pub fn reads_messages(&self, array: Word, count: Word) {
        let messages = |count: usize| array.pointer::<mmsghdr>().each(count.min(LONGEST_VECTOR));
        self.offer(array, |ranges| {
            messages(count.int() as usize).for_each(|one| read_message(ranges, one.cast()));
        });
        self.finish(array, |ranges, sent| {
            messages(sent).for_each(|one| ranges.write_value(length_of(one)));
        });
    }

    #[inline(always)]
    pub fn fills_messages(&self, array: Word) {
        self.finish(array, |ranges, got| {
            for message in array.pointer::<mmsghdr>().each(got) {
                fill_message(ranges, message.cast(), length_of(message).read() as usize);
                ranges.write_value(length_of(message));
            }
        });
    }
}

pub fn read_all(ranges: &mut Ranges, buffers: impl Iterator<Item = Buffer>) {
    buffers.for_each(|Buffer(start, size)| ranges.read(start, size));
}

pub fn write_all(ranges: &mut Ranges, buffers: impl Iterator<Item = Buffer>) {
    buffers.for_each(|Buffer(start, size)| ranges.write(start, size));
}

fn read_message(ranges: &mut Ranges, message: Given<msghdr>) {
    let buffers = parts_of(ranges, message, LONGEST_OFFER);
    read_all(ranges, buffers);
}

fn fill_message(ranges: &mut Ranges, message: Given<msghdr>, total: usize) {
    let buffers = parts_of(ranges, message, total);
    write_all(ranges, buffers);
}

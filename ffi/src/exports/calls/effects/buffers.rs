//! The memory that a call reads and writes.

use std::ffi::c_int;

use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::malloc;
use crate::exports::intercept::mmap::is_mapped;
use crate::exports::intercept::ranges::{Bytes, Ranges, WHOLE, Wide, check};
use crate::sys::descriptor::room_without_waiting;
use crate::sys::given::Given;

/// Up to this size we take a call at its word.
const TRUSTED: usize = 1 << 20;
/// The kernel takes no more buffers or messages than this.
pub const LONGEST_VECTOR: usize = libc::UIO_MAXIOV as usize;

/// An `iovec`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Buffer(pub Given<u8>, pub usize);

impl Buffer {
    /// A size may be nonsense that the kernel will refuse.
    pub fn believable(self) -> Self {
        let is_true = self.1 <= TRUSTED || is_mapped(self.0.addr(), self.1);
        Self(self.0, if is_true { self.1 } else { TRUSTED })
    }
}

/// Reads an array of `iovec`, and gives its buffers, cut to `total` bytes in all.
pub fn parts(
    ranges: &mut Ranges,
    vector: Given<Buffer>,
    count: usize,
    mut total: usize,
) -> impl Iterator<Item = Buffer> + use<> {
    let is_valid = count <= LONGEST_VECTOR && !vector.is_null();
    let count = if is_valid { count } else { 0 };
    ranges.read(vector, count * size_of::<Buffer>());
    vector.each(count).map(move |buffer| {
        let Buffer(start, size) = buffer.read();
        let size = size.min(total);
        total -= size;
        Buffer(start, size)
    })
}

/// Reads what is offered to `fd`. One that never waits takes about what it has room for, and the
/// rest is offered again.
pub fn offer_all(ranges: &mut Ranges, fd: c_int, buffers: impl Iterator<Item = Buffer>) {
    let (mut total, mut limit) = (0_usize, None);
    for Buffer(start, size) in buffers {
        let before = total;
        total = total.saturating_add(size);
        if total > TRUSTED {
            let ask = || room_without_waiting(fd).map_or(usize::MAX, |room| TRUSTED.max(2 * room));
            total = total.min(*limit.get_or_insert_with(ask));
        }
        let Buffer(start, size) = Buffer(start, total - before).believable();
        ranges.read(start, size);
    }
}

pub fn write_all(ranges: &mut Ranges, buffers: impl Iterator<Item = Buffer>) {
    buffers.for_each(|Buffer(start, size)| ranges.write(start, size));
}

// Hundreds of interceptors share these.

#[inline(never)]
fn describe(pc: usize, describe: &mut dyn FnMut(&mut Ranges)) {
    check((), pc, |ranges, ()| describe(ranges));
}

#[inline(never)]
fn read(fd: c_int, buffer: Buffer, pc: usize) {
    check((), pc, |ranges, ()| {
        offer_all(ranges, fd, [buffer].into_iter())
    });
}

#[inline(never)]
fn write(Buffer(start, size): Buffer, pc: usize) {
    check((), pc, |ranges, ()| ranges.write(start, size));
}

#[inline(never)]
fn read_text(text: Bytes, pc: usize) {
    check((), pc, |ranges, ()| ranges.read_string(text, WHOLE));
}

#[inline(never)]
fn write_text(text: Bytes, pc: usize) {
    check((), pc, |ranges, ()| ranges.write_string(text));
}

impl Call {
    /// Whether to check accesses through `pointer` before the call, and so all that it may make.
    #[inline(always)]
    fn is_offering(&self, pointer: Word) -> bool {
        self.phase == Phase::Offer && pointer.is_address()
    }

    /// Whether to check accesses through `pointer` now that the call has succeeded.
    #[inline(always)]
    pub(super) fn is_finishing(&self, pointer: Word) -> bool {
        self.success_in(Phase::Finish).is_some() && pointer.value != 0
    }

    /// We measure a string only when the kernel has not refused its address.
    #[inline(always)]
    fn is_measuring(&self, text: Word) -> bool {
        let is_due = match self.is_hook {
            true => self.phase == Phase::Offer,
            false => self.phase == Phase::Finish && self.outcome != Err(libc::EFAULT),
        };
        is_due && text.is_address()
    }

    #[inline(always)]
    pub(super) fn offer(&self, pointer: Word, mut accesses: impl FnMut(&mut Ranges)) {
        if self.is_offering(pointer) {
            describe(self.pc, &mut accesses);
        }
    }

    /// `accesses` is given the result.
    #[inline(always)]
    pub(super) fn finish(&self, pointer: Word, mut accesses: impl FnMut(&mut Ranges, usize)) {
        if self.is_finishing(pointer) {
            let result = self.result().value;
            describe(self.pc, &mut |ranges| accesses(ranges, result));
        }
    }

    /// Reads a string.
    #[inline(always)]
    pub fn text(&self, text: Word) {
        if self.is_measuring(text) {
            read_text(text.pointer(), self.pc);
        }
    }

    /// Reads one that the kernel never gets. Then others may learn of the call before it returns.
    #[inline(always)]
    pub fn own_text(&self, text: Word) {
        if self.is_offering(text) {
            read_text(text.pointer(), self.pc);
        }
    }

    #[inline(always)]
    pub fn wide_text(&self, text: Word) {
        self.offer(text, |it| it.read_string::<Wide>(text.pointer(), WHOLE));
    }

    /// Reads an array of strings that ends with a null.
    #[inline(always)]
    pub fn texts(&self, list: Word) {
        self.texts_up_to(list, usize::MAX);
    }

    #[inline(always)]
    pub fn texts_up_to(&self, list: Word, count: usize) {
        self.offer(list, |ranges| {
            for place in list.pointer::<Bytes>().each(count) {
                ranges.read(place, size_of::<Bytes>());
                if place.read().is_null() {
                    break;
                }
                ranges.read_string(place.read(), WHOLE);
            }
        });
    }

    #[inline(always)]
    pub fn reads(&self, from: Word, size: impl Into<usize>) {
        self.outputs(Word::ALL_ONES, from, size);
    }

    /// Reads what it offers to a descriptor.
    #[inline(always)]
    pub fn outputs(&self, fd: Word, from: Word, size: impl Into<usize>) {
        if self.is_offering(from) {
            read(fd.int(), Buffer(from.pointer(), size.into()), self.pc);
        }
    }

    /// Reads a size that only the result tells. That is too late for a call that releases.
    #[inline(always)]
    pub fn has_read(&self, from: Word, size: usize) {
        if self.is_finishing(from) {
            read(-1, Buffer(from.pointer(), size), self.pc);
        }
    }

    #[inline(always)]
    pub fn writes(&self, to: Word, size: impl Into<usize>) {
        if self.is_finishing(to) {
            write(Buffer(to.pointer(), size.into()), self.pc);
        }
    }

    /// Has the bytes to itself, and may leave some as they were.
    #[inline(always)]
    pub fn updates(&self, to: Word, size: impl Into<usize>) {
        self.writes(to, size);
    }

    /// The same, whatever its outcome.
    #[inline(always)]
    pub fn takes(&self, to: Word, size: impl Into<usize>) {
        if self.is_offering(to) {
            write(Buffer(to.pointer(), size.into()).believable(), self.pc);
        }
    }

    /// Writes as many bytes as it returns, but at most `size`.
    #[inline(always)]
    pub fn fills(&self, to: Word, size: Word) {
        self.writes(to, size.value.min(self.result().value));
    }

    /// Writes as much as there is room for at `length`, and leaves the full length there.
    #[inline(always)]
    pub fn fills_measured(&mut self, to: Word, length: Word) {
        if to.value == 0 || !length.is_address() {
            return;
        }
        let now = || length.pointer::<u32>().read() as usize;
        if self.phase == Phase::Offer {
            self.kept = Some(now());
        }
        if self.is_finishing(to) {
            self.writes(to, now().min(self.kept.unwrap_or(usize::MAX)));
            self.writes(length, size_of::<u32>());
        }
    }

    #[inline(always)]
    pub fn writes_text(&self, to: Word) {
        if self.is_finishing(to) {
            write_text(to.pointer(), self.pc);
        }
    }

    #[inline(always)]
    pub fn writes_wide_text(&self, to: Word) {
        self.finish(to, |ranges, _| ranges.write_string::<Wide>(to.pointer()));
    }

    /// Writes the buffer whose address it leaves at `place`.
    #[inline(always)]
    pub fn writes_through(&self, place: Word, size: usize) {
        if self.is_finishing(place) {
            write(Buffer(place.pointer().read(), size), self.pc);
        }
    }

    /// Frees blocks that libc has given to the program.
    #[inline(always)]
    pub fn frees(&self) {
        if matches!(self.phase, Phase::Offer | Phase::Finish) {
            malloc::check_frees_of_libc(self.phase == Phase::Offer);
        }
    }

    /// Checked first, since the comparison may synchronise or never return.
    #[inline(always)]
    pub fn sorts(&self, array: Word, count: Word, unit: Word) {
        if count.value > 1 {
            self.takes(array, count * unit);
        }
    }

    /// Reads the buffers of an array of `iovec`.
    #[inline(always)]
    pub fn gathers(&self, fd: Word, vector: Word, count: Word) {
        self.offer(vector, |ranges| {
            let buffers = parts(ranges, vector.pointer(), count.int() as usize, usize::MAX);
            offer_all(ranges, fd.int(), buffers);
        });
    }

    /// Writes as many bytes of them as it returns.
    #[inline(always)]
    pub fn scatters(&self, vector: Word, count: Word) {
        self.finish(vector, |ranges, total| {
            let buffers = parts(ranges, vector.pointer(), count.int() as usize, total);
            write_all(ranges, buffers);
        });
    }
}

//! The bytes that a libc function reads and writes for its caller.
//!
//! Only those count that the function must look at. Most are checked after the call, when libc has
//! shown that they are there, and has said how many it used.

use crate::runtime::context::{Thread, with_thread};
use crate::sys::given::Given;
use crate::sys::plain;

/// A limit that is none.
pub const WHOLE: usize = usize::MAX;

/// The accesses of one call.
pub struct Ranges<'t> {
    thread: &'t mut Thread,
    pc: usize,
}

/// Has `describe` name the accesses of a call that gave `result`, if the thread is checked.
#[inline(always)]
pub fn check<R: Copy>(result: R, pc: usize, describe: impl FnOnce(&mut Ranges, R)) -> R {
    with_thread(|thread| describe(&mut Ranges { thread, pc }, result));
    result
}

impl Ranges<'_> {
    /// Sizes are in bytes.
    #[inline]
    pub fn read<T>(&mut self, start: Given<T>, size: usize) {
        (self.thread).access_bytes::<false>(start.addr(), size, self.pc);
    }

    #[inline]
    pub fn write<T>(&mut self, start: Given<T>, size: usize) {
        (self.thread).access_bytes::<true>(start.addr(), size, self.pc);
    }

    /// Reads a value, for which the caller may pass null.
    pub fn read_value<T>(&mut self, place: Given<T>) {
        if !place.is_null() {
            self.read(place, size_of::<T>());
        }
    }

    /// Writes a result, for which the caller may pass null.
    pub fn write_value<T>(&mut self, place: Given<T>) {
        if !place.is_null() {
            self.write(place, size_of::<T>());
        }
    }

    /// Reads a string with its NUL, but at most `limit` characters.
    pub fn read_string<C: Character>(&mut self, text: Given<C>, limit: usize) {
        self.read(text, extent(text, limit));
    }

    /// Writes the string that is now at `text`, unless that is null.
    pub fn write_string<C: Character>(&mut self, text: Given<C>) {
        if !text.is_null() {
            self.write(text, extent(text, WHOLE));
        }
    }

    /// Reads two arrays up to the first pair of characters at which `ends` holds.
    pub fn compare<C: Character>(
        &mut self,
        [left, right]: [Given<C>; 2],
        limit: usize,
        ends: impl Fn(C, C) -> bool,
    ) {
        let last = (0..limit).find(|&index| ends(left.at(index).read(), right.at(index).read()));
        let size = last.map_or(limit, |last| last + 1) * size_of::<C>();
        self.read(left, size);
        self.read(right, size);
    }
}

/// `char` or `wchar_t`.
pub trait Character: Copy + Eq + Into<u32> {
    const NUL: Self;

    /// The characters before the NUL, but at most `limit`.
    fn length(text: Given<Self>, limit: usize) -> usize {
        (0..limit)
            .take_while(|&index| text.at(index).read() != Self::NUL)
            .count()
    }
}

pub type Wide = u32;
pub type Bytes = Given<u8>;

impl Character for Wide {
    const NUL: Self = 0;
}

impl Character for u8 {
    const NUL: Self = 0;

    fn length(text: Bytes, limit: usize) -> usize {
        match limit {
            WHOLE => plain::strlen()(text),
            // SAFETY: a `Given` string ends, or is as long as the limit that came with it.
            _ => unsafe { libc::strnlen(text.raw().cast(), limit) },
        }
    }
}

/// The bytes of a string with its NUL, or of `limit` characters if those end first.
pub fn extent<C: Character>(text: Given<C>, limit: usize) -> usize {
    (C::length(text, limit) + 1).min(limit) * size_of::<C>()
}

//! The bytes that a libc function reads and writes for its caller.
//!
//! Only those count that the function must look at. Most are checked after the call, when libc has
//! shown that they are there, and has said how many it used.

use crate::runtime::context::{Thread, with_thread};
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
    pub fn read(&mut self, start: usize, size: usize) {
        self.thread.read(start, size, self.pc);
    }

    pub fn write(&mut self, start: usize, size: usize) {
        self.thread.write(start, size, self.pc);
    }

    pub fn copy(&mut self, to: usize, from: usize, size: usize) {
        self.read(from, size);
        self.write(to, size);
    }

    /// Writes a result for which the caller may pass null.
    pub fn write_optional(&mut self, start: usize, size: usize) {
        if start != 0 {
            self.write(start, size);
        }
    }

    /// Reads a string with its NUL, but at most `limit` characters.
    pub fn read_string<C: Character>(&mut self, text: usize, limit: usize) {
        self.read(text, extent::<C>(text, limit));
    }

    /// Writes the string that is now at `text`, unless that is null.
    pub fn write_string(&mut self, text: usize) {
        if text != 0 {
            self.write(text, extent::<u8>(text, WHOLE));
        }
    }

    /// Reads two arrays up to the first pair of characters at which `ends` holds.
    pub fn compare<C: Character>(
        &mut self,
        [left, right]: [usize; 2],
        limit: usize,
        ends: impl Fn(C, C) -> bool,
    ) {
        let last = (0..limit).find(|&index| ends(element(left, index), element(right, index)));
        let size = last.map_or(limit, |last| last + 1) * size_of::<C>();
        self.read(left, size);
        self.read(right, size);
    }
}

/// `char` or `wchar_t`.
pub trait Character: Copy + Eq {
    const NUL: Self;

    /// The characters before the NUL, but at most `limit`.
    fn length(text: usize, limit: usize) -> usize {
        (0..limit)
            .take_while(|&index| element::<Self>(text, index) != Self::NUL)
            .count()
    }
}

pub type Wide = u32;

impl Character for Wide {
    const NUL: Self = 0;
}

impl Character for u8 {
    const NUL: Self = 0;

    fn length(text: usize, limit: usize) -> usize {
        // SAFETY: the program has passed the string to libc, with this limit.
        unsafe {
            match limit {
                WHOLE => plain::strlen()(text),
                _ => libc::strnlen(text as _, limit),
            }
        }
    }
}

/// The bytes of a string with its NUL, or of `limit` characters if those end first.
pub fn extent<C: Character>(text: usize, limit: usize) -> usize {
    (C::length(text, limit) + 1).min(limit) * size_of::<C>()
}

/// An element that libc reads too, of an array that the program has passed to it.
#[inline(always)]
pub fn element<T: Copy>(array: usize, index: usize) -> T {
    // SAFETY: the program vouches for what it has libc read.
    unsafe { (array as *const T).add(index).read_unaligned() }
}

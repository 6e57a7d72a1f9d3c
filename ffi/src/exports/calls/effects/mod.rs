//! What a call can do. Each effect is a method of `Call`, which acts in the phases that concern it.
//!
//! A pointer may be null. `tests/calls/effects.h` says each effect once more, for the table's test.

mod buffers;
mod edges;
mod process;
mod requests;
mod waits;

/// What a row's effects can be given, besides its arguments and libc's types.
pub mod operands {
    pub use super::waits::{micros, millis, nanos};
    use crate::exports::calls::call::Word;

    pub const NONE: Word = Word::NONE;
    pub const INT: usize = size_of::<std::ffi::c_int>();
    pub const WORD: usize = size_of::<usize>();

    /// A size that is an `int` or a `socklen_t`.
    pub fn narrow(size: Word) -> usize {
        size.value as u32 as usize
    }
}

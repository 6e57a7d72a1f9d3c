//! What a call can do. Each effect is a method of `Call`, which acts in the phases that concern it.
//!
//! A pointer may be null. `tests/calls/effects.h` says each effect once more, for the table's test.

mod buffers;
mod edges;
mod handovers;
mod messages;
mod objects;
mod process;
mod requests;
mod text;
mod waits;
mod xdr;

/// What a row's effects can be given, besides its arguments and libc's types.
pub mod operands {
    pub use super::waits::{micros, millis, nanos};
    use crate::exports::calls::call::Word;
    pub use crate::exports::intercept::state::*;
    use crate::exports::intercept::stdio;

    pub const NONE: Word = Word::NONE;
    /// No descriptor, or the last of all.
    pub const ALL_ONES: Word = Word::ALL_ONES;
    pub const INT: usize = size_of::<std::ffi::c_int>();
    pub const SHORT: usize = size_of::<std::ffi::c_short>();
    pub const WORD: usize = size_of::<usize>();
    pub const WIDE: usize = size_of::<libc::wchar_t>();
    /// The bytes of a `sigset_t` that glibc and the kernel use.
    pub const SIGNALS: usize = 8;
    /// The words of a `struct obstack`, less its flags.
    pub const OBSTACK: usize = 10 * WORD;
    /// The fields that an `XDR` starts with: its direction, and its operations.
    pub const XDR: usize = 2 * WORD;

    /// A size that is an `int` or a `socklen_t`.
    pub fn narrow(size: Word) -> usize {
        size.value as u32 as usize
    }

    pub fn bytes(size: Word) -> usize {
        size.value
    }

    pub fn least(one: impl Into<usize>, other: impl Into<usize>) -> usize {
        one.into().min(other.into())
    }

    /// `size`, if the word is not zero.
    pub fn if_any(word: Word, size: usize) -> usize {
        if word.value == 0 { 0 } else { size }
    }

    /// The pointer, if the result is that.
    pub fn if_same(pointer: Word, result: Word) -> Word {
        if pointer.value == result.value {
            pointer
        } else {
            NONE
        }
    }

    pub fn distance(start: Word, end: Word) -> usize {
        end.value.saturating_sub(start.value)
    }

    pub fn size_of_address(family: Word) -> usize {
        match family.int() {
            libc::AF_INET => size_of::<libc::in_addr>(),
            libc::AF_INET6 => size_of::<libc::in6_addr>(),
            _ => 0,
        }
    }

    pub fn differs(word: Word, value: std::ffi::c_int) -> bool {
        word.int() != value
    }

    /// The bytes of a `dirent`, which may be null, up to the end of its name.
    pub fn size_of_entry(entry: Word) -> usize {
        const NAME: usize = std::mem::offset_of!(libc::dirent, d_name);
        let name =
            || crate::exports::intercept::ranges::extent(entry.pointer::<u8>().at(NAME), 256);
        if entry.value == 0 { 0 } else { NAME + name() }
    }

    pub fn standard_input() -> Word {
        Word::of(stdio::stdin)
    }

    pub fn standard_output() -> Word {
        Word::of(stdio::stdout)
    }

    pub fn standard_error() -> Word {
        Word::of(stdio::stderr)
    }

    /// libm's `signgam`, if the program has it.
    pub fn sign_of_gamma() -> Word {
        Word::of(crate::sys::symbol::sign_of_gamma())
    }
}

//! Sun's XDR, whose functions read a value or write it, as their stream's direction says.

use std::ffi::{c_int, c_uint};

use super::operands::{INT, WORD};
use crate::exports::calls::call::{Call, Word};

const ENCODE: c_int = 0;
const DECODE: c_int = 1;

fn direction(stream: Word) -> c_int {
    stream.pointer().read()
}

impl Call {
    /// A stream in memory may write any part of its buffer.
    pub fn encodes_into(&self, buffer: Word, size: usize, direction: Word) {
        if direction.int() == ENCODE {
            self.takes(buffer, size);
        }
    }

    pub fn codes(&self, stream: Word, value: Word, size: usize) {
        match direction(stream) {
            ENCODE => self.reads(value, size),
            DECODE if self.result().value != 0 => self.writes(value, size),
            _ => {}
        }
    }

    /// The bytes that `place` leads to, whose number is at `count`.
    pub fn codes_bytes(&self, stream: Word, place: Word, count: Word) {
        self.codes(stream, count, INT);
        let size = count.pointer::<c_uint>().read() as usize;
        self.codes(stream, self.follows(place), size);
    }

    /// The string that it leads to.
    pub fn codes_text(&self, stream: Word, place: Word) {
        let text = self.follows(place);
        match direction(stream) {
            ENCODE => self.own_text(text),
            DECODE if self.result().value != 0 => self.writes_text(text),
            _ => {}
        }
    }

    fn follows(&self, place: Word) -> Word {
        self.reads(place, WORD);
        Word::of(place.pointer().read())
    }
}

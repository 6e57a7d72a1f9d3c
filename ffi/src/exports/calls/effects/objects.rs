//! Streams, and what libc keeps for all threads.

use std::ffi::c_int;

use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::ranges::{Bytes, WHOLE, extent};
use crate::exports::intercept::state::{LOCALE, State};
use crate::exports::intercept::stdio;
use crate::sys::errno::keeping_errno;

/// Negative for a stream in memory.
fn descriptor_of_stream(stream: Word) -> c_int {
    keeping_errno(|| next!(fileno as fn(usize) -> c_int)(stream.value))
}

fn descriptor_of_folder(folder: Word) -> c_int {
    next!(dirfd as fn(usize) -> c_int)(folder.value)
}

fn has_output(stream: Word) -> bool {
    next!(__fpending as fn(usize) -> usize)(stream.value) > 0
}

impl Call {
    /// Makes a `FILE`, but no descriptor.
    #[inline(always)]
    pub fn makes_stream(&self, stream: Word) {
        if self.is_finishing(stream) {
            stdio::opened(stream.value, descriptor_of_stream(stream), self.pc);
        }
    }

    #[inline(always)]
    pub fn opens_stream(&mut self, stream: Word) {
        self.makes_stream(stream);
        if self.is_finishing(stream) {
            self.open_now(descriptor_of_stream(stream));
        }
    }

    #[inline(always)]
    pub fn reopens(&self, stream: Word) {
        if self.is_finishing(stream) {
            stdio::connected(stream.value, descriptor_of_stream(stream));
        }
    }

    /// Makes a `DIR`, but no descriptor.
    #[inline(always)]
    pub fn makes_folder(&self, folder: Word) {
        if self.is_finishing(folder) {
            stdio::opened(folder.value, -1, self.pc);
        }
    }

    #[inline(always)]
    pub fn opens_folder(&mut self, folder: Word) {
        self.makes_folder(folder);
        if self.is_finishing(folder) {
            self.open_now(descriptor_of_folder(folder));
        }
    }

    #[inline(always)]
    pub fn puts_out(&self, stream: Word) {
        if self.phase == Phase::Release {
            stdio::puts_out(stream.value, self.pc);
        }
    }

    #[inline(always)]
    pub fn takes_in(&self, stream: Word) {
        if self.phase == Phase::Acquire {
            stdio::has_taken_in(stream.value, self.pc);
        }
    }

    /// Needs only that it is open.
    #[inline(always)]
    pub fn names_stream(&self, stream: Word) {
        if self.phase == Phase::Offer {
            stdio::names(stream.value, self.pc);
        }
    }

    #[inline(always)]
    pub fn uses_stream(&self, stream: Word) {
        if self.phase == Phase::Offer {
            stdio::uses(stream.value, self.pc);
        }
    }

    #[inline(always)]
    pub fn uses_unlocked(&self, stream: Word) {
        if self.phase == Phase::Offer {
            stdio::uses_unlocked(stream.value, self.pc);
        }
    }

    /// Reaches the stream's descriptor.
    #[inline(always)]
    pub fn flushes(&mut self, stream: Word) {
        if self.phase == Phase::Offer && stream.value != 0 {
            self.use_now(descriptor_of_stream(stream));
        }
        if self.phase == Phase::Release {
            stdio::flushes(stream.value, self.pc);
        }
    }

    pub fn closes_stream(&mut self, stream: Word) {
        self.close_with(stream, descriptor_of_stream, has_output);
    }

    pub fn closes_folder(&mut self, folder: Word) {
        self.close_with(folder, descriptor_of_folder, |_| false);
    }

    fn close_with(
        &mut self,
        stream: Word,
        descriptor: fn(Word) -> c_int,
        has_output: fn(Word) -> bool,
    ) {
        if self.phase == Phase::Release && stream.value != 0 {
            stdio::closes(stream.value, self.pc);
            let fd = descriptor(stream);
            self.kept = usize::try_from(fd).ok();
            self.close_now(fd, has_output(stream));
        }
        if let Some(fd) = self.kept.filter(|_| self.phase == Phase::Finish) {
            self.have_closed(fd as c_int..=fd as c_int);
        }
    }

    #[inline(always)]
    pub fn consults(&self, state: &State) {
        if self.phase == Phase::Offer {
            state.touch(false, self.pc);
        }
    }

    /// Changes it.
    #[inline(always)]
    pub fn shares(&self, state: &State) {
        if self.phase == Phase::Offer {
            state.touch(true, self.pc);
        }
    }

    /// Changes it, unless the caller brings its `own`.
    #[inline(always)]
    pub fn shares_unless(&self, own: Word, state: &State) {
        if own.value == 0 {
            self.shares(state);
        }
    }

    /// With no name it only asks.
    pub fn sets_locale(&self, name: Word) {
        match name.value {
            0 => self.consults(LOCALE),
            _ => self.shares(LOCALE),
        }
    }

    /// Leaves its result there.
    #[inline(always)]
    pub fn keeps(&self, state: &State, result: Word, size: usize) {
        self.shares(state);
        if self.is_finishing(result) {
            state.write(result.value..result.value + size, self.pc);
        }
    }

    #[inline(always)]
    pub fn keeps_text(&self, state: &State, text: Word) {
        self.shares(state);
        if self.is_finishing(text) {
            self.keep_text(state, text.pointer());
        }
    }

    /// Leaves a structure there, and the strings of those of its words that have a bit in `texts`.
    #[inline(always)]
    pub fn keeps_entry(&self, state: &State, entry: Word, size: usize, texts: u8) {
        self.keeps(state, entry, size);
        if self.is_finishing(entry) {
            self.keep_texts(state, entry, texts);
        }
    }

    #[inline(never)]
    fn keep_texts(&self, state: &State, entry: Word, texts: u8) {
        let words = (0..u8::BITS as usize).filter(|word| texts >> word & 1 != 0);
        words.for_each(|word| self.keep_text(state, entry.pointer().at(word).read()));
    }

    #[inline(never)]
    fn keep_text(&self, state: &State, text: Bytes) {
        // An empty one may be a constant that other functions give too.
        if text.get().is_some_and(|first| first != 0) {
            state.write(text.addr()..text.addr() + extent(text, WHOLE), self.pc);
        }
    }
}

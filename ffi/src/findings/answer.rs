//! How answers get into a program's memory.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char};

use racewatch_report::Reporter;
use racewatch_rt::SpinLock;

use super::with_reporter;
use crate::runtime::context::with_runtime;
use crate::runtime::process::{Runtime, runtime};

/// Runs `work` inside the runtime, where the thread of a hook is already.
pub fn inside<R>(work: impl FnOnce(&'static Runtime) -> R) -> Option<R> {
    match crate::runtime::context::current().is_busy() {
        true => runtime().map(work),
        false => with_runtime(|inside| work(inside.runtime())),
    }
}

/// What the reporter says. It must own no memory, which is freed only inside the runtime.
pub fn ask<R: Copy>(question: impl FnOnce(&mut Reporter) -> R) -> Option<R> {
    let mut answer = None;
    inside(|runtime| with_reporter(runtime, |reporter| answer = Some(question(reporter))));
    answer
}

/// A C string that stays. The thread must be busy.
pub fn lasting(text: &str) -> *const c_char {
    static KEPT: SpinLock<BTreeSet<CString>> = SpinLock::new(BTreeSet::new());
    let text = CString::new(text).unwrap_or_default();
    let mut kept = KEPT.lock();
    kept.insert(text.clone());
    kept.get(&text).map_or(c"".as_ptr(), |text| text.as_ptr())
}

/// A place for a result. The program passes null if it wants none, or one place for several.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Copy + Default> Out<T> {
    pub fn set(&self, value: T) {
        self.fill([value], 1);
    }

    /// Stores `size` elements: the values, and then zeros.
    pub fn fill(&self, values: impl IntoIterator<Item = T>, size: usize) {
        let padded = values.into_iter().chain(std::iter::repeat(T::default()));
        for (index, value) in padded.take(size).enumerate().filter(|_| !self.0.is_null()) {
            // SAFETY: only a program makes an `Out`, and it vouches for the size that it passes.
            unsafe { self.0.add(index).write(value) };
        }
    }
}

impl Out<usize> {
    pub fn set_frames(&self, frames: &[usize], size: usize) {
        self.fill(frames.iter().copied(), size);
    }

    pub fn set_pointer(&self, text: *const c_char) {
        self.set(text.expose_provenance());
    }
}

impl Out<u8> {
    /// Stores as much of `text` as fits before `ends` NULs.
    pub fn set_text(&self, text: &str, ends: usize, size: usize) {
        let length = text.len().min(size.saturating_sub(ends));
        self.fill(text.bytes().take(length), size.min(length + ends));
    }
}

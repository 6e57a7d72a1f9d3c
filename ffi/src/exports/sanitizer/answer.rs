//! How answers get into a program's memory.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};

use racewatch_report::Reporter;
use racewatch_rt::SpinLock;

use crate::findings::with_reporter;
use crate::runtime::context::{Inside, within};
use crate::sys::given::Given;

/// What the reporter says. It must own no memory, which is freed only inside the runtime.
pub fn ask<R: Copy>(question: impl FnOnce(&mut Reporter, Inside) -> R) -> Option<R> {
    within(|inside| with_reporter(inside, |reporter| question(reporter, inside)))
}

/// A C string that stays.
pub fn lasting(_: Inside, text: &str) -> &'static CStr {
    static KEPT: SpinLock<BTreeSet<&CStr>> = SpinLock::new(BTreeSet::new());
    let text = CString::new(text).unwrap_or_default();
    let mut kept = KEPT.lock();
    let known = kept.get(&*text).copied();
    let text = known.unwrap_or_else(|| Box::leak(text.into()));
    kept.insert(text);
    text
}

/// A place for a result. The program passes null if it wants none, or one place for several.
#[repr(transparent)]
pub struct Out<T>(Given<T>);

impl<T: Copy + Default> Out<T> {
    pub fn set(&self, value: T) {
        self.fill([value], 1);
    }

    /// Stores `size` elements: the values, and then zeros.
    pub fn fill(&self, values: impl IntoIterator<Item = T>, size: usize) {
        let padded = values.into_iter().chain(std::iter::repeat(T::default()));
        for (index, value) in padded.take(size).enumerate().filter(|_| !self.0.is_null()) {
            self.0.at(index).set(value);
        }
    }
}

impl Out<usize> {
    pub fn set_frames(&self, frames: &[usize], size: usize) {
        self.fill(frames.iter().copied(), size);
    }

    pub fn set_pointer(&self, text: Option<&'static CStr>) {
        self.set(text.map_or(0, |text| text.as_ptr().expose_provenance()));
    }
}

impl Out<u8> {
    /// Stores as much of `text` as fits before `ends` NULs.
    pub fn set_text(&self, text: &str, ends: usize, size: usize) {
        let length = text.len().min(size.saturating_sub(ends));
        self.fill(text.bytes().take(length), size.min(length + ends));
    }
}

// expect: race
// shows: atomic write of 4 bytes
//! Atomics of different sizes race on the bytes that they share, unless both read.
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use support::*;

fn part<T>(whole: &AtomicU64, index: usize) -> &T {
    unsafe { &*whole.as_ptr().cast::<T>().add(index) }
}

#[rustfmt::skip]
fn main() {
    let words = [const { AtomicU64::new(0) }; 6];
    let half = |word, index| part::<AtomicU32>(&words[word], index);
    in_turn(|| _ = words[0].fetch_add(1 << 32, Relaxed), || half(0, 0).store(1, Relaxed)); // side A
    in_turn(|| _ = part::<AtomicU8>(&words[1], 5).load(Relaxed), || words[1].store(1, Relaxed)); // side B

    // The narrow store is not forgotten for a wide one, however many follow it.
    let narrow_then_wide = || {
        half(2, 1).store(1, Relaxed); // side C
        (0..600).for_each(|it| words[2].store(it, Relaxed));
    };
    in_turn(narrow_then_wide, || _ = words[2].load(Relaxed)); // side C
    let often = || (0..600).for_each(|_| _ = words[3].fetch_add(1, Relaxed)); // side D
    in_turn(often, || _ = half(3, 1).load(Relaxed)); // side D

    unordered(|| _ = words[4].load(Relaxed), || _ = half(4, 0).load(Relaxed));
    let halves = || (0..2).for_each(|index| half(5, index).store(1, Relaxed));
    words[5].store(0, Relaxed);
    unordered(halves, halves);
}

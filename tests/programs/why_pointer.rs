// expect: race
// shows: help: change Relaxed to Acquire
// shows: block.load(Acquire)
// Of two atomics that would order the accesses, the one that gave the pointer is named.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use support::*;

fn main() {
    let (block, length) = (AtomicPtr::<u64>::default(), AtomicUsize::new(0));
    let first = || {
        let new = Box::into_raw(Box::new(1)); // side A
        block.store(new, Release);
        length.store(1, Release);
    };
    unordered(first, || unsafe {
        let found = match fixed() {
            true => block.load(Acquire),
            false => block.load(Relaxed),
        };
        assert_eq!(length.load(Relaxed), 1);
        black_box(*found); // side A
    });
}

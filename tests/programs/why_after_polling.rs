// expect: race
// shows: is Relaxed, and must be Release
// shows: help: change Relaxed to Release
// The weak store is named, however much its thread does afterwards.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use support::*;

fn main() {
    let (letter, posted) = (Shared::new(0), AtomicBool::new(false));
    let [head, tail] = [0, 0].map(AtomicUsize::new);
    let first = || unsafe {
        *letter.get() = 1; // side A
        match fixed() {
            true => posted.store(true, Release),
            false => posted.store(true, Relaxed),
        }
        for _ in 0..1000 {
            head.fetch_add(1, Relaxed);
        }
        for _ in 0..50_000 {
            black_box(head.load(Relaxed) + tail.load(Relaxed));
        }
    };
    unordered(first, || unsafe {
        assert!(posted.load(Acquire));
        black_box(*letter.get()); // side A
    });
}

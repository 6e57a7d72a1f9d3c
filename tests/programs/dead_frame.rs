// expect: race
//! The earlier write is that of the local which is there now, and not of one that was there before.
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::{ptr, thread};

use support::*;

static LENT: AtomicPtr<u64> = AtomicPtr::new(ptr::null_mut());
static DONE: AtomicBool = AtomicBool::new(false);

#[inline(never)]
fn checksum() {
    black_box(&mut [1_u64; 64]);
}

#[inline(never)]
fn submit() {
    let mut request = [black_box(7_u64), 8]; // side A via submit not checksum
    LENT.store(&mut request[0], if_fixed(Release));
    wait_until(|| DONE.load(Acquire));
}

fn main() {
    let server = thread::spawn(|| {
        wait_until(|| !LENT.load(if_fixed(Acquire)).is_null());
        black_box(unsafe { *LENT.load(Relaxed) }); // side A
        DONE.store(true, Release);
    });
    (0..1000).for_each(|_| checksum());
    submit();
    server.join().unwrap();
}

//! The shape of `AtomicCell` for a value that fits no atomic, less the seqlock's protocol.

use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

fn lock(address: usize) -> &'static AtomicUsize {
    static LOCKS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];
    &LOCKS[address % 3]
}

pub unsafe fn atomic_load<T>(from: *mut T) -> T {
    lock(from as usize).load(Relaxed);
    unsafe { ptr::read_volatile(from) }
}

pub unsafe fn atomic_store<T>(to: *mut T, value: T) {
    lock(to as usize).fetch_add(2, Relaxed);
    unsafe { ptr::write(to, value) }
}

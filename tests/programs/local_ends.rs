// expect: race
// shows: stack of
//! The end of a local is a write, as its function returns or unwinds.
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::{panic, ptr, thread};

use support::*;

static LENT: AtomicPtr<u64> = AtomicPtr::new(ptr::null_mut());
static READS: AtomicU32 = AtomicU32::new(0);

#[inline(never)]
fn lend(value: &mut u64, reads: u32) {
    LENT.store(value, Release);
    wait_until(|| READS.load(if_fixed(Acquire)) == reads);
}

fn borrow(read: fn(*const u64) -> u64) {
    wait_until(|| !LENT.load(Acquire).is_null());
    black_box(read(LENT.swap(ptr::null_mut(), Acquire)));
    READS.fetch_add(1, if_fixed(Release));
}

#[inline(never)]
#[rustfmt::skip]
fn returns() { let mut value = 5; lend(&mut value, 1); } // side A

struct Cleans;

impl Drop for Cleans {
    fn drop(&mut self) {
        black_box(());
    }
}

#[inline(never)]
#[rustfmt::skip]
fn unwinds() { let (mut value, _cleans) = (5, Cleans); lend(&mut value, 2); panic::resume_unwind(Box::new(())) } // side B

/// The frames of later calls must not write where the local was.
#[inline(never)]
fn deep(work: fn()) {
    let room = black_box([0_u8; 1 << 16]);
    work();
    black_box(&room);
}

fn main() {
    let reader = thread::spawn(|| borrow(|it| unsafe { *it })); // side A
    deep(returns);
    reader.join().unwrap();

    let reader = thread::spawn(|| borrow(|it| unsafe { *it })); // side B
    assert!(panic::catch_unwind(|| deep(unwinds)).is_err());
    reader.join().unwrap();
}

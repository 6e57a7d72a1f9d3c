// expect: race
//! A thread races after `main` has returned. A `JoinHandle` that a static keeps is no leak.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

static KEPT: OnceLock<JoinHandle<()>> = OnceLock::new();
static RETURNS: AtomicBool = AtomicBool::new(false);
static mut DATA: u64 = 0;

fn main() {
    let is_racy = std::env::var_os("FIXED").is_none();
    let late = || {
        while !RETURNS.load(Relaxed) {
            thread::yield_now();
        }
        (0..100).for_each(|_| thread::yield_now());
        unsafe { (&raw mut DATA).write_volatile(1) }; // side A
    };
    KEPT.get_or_init(|| thread::spawn(late));
    if is_racy {
        unsafe { (&raw mut DATA).write_volatile(2) }; // side A
    }
    RETURNS.store(true, Relaxed);
}

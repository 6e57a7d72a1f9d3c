//! A flag that loses a wake-up, if it is set between a waiter's look at it and its enlisting.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, Thread};

#[derive(Default)]
pub struct Flag<const IS_MENDED: bool> {
    is_set: AtomicBool,
    waiters: Mutex<Vec<Thread>>,
}

impl<const IS_MENDED: bool> Flag<IS_MENDED> {
    pub fn set(&self) {
        self.is_set.store(true, SeqCst);
        let waiters = std::mem::take(&mut *self.waiters.lock().unwrap());
        waiters.iter().for_each(Thread::unpark);
    }

    pub fn wait(&self) {
        while !self.is_set.load(SeqCst) {
            // This gives real threads a chance on a busy machine.
            thread::yield_now();
            self.waiters.lock().unwrap().push(thread::current());
            if !(IS_MENDED && self.is_set.load(SeqCst)) {
                thread::park();
            }
        }
    }
}

//! A mailbox for one letter. Its test passes on every x86 machine, and yet it has a data race.
//! The feature `fixed` mends it.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub struct Mailbox {
    letter: UnsafeCell<u64>,
    claimed: AtomicBool,
    full: AtomicBool,
}

// SAFETY: the letter is written once, before `full` is set, and read only afterwards.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    pub fn post(&self, letter: u64) {
        assert!(!self.claimed.swap(true, Ordering::Relaxed), "posted twice");
        // SAFETY: no one else writes, and no one reads yet.
        unsafe { *self.letter.get() = letter };
        #[cfg(not(feature = "fixed"))]
        self.full.store(true, Ordering::Relaxed);
        #[cfg(feature = "fixed")]
        self.full.store(true, Ordering::Release);
    }

    pub fn fetch(&self) -> u64 {
        while !self.full.load(Ordering::Acquire) {
            std::thread::yield_now();
        }
        // SAFETY: the write is over, if `post` has published it.
        unsafe { *self.letter.get() }
    }
}

#[test]
fn letter_arrives() {
    let mailbox = Mailbox::default();
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| mailbox.post(42));
        assert_eq!(mailbox.fetch(), 42);
        sender.join().unwrap();
    });
}

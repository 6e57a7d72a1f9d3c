// expect: race
//! Dropping the handle of a thread that has ended orders the drop of its result, and nothing more.
use std::sync::{Arc, Mutex};
use std::thread;

use support::*;

fn ends<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) {
    let handle = thread::spawn(work);
    wait_until(|| handle.is_finished());
    if fixed() {
        drop(handle.join())
    } else {
        drop(handle)
    }
}

static VALUES: [Shared<u64>; 3] = [const { Shared::new(0) }; 3];
static LEFT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Leaves the program what another thread has made.
struct Leaves(Vec<u8>);

impl Drop for Leaves {
    fn drop(&mut self) {
        *LEFT.lock().unwrap() = std::mem::take(&mut self.0);
    }
}

fn main() {
    ends(|| unsafe { *VALUES[0].get() = 1 }); // side A
    unsafe { *VALUES[0].get() = 2 }; // side A

    ends(|| (unsafe { *VALUES[1].get() = 1 }, vec![String::from("freed")])); // side B
    unsafe { *VALUES[1].get() = 2 }; // side B

    let borrowed = Shared::new(0_u64);
    thread::scope(|scope| {
        let handle = scope.spawn(|| unsafe { (*VALUES[2].get(), *borrowed.get()) = (1, 1) }); // side C
        wait_until(|| handle.is_finished());
        if fixed() {
            handle.join().unwrap()
        } else {
            drop(handle)
        }
        unsafe { *VALUES[2].get() = 2 }; // side C
    });
    unsafe { *borrowed.get() = 2 };

    ends(|| Leaves(black_box(vec![1])));
    LEFT.lock().unwrap()[0] = 2;

    let mut counted = Arc::new(Shared::new(0_u64));
    let theirs = Arc::clone(&counted);
    ends(move || (unsafe { *theirs.get() = 1 }, theirs));
    unsafe { *Arc::get_mut(&mut counted).unwrap().get() = 2 };
}

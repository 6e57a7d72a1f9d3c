//! Two threads count in two ways.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::{sync::Arc, thread};

#[test]
fn count() {
    let counts = Arc::new((AtomicU32::new(0), Mutex::new(0)));
    let threads = [counts.clone(), counts.clone()].map(|counts| {
        thread::spawn(move || {
            counts.0.fetch_add(1, SeqCst);
            *counts.1.lock().unwrap() += 1;
        })
    });
    for thread in threads {
        thread.join().unwrap();
    }
    assert_eq!((counts.0.load(SeqCst), *counts.1.lock().unwrap()), (2, 2));
}

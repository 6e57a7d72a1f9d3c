//! A user's test that passes, with one ordering that it does not need. `main.rs` puts it in a package.

use std::sync::atomic::{AtomicBool, Ordering};

#[test]
fn a_message_arrives() {
    racewatch::model(|| {
        let (data, flag) = (AtomicBool::new(false), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                data.store(true, Ordering::Release);
                flag.store(true, Ordering::Release);
            });
            assert!(!flag.load(Ordering::Acquire) || data.load(Ordering::Relaxed));
        });
    });
}

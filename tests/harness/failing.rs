//! A user's tests, all of which fail. `main.rs` puts them in a package.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

fn increment(count: &AtomicU32) {
    if std::env::var_os("FIXED").is_some() {
        count.fetch_add(1, SeqCst);
    } else {
        count.store(count.load(SeqCst) + 1, SeqCst);
    }
}

#[test]
fn described() {
    racewatch::lin(AtomicU32::default)
        .op0("increment", increment)
        .op0("get", |count| count.load(SeqCst))
        .cases(20)
        .check();
}

#[test]
fn explored() {
    racewatch::explore(|| {
        let count = AtomicU32::new(0);
        thread::scope(|scope| {
            scope.spawn(|| increment(&count));
            increment(&count);
        });
        assert_eq!(count.into_inner(), 2, "an update was lost");
    });
}

#[test]
fn remembers() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    racewatch::explore(|| assert!(RUNS.fetch_add(1, SeqCst) < 10));
}

#[test]
#[should_panic(expected = "state outlives a try")]
fn races_once() {
    static mut IS_SET: bool = false;
    // SAFETY: none; it races.
    let set = |_: &()| unsafe { (!IS_SET).then(|| IS_SET = true).unwrap_or(()) };
    racewatch::lin(|| ()).op0("set", set).prefix(0..=0).check();
}

#[test]
fn stale() {
    use std::sync::atomic::{AtomicBool, Ordering};
    racewatch::model(|| {
        let (data, flag) = (AtomicBool::new(false), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                data.store(true, Ordering::Relaxed);
                flag.store(true, Ordering::Release);
            });
            let is_sent = flag.load(Ordering::Relaxed);
            assert!(!is_sent || data.load(Ordering::Relaxed), "no message");
        });
    });
}

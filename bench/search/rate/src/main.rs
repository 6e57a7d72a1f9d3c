//! Searches one small test for a second, and prints the schedules a second.

use std::time::{Duration, Instant};

#[cfg(feature = "loom")]
use loom as library;
#[cfg(feature = "shuttle")]
use shuttle as library;
#[cfg(feature = "racewatch")]
use std as library;

use library::sync::atomic::{AtomicU32, Ordering::SeqCst};
use library::sync::{Arc, Mutex};
use library::thread;

#[cfg(not(feature = "loom"))]
const BATCH: usize = 200;

/// Two threads count in two ways.
fn test() {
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

/// Each of these gives the number of its schedules. loom's are all that it tells apart.
#[cfg(feature = "loom")]
fn search(_: u64) -> usize {
    static RUNS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    loom::model::Builder::new().check(|| {
        RUNS.fetch_add(1, SeqCst);
        test();
    });
    RUNS.swap(0, SeqCst)
}

#[cfg(feature = "shuttle")]
fn search(_: u64) -> usize {
    shuttle::check_random(test, BATCH);
    BATCH
}

#[cfg(feature = "racewatch")]
fn search(seed: u64) -> usize {
    let explorer = racewatch::Explorer::new().schedules(BATCH as u64);
    let explored = explorer.seed(seed).run(test).unwrap();
    assert_eq!(explored.mode, racewatch::Mode::Search);
    BATCH
}

fn main() {
    let (start, mut schedules) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(1) {
        schedules += search(schedules as u64);
    }
    println!("{:.0}", schedules as f64 / start.elapsed().as_secs_f64());
}

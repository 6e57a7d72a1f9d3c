//! Each function is half a load, and ends with no more memory in use than it began with.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::*, fence};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

const GIB: usize = 1 << 30;

pub fn live_threads() {
    const THREADS: usize = 5000;
    let (barrier, slots) = (Barrier::new(THREADS), Mutex::new(vec![0; THREADS]));
    let table: Vec<_> = (0..256).collect();
    thread::scope(|scope| {
        for number in 0..THREADS {
            let (barrier, slots, table) = (&barrier, &slots, &table);
            scope.spawn(move || {
                for _ in 0..3 {
                    let sum: usize = black_box(table).iter().sum();
                    slots.lock().unwrap()[number] += sum;
                    barrier.wait();
                }
            });
        }
    });
    assert_eq!(slots.into_inner().unwrap(), [3 * 255 * 128; THREADS]);
}

pub fn joined_threads() {
    let count = Arc::new(Mutex::new(0));
    for _ in 0..500_000 / 8 {
        let start = |count: Arc<Mutex<u32>>| thread::spawn(move || *count.lock().unwrap() += 1);
        let threads = [(); 8].map(|()| start(count.clone()));
        threads.into_iter().for_each(|it| it.join().unwrap());
    }
    assert_eq!(*count.lock().unwrap(), 500_000);
}

/// A scope does not join its threads, so their ends are ordered before nothing.
pub fn scoped_threads() {
    let mut counts = [0; 8];
    for _ in 0..500_000 / 8 {
        thread::scope(|scope| {
            for count in &mut counts {
                scope.spawn(move || *count += 1);
            }
        });
    }
    assert_eq!(counts, [500_000 / 8; 8]);
}

/// 500 million operations: a round locks, unlocks, stores and loads.
pub fn synchronisation() {
    const ROUNDS: u64 = 500_000_000 / 4 / 4;
    let common = Mutex::new(0);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let (own, flag) = (Mutex::new(0), AtomicU64::new(0));
                for round in 0..ROUNDS {
                    let lock = if round % 50 == 0 { &common } else { &own };
                    *black_box(lock).lock().unwrap() += 1;
                    black_box(&flag).store(round, Release);
                    assert_eq!(black_box(&flag).load(Acquire), round);
                }
            });
        }
    });
    assert_eq!(common.into_inner().unwrap(), 4 * ROUNDS / 50);
}

/// 8 GiB at once. One thread fills each block, and another overwrites it.
pub fn heap_swept() {
    let mut blocks: Vec<_> = (0..128).map(|_| vec![1_u8; GIB / 16]).collect();
    thread::scope(|scope| {
        scope.spawn(|| blocks.iter_mut().for_each(|block| black_box(block).fill(2)));
    });
    assert!(blocks.iter().all(|block| block[12345] == 2));
}

/// 4 GiB, a quarter at a time. One thread writes each word on its own, and another reads it.
pub fn heap_scattered() {
    for _ in 0..4 {
        let mut blocks: Vec<_> = (0..GIB / 4096).map(|_| vec![0_u64; 512]).collect();
        for word in blocks.iter_mut().flatten() {
            *black_box(word) = 1;
        }
        let sum = || blocks.iter().flatten().map(|word| *black_box(word)).sum();
        let sum: u64 = thread::scope(|scope| scope.spawn(sum).join().unwrap());
        assert_eq!(sum, GIB as u64 / 8);
    }
}

/// As many releases as there are epochs.
pub fn all_epochs() {
    for round in 0..1_u64 << 32 {
        fence(Release);
        black_box(round);
    }
}

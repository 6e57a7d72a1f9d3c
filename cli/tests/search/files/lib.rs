//! Tests of std's primitives. Those in `bugs` fail in rare schedules.
#![cfg(test)]

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Barrier, Condvar, Mutex, OnceLock, RwLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

mod bugs {
    use super::*;

    #[test]
    fn deadlocks() {
        let locks = [Mutex::new(()), Mutex::new(())];
        let both = |first: usize| drop((locks[first].lock(), locks[1 - first].lock()));
        thread::scope(|scope| {
            scope.spawn(|| both(0));
            both(1);
        });
    }

    #[test]
    fn reads_stale() {
        let (ready, port) = (AtomicU32::new(0), AtomicU32::new(0));
        thread::scope(|scope| {
            scope.spawn(|| {
                port.store(80, Relaxed);
                ready.store(1, Relaxed);
            });
            while ready.load(Relaxed) == 0 {}
            assert_eq!(port.load(Relaxed), 80);
        });
    }

    #[test]
    fn falls_back() {
        let (done, is_done) = std::sync::mpsc::channel();
        let sent = std::sync::Mutex::new(0);
        std::thread::scope(|scope| {
            scope.spawn(|| done.send(*sent.lock().unwrap() += 1));
            let limit = std::time::Duration::from_secs(3);
            if is_done.recv_timeout(limit).is_err() {
                *sent.lock().unwrap() += 1;
            }
        });
        assert_eq!(*sent.lock().unwrap(), 1);
    }

    #[test]
    fn counts_on_hash_order() {
        let first = thread::spawn(|| HashSet::<u8>::from_iter(0..8).into_iter().next());
        assert_ne!(first.join().unwrap(), Some(3));
    }
}

mod correct {
    use super::*;

    #[test]
    fn sequential() {
        assert_eq!(*Mutex::new(1).lock().unwrap(), 1);
    }

    #[test]
    fn locks() {
        let (turn, changed, barrier) = (Mutex::new(0), Condvar::new(), Barrier::new(3));
        let (sum, once) = (RwLock::new(0), OnceLock::new());
        let work = |me| {
            *changed.wait_while(turn.lock().unwrap(), |turn| *turn != me).unwrap() += 1;
            changed.notify_all();
            *sum.write().unwrap() += once.get_or_init(|| 2);
            barrier.wait();
            assert_eq!(*sum.read().unwrap(), 6);
        };
        thread::scope(|scope| (0..3).for_each(|me| drop(scope.spawn(move || work(me)))));
    }

    #[test]
    #[ignore]
    fn ignored() {}

    #[test]
    fn watchdog() {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(()));
        receiver.recv_timeout(Duration::from_secs(1)).unwrap();
    }

    /// As crossbeam-epoch pins a thread.
    #[test]
    fn pins() {
        use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
        let words = [AtomicU32::new(0), AtomicU32::new(0)];
        let pin = |me: usize| {
            words[me].compare_exchange(0, 1, SeqCst, SeqCst).unwrap();
            compiler_fence(SeqCst);
            words[1 - me].load(Relaxed)
        };
        thread::scope(|scope| {
            let other = scope.spawn(|| pin(0));
            assert!(pin(1) + other.join().unwrap() > 0);
        });
    }

    #[test]
    fn hours() {
        let (start, hour) = (Instant::now(), Duration::from_secs(3600));
        let (sender, receiver) = mpsc::sync_channel(0);
        thread::spawn(move || {
            thread::sleep(hour);
            sender.send(()).unwrap();
        });
        while receiver.recv_timeout(hour / 4).is_err() {}
        assert!(start.elapsed() >= hour);
    }
}

//! Closures whose schedules are all covered: how few that takes, and that no failure is lost by it.

use std::cell::{Cell, UnsafeCell};
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};
use std::sync::{Arc, Condvar, Mutex, OnceLock, RwLock, mpsc};
use std::thread;
use std::time::Duration;

use racewatch::task::{block_on, spawn, yield_now};
use racewatch::{Coverage, Explorer, FailureKind};

use crate::assert_shows;

fn explorer() -> Explorer {
    Explorer::new().exhaustive().schedules(5000)
}

#[track_caller]
fn schedules(body: impl Fn() + Send + Sync + 'static) -> u64 {
    let explored = explorer().check(body);
    assert_eq!(explored.coverage, Coverage::All);
    explored.schedules
}

#[track_caller]
fn failure(body: impl Fn() + Send + Sync + Clone + 'static) -> FailureKind {
    let failure = explorer().run(body.clone()).unwrap_err();
    let again = Explorer::new().replay(failure.token()).run(body);
    assert_eq!(again.unwrap_err().kind(), failure.kind(), "{failure}");
    failure.kind()
}

/// All that `body` can give, which so many schedules must cover. A bound that is wide enough finds the same.
#[track_caller]
fn outcomes<T: Ord + Send + 'static>(most: u64, body: fn() -> T) -> Vec<T> {
    let [all, bounded] = [explorer().schedules(most), explorer().preemptions(2)].map(|explorer| {
        let seen = Arc::new(Mutex::new(BTreeSet::new()));
        let own = Arc::clone(&seen);
        explorer.check(move || {
            let outcome = body();
            own.lock().unwrap().insert(outcome);
        });
        std::mem::take(&mut *seen.lock().unwrap())
    });
    assert!(all == bounded);
    all.into_iter().collect()
}

/// Runs each on a thread of its own.
fn together(parts: &[&(dyn Fn() + Sync)]) {
    thread::scope(|scope| parts.iter().for_each(|part| _ = scope.spawn(part)));
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn spawns_joins_and_counts_add_no_schedule() {
    let spawned = || {
        let count = Arc::new(AtomicUsize::new(0));
        let threads = [(); 3].map(|()| {
            let count = Arc::clone(&count);
            thread::spawn(move || count.fetch_add(1, Relaxed))
        });
        assert_eq!(
            threads.map(|it| it.join().unwrap()).iter().sum::<usize>(),
            3
        );
    };
    let scoped = || {
        let count = AtomicUsize::new(0);
        let add = || _ = count.fetch_add(1, Relaxed);
        together(&[&add, &add, &add]);
    };
    let detached = || (0..3).for_each(|_| _ = thread::spawn(|| ()));
    assert_eq!(
        [schedules(spawned), schedules(scoped), schedules(detached)],
        [6, 6, 1]
    );
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn locks_and_parking_take_a_schedule_for_each_order() {
    let locked = || {
        let count = Mutex::new(0);
        let add = || *count.lock().unwrap() += 1;
        together(&[&add, &add, &add]);
    };
    let parked = || {
        let own = thread::current();
        let other = thread::spawn(move || own.unpark());
        thread::park();
        other.join().unwrap();
    };
    assert_eq!([schedules(locked), schedules(parked)], [6, 2]);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn each_holder_of_an_arc_is_the_last_in_some_schedule() {
    thread_local!(static NAME: Cell<usize> = const { Cell::new(0) });
    struct NotOn(usize);
    impl Drop for NotOn {
        fn drop(&mut self) {
            assert_ne!(NAME.get(), self.0);
        }
    }
    for name in 0..4 {
        let shared = move || {
            let shared = Arc::new(NotOn(name));
            for own in 1..4 {
                let shared = Arc::clone(&shared);
                thread::spawn(move || (NAME.set(own), drop(shared)).0);
            }
        };
        assert_eq!(failure(shared), FailureKind::Panic);
    }
    // std aborts if a result's destructor panics, so this one only notes where it runs.
    static PLACES: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    struct Noted;
    impl Drop for Noted {
        fn drop(&mut self) {
            PLACES.lock().unwrap().push(NAME.get());
        }
    }
    schedules(|| {
        NAME.set(1);
        thread::spawn(|| Noted);
    });
    PLACES.lock().unwrap().sort_unstable();
    assert_eq!(*PLACES.lock().unwrap(), [0, 1]);
}

struct Plain(UnsafeCell<u32>);
// SAFETY: it is not, which the test is to find.
unsafe impl Sync for Plain {}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn the_order_of_two_counts_hides_no_race() {
    let body = || {
        let (data, shared) = (&Plain(UnsafeCell::new(0)), Arc::new(()));
        let (one, other) = (Arc::clone(&shared), Arc::clone(&shared));
        // SAFETY: see `Plain`.
        let write = |data: &Plain| unsafe { data.0.get().write_volatile(1) };
        thread::scope(|scope| {
            scope.spawn(move || (write(data), drop(one)).0);
            scope.spawn(move || (drop(other), fence(Acquire), write(data)).0);
        });
    };
    assert_eq!(failure(body), FailureKind::Race);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn stale_reads_are_covered_and_fences_forbid_them() {
    let buffered = |is_fenced: bool| {
        move || {
            let (flags, entered) = ([false; 2].map(AtomicBool::new), AtomicUsize::new(0));
            let enter = |own: usize| {
                flags[own].store(true, Release);
                is_fenced.then(|| fence(SeqCst));
                assert!(flags[1 - own].load(Acquire) || entered.fetch_add(1, Relaxed) == 0);
            };
            together(&[&|| enter(0), &|| enter(1)]);
        }
    };
    assert_eq!(failure(buffered(false)), FailureKind::Panic);
    assert!(schedules(buffered(true)) < 10);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn loops_that_wait_end_and_those_that_give_up_are_followed() {
    let waits = |pause: fn(), rounds: u64| {
        move || {
            let flag = AtomicBool::new(false);
            let wait = || assert!((0..rounds).any(|_| (flag.load(Acquire), pause()).0));
            together(&[&wait, &|| flag.store(true, Release)]);
        }
    };
    let pauses: [fn(); 3] = [std::hint::spin_loop, thread::yield_now, || {
        thread::sleep(Duration::from_millis(10))
    }];
    for pause in pauses {
        assert!(schedules(waits(pause, u64::MAX)) < 10);
        assert_eq!(failure(waits(pause, 500)), FailureKind::Panic);
    }
    let behind_a_lock = || {
        let flag = Mutex::new(false);
        let wait = || while !*flag.lock().unwrap() {};
        together(&[&wait, &|| *flag.lock().unwrap() = true]);
    };
    assert!(schedules(behind_a_lock) < 20);
    let for_ever = || {
        let flag = AtomicBool::new(false);
        together(&[&|| {
            while !flag.load(Acquire) {
                std::hint::spin_loop()
            }
        }]);
    };
    let failure = explorer().step_limit(1000).run(for_ever).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Hang);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_condition_may_wake_spuriously_or_not_at_all() {
    let signalled = |wait: fn(&Mutex<bool>, &Condvar)| {
        move || {
            let (flag, changed) = (Mutex::new(false), Condvar::new());
            let set = || (*flag.lock().unwrap() = true, changed.notify_one()).0;
            together(&[&|| wait(&flag, &changed), &set]);
        }
    };
    let right = signalled(|flag, it| drop(it.wait_while(flag.lock().unwrap(), |set| !*set)));
    assert!(schedules(right) < 15);
    let trusting = signalled(|flag, it| {
        let set = flag.lock().unwrap();
        assert!(*set || *it.wait(set).unwrap());
    });
    assert_eq!(failure(trusting), FailureKind::Panic);
    let late = signalled(|flag, it| {
        while !{ *flag.lock().unwrap() } {
            drop(it.wait(flag.lock().unwrap()));
        }
    });
    assert_eq!(failure(late), FailureKind::Deadlock);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_weak_exchange_may_fail() {
    let once = || {
        let flag = AtomicBool::new(false);
        together(&[&|| {
            _ = flag
                .compare_exchange_weak(false, true, SeqCst, SeqCst)
                .unwrap()
        }]);
    };
    assert_eq!(failure(once), FailureKind::Panic);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn std_s_other_types_and_lazy_statics_are_covered() {
    schedules(|| {
        static LAZY: OnceLock<Box<u32>> = OnceLock::new();
        let lock = RwLock::new(0);
        let write = || *lock.write().unwrap() = **LAZY.get_or_init(|| Box::new(7));
        together(&[&write, &|| assert_eq!(*lock.read().unwrap() % 7, 0)]);
    });
    schedules(|| {
        let (sender, receiver) = mpsc::sync_channel(1);
        thread::scope(|scope| {
            scope.spawn(|| sender.send(7).unwrap());
            assert_eq!(receiver.recv(), Ok(7));
        });
    });
    let finished = || assert!(!thread::spawn(|| ()).is_finished());
    assert_eq!(failure(finished), FailureKind::Panic);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn what_happens_inside_a_channel_takes_no_schedule() {
    let two_senders = || {
        let (sender, receiver) = mpsc::channel();
        let send = |message| sender.send(message).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| send(1));
            scope.spawn(|| send(2));
            [receiver.recv().unwrap(), receiver.recv().unwrap()]
        })
    };
    assert_eq!(outcomes(50, two_senders), [[1, 2], [2, 1]]);
    let between_two_sends = || {
        let (sender, receiver) = mpsc::sync_channel(2);
        thread::scope(|scope| {
            scope.spawn(|| (1..3).for_each(|it| sender.send(it).unwrap()));
            [(); 2].map(|()| receiver.try_recv().unwrap_or(0))
        })
    };
    assert_eq!(
        outcomes(20, between_two_sends),
        [[0, 0], [0, 1], [1, 0], [1, 2]]
    );
    let in_time = || {
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| sender.send(()).unwrap());
            receiver.recv_timeout(Duration::from_millis(5)).is_ok()
        })
    };
    assert_eq!(outcomes(50, in_time), [false, true]);
    let polled = || {
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| sender.send(7).unwrap());
            std::iter::repeat_with(|| receiver.try_recv()).find_map(Result::ok)
        })
    };
    assert_eq!(outcomes(20, polled), [Some(7)]);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_rwlock_has_all_its_orders_and_may_prefer_a_writer() {
    let two_readers = || {
        let lock = RwLock::new(0);
        thread::scope(|scope| {
            scope.spawn(|| *lock.write().unwrap() = 1);
            let readers = [(); 2].map(|()| scope.spawn(|| *lock.read().unwrap()));
            readers.map(|it| it.join().unwrap())
        })
    };
    assert_eq!(
        outcomes(1000, two_readers),
        [[0, 0], [0, 1], [1, 0], [1, 1]]
    );
    let reads_twice = || {
        let lock = RwLock::new(());
        let read = || drop((lock.read().unwrap(), lock.read().unwrap()));
        together(&[&read, &|| drop(lock.write().unwrap())]);
    };
    assert_eq!(failure(reads_twice), FailureKind::Deadlock);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn tasks_are_covered() {
    let adds_twice = || {
        let count = Arc::new(AtomicUsize::new(0));
        let add = |count: Arc<AtomicUsize>| async move {
            let old = count.load(SeqCst);
            yield_now().await;
            count.store(old + 1, SeqCst);
        };
        block_on(async {
            let other = spawn(add(Arc::clone(&count)));
            add(Arc::clone(&count)).await;
            other.await;
        });
        count.load(SeqCst)
    };
    assert_eq!(outcomes(500, adds_twice), [1, 2]);
    let cancelled = || block_on(async { spawn(yield_now()).cancel().await });
    assert_eq!(outcomes(100, cancelled), [None, Some(())]);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_bound_on_preemptions_is_in_the_verdict() {
    // It fails only if the two loads have exactly one store between them.
    let body = || {
        let count = AtomicUsize::new(0);
        let read = || assert_ne!([count.load(SeqCst), count.load(SeqCst)], [0, 1]);
        together(&[&read, &|| (1..3).for_each(|it| count.store(it, SeqCst))]);
    };
    let bounded = |bound| Explorer::new().preemptions(bound).run(body);
    assert_eq!(bounded(1).unwrap().coverage, Coverage::UpTo(1));
    assert_eq!(bounded(2).unwrap_err().kind(), FailureKind::Panic);
}

#[test]
fn coverage_that_is_asked_for_and_not_reached_is_a_failure() {
    let uncovered = |explorer: Explorer, body: fn(), why| {
        let failure = explorer.run(body).unwrap_err();
        assert_eq!(failure.kind(), FailureKind::NotCovered);
        let why = if cfg!(racewatch) {
            why
        } else {
            "cargo racewatch test"
        };
        assert_shows(&failure, &["not covered", why]);
    };
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    fn adds(times: usize) {
        let count = AtomicUsize::new(0);
        let add = || (0..times).for_each(|_| _ = count.fetch_add(1, Relaxed));
        together(&[&add, &|| _ = count.load(Relaxed)]);
    }
    uncovered(explorer().schedules(2), || adds(3), "The limit");
    uncovered(explorer().schedules(2), || adds(11_000), "10,000 steps");
    uncovered(
        explorer(),
        || {
            let count = AtomicUsize::new(0);
            together(&[&|| ()]);
            (0..RUNS.fetch_add(1, Relaxed)).for_each(|_| _ = count.fetch_add(1, Relaxed));
            adds(1);
        },
        "did not give the same steps",
    );
}

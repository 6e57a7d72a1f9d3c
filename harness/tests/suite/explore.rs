//! Closures whose threads the user writes.

use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use racewatch::{Explorer, FailureKind};

use crate::{assert_shows, panic_of};

fn explorer() -> Explorer {
    Explorer::new().seed(1).schedules(200)
}

fn pass_message(store: Ordering, load: Ordering) {
    let (data, flag) = (AtomicU32::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            data.store(1, Relaxed);
            flag.store(true, store);
        });
        scope.spawn(|| assert!(!flag.load(load) || data.load(Relaxed) == 1, "no message"));
    });
}

#[test]
fn a_correct_closure_runs_as_often_as_asked() {
    let body = || pass_message(Release, Acquire);
    assert_eq!(explorer().check(body).schedules, 200);
    assert_eq!(
        explorer().time_limit(Duration::ZERO).check(body).schedules,
        1
    );
}

#[test]
fn a_panic_is_a_failure() {
    let failure = explorer().run(|| panic!("at once")).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Panic);
    assert_shows(&failure, &["at once", "explore.rs:"]);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_stale_read_is_found_and_replays() {
    let body = || pass_message(Relaxed, Relaxed);
    let failure = explorer().schedules(2000).run(body).unwrap_err();
    assert_shows(
        &failure,
        &[
            "stale",
            "no message",
            &format!("--replay {}", failure.token()),
        ],
    );
    for _ in 0..5 {
        let again = Explorer::new()
            .replay(failure.token())
            .run(body)
            .unwrap_err();
        assert_eq!(again.kind(), FailureKind::Panic);
    }
    explorer().no_stale_reads().check(body);
    let unfit = panic_of(|| Explorer::new().replay(failure.token()).run(|| ()));
    assert_shows(&unfit, &["does not fit"]);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_deadlock_is_abandoned() {
    let failure = explorer().run(|| {
        let (a, b) = (Mutex::new(()), Mutex::new(()));
        thread::scope(|scope| {
            scope.spawn(|| drop((a.lock(), b.lock())));
            drop((b.lock(), a.lock()));
        });
    });
    assert_eq!(failure.unwrap_err().kind(), FailureKind::Deadlock);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn an_exhaustive_search_says_that_it_is_complete() {
    let explored = Explorer::new()
        .strategy("exhaustive")
        .schedules(100_000)
        .check(|| {
            thread::spawn(|| ()).join().unwrap();
        });
    assert!(explored.is_complete);
    let unknown = panic_of(|| Explorer::new().strategy("psychic").run(|| ()));
    assert_shows(&unknown, &["psychic"]);
}

#[test]
fn a_pool_that_is_still_awake_is_no_deadlock() {
    let (sender, receiver) = mpsc::channel::<mpsc::Sender<u8>>();
    // It polls, so that no send has to wake it.
    let pool = thread::spawn(move || {
        loop {
            match receiver.try_recv() {
                Ok(reply) => reply.send(7).unwrap(),
                Err(mpsc::TryRecvError::Empty) => thread::yield_now(),
                Err(mpsc::TryRecvError::Disconnected) => break,
            }
        }
    });
    explorer().schedules(20).check(move || {
        let (reply, answer) = mpsc::channel();
        sender.send(reply).unwrap();
        assert_eq!(answer.recv(), Ok(7));
    });
    pool.join().unwrap();
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_long_wait_for_a_pool_is_no_deadlock() {
    let (pool, jobs) = mpsc::channel::<mpsc::Sender<()>>();
    thread::spawn(move || {
        for done in jobs {
            thread::sleep(Duration::from_millis(2500));
            done.send(()).unwrap();
        }
    });
    explorer().schedules(1).check(move || {
        let (done, finished) = mpsc::channel();
        pool.send(done).unwrap();
        finished.recv().unwrap();
    });
}

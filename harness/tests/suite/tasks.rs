//! `explore_async`, and its executor.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use racewatch::task::{block_on, spawn, yield_now};
use racewatch::{Explorer, FailureKind, explore_async};
use tokio::sync::{Mutex, Notify};

use crate::{assert_shows, panic_of};

fn explorer() -> Explorer {
    Explorer::new().seed(1).schedules(100)
}

async fn add_twice(is_atomic: bool) {
    let count = Arc::new(Mutex::new(0));
    let add = |count: Arc<Mutex<u8>>| async move {
        let mut guard = count.lock().await;
        let old = *guard;
        if !is_atomic {
            drop(guard);
            guard = count.lock().await;
        }
        *guard = old + 1;
    };
    let task = spawn(add(count.clone()));
    add(count.clone()).await;
    task.await;
    assert_eq!(*count.lock().await, 2, "an update was lost");
}

#[test]
fn tasks_give_their_outputs() {
    explore_async(async || assert_eq!(spawn(async { 7 }).await, 7));
    explorer().check(|| block_on(add_twice(true)));
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_lost_update_is_found_and_replays() {
    let body = || block_on(add_twice(false));
    for explorer in [
        explorer(),
        explorer().strategy("exhaustive").schedules(5000),
    ] {
        let failure = explorer.run(body).unwrap_err();
        assert_shows(
            &failure,
            &["an update was lost", "task 1", "suite/tasks.rs:"],
        );
        let again = Explorer::new()
            .replay(failure.token())
            .run(body)
            .unwrap_err();
        assert_shows(&again, &["an update was lost", "replayed"]);
    }
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_task_that_nothing_can_wake_is_a_deadlock() {
    let body = |notify: fn(&Notify)| {
        move || {
            block_on(async {
                let event = Arc::new(Notify::new());
                let own = event.clone();
                spawn(async move { own.notified().await });
                notify(&event);
            });
        }
    };
    explorer().check(body(Notify::notify_one));
    let failure = explorer().run(body(Notify::notify_waiters)).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Deadlock);
    let places = [
        "task 1 awaits, and has not been woken",
        "own.notified().await",
        "task 1 was spawned at",
    ];
    assert_shows(&failure, &places);
}

#[test]
fn a_panic_in_any_task_fails_and_stops_the_others() {
    let failure = explorer().run(|| {
        block_on(async {
            spawn(std::future::pending::<()>());
            spawn(async { _ = spawn(async { panic!("nobody awaits this") }) });
            std::future::pending::<()>().await;
        });
    });
    let failure = failure.unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Panic);
    assert_shows(&failure, &["nobody awaits this"]);
}

#[test]
fn a_task_may_spin_or_be_cancelled() {
    explorer().check(|| {
        block_on(async {
            let flag = Arc::new(AtomicBool::new(false));
            let own = flag.clone();
            let task = spawn(async move {
                own.store(true, SeqCst);
                std::future::pending::<()>().await;
            });
            while !flag.load(SeqCst) {
                yield_now().await;
            }
            assert_eq!(task.cancel().await, None);
            assert_eq!(Arc::strong_count(&flag), 1);
        });
    });
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn the_executor_does_not_order_its_tasks() {
    static mut COUNT: u32 = 0;
    let add = || async {
        spawn(async {}).await;
        // SAFETY: none; it races.
        unsafe { COUNT += 1 };
        spawn(async {}).await;
    };
    for seed in 0..8 {
        // To drop the last handle of one task and then a handle of the other may order them.
        let body = move || {
            block_on(async {
                for task in [spawn(add()), spawn(add())] {
                    task.await;
                }
            })
        };
        let failure = explorer().seed(seed).schedules(1).run(body).unwrap_err();
        assert_eq!(failure.kind(), FailureKind::Race);
    }
}

#[test]
fn a_task_needs_an_executor() {
    assert_shows(
        &panic_of(|| spawn(async {})),
        &["only under `explore_async`"],
    );
}

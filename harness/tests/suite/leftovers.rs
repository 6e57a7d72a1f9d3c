//! What a closure leaves behind: panics that nobody hears of, blocked threads, and blocks that nothing
//! points to.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::catch_unwind;
use std::sync::{Arc, Condvar, LazyLock, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

use racewatch::{Explorer, FailureKind};

use crate::assert_shows;

fn explorer() -> Explorer {
    Explorer::new().seed(1).schedules(40)
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_panic_fails_unless_it_is_joined_or_caught() {
    let failure = explorer()
        .run(|| _ = thread::spawn(|| panic!("alone")))
        .unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Panic);
    assert_shows(&failure, &["nobody joins", "alone", "leftovers.rs:"]);
    explorer().check(|| {
        thread::spawn(|| catch_unwind(|| panic!("caught")).is_err());
        thread::spawn(|| panic!("joined")).join().unwrap_err();
        catch_unwind(|| thread::scope(|scope| _ = scope.spawn(|| panic!("scoped")))).unwrap_err();
    });
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_block_that_is_lost_in_some_schedule_is_a_leak() {
    let forgets = || {
        let shared = Arc::new([0u8; 100]);
        let other = Arc::clone(&shared);
        thread::spawn(move || drop(other));
        if Arc::strong_count(&shared) == 1 {
            mem::forget(shared);
        }
    };
    let failure = Explorer::new().exhaustive().run(forgets).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Leak);
    assert_shows(
        &failure,
        &["a block of 120 bytes", "leftovers.rs:", "allow_leaks"],
    );
    explorer().allow_leaks().check(forgets);

    struct Ring(Mutex<Option<Arc<Ring>>>);
    let cycle = || {
        let ring = hint::black_box(Arc::new(Ring(Mutex::new(None))));
        *ring.0.lock().unwrap() = Some(Arc::clone(&ring));
    };
    assert_eq!(explorer().run(cycle).unwrap_err().kind(), FailureKind::Leak);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_stale_pointer_hides_no_leak_from_a_model() {
    static STALE: Mutex<usize> = Mutex::new(0);
    let first_seems_kept = || {
        let lost = Box::into_raw(hint::black_box(Box::new(7))).addr();
        let mut stale = STALE.lock().unwrap();
        if *stale == 0 {
            // Unseen, the store leaves a word like one from before the schedule.
            racewatch::annotate::hide(|| *stale = lost);
        }
    };
    let model = Explorer::new().exhaustive();
    assert_eq!(
        model.run(first_seems_kept).unwrap_err().kind(),
        FailureKind::Leak
    );
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_thread_that_stays_blocked_fails_a_model_unless_a_static_has_started_it() {
    let loses_a_wake_up = || {
        let shared = Arc::new((Mutex::new(()), Condvar::new()));
        let other = Arc::clone(&shared);
        thread::spawn(move || drop(other.1.wait(other.0.lock().unwrap())));
        shared.1.notify_one();
    };
    let model = || Explorer::new().exhaustive();
    let failure = model().run(loses_a_wake_up).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Deadlock);
    assert_shows(&failure, &["leftovers.rs:"]);
    let again = model().replay(failure.token()).run(loses_a_wake_up);
    assert_eq!(again.unwrap_err().kind(), FailureKind::Deadlock);
    model().allow_leaks().check(loses_a_wake_up);
    explorer().check(loses_a_wake_up);

    static IDLER: LazyLock<thread::JoinHandle<()>> = LazyLock::new(|| thread::spawn(thread::park));
    model().check(|| assert_eq!(IDLER.thread().name(), None));
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn many_pointers_into_a_large_block_do_not_hold_a_scan_up() {
    static POINTERS: Mutex<Vec<&u64>> = Mutex::new(Vec::new());
    let block = Vec::from_iter(0..300_000).leak();
    *POINTERS.lock().unwrap() = block.iter().collect();
    let start = Instant::now();
    let failure = explorer().run(|| mem::forget(hint::black_box(Box::new(7))));
    assert_eq!(failure.unwrap_err().kind(), FailureKind::Leak);
    // Looking each up would take minutes.
    assert!(start.elapsed() < Duration::from_secs(30));
    *POINTERS.lock().unwrap() = Vec::new();
}

#[test]
fn what_statics_thread_locals_and_the_test_keep_is_no_leak() {
    static LOG: LazyLock<Mutex<HashMap<usize, String>>> = LazyLock::new(Mutex::default);
    thread_local!(static CACHE: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });
    let (kept, (sender, receiver)) = (Arc::new(Mutex::new(Vec::new())), mpsc::channel());
    explorer().check(move || {
        let work = || {
            CACHE.with_borrow_mut(|cache| cache.push("cached".to_owned()));
            let mut log = LOG.lock().unwrap();
            let number = log.len();
            log.insert(number, format!("{:?}", thread::current().name()));
        };
        thread::Builder::new()
            .name("named".into())
            .spawn(work)
            .unwrap();
        work();
        println!("captured");
        let unseen = hint::black_box(Box::new(7));
        racewatch::annotate::hide(|| drop(unseen));
        kept.lock().unwrap().push("kept".to_owned());
        sender.send("sent".to_owned()).unwrap();
    });
    assert_eq!(receiver.iter().count(), 40);
}

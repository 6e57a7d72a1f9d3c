//! What a closure leaves behind: panics that nobody hears of, and blocks that nothing points to.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::catch_unwind;
use std::sync::{Arc, LazyLock, Mutex, mpsc};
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

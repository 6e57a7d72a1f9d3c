// Each fails in a schedule with one preemption and no stale read, which loom does not try.
use loom::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use loom::sync::{Arc, Mutex};
use loom::thread;

#[test]
fn load_after_a_load_and_a_store() {
    loom::model(|| {
        let shared = Arc::new(AtomicUsize::new(0));
        let other = Arc::clone(&shared);
        let writer = thread::spawn(move || other.store(other.load(SeqCst) + 1, SeqCst));
        assert_eq!(shared.load(SeqCst), 0);
        writer.join().unwrap();
    });
}

#[test]
fn try_lock_while_it_is_held() {
    loom::model(|| {
        let shared = Arc::new(Mutex::new(0));
        let other = Arc::clone(&shared);
        let trier = thread::spawn(move || other.try_lock().is_ok());
        *shared.lock().unwrap() += 1;
        assert!(trier.join().unwrap());
    });
}

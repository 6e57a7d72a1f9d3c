// event-listener's own loom tests have one thread each, so no ordering can matter to them.
use event_listener::Event;
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use loom::sync::Arc;
use loom::thread;

#[test]
fn handshake() {
    loom::model(|| {
        let shared = Arc::new((Event::new(), AtomicBool::new(false)));
        let other = Arc::clone(&shared);
        let notifier = thread::spawn(move || {
            other.1.store(true, Relaxed);
            other.0.notify(1);
        });
        let listener = shared.0.listen();
        if !shared.1.load(Relaxed) {
            loom::future::block_on(listener);
        }
        notifier.join().unwrap();
    });
}

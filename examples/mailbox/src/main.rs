//! Posts a letter on one thread, and fetches it on another.

fn main() {
    let mailbox = mailbox::Mailbox::default();
    std::thread::scope(|scope| {
        scope.spawn(|| mailbox.post(42));
        assert_eq!(mailbox.fetch(), 42);
    });
}

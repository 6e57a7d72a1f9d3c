// expect: clean
//! What must stay an edge around std's own locks.
use std::fmt::{self, Display, Formatter};
use std::io::{Write, stderr, stdout};
use std::sync::Mutex;
use std::{backtrace::Backtrace, env, panic};

use support::*;

/// Runs code of the program's under the lock of a stream.
struct Runs<F>(F);

impl<F: Fn()> Display for Runs<F> {
    fn fmt(&self, _: &mut Formatter<'_>) -> fmt::Result {
        self.0();
        Ok(())
    }
}

fn hands_over(first: impl Fn() + Sync, second: impl Fn()) {
    let value = Shared::new(0);
    let early = || {
        unsafe { *value.get() = 1 };
        first();
    };
    unordered(early, || {
        second();
        unsafe { *value.get() = 2 };
    });
}

fn main() {
    // One thread only sets the stream up, and the other uses it under a guard.
    unordered(
        || _ = stdout(),
        || writeln!(stdout().lock(), "set up").unwrap(),
    );

    let guard = || writeln!(stdout().lock()).unwrap();
    hands_over(guard, guard);
    hands_over(guard, || println!());
    hands_over(|| println!(), guard);
    hands_over(|| drop(stderr().lock()), || drop(stderr().lock()));
    hands_over(|| print!("{}", Runs(guard)), || print!("{}", Runs(guard)));

    let mutex = Mutex::new(vec![1]);
    let push = || mutex.lock().unwrap().push(2);
    hands_over(|| print!("{}", Runs(push)), || print!("{}", Runs(push)));
    hands_over(push, || println!("{mutex:?}"));

    let interrupted = || assert!(panic::catch_unwind(|| print!("a{}", Runs(|| panic!()))).is_err());
    unordered(|| print!("b"), interrupted);
    unordered(interrupted, || print!("b"));

    unordered(
        || unsafe { env::set_var("SET", "1") },
        || assert!(env::var("SET").is_ok()),
    );
    unordered(
        || assert!(env::vars().count() > 0),
        || unsafe { env::remove_var("SET") },
    );
    let trace = || drop(Backtrace::force_capture());
    unordered(trace, trace);

    let set_hook = || {
        let captured = black_box(vec![1]);
        panic::set_hook(Box::new(move |_| assert_eq!(captured[0], 1)));
    };
    let panics = || assert!(panic::catch_unwind(|| panic!()).is_err());
    unordered(set_hook, panics);
    unordered(panics, set_hook);
    unordered(set_hook, || drop(panic::take_hook()));
}

//! A small executor, for tests of `async` code that depends on no runtime.
//!
//! Each task has a thread of its own. So the search chooses which ready task runs next, and also
//! switches between tasks inside a poll, as a runtime with several workers does. There are no
//! timers and no I/O.

mod executor;
mod join;
mod poll;
mod telling;

use std::future;
use std::task::Poll;

pub use executor::{block_on, spawn};
pub use join::JoinHandle;
pub(crate) use poll::{Cancel, Point, run};

/// [`explore`](crate::explore) for an `async` closure, which may [`spawn`] tasks.
///
/// For other settings, give an [`Explorer`](crate::Explorer) a closure that calls [`block_on`].
///
/// ```
/// racewatch::explore_async(async || {
///     let (sender, receiver) = tokio::sync::oneshot::channel();
///     let task = racewatch::task::spawn(async { receiver.await.unwrap() + 1 });
///     sender.send(6).unwrap();
///     assert_eq!(task.await, 7);
/// });
/// ```
///
/// # Panics
///
/// With the [`Failure`](crate::Failure), if a task panics or races, or waits and nothing can wake it.
#[track_caller]
pub fn explore_async(body: impl AsyncFn() + Send + Sync + 'static) {
    crate::explore(move || block_on(body()));
}

/// Is pending once, so that other tasks may run, or this one be cancelled.
pub async fn yield_now() {
    let mut has_yielded = false;
    future::poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

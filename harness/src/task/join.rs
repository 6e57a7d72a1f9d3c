//! Takes a task's output to the one that awaits it.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::{fmt, future, mem};

use super::poll::Signal;

enum Stage<T> {
    Running(Option<Waker>),
    /// Without an output if the task was cancelled, or that has been taken.
    Ended(Option<T>),
}

pub(super) struct Outlet<T>(Mutex<Stage<T>>);

impl<T> Default for Outlet<T> {
    fn default() -> Self {
        Self(Mutex::new(Stage::Running(None)))
    }
}

impl<T> Outlet<T> {
    pub(super) fn put(&self, output: Option<T>) {
        let before = mem::replace(&mut *self.0.lock().unwrap(), Stage::Ended(output));
        if let Stage::Running(Some(waker)) = before {
            waker.wake();
        }
    }

    fn poll(&self, context: &Context<'_>) -> Poll<Option<T>> {
        match &mut *self.0.lock().unwrap() {
            Stage::Ended(output) => Poll::Ready(output.take()),
            Stage::Running(waker) => {
                *waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}

/// A task. To await it gives its output.
pub struct JoinHandle<T> {
    outlet: Arc<Outlet<T>>,
    signal: Signal,
}

impl<T> JoinHandle<T> {
    pub(super) fn new(outlet: Arc<Outlet<T>>, signal: Signal) -> Self {
        Self { outlet, signal }
    }

    /// Has the task dropped at the next `.await` at which it is pending, and waits for that. Gives
    /// its output if it has ended first.
    pub async fn cancel(self) -> Option<T> {
        self.signal.stop();
        future::poll_fn(|context| self.outlet.poll(context)).await
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        match self.outlet.poll(context) {
            Poll::Ready(Some(output)) => Poll::Ready(output),
            // Without an output a task has panicked, and so this one is about to be dropped.
            Poll::Ready(None) | Poll::Pending => Poll::Pending,
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").finish_non_exhaustive()
    }
}

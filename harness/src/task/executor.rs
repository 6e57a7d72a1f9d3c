//! Starts tasks, and sees them to their end.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::atomic::AtomicU8;
use std::sync::{Arc, Mutex};
use std::{future, ptr, thread};

use super::join::{JoinHandle, Outlet};
use super::poll::Signal;
use super::telling;
use crate::annotate;

thread_local! {
    /// It lasts for as long as any of its tasks. The count of an `Arc` would order these.
static CURRENT: Cell<Option<&'static Executor>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Executor(Mutex<Tasks>);

#[derive(Default)]
struct Tasks {
    signals: Vec<Signal>,
    /// Those that have not been joined.
    threads: Vec<thread::JoinHandle<()>>,
    /// The first panic, which stops all tasks.
    panic: Option<Box<dyn Any + Send>>,
}

impl Executor {
    /// Our lock must not order the tasks that take it.
    fn with<R>(&self, work: impl FnOnce(&mut Tasks) -> R) -> R {
        annotate::hide(|| work(&mut self.0.lock().unwrap()))
    }

    /// Runs a task on the calling thread. Gives nothing if it was cancelled, or any has panicked.
    fn run<F: Future>(&'static self, signal: Signal, future: F) -> Option<F::Output> {
        let outer = CURRENT.replace(Some(self));
        let result = panic::catch_unwind(AssertUnwindSafe(|| signal.run(future, None)));
        CURRENT.set(outer);
        result.unwrap_or_else(|payload| {
            self.fail(payload);
            None
        })
    }

    fn fail(&self, payload: Box<dyn Any + Send>) {
        self.with(|tasks| {
            tasks.panic.get_or_insert(payload);
            tasks.signals.iter().for_each(Signal::stop);
        });
    }
}

/// Runs `future` on the calling thread, and then waits for all tasks that were spawned.
///
/// So a task that nothing can wake is a deadlock even if nobody awaits it. One that is meant to
/// run for ever must be [cancelled](JoinHandle::cancel).
///
/// # Panics
///
/// If any task does. The others are then cancelled.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let signal = Signal::new(Arc::default(), thread::current());
    let executor = Executor(Mutex::new(Tasks {
        signals: vec![signal.clone()],
        ..Tasks::default()
    }));
    // SAFETY: only tasks use the reference, and we neither return nor unwind before all are joined.
    let executor: &'static Executor = unsafe { &*ptr::from_ref(&executor) };
    let output = telling::blocking_on(|| executor.run(signal, future));
    while let Some(thread) = executor.with(|tasks| tasks.threads.pop()) {
        // An output that nobody awaits may panic as it is dropped.
        let _ = thread.join().map_err(|payload| executor.fail(payload));
    }
    match executor.with(|tasks| tasks.panic.take()) {
        Some(payload) => panic::resume_unwind(payload),
        None => output.expect("only a panic stops the first task"),
    }
}

/// Starts a task. It runs on if its handle is dropped.
///
/// # Panics
///
/// Outside [`block_on`] and its tasks.
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let executor = CURRENT.get();
    let executor =
        executor.expect("a task can be spawned only under `explore_async` or `block_on`");
    let (flags, outlet) = (Arc::<AtomicU8>::default(), Arc::<Outlet<_>>::default());
    let name = Signal::name(&flags);
    name.spawn();
    let task = {
        let (flags, outlet) = (flags.clone(), outlet.clone());
        let told = async move {
            let mut future = pin!(future);
            future::poll_fn(|context| name.polling(|| future.as_mut().poll(context))).await
        };
        move || {
            outlet.put(name.running(|| executor.run(Signal::new(flags, thread::current()), told)))
        }
    };
    let thread = thread::spawn(task);
    let signal = Signal::new(flags, thread.thread().clone());
    executor.with(|tasks| {
        if tasks.panic.is_some() {
            signal.stop();
        }
        tasks.signals.push(signal.clone());
        tasks.threads.push(thread);
    });
    JoinHandle::new(outlet, signal)
}

//! Runs a future on the calling thread, which sleeps while the future waits.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::{fmt, ptr};

use super::telling::{self, Name};

/// A point at which a future can be dropped. It has two for each time that it is pending: at once,
/// and when it has been woken but not yet polled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Point(pub(crate) u32);

/// Where a future is dropped, if it gets there.
pub(crate) type Cancel = Option<Point>;

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let event = ["wait", "wake-up"][self.0 as usize % 2];
        write!(f, "{event} {}", self.0 / 2 + 1)
    }
}

const WOKEN: u8 = 1;
const STOPPED: u8 = 2;

thread_local! {
    /// The signal of the future that is being polled, until that wakes itself.
    static POLLED: Cell<*const AtomicU8> = const { Cell::new(ptr::null()) };
}

/// The way to the thread that runs a future.
#[derive(Clone)]
pub(super) struct Signal {
    flags: Arc<AtomicU8>,
    thread: Thread,
}

impl Signal {
    pub(super) fn new(flags: Arc<AtomicU8>, thread: Thread) -> Self {
        Self { flags, thread }
    }

    pub(super) fn name(flags: &Arc<AtomicU8>) -> Name {
        Name(Arc::as_ptr(flags).addr())
    }

    /// Has the future dropped when it is next pending.
    pub(super) fn stop(&self) {
        self.send(STOPPED);
    }

    fn send(&self, flag: u8) {
        if self.flags.fetch_or(flag, Release) == 0 {
            self.thread.unpark();
        }
    }

    fn receive(&self) -> u8 {
        loop {
            match self.flags.swap(0, Acquire) {
                0 => thread::park(),
                flags => return flags,
            }
        }
    }

    /// Runs `future` on the signal's thread, and gives nothing if it was dropped. It is polled again
    /// only after its waker was called, so that no lost wake-up is hidden.
    pub(super) fn run<F: Future>(self, future: F, cancel: Cancel) -> Option<F::Output> {
        let signal = Arc::new(self);
        let waker = Waker::from(signal.clone());
        let mut future = pin!(future);
        let mut points = (0..).map(Point);
        let mut pass_point = || (cancel.is_none() || points.next() != cancel).then_some(());
        loop {
            let outer = POLLED.replace(&*signal.flags);
            let poll = future.as_mut().poll(&mut Context::from_waker(&waker));
            let has_woken_itself = POLLED.replace(outer).is_null();
            if let Poll::Ready(output) = poll {
                return Some(output);
            }
            pass_point()?;
            // A loop that yields must write nothing, or the search would not see that it spins.
            let flags = match has_woken_itself {
                true => {
                    thread::yield_now();
                    signal.flags.load(Relaxed)
                }
                false => signal.receive(),
            };
            (flags & STOPPED == 0).then(&mut pass_point)??;
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        Signal::name(&self.flags).wake();
        match ptr::eq(POLLED.get(), &*self.flags) {
            true => POLLED.set(ptr::null()),
            false => self.send(WOKEN),
        }
    }
}

/// Runs a future that only `cancel` can have dropped.
pub(crate) fn run<F: Future>(future: F, cancel: Cancel) -> Option<F::Output> {
    let signal = Signal::new(Arc::default(), thread::current());
    telling::blocking_on(|| signal.run(future, cancel))
}

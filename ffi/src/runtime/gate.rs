//! Keeps all other threads out of the runtime: during a `fork`, so that the child inherits no lock,
//! and while a new lap of the epochs begins.
//!
//! A checked thread pays one load for this: it sets its `busy` flag and then looks whether it is still
//! admitted, and the thread that closes the gate supplies the barrier between the two.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use racewatch_rt::{Backoff, SpinLock};

use crate::runtime::context::{self, Context};
use crate::sys::barrier;

static CLOSED: AtomicBool = AtomicBool::new(false);
/// The addresses of the checked threads' contexts.
static LISTED: SpinLock<BTreeSet<usize>> = SpinLock::new(BTreeSet::new());
/// How many threads are in `pass`.
static PASSING: AtomicUsize = AtomicUsize::new(0);

fn wait_until(condition: impl Fn() -> bool) {
    let mut backoff = Backoff::default();
    while !condition() {
        backoff.wait();
    }
}

pub fn is_closed() -> bool {
    CLOSED.load(SeqCst)
}

pub fn wait_until_open() {
    wait_until(|| !is_closed());
}

/// Runs `work` as a busy thread, which need not be listed.
pub fn pass<R>(work: impl FnOnce() -> R) -> R {
    enter();
    let result = work();
    leave();
    result
}

/// Runs `work` outside the runtime, for a thread that is in [`pass`] and holds no lock.
pub fn suspend<R>(work: impl FnOnce() -> R) -> R {
    leave();
    let result = work();
    enter();
    result
}

fn enter() {
    loop {
        context::current().become_busy();
        PASSING.fetch_add(1, SeqCst);
        if !CLOSED.load(SeqCst) {
            return;
        }
        leave();
        wait_until_open();
    }
}

fn leave() {
    PASSING.fetch_sub(1, SeqCst);
    context::current().leave();
}

pub fn list(context: &'static Context) {
    let address = std::ptr::from_ref(context).expose_provenance();
    LISTED.lock().insert(address);
}

pub fn unlist(context: &'static Context) {
    LISTED.lock().remove(&std::ptr::from_ref(context).addr());
}

/// The other checked threads. The gate must be closed, so that none of them can end.
pub fn others() -> Vec<&'static Context> {
    let listed = LISTED.lock();
    let contexts = listed
        .iter()
        .copied()
        .map(std::ptr::with_exposed_provenance);
    contexts
        .filter(|&context| !std::ptr::eq(context, context::current()))
        // SAFETY: a thread is listed only while its context is alive.
        .map(|context| unsafe { &*context })
        .collect()
}

/// Waits until the caller, which becomes busy, is the only thread inside the runtime.
pub fn close() {
    close_within(usize::MAX);
}

/// [`close`], unless another thread stays inside for about a second: it may be waiting for a lock of
/// the loader's that a thread at the gate holds.
pub fn try_to_close() -> bool {
    const ABOUT_A_SECOND: usize = 64;
    let is_closed = close_within(ABOUT_A_SECOND);
    if !is_closed {
        open();
    }
    is_closed
}

fn close_within(waits: usize) -> bool {
    let context = context::current();
    loop {
        // First, or a signal's handler would wait for its own thread to open the gate.
        context.become_busy();
        if !CLOSED.swap(true, SeqCst) {
            break;
        }
        context.leave();
        wait_until_open();
    }
    let comes_true = |condition: &dyn Fn() -> bool| {
        let mut backoff = Backoff::default();
        (0..waits).any(|_| condition() || (backoff.wait(), false).1)
    };
    if !comes_true(&|| PASSING.load(SeqCst) == 0) {
        return false;
    }
    let others = others();
    context.summon();
    others.iter().for_each(|other| other.summon());
    if !others.is_empty() {
        barrier::on_all_threads();
    }
    (others.iter()).all(|other| comes_true(&|| !other.is_busy()))
}

pub fn open() {
    CLOSED.store(false, SeqCst);
    context::current().leave();
}

/// Opens the gate in a child, which has none of the threads that were about to turn back at it.
pub fn open_in_child() {
    PASSING.store(0, SeqCst);
    context::current().deferred.discard();
    open();
}

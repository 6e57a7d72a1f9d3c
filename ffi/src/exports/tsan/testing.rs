//! What only the tests of a detector use: TSan's own, and ours.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use racewatch_rt::Backoff;

use crate::runtime::context;
use crate::runtime::process::runtime;

/// A barrier has its number of threads in the low half, and counts arrivals in the high half.
const ARRIVAL: u64 = 1 << 32;

#[unsafe(no_mangle)]
extern "C" fn __tsan_testonly_barrier_init(barrier: &AtomicU64, threads: u32) {
    barrier.store(threads.max(1).into(), SeqCst);
}

/// Makes no edge.
#[unsafe(no_mangle)]
extern "C" fn __tsan_testonly_barrier_wait(barrier: &AtomicU64) {
    let round = |state: u64| state / ARRIVAL / (state % ARRIVAL).max(1);
    let own = round(barrier.fetch_add(ARRIVAL, SeqCst));
    let mut backoff = Backoff::default();
    while round(barrier.load(SeqCst)) == own {
        backoff.wait();
    }
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_testonly_shadow_stack_current_size() -> usize {
    context::current().state.depth.get()
}

/// Ours: makes the next block of epochs the last of its lap. Returns the number of that lap.
#[unsafe(no_mangle)]
extern "C" fn __racewatch_testonly_hasten_lap() -> u32 {
    runtime().map_or(0, |runtime| runtime.detector.hasten_lap())
}

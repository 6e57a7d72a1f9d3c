//! The half of `std::barrier` that libc++ has in the library, where its atomics are unseen: it
//! counts the arrivals of a phase. The header tells the waiters when the phase is over.
//!
//! We do the work ourselves, since with a static libc++ our definitions are the only ones.

use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};

use racewatch_rt::arrive_in_phase;

use crate::runtime::context::with_thread;
use crate::sys::failure;
use crate::turns;

struct Arrivals {
    /// In the barrier. Only the thread that completes a phase changes it.
    expected: *const isize,
    count: AtomicIsize,
}

/// It is the program's block, as the library's is, so a barrier's edges end with it.
fn construct(expected: *const isize) -> *mut Arrivals {
    // SAFETY: it takes any size.
    let arrivals = unsafe { libc::malloc(size_of::<Arrivals>()) }.cast::<Arrivals>();
    if arrivals.is_null() {
        failure::fail(format_args!("there is no memory for a `std::barrier`"));
    }
    let count = AtomicIsize::new(0);
    // SAFETY: the block is fresh, and large enough.
    unsafe { arrivals.write(Arrivals { expected, count }) };
    arrivals
}

/// Returns whether the arrival is the phase's last.
fn arrive(arrivals: &Arrivals, pc: usize) -> bool {
    let object = std::ptr::from_ref(arrivals).addr();
    turns::sync::step(object, pc);
    // SAFETY: the barrier is alive until the phase completes, which takes this arrival.
    let expected = unsafe { *arrivals.expected };
    let count = || {
        let is_last = arrivals.count.fetch_add(1, SeqCst) + 1 == expected;
        if is_last {
            arrivals.count.store(0, SeqCst);
        }
        is_last
    };
    with_thread(|thread| arrive_in_phase(thread, object, count)).unwrap_or_else(count)
}

intercept! {
    fn _ZNSt3__134__construct_barrier_algorithm_baseERl(expected: *const isize) -> *mut Arrivals
        = |_, _| construct(expected);

    fn _ZNSt3__131__arrive_barrier_algorithm_baseEPNS_24__barrier_algorithm_baseEh(
        arrivals: &Arrivals,
        _phase: u8,
    ) -> bool = |_, pc| arrive(arrivals, pc);

    fn _ZNSt3__132__destroy_barrier_algorithm_baseEPNS_24__barrier_algorithm_baseE(
        arrivals: *mut Arrivals,
    ) = |_, _| {
        // SAFETY: it is the block of `construct`, which the barrier gives up.
        unsafe { libc::free(arrivals.cast()) }
    };
}

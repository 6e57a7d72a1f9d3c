//! The guards of C++'s local statics.
//!
//! We do the work ourselves, since with `-static-libstdc++` our definitions are the only ones. The
//! bits are libstdc++'s, so a module that has a private copy of that can share a guard with us.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use racewatch_abi::atomic::Order;
use racewatch_rt::Effect;

use crate::exports::libraries::statics::set_initialising;
use crate::runtime::context::with_thread;
use crate::sys::errno::keeping_errno;

/// The first byte, which compiled code tests with an acquire load.
const DONE: u32 = 1;
const PENDING: u32 = 1 << 8;
const AWAITED: u32 = 1 << 16;

fn futex(guard: &AtomicU32, operation: c_int, value: u32) {
    // SAFETY: the word is alive, and there is no timeout.
    keeping_errno(|| unsafe {
        libc::syscall(libc::SYS_futex, guard.as_ptr(), operation, value, 0_usize)
    });
}

/// Performs `operation` as an atomic one on the first byte.
fn perform(guard: &AtomicU32, effect: Effect, pc: usize, operation: impl Fn() -> u32) -> u32 {
    with_thread(|thread| {
        thread.expect_one_size(false);
        thread.atomic(guard.as_ptr().addr(), 1, pc, || (operation(), effect))
    })
    .unwrap_or_else(operation)
}

/// Returns whether the caller is to initialise.
fn begin(guard: &AtomicU32, pc: usize) -> bool {
    loop {
        let claim = || {
            guard
                .compare_exchange(0, PENDING, SeqCst, SeqCst)
                .unwrap_or_else(|old| old)
        };
        let old = perform(guard, Effect::Load(Order::Acquire), pc, claim);
        if old == 0 {
            set_initialising(guard.as_ptr().addr(), true);
        }
        if old == 0 || old & DONE != 0 {
            return old == 0;
        }
        if guard
            .compare_exchange(old, old | AWAITED, SeqCst, SeqCst)
            .is_ok()
        {
            futex(guard, libc::FUTEX_WAIT, old | AWAITED);
        }
    }
}

/// An attempt that throws happens before the next one too.
fn end(guard: &AtomicU32, state: u32, pc: usize) {
    set_initialising(guard.as_ptr().addr(), false);
    if perform(guard, Effect::Store(Order::Release), pc, || {
        guard.swap(state, SeqCst)
    }) & AWAITED
        != 0
    {
        futex(guard, libc::FUTEX_WAKE, i32::MAX as u32);
    }
}

intercept! {
    fn __cxa_guard_acquire(guard: &AtomicU32) -> c_int = |_, pc| begin(guard, pc).into();
    fn __cxa_guard_release(guard: &AtomicU32) = |_, pc| end(guard, DONE, pc);
    fn __cxa_guard_abort(guard: &AtomicU32) = |_, pc| end(guard, 0, pc);
}

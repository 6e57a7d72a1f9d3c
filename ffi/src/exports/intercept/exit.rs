//! Exit handlers: registering one happens before it runs.
//!
//! Handlers run in reverse order. So each of the program's is followed by one of ours, which
//! acquires, and belongs to the same module.

use std::ffi::c_int;
use std::sync::atomic::AtomicU8;

use crate::runtime::context::with_thread;

/// Only its address counts.
static REGISTERED: AtomicU8 = AtomicU8::new(0);

extern "C" fn acquire() {
    with_thread(|thread| thread.acquire_at(REGISTERED.as_ptr().addr()));
}

fn register(handler: usize, add: impl Fn(usize) -> c_int) -> c_int {
    let is_checked = with_thread(|thread| thread.release_at(REGISTERED.as_ptr().addr())).is_some();
    let status = add(handler);
    if status == 0 && is_checked {
        add(acquire as *const () as usize);
    }
    status
}

intercept! {
    // `atexit` and `at_quick_exit` are linked into each module, and call these two.
    fn __cxa_atexit(handler: usize, argument: usize, module: usize) -> c_int
        = |real, _| register(handler, |handler| real(handler, argument, module));
    fn __cxa_at_quick_exit(handler: usize, module: usize) -> c_int
        = |real, _| register(handler, |handler| real(handler, module));
    fn on_exit(handler: usize, argument: usize) -> c_int
        = |real, _| register(handler, |handler| real(handler, argument));
}

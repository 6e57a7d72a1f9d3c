//! `swapcontext`: each machine stack keeps its own call stack.
//!
//! The contexts remain one thread. A program that wants them checked against each other says so
//! with the fiber functions.

use std::ffi::{c_int, c_void};

use crate::exports::tsan::fiber;
use crate::runtime::context::with_thread;
use crate::sys::given::Given;
use crate::sys::symbol::Next;

// Not by `intercept!`, whose frame would be pushed for one fiber and popped for another.
export!("weak", "__racewatch_libc_swapcontext", swapcontext);

extern "C" fn swapcontext(from: Given, to: Given) -> c_int {
    type Real = extern "C" fn(Given, Given) -> c_int;
    static NEXT: Next = Next::new("swapcontext\0", "\0");
    let saved = (!fiber::in_use()).then(|| with_thread(|thread| thread.save_stack()));
    // SAFETY: the signature is libc's.
    let status = unsafe { std::mem::transmute::<*mut c_void, Real>(NEXT.get()) }(from, to);
    if let Some(saved) = saved.flatten() {
        resume(saved);
    }
    status
}

/// Out of line, since this may be another thread now, with another context.
#[inline(never)]
fn resume(saved: racewatch_rt::SavedStack) {
    with_thread(|thread| thread.restore_stack(saved));
}

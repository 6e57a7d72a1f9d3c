//! `swapcontext`: each machine stack keeps its own call stack.
//!
//! The contexts remain one thread. A program that wants them checked against each other says so
//! with the fiber functions.

use std::ffi::{c_int, c_void};

use crate::exports::tsan::fiber;
use crate::runtime::context::with_thread;
use crate::sys::symbol::Next;

// Not by `intercept!`, whose frame would be pushed for one fiber and popped for another.
export!("weak", "__racewatch_libc_swapcontext", swapcontext);

unsafe extern "C" fn swapcontext(from: *mut c_void, to: *const c_void) -> c_int {
    type Real = unsafe extern "C" fn(*mut c_void, *const c_void) -> c_int;
    static NEXT: Next = Next::new("swapcontext\0", "\0");
    let saved = (!fiber::in_use()).then(|| with_thread(|thread| thread.save_stack()));
    // SAFETY: the signature is libc's, and the program vouches for the arguments.
    let status = unsafe { std::mem::transmute::<*mut c_void, Real>(NEXT.get())(from, to) };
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

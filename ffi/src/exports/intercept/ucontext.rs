//! `swapcontext`: each machine stack keeps its own call stack.
//!
//! The contexts remain one thread. A program that wants them checked against each other says so
//! with the fiber functions.

use std::ffi::{c_int, c_void};

use crate::exports::tsan::fiber;
use crate::runtime::context::with_thread;
use crate::sys::given::Given;
use crate::sys::symbol::Next;
use crate::sys::unwinder::finally;

// Not by `intercept!`, whose frame would be pushed for one fiber and popped for another.
export!("weak", "__racewatch_libc_swapcontext", swapcontext);

extern "C" fn swapcontext(from: Given, to: Given) -> c_int {
    type Real = extern "C" fn(Given, Given) -> c_int;
    static NEXT: Next = Next::new("swapcontext\0", "\0");
    // SAFETY: the signature is libc's.
    switching(|| unsafe { std::mem::transmute::<*mut c_void, Real>(NEXT.get()) }(from, to))
}

/// Runs a switch to another machine stack. It may return on another thread, or by an exception.
pub fn switching<R>(switch: impl FnOnce() -> R) -> R {
    let saved = (!fiber::in_use()).then(|| with_thread(|thread| thread.save_stack()));
    let mut saved = saved.flatten();
    finally(switch, || {
        if let Some(saved) = saved.take() {
            with_thread(|thread| thread.restore_stack(saved));
        }
    })
}

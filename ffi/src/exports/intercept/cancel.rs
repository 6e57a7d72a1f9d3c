//! Cancellation must not end a thread inside the runtime, whose locks it would take along.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::{mem, ptr};

use crate::runtime::context;
use crate::runtime::signal::{self, PROGRAM_SIGNALS};
use crate::sys::errno::keeping_errno;
use crate::sys::signal::{postponing_cancellation, swap_mask};

const ASYNCHRONOUS: c_int = 1;
/// The signal with which glibc cancels a thread at once.
const SIGCANCEL: c_int = 32;

/// Makes glibc's handler wait, as the program's do, for a thread to leave the runtime.
///
/// glibc installs it in the first `pthread_cancel`, so a thread that nobody sees cancels itself.
fn adopt_handler() {
    extern "C" fn cancel_self(_: *mut c_void) -> *mut c_void {
        context::current().become_busy();
        // SAFETY: the thread meets no cancellation point after this, so the request stays pending.
        postponing_cancellation(|| unsafe { libc::pthread_cancel(libc::pthread_self()) });
        ptr::null_mut()
    }
    type Routine = extern "C" fn(*mut c_void) -> *mut c_void;
    type Create = unsafe extern "C" fn(*mut libc::pthread_t, usize, Routine, usize) -> c_int;
    type Join = unsafe extern "C" fn(libc::pthread_t, usize) -> c_int;
    let (mask, mut handle) = (swap_mask(Some(&PROGRAM_SIGNALS)), 0);
    // SAFETY: these are the functions' signatures, and the zeros stand for null pointers.
    let is_installed = unsafe {
        let create = mem::transmute::<*mut c_void, Create>(next!(pthread_create).get());
        let join = mem::transmute::<*mut c_void, Join>(next!(pthread_join).get());
        create(&mut handle, 0, cancel_self, 0) == 0 && join(handle, 0) == 0
    };
    swap_mask(Some(&mask));
    if is_installed {
        signal::adopt(SIGCANCEL);
    }
}

intercept! {
    fn pthread_setcanceltype(kind: c_int, old: usize) -> c_int = |real, _| {
        static ADOPTED: Once = Once::new();
        if kind == ASYNCHRONOUS {
            keeping_errno(|| ADOPTED.call_once(|| postponing_cancellation(adopt_handler)));
        }
        real(kind, old)
    };
}

//! Cancellation must not end a thread inside the runtime, whose locks it would take along.

use std::ffi::c_int;
use std::sync::Once;

use crate::runtime::context;
use crate::runtime::signal;
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;
use crate::sys::glibc::SIGCANCEL;
use crate::sys::signal::{PROGRAM_SIGNALS, postponing_cancellation, swap_mask};

const ASYNCHRONOUS: c_int = 1;

/// Makes glibc's handler wait, as the program's do, for a thread to leave the runtime.
///
/// glibc installs it in the first `pthread_cancel`, so a thread that nobody sees cancels itself.
fn adopt_handler() {
    extern "C" fn cancel_self(_: usize) -> usize {
        context::current().become_busy();
        // SAFETY: the thread meets no cancellation point after this, so the request stays pending.
        postponing_cancellation(|| unsafe { libc::pthread_cancel(libc::pthread_self()) });
        0
    }
    type Routine = extern "C" fn(usize) -> usize;
    let create = next!(pthread_create as fn(&mut libc::pthread_t, Given, Routine, usize) -> c_int);
    let join = next!(pthread_join as fn(libc::pthread_t, Given) -> c_int);
    let (mask, mut handle) = (swap_mask(Some(&PROGRAM_SIGNALS)), 0);
    let is_installed =
        create(&mut handle, Given::NULL, cancel_self, 0) == 0 && join(handle, Given::NULL) == 0;
    swap_mask(Some(&mask));
    if is_installed {
        signal::adopt(SIGCANCEL);
    }
}

intercept! {
    fn pthread_setcanceltype(kind: c_int, old: usize) -> c_int = |real, _| {
        static ADOPTED: Once = Once::new();
        if kind == ASYNCHRONOUS {
            crate::turns::pool::scatter();
            keeping_errno(|| ADOPTED.call_once(|| postponing_cancellation(adopt_handler)));
        }
        real(kind, old)
    };
}

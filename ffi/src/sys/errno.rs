//! `errno` stays as the program or the real function left it.

use std::ffi::c_int;

pub fn set(number: c_int) {
    // SAFETY: the location is this thread's, and valid while the thread lives.
    unsafe { *libc::__errno_location() = number };
}

#[inline]
pub fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: it has no preconditions.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: the location is this thread's, and valid while the thread lives.
    let saved = unsafe { *errno };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}

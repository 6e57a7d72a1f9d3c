//! `errno` stays as the program or the real function left it.

use std::cell::Cell;
use std::ffi::c_int;

#[inline]
fn with<R>(work: impl FnOnce(&Cell<c_int>) -> R) -> R {
    // SAFETY: the location is this thread's, and valid while the thread lives.
    work(unsafe { &*libc::__errno_location().cast() })
}

pub fn get() -> c_int {
    with(Cell::get)
}

pub fn set(number: c_int) {
    with(|errno| errno.set(number));
}

#[inline]
pub fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    with(|errno| {
        let saved = errno.get();
        let result = work();
        errno.set(saved);
        result
    })
}

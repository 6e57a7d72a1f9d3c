//! A stream's lock makes an edge when the program takes it itself.

use std::ffi::c_int;

use crate::runtime::context::with_thread;

fn locked(file: usize) {
    with_thread(|thread| thread.acquire_at(file));
}

intercept! {
    fn flockfile(file: usize) = |real, _| {
        real(file);
        locked(file);
    };
    fn ftrylockfile(file: usize) -> c_int = |real, _| {
        let status = real(file);
        if status == 0 {
            locked(file);
        }
        status
    };
    fn funlockfile(file: usize) = |real, _| {
        with_thread(|thread| thread.release_at(file));
        real(file)
    };
}

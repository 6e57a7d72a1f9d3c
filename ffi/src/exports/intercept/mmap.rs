//! Mappings: new pages have no past, and to unmap or replace pages is to write them.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use libc::MAP_FAILED;
use rustix::mm::{MsyncFlags, msync};

use crate::runtime::context::{with_runtime, with_thread};
use crate::runtime::process::runtime;
use crate::sys::errno::keeping_errno;

const PAGE: usize = 4096;

/// Accounts for a new mapping of `size` bytes, of which the first `kept` were there before.
pub fn mapped(start: usize, kept: usize, size: usize) {
    let range = start + kept.next_multiple_of(PAGE)..start + size.next_multiple_of(PAGE);
    crate::turns::reused(range.clone());
    with_runtime(|inside| inside.detector.forget(range));
}

/// Accounts for pages that are about to go: afterwards another thread may have their addresses.
pub fn unmapping(start: usize, size: usize, pc: usize) {
    with_thread(|thread| {
        // It fails unless all are mapped. Any others may have the past of memory that libc freed.
        // SAFETY: with this flag it changes nothing.
        if unsafe { msync(start as *mut c_void, size, MsyncFlags::ASYNC) }.is_ok() {
            thread.write_where_used(start..start + size, pc);
            give_back(start..start + size);
        }
    });
}

/// Frees the shadow memory of pages that go. The thread must be inside the runtime.
pub fn give_back(pages: Range<usize>) {
    runtime().inspect(|runtime| runtime.detector.give_back(pages));
}

intercept! {
    fn shmat(id: c_int, hint: usize, flags: c_int) -> *mut c_void = |real, _| {
        let start = real(id, hint, flags);
        // SAFETY: zeros are a valid status, and stay if the call fails.
        let size = keeping_errno(|| unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            libc::shmctl(id, libc::IPC_STAT, &mut status);
            status.shm_segsz
        });
        if start != MAP_FAILED {
            mapped(start.addr(), 0, size);
        }
        start
    };
}

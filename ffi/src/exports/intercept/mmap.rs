//! Mappings: new pages have no past but a write by their caller, and to unmap, move or replace pages
//! is to write them.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use libc::MAP_FAILED;
use rustix::mm::{MsyncFlags, msync};

use crate::exports::libraries::io_uring;
use crate::exports::libraries::shared_memory::{self, Source};
use crate::runtime::context::{with_runtime, with_thread};
use crate::runtime::process::runtime;
use crate::sys::errno::keeping_errno;
use crate::sys::kernel::PAGE;

/// Only so much of a mapping that may be a reservation counts as written. That takes a little shadow
/// memory for all its size, which may be terabytes.
pub const LONGEST_RESERVED: usize = 1 << 30;

pub fn whole_pages(size: usize) -> usize {
    size.checked_next_multiple_of(PAGE).unwrap_or(0)
}

pub fn is_mapped(start: usize, size: usize) -> bool {
    let Some(size) = size.checked_add(start % PAGE) else {
        return false;
    };
    let start = (start - start % PAGE) as *mut c_void;
    // SAFETY: with this flag it changes nothing. It fails unless all pages are mapped.
    size <= isize::MAX as usize && unsafe { msync(start, size, MsyncFlags::ASYNC) }.is_ok()
}

/// Accounts for the `new` bytes of the mapping at `start`. The call at `pc` writes the first
/// `written` of them.
pub fn mapped(start: usize, new: Range<usize>, written: usize, pc: usize) {
    let range = start + whole_pages(new.start)..start + whole_pages(new.end);
    if range.is_empty() {
        return;
    }
    crate::turns::reused(range.clone());
    let end = range.start + range.len().min(written);
    let create = || with_thread(|thread| thread.create(range.start..end, pc));
    let written = (written > 0).then(create).flatten();
    // Even if that is nothing: it tells the threads' loops that pages have changed.
    let rest = written.map_or(range.start, |()| end)..range.end;
    with_runtime(|inside| inside.detector.forget(rest));
}

/// Accounts for pages that are about to go: afterwards another thread may have their addresses.
pub fn unmapping(start: usize, size: usize, pc: usize) {
    let pages = start..start.saturating_add(whole_pages(size));
    io_uring::unmapping(pages.clone());
    shared_memory::unmapping(pages);
    with_thread(|thread| {
        // Pages that are not mapped may have the past of memory that libc freed.
        if start % PAGE == 0 && is_mapped(start, size) {
            let pages = start..start + whole_pages(size);
            thread.write_where_used(pages.clone(), pc);
            give_back(pages);
        }
    });
}

/// Frees the shadow memory of pages that go. The thread must be inside the runtime.
pub fn give_back(pages: Range<usize>) {
    runtime().inspect(|runtime| runtime.detector.give_back(pages));
}

intercept! {
    fn shmat(id: c_int, hint: usize, flags: c_int) -> *mut c_void = |real, pc| {
        let start = real(id, hint, flags);
        // SAFETY: zeros are a valid status, and stay if the call fails.
        let size = keeping_errno(|| unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            libc::shmctl(id, libc::IPC_STAT, &mut status);
            status.shm_segsz
        });
        if start != MAP_FAILED {
            mapped(start.addr(), 0..size, LONGEST_RESERVED, pc);
            let pages = start.addr()..start.addr() + whole_pages(size);
            shared_memory::mapped(pages, Source::SystemV(id), 0);
        }
        start
    };
}

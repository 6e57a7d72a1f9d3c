//! The mmap family: new pages have no past, and to unmap or replace pages is to write them.

use std::ffi::{c_int, c_long, c_void};
use std::ops::Range;

use libc::{MAP_FAILED, off_t};

use crate::runtime::context::{with_runtime, with_thread};
use crate::runtime::process::{keeping_errno, runtime};

const PAGE: usize = 4096;

pub fn mapped(start: *mut c_void, from: usize, to: usize) -> *mut c_void {
    if start != MAP_FAILED {
        let range = start.addr() + from..start.addr() + to.next_multiple_of(PAGE);
        crate::turns::reused(range.clone());
        with_runtime(|runtime| runtime.detector.forget(range));
    }
    start
}

/// Accounts for pages that are about to go: afterwards another thread may have their addresses.
pub fn unmapping(start: usize, size: usize, pc: usize) {
    with_thread(|thread| {
        // It fails unless all are mapped. Any others may have the past of memory that libc freed.
        // SAFETY: with this flag it changes nothing.
        let status = keeping_errno(|| unsafe {
            libc::syscall(libc::SYS_msync, start, size, c_long::from(libc::MS_ASYNC))
        });
        if status == 0 {
            thread.write_where_used(start..start + size, pc);
            give_back(start..start + size);
        }
    });
}

/// Frees the shadow memory of pages that go. The thread must be inside the runtime.
pub fn give_back(pages: Range<usize>) {
    runtime().inspect(|runtime| runtime.detector.give_back(pages));
}

/// The runtime maps its own memory through here, perhaps inside `dlsym`, so this needs no look-up.
fn map(hint: usize, size: usize, options: [c_int; 3], at: off_t, pc: usize) -> *mut c_void {
    if options[1] & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) == libc::MAP_FIXED {
        unmapping(hint, size, pc);
    }
    let [access, flags, fd] = options.map(c_long::from);
    // SAFETY: the program vouches for the arguments.
    let start = unsafe { libc::syscall(libc::SYS_mmap, hint, size, access, flags, fd, at) };
    mapped(start as *mut c_void, 0, size)
}

intercept! {
    fn mmap(hint: usize, size: usize, access: c_int, flags: c_int, fd: c_int, at: off_t)
        -> *mut c_void = |_, pc| map(hint, size, [access, flags, fd], at, pc);

    fn mmap64(hint: usize, size: usize, access: c_int, flags: c_int, fd: c_int, at: off_t)
        -> *mut c_void = |_, pc| map(hint, size, [access, flags, fd], at, pc);

    fn munmap(start: usize, size: usize) -> c_int = |_, pc| {
        unmapping(start, size, pc);
        // SAFETY: the program vouches for the arguments.
        unsafe { libc::syscall(libc::SYS_munmap, start, size) as c_int }
    };

    fn shmat(id: c_int, hint: usize, flags: c_int) -> *mut c_void = |real, _| {
        let start = real(id, hint, flags);
        // SAFETY: zeros are a valid status, and stay if the call fails.
        let size = keeping_errno(|| unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            libc::shmctl(id, libc::IPC_STAT, &mut status);
            status.shm_segsz
        });
        mapped(start, 0, size)
    };

    fn mremap(old: *mut c_void, old_size: usize, size: usize, flags: c_int, target: usize)
        -> *mut c_void = |_, _| {
        // The last argument is variadic, and holds rubbish unless the flags call for it.
        let wanted = flags & (libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP) != 0;
        let (target, flags) = (if wanted { target } else { 0 }, c_long::from(flags));
        // SAFETY: the program vouches for the arguments.
        let new = unsafe { libc::syscall(libc::SYS_mremap, old, old_size, size, flags, target) };
        let new = new as *mut c_void;
        mapped(new, if new == old { old_size.next_multiple_of(PAGE) } else { 0 }, size)
    };
}

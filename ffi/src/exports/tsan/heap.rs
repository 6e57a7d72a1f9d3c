//! The sanitizers' questions about the heap, which is glibc's.

use std::ffi::c_int;

use crate::runtime::context::within;
use crate::runtime::process::runtime;

/// The size that was asked for.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_allocated_size(block: usize) -> usize {
    let runtime = runtime().filter(|_| block != 0);
    let size = runtime.and_then(|runtime| runtime.detector.block_size(block));
    size.unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_allocated_size_fast(block: usize) -> usize {
    __sanitizer_get_allocated_size(block)
}

/// The start of the live block that holds `address`, or 0.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_allocated_begin(address: usize) -> usize {
    let start = within(|runtime| runtime.detector.live_block_at(address));
    start.flatten().unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_ownership(block: usize) -> c_int {
    (block != 0 && __sanitizer_get_allocated_begin(block) == block).into()
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_estimated_allocated_size(size: usize) -> usize {
    size
}

fn statistics() -> libc::mallinfo2 {
    // SAFETY: it has no preconditions.
    unsafe { libc::mallinfo2() }
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_current_allocated_bytes() -> usize {
    let heap = statistics();
    heap.uordblks + heap.hblkhd
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_heap_size() -> usize {
    let heap = statistics();
    heap.arena + heap.hblkhd
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_free_bytes() -> usize {
    statistics().fordblks
}

/// glibc does not count what it has given back.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_unmapped_bytes() -> usize {
    0
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_purge_allocator() {
    // SAFETY: it has no preconditions.
    unsafe { libc::malloc_trim(0) };
}

/// We keep nothing for a thread that it could give back.
#[unsafe(no_mangle)]
extern "C" fn __tsan_on_thread_idle() {}

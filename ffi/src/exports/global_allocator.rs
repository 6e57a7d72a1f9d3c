//! The blocks of a `#[global_allocator]` that has a heap of its own, such as jemalloc.
//!
//! It reuses memory between threads by means that may be invisible. So it is treated as `malloc`
//! is: its workings are not checked and make no edge, a new block has no past, and to free one is
//! to write it. Its blocks have no room for our header, so reports cannot describe them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use racewatch_rt::Ignore;

use crate::runtime::context::with_thread;
use crate::runtime::process::runtime;
use crate::sys::symbol::Caller;

/// It has made a block that is not `malloc`'s. One that only wraps `System` needs nothing here.
static HAS_OWN_HEAP: AtomicBool = AtomicBool::new(false);

export!("globl", "__racewatch_allocator_begin", begin);
export!("globl", "__racewatch_allocator_end", end);

extern "C" fn begin(block: usize, size: usize, caller: Caller) -> u32 {
    if !HAS_OWN_HEAP.load(Relaxed) {
        return 0;
    }
    let begun = with_thread(|thread| {
        thread.write(block, size, caller.pc());
        thread.begin_ignoring(Ignore::Accesses);
        thread.begin_ignoring(Ignore::Sync);
    });
    begun.is_some().into()
}

extern "C" fn end(begun: u32, block: usize, size: usize, caller: Caller) {
    let Some(runtime) = runtime() else { return };
    with_thread(|thread| {
        if begun != 0 {
            thread.end_ignoring(Ignore::Accesses);
            thread.end_ignoring(Ignore::Sync);
        }
        if block == 0 || size == 0 {
            return;
        }
        if begun == 0 {
            if runtime.detector.block_size(block).is_some() {
                return;
            }
            HAS_OWN_HEAP.store(true, Relaxed);
        }
        runtime.detector.forget(block..block + size);
        thread.write(block, size, caller.pc());
    });
}

//! The runtime's own heap. The program cannot corrupt it, and its own heap stays as it would be.

use std::alloc::{GlobalAlloc, Layout};

use dlmalloc::Dlmalloc;
use racewatch_rt::{Backoff, SpinLock, rank};

use super::errno::keeping_errno;
use super::failure::fail;

struct Heap(SpinLock<Dlmalloc, rank::Heap>);

#[global_allocator]
static HEAP: Heap = Heap(SpinLock::new(Dlmalloc::new()));

/// False if the heap stays locked, as it does for a thread that has crashed inside it.
pub fn is_usable() -> bool {
    const ABOUT_A_SECOND: usize = 64;
    let mut backoff = Backoff::default();
    (0..ABOUT_A_SECOND).any(|_| {
        backoff.wait();
        !HEAP.0.is_locked()
    })
}

impl Heap {
    fn obtain(&self, how: impl FnOnce(&mut Dlmalloc) -> *mut u8) -> *mut u8 {
        let block = keeping_errno(|| how(&mut self.0.lock()));
        if block.is_null() {
            fail(format_args!("out of memory for the detector's records"));
        }
        block
    }
}

// SAFETY: each method passes its contract on to the same one of `Dlmalloc`.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        self.obtain(|heap| unsafe { heap.malloc(layout.size(), layout.align()) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        self.obtain(|heap| unsafe { heap.realloc(block, layout.size(), layout.align(), size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        keeping_errno(|| unsafe { self.0.lock().free(block, layout.size(), layout.align()) });
    }
}

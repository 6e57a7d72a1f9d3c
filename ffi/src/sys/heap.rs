//! The runtime's own heap. The program cannot corrupt it, and its own heap stays as it would be.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;

use dlmalloc::Dlmalloc;
use racewatch_rt::{Backoff, SpinLock, rank};

use super::errno::keeping_errno;
use super::failure::fail;

/// Each thread and each schedule asks for the same sizes as the last. So freed blocks of fewer than so
/// many units are kept by their size...
const SIZES: usize = 600;
const UNIT: usize = 16;
/// ... until they come to so many bytes.
const MOST_KEPT: usize = 256 << 10;

struct Blocks {
    all: Dlmalloc,
    /// The address of the first of each size, or 0. Each starts with that of the next.
    kept: [usize; SIZES],
    kept_bytes: usize,
}

struct Heap(SpinLock<Blocks, rank::Heap>);

#[global_allocator]
static HEAP: Heap = Heap(SpinLock::new(Blocks {
    all: Dlmalloc::new(),
    kept: [0; SIZES],
    kept_bytes: 0,
}));

/// False if the heap stays locked, as it does for a thread that has crashed inside it.
pub fn is_usable() -> bool {
    const ABOUT_A_SECOND: usize = 64;
    let mut backoff = Backoff::default();
    (0..ABOUT_A_SECOND).any(|_| {
        backoff.wait();
        !HEAP.0.is_locked()
    })
}

impl Blocks {
    fn take_kept(&mut self, units: usize, alignment: usize) -> Option<*mut u8> {
        let first = self.kept.get_mut(units);
        let first = first.filter(|first| **first != 0 && **first & (alignment - 1) == 0)?;
        let block = ptr::with_exposed_provenance_mut::<usize>(*first);
        // SAFETY: a block that is kept starts with that word.
        *first = unsafe { block.read() };
        self.kept_bytes -= units * UNIT;
        Some(block.cast())
    }

    #[cold]
    fn free_kept(&mut self) {
        for units in 0..SIZES {
            while let Some(block) = self.take_kept(units, UNIT) {
                // SAFETY: it has been allocated with that size. Its alignment is nothing to `free`.
                keeping_errno(|| unsafe { self.all.free(block, units * UNIT, UNIT) });
            }
        }
    }
}

/// The lock must be free by now.
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        fail(format_args!("out of memory for the detector's records"));
    }
    block
}

// SAFETY: each method passes its contract on to the same one of `Dlmalloc`, with sizes in whole units.
// A block that is kept is handed out once, for its own size and an alignment that it has.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (mut blocks, units) = (self.0.lock(), layout.size().div_ceil(UNIT));
        let block = blocks.take_kept(units, layout.align()).unwrap_or_else(|| {
            // SAFETY: as above.
            keeping_errno(|| unsafe { blocks.all.malloc(units * UNIT, layout.align()) })
        });
        drop(blocks);
        checked(block)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let [old, new] = [layout.size(), size].map(|size| size.next_multiple_of(UNIT));
        if new >= SIZES * UNIT {
            // SAFETY: as above.
            let grow = || unsafe { self.0.lock().all.realloc(block, old, layout.align(), new) };
            return checked(keeping_errno(grow));
        }
        // SAFETY: as above.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(new, layout.align()));
            moved.copy_from_nonoverlapping(block, layout.size().min(size));
            self.dealloc(block, layout);
            moved
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (mut blocks, units) = (self.0.lock(), layout.size().div_ceil(UNIT));
        let Some(first) = blocks.kept.get_mut(units) else {
            // SAFETY: as above.
            return keeping_errno(|| unsafe { blocks.all.free(block, units * UNIT, UNIT) });
        };
        // SAFETY: it has a unit at least, and is aligned to that.
        unsafe {
            block
                .cast::<usize>()
                .write(std::mem::replace(first, block.expose_provenance()))
        };
        blocks.kept_bytes += units * UNIT;
        if blocks.kept_bytes > MOST_KEPT {
            blocks.free_kept();
        }
    }
}

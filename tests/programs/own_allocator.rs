// expect: race
//! An allocator with a C interface, which hands blocks from thread to thread without an edge.
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use support::*;

type Block = [u64; 37];

#[repr(align(4096))]
struct Pool {
    bytes: Shared<[u8; 1 << 22]>,
    used: AtomicUsize,
    /// The last `Block` that was freed.
    spare: AtomicUsize,
}

#[global_allocator]
static POOL: Pool = Pool {
    bytes: Shared::new([0; 1 << 22]),
    used: AtomicUsize::new(0),
    spare: AtomicUsize::new(0),
};

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pool_malloc(size: usize, align: usize) -> *mut u8 {
    if size == size_of::<Block>() && POOL.spare.load(Relaxed) != 0 {
        return POOL.spare.swap(0, Relaxed) as *mut u8;
    }
    let offset = POOL.used.fetch_add(size + align, Relaxed);
    (POOL.bytes.get() as usize + offset).next_multiple_of(align) as *mut u8
}

unsafe impl GlobalAlloc for Pool {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        pool_malloc(layout.size(), layout.align())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout == Layout::new::<Block>() {
            self.spare.store(block as usize, Relaxed);
        }
    }
}

fn main() {
    let address = AtomicUsize::new(0);
    let use_a_block = || {
        let mut block = black_box(vec![0_u64; 37]);
        block[5] += 1;
        address.swap(black_box(block).as_ptr() as usize, Relaxed)
    };
    unordered(
        || _ = use_a_block(),
        || assert_eq!(use_a_block(), address.load(Relaxed)),
    );

    let block = Box::new(Shared::new(0_u64));
    let inside = block.get() as usize;
    in_turn(
        move || unsafe { *(inside as *mut u64) = 1 }, // side A
        move || drop(block),                          // side A
    );
}

// expect: race
//! An allocator that is written in Rust is checked as any code is.
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use support::*;

struct Bump;

#[global_allocator]
static BUMP: Bump = Bump;
static BYTES: Shared<[u8; 1 << 20]> = Shared::new([0; 1 << 20]);
static USED: AtomicUsize = AtomicUsize::new(0);
static ODD_BLOCKS: Shared<u32> = Shared::new(0);

unsafe impl GlobalAlloc for Bump {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() == 333 {
            unsafe { *ODD_BLOCKS.get() += 1 }; // side A
        }
        let offset = USED.fetch_add(layout.size() + layout.align() - 1, Relaxed);
        (BYTES.get() as usize + offset).next_multiple_of(layout.align()) as *mut u8
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

fn main() {
    let allocate = || drop(black_box(vec![1_u8; 333]));
    in_turn(allocate, allocate);

    // Blocks that share a word live and die apart.
    let mut bytes: Vec<_> = (0..32)
        .map(|it| Some(black_box(Box::new(it as u8))))
        .collect();
    for index in 0..32 {
        bytes[index * 7 % 32] = None;
        bytes.iter_mut().flatten().for_each(|byte| **byte += 1);
    }
}

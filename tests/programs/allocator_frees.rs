// expect: use-after-free
//! A use after free in the blocks of an allocator in Rust, which itself keeps links in them.
use std::alloc::{GlobalAlloc, Layout};
use std::sync::Mutex;
use std::{ptr, thread};

use support::*;

const CLASSES: usize = 24;

#[repr(align(4096))]
struct Bytes([u8; 1 << 22]);

struct Lists {
    used: usize,
    free: [usize; CLASSES],
}

struct Pool(Mutex<Lists>);

#[global_allocator]
static POOL: Pool = Pool(Mutex::new(Lists {
    used: 0,
    free: [0; CLASSES],
}));
static BYTES: Shared<Bytes> = Shared::new(Bytes([0; 1 << 22]));

fn class(layout: Layout) -> usize {
    layout
        .size()
        .max(layout.align())
        .max(8)
        .next_power_of_two()
        .ilog2() as usize
}

unsafe impl GlobalAlloc for Pool {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (mut lists, class) = (self.0.lock().unwrap(), class(layout));
        let first = lists.free[class];
        if first != 0 {
            lists.free[class] = unsafe { *(first as *const usize) };
            return first as *mut u8;
        }
        let start = lists.used.next_multiple_of(1 << class);
        if start + (1 << class) > size_of::<Bytes>() {
            return ptr::null_mut();
        }
        lists.used = start + (1 << class);
        (BYTES.get() as usize + start) as *mut u8
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // Blocks that are too small for a link are lost.
        if layout.size() >= 8 {
            let first = &mut self.0.lock().unwrap().free[class(layout)];
            unsafe { *block.cast::<usize>() = std::mem::replace(first, block as usize) };
        }
    }
}

fn count_free_blocks() -> usize {
    let lists = POOL.0.lock().unwrap();
    let next = |&it: &usize| (it != 0).then(|| unsafe { *(it as *const usize) });
    lists
        .free
        .iter()
        .flat_map(|&first| std::iter::successors(Some(first), next))
        .count()
}

fn churn() {
    let mut text = String::new();
    for number in 0..100 {
        text += &black_box(vec![number; number]).len().to_string();
    }
}

fn main() {
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(churn)));
    assert!(count_free_blocks() > CLASSES);

    // A growth that fails leaves the block alive.
    let mut kept = black_box(vec![1_u8; 100]);
    assert!(kept.try_reserve(1 << 22).is_err());
    black_box(&mut kept)[50] = 2;

    let layout = Layout::new::<[u64; 8]>();
    drop(black_box(Box::new([0_u64; 8])));
    unsafe { POOL.alloc(layout).write_bytes(1, layout.size()) };

    let (large, small) = (black_box(Box::new([7_u64; 8])), black_box(Box::new(7_u32)));
    let (in_large, in_small) = (black_box(&raw const large[3]), black_box(&raw const *small));
    if !fixed() {
        drop(large); // side A
        drop(small); // side B
    }
    black_box(unsafe { *in_large }); // side A
    black_box(unsafe { *in_small }); // side B
}

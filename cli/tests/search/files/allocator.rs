//! A correct allocator whose threads each take all the freed blocks at once. std allocates as it
//! starts a thread that has a name, and the program needs the edge of that later.
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

const BLOCK: usize = 2048;

#[repr(align(2048))]
struct Pool([u8; BLOCK << 10]);
static mut POOL: Pool = Pool([0; BLOCK << 10]);
static USED: AtomicUsize = AtomicUsize::new(0);
static FREED: Mutex<usize> = Mutex::new(0);
thread_local!(static OWN: Cell<usize> = const { Cell::new(0) });

struct Caching;

#[global_allocator]
static CACHING: Caching = Caching;

unsafe impl GlobalAlloc for Caching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > BLOCK {
            return unsafe { System.alloc(layout) };
        }
        if OWN.get() == 0 {
            OWN.set(std::mem::take(&mut *FREED.lock().unwrap()));
        }
        match OWN.get() {
            0 => (&raw mut POOL as usize + USED.fetch_add(BLOCK, Relaxed)) as *mut u8,
            block => OWN.replace(unsafe { *(block as *const usize) }) as *mut u8,
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.size() > BLOCK {
            return unsafe { System.dealloc(block, layout) };
        }
        let mut freed = FREED.lock().unwrap();
        unsafe { *block.cast() = std::mem::replace(&mut *freed, block as usize) };
    }
}

fn main() {
    let work = || drop(black_box([(); 12].map(|()| Box::new([1_u64; 8]))));
    let named = |name: &str| thread::Builder::new().name(name.into());
    let threads = ["a", "b", "c"].map(|name| named(name).spawn(work).unwrap());
    threads.into_iter().for_each(|it| it.join().unwrap());
}

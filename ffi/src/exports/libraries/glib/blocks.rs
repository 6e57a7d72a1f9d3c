//! Slices are `malloc`'s blocks, as they are by themselves from GLib 2.76 on. Before that they went
//! from thread to thread through caches.

use crate::runtime::process::runtime;
use crate::sys::failure::fail;
use crate::sys::given::Given;

fn obtain(size: usize) -> Given {
    if size == 0 {
        return Given::NULL;
    }
    // SAFETY: it takes any size.
    let block = unsafe { libc::malloc(size) };
    if block.is_null() {
        fail(format_args!(
            "there is no memory for a slice of {size} bytes"
        ));
    }
    Given::in_register(block.expose_provenance())
}

/// A slice from before the runtime's start lies in one of the library's pages, and stays there.
fn release(size: usize, block: Given) {
    let known = runtime().filter(|_| !block.is_null());
    if known.and_then(|it| it.detector.block_size(block.addr())) == Some(size) {
        // SAFETY: it is a block of `obtain`, which the program gives up.
        unsafe { libc::free(block.raw()) };
    }
}

hooks! { HOOKS:
    fn g_slice_alloc(size: usize) -> Given = |_, _| obtain(size);
    fn g_slice_alloc0(size: usize) -> Given = |_, _| {
        let block = obtain(size);
        crate::sys::plain::memset()(block.cast(), 0, size).cast()
    };
    fn g_slice_free1(size: usize, block: Given) = |_, _| release(size, block);
    fn g_slice_free_chain_with_offset(size: usize, first: Given, offset: usize) = |_, _| {
        let mut block = first;
        while !block.is_null() {
            let next = block.field(offset).read();
            release(size, std::mem::replace(&mut block, next));
        }
    };

    // These only keep the program's line on the stack of the allocation.
    fn g_malloc as "g_malloc" "g_malloc0" "g_malloc_n" "g_malloc0_n" "g_realloc" "g_realloc_n" "g_strdup"
        (first: usize, second: usize, third: usize) -> usize = |real, _| real(first, second, third);
}

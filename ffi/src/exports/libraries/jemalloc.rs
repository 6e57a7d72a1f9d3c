//! jemalloc, whose own functions and `malloc`'s take each other's blocks.
//!
//! Beside the shared library `malloc` is ours, so its own functions serve from the same heap. In a
//! static link it has replaced our `malloc`, and all blocks are its own. So they are after `dlopen`,
//! where it has replaced nothing.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::allocator::{Call, Heap};
use super::hook::{ALL, ignoring};
use super::model::{Library, Model};
use crate::sys::given::Given;
use crate::sys::plain;

pub const MODEL: Model = Model {
    names: &["libjemalloc"],
    is_linked: with_any_of!("mallocx" "je_mallocx"),
    prefixes: &[],
    prepare,
};

static HEAP: Heap = Heap::new();
/// The address of `nallocx`.
static ROUND: AtomicUsize = AtomicUsize::new(0);

fn prepare(library: &mut Library) {
    let own = |name| library.address_of(name);
    let is_beside_ours = library.shared.is_some() && linked_address!("mallocx") != 0;
    if let Some(round) = own("nallocx").filter(|_| is_beside_ours) {
        ROUND.store(round, Relaxed);
        library.hook(on_our_heap::HOOKS);
    } else if let Some(measure) = own("je_malloc_usable_size") {
        HEAP.set_measure(measure);
        library.hook_prefixed("je_", ON_ITS_HEAP);
    } else if let Some(measure) = own("malloc_usable_size") {
        HEAP.set_measure(measure);
        library.hook(ON_ITS_HEAP);
    }
}

hooks! { ON_ITS_HEAP:
    fn malloc as "malloc" "valloc" (size: usize) -> usize
        = |real, pc, caller| HEAP.allocate(Call { pc, caller }, || real(size));
    fn calloc(count: usize, size: usize) -> usize
        = |real, pc, caller| HEAP.allocate(Call { pc, caller }, || real(count, size));
    fn aligned_alloc as "aligned_alloc" "memalign" (alignment: usize, size: usize) -> usize
        = |real, pc, caller| HEAP.allocate(Call { pc, caller }, || real(alignment, size));
    fn posix_memalign(place: Given<usize>, alignment: usize, size: usize) -> c_int
        = |real, pc, caller| HEAP.allocate_into(Call { pc, caller }, place, || real(place, alignment, size));
    fn realloc(block: usize, size: usize) -> usize
        = |real, pc, caller| HEAP.reallocate(Call { pc, caller }, block, size, || real(block, size));
    fn free(block: usize) = |real, pc, caller| HEAP.free(Call { pc, caller }, block, || real(block));

    fn mallocx(size: usize, flags: c_int) -> usize
        = |real, pc, caller| HEAP.allocate(Call { pc, caller }, || real(size, flags));
    fn rallocx(block: usize, size: usize, flags: c_int) -> usize
        = |real, pc, caller| HEAP.reallocate(Call { pc, caller }, block, size, || real(block, size, flags));
    fn xallocx(block: usize, size: usize, extra: usize, flags: c_int) -> usize
        = |real, pc, caller| HEAP.resize(Call { pc, caller }, block, || real(block, size, extra, flags));
    fn dallocx(block: usize, flags: c_int)
        = |real, pc, caller| HEAP.free(Call { pc, caller }, block, || real(block, flags));
    fn sdallocx(block: usize, size: usize, flags: c_int)
        = |real, pc, caller| HEAP.free(Call { pc, caller }, block, || real(block, size, flags));
}

/// A request for an arena or a cache has no effect here.
mod on_our_heap {
    use super::*;

    const LOG_OF_ALIGNMENT: c_int = 0x3f;
    const ZERO: c_int = 0x40;

    fn size_of_block(block: Given<u8>) -> usize {
        // SAFETY: the program vouches for the block.
        unsafe { libc::malloc_usable_size(block.raw().cast()) }
    }

    fn release(block: Given<u8>) {
        // SAFETY: the program gives the block up.
        unsafe { libc::free(block.raw().cast()) }
    }

    /// A program may use all the bytes that `nallocx` promises.
    fn obtain(size: usize, flags: c_int) -> Given<u8> {
        type Round = extern "C" fn(usize, c_int) -> usize;
        // SAFETY: `prepare` has stored the address of a function of that type.
        let round = unsafe { std::mem::transmute::<usize, Round>(ROUND.load(Relaxed)) };
        let size = ignoring(ALL, || round(size.max(1), flags));
        if size == 0 {
            return Given::NULL;
        }
        // SAFETY: it takes any power of two, and any size.
        let block = unsafe { libc::memalign(1 << (flags & LOG_OF_ALIGNMENT), size) };
        let block = Given::in_register(block.expose_provenance());
        if flags & ZERO != 0 && !block.is_null() {
            plain::memset()(block, 0, size);
        }
        block
    }

    hooks! { HOOKS:
        fn mallocx(size: usize, flags: c_int) -> Given<u8> = |_, _| obtain(size, flags);
        fn rallocx(old: Given<u8>, size: usize, flags: c_int) -> Given<u8> = |_, _| {
            let new = obtain(size, flags);
            if !new.is_null() {
                plain::memcpy()(new, old, size_of_block(old).min(size_of_block(new)));
                release(old);
            }
            new
        };
        // It may always leave a block as it is.
        fn xallocx(block: Given<u8>) -> usize = |_, _| size_of_block(block);
        fn sallocx(block: Given<u8>) -> usize = |_, _| size_of_block(block);
        fn dallocx as "dallocx" "sdallocx" (block: Given<u8>) = |_, _| release(block);
    }
}

//! The scalable allocator with its memory pools, and the scheduler's pools of tasks.

use std::ffi::c_int;

use super::super::allocator::{Call, Heap};
use super::super::hook::{ALL, ignoring};
use super::super::model::Model;
use crate::sys::given::Given;

pub const SCALABLE: Model = Model {
    names: &["libtbbmalloc", "libtbbmalloc_debug"],
    is_linked: with_any_of!("scalable_msize"),
    prefixes: &[],
    prepare: |library| {
        HEAP.set_measure(library.address_of("scalable_msize").unwrap_or(0));
        library.hook(OF_SCALABLE);
    },
};

static HEAP: Heap = Heap::new();

hooks! { OF_SCALABLE:
    fn scalable_malloc as "scalable_malloc" "scalable_calloc" "scalable_aligned_malloc" (first: usize, second: usize) -> usize
        = |real, pc, caller| HEAP.allocate(Call { pc, caller }, || real(first, second));
    fn scalable_posix_memalign(place: Given<usize>, alignment: usize, size: usize) -> c_int
        = |real, pc, caller| HEAP.allocate_into(Call { pc, caller }, place, || real(place, alignment, size));
    fn scalable_realloc as "scalable_realloc" "scalable_aligned_realloc" (block: usize, size: usize, alignment: usize) -> usize
        = |real, pc, caller| HEAP.reallocate(Call { pc, caller }, block, size, || real(block, size, alignment));
    fn scalable_free as "scalable_free" "scalable_aligned_free" (block: usize)
        = |real, pc, caller| HEAP.free(Call { pc, caller }, block, || real(block));

    // A pool's memory is the program's again when the pool ends, so no block is marked as freed.
    fn pool_malloc as "_ZN3rml11pool_mallocEPNS_10MemoryPoolEm" "_ZN3rml19pool_aligned_mallocEPNS_10MemoryPoolEmm"
        (pool: usize, size: usize, alignment: usize) -> usize
        = |real, pc, caller| Call { pc, caller }.made(ignoring(ALL, || real(pool, size, alignment)), size);
    fn pool_realloc as "_ZN3rml12pool_reallocEPNS_10MemoryPoolEPvm" "_ZN3rml20pool_aligned_reallocEPNS_10MemoryPoolEPvmm"
        (pool: usize, block: usize, size: usize, alignment: usize) -> usize
        = |real, pc, caller| Call { pc, caller }.made(ignoring(ALL, || real(pool, block, size, alignment)), size);
}

hooks! { HOOKS:
    // With these the block is the caller's, and not the library's.
    fn allocate_memory as
        "_ZN3tbb6detail2r115allocate_memoryEm" "_ZN3tbb6detail2r122cache_aligned_allocateEm"
        (size: usize) -> usize = |real, pc, caller| Call { pc, caller }.made(ignoring(ALL, || real(size)), size);

    fn allocate_task as
        "_ZN3tbb6detail2r18allocateERPNS0_2d117small_object_poolEm"
        "_ZN3tbb6detail2r18allocateERPNS0_2d117small_object_poolEmRKNS2_14execution_dataE"
        (pool: usize, size: usize, slot: usize) -> usize
        = |real, pc, caller| Call { pc, caller }.made(ignoring(ALL, || real(pool, size, slot)), size);
    fn deallocate_task as
        "_ZN3tbb6detail2r110deallocateERNS0_2d117small_object_poolEPvm"
        "_ZN3tbb6detail2r110deallocateERNS0_2d117small_object_poolEPvmRKNS2_14execution_dataE"
        (pool: usize, block: usize, size: usize, slot: usize) = |real, pc, caller| {
        Call { pc, caller }.returned(block, size);
        ignoring(ALL, || real(pool, block, size, slot))
    };
}

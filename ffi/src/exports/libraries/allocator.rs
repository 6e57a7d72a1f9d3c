//! The blocks of a library's own heap. It is treated as `malloc` is: its workings are not checked and
//! make no edge, a new block has no past, and to free one is to write it.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::hook::{ALL, ignoring};
use crate::exports::intercept::malloc;
use crate::runtime::context::{with_runtime, with_thread};
use crate::sys::given::Given;

/// A call of one of the allocator's functions.
#[derive(Clone, Copy)]
pub struct Call {
    pub pc: usize,
    pub caller: usize,
}

impl Call {
    /// Starts the life of a block, which may be null.
    pub fn made(self, block: usize, size: usize) -> usize {
        if block != 0 && size != 0 {
            crate::turns::reused(block..block + size);
            with_runtime(|inside| inside.detector.forget(block..block + size));
            if !malloc::is_internal(self.caller) {
                with_thread(|thread| thread.carve(block..block + size, self.pc));
            }
        }
        block
    }

    /// Ends the life of a block whose memory the program may go on to use in other ways.
    pub fn returned(self, block: usize, size: usize) {
        with_thread(|thread| thread.write(block, size, self.pc));
    }
}

/// A heap that tells the size of a block by a function.
pub struct Heap(AtomicUsize);

impl Heap {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    pub fn set_measure(&self, function: usize) {
        self.0.store(function, Relaxed);
    }

    fn size(&self, block: usize) -> usize {
        type Measure = Option<extern "C" fn(usize) -> usize>;
        // SAFETY: it is 0, or the library's function of that type.
        let measure = unsafe { std::mem::transmute::<usize, Measure>(self.0.load(Relaxed)) };
        measure
            .filter(|_| block != 0)
            .map_or(0, |measure| measure(block))
    }

    pub fn allocate(&self, call: Call, allocate: impl FnOnce() -> usize) -> usize {
        let block = ignoring(ALL, allocate);
        call.made(block, self.size(block))
    }

    /// Afterwards another thread may have the block.
    fn end(&self, call: Call, block: usize) {
        let size = self.size(block);
        if size != 0 && !malloc::is_internal(call.caller) {
            with_thread(|thread| thread.free_carved(block..block + size, call.pc));
        }
    }

    pub fn free(&self, call: Call, block: usize, free: impl FnOnce()) {
        self.end(call, block);
        ignoring(ALL, free);
    }

    pub fn reallocate(
        &self,
        call: Call,
        old: usize,
        size: usize,
        reallocate: impl FnOnce() -> usize,
    ) -> usize {
        self.end(call, old);
        let new = self.allocate(call, reallocate);
        if new == 0 && size != 0 {
            // It failed, and the old block lives on.
            call.made(old, self.size(old));
        }
        new
    }

    /// For `posix_memalign`, which has its result at `place`.
    pub fn allocate_into(
        &self,
        call: Call,
        place: Given<usize>,
        allocate: impl FnOnce() -> c_int,
    ) -> c_int {
        let status = ignoring(ALL, allocate);
        if status == 0 {
            call.made(place.read(), self.size(place.read()));
        }
        status
    }

    /// For a function that changes a block's size where it lies.
    pub fn resize(&self, call: Call, block: usize, resize: impl FnOnce() -> usize) -> usize {
        let (old, new) = (self.size(block), ignoring(ALL, resize));
        call.made(block + old, new.saturating_sub(old));
        new
    }
}

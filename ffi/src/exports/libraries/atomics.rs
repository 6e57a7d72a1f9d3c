//! The atomic operations that the kernel has a part in: those on the rings of io_uring, and those
//! that `membarrier` orders.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{io_uring, membarrier};
use crate::sys::given::Given;
use crate::sys::symbol::Caller;

static ARE_WATCHED: AtomicBool = AtomicBool::new(false);

pub fn watch() {
    ARE_WATCHED.store(true, Relaxed);
}

/// Comes before a store.
#[inline(always)]
pub fn storing(address: Given<u8>, value: u128, caller: Caller) {
    #[cold]
    fn tell(address: usize, value: u32, pc: usize) {
        io_uring::storing(address, value, pc);
        membarrier::storing(address);
    }
    if ARE_WATCHED.load(Relaxed) {
        tell(address.addr(), value as u32, caller.pc());
    }
}

/// An operation that reads, until it is dropped.
pub struct Reading(usize, usize);

/// Comes before a load, or a read-modify-write that `may_write`.
#[inline(always)]
pub fn reading(address: Given<u8>, may_write: bool, caller: Caller) -> Option<Reading> {
    ARE_WATCHED.load(Relaxed).then(|| {
        if may_write {
            membarrier::storing(address.addr());
        }
        Reading(address.addr(), caller.pc())
    })
}

impl Drop for Reading {
    #[cold]
    fn drop(&mut self) {
        io_uring::loaded(self.0, self.1);
        membarrier::loaded(self.0);
    }
}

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

/// Whether operations are to come through here.
#[inline(always)]
pub fn are_watched() -> bool {
    ARE_WATCHED.load(Relaxed)
}

#[cold]
#[inline(never)]
pub fn load(address: Given<u8>, caller: Caller, load: impl FnOnce() -> u128) -> u128 {
    let value = load();
    io_uring::loaded(address.addr(), caller.pc());
    membarrier::loaded(address.addr());
    value
}

#[cold]
#[inline(never)]
pub fn store(address: Given<u8>, value: u128, caller: Caller, store: impl FnOnce()) {
    io_uring::storing(address.addr(), value as u32, caller.pc());
    membarrier::storing(address.addr());
    store();
}

#[cold]
#[inline(never)]
pub fn update(address: Given<u8>, caller: Caller, update: impl FnOnce() -> u128) -> u128 {
    membarrier::storing(address.addr());
    load(address, caller, update)
}

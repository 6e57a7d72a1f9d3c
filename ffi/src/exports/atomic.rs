//! The entry points for atomic operations.

use std::sync::atomic::{Ordering::SeqCst, fence};

use racewatch_abi::atomic::{Descriptor, Order};
use racewatch_events::AtomicKind;
use racewatch_rt::{Effect, prefetch};

use super::libraries::atomics;
use crate::runtime::context::with_thread;
use crate::runtime::location::{Location, compute};
use crate::sys::given::Given;
use crate::sys::symbol::Caller;
use crate::turns;

export!("globl", "__racewatch_atomic_load", load);
export!("globl", "__racewatch_atomic_store", store);
export!("globl", "__racewatch_atomic_update", update);
export!(
    "globl",
    "__racewatch_atomic_compare_exchange",
    compare_exchange
);

#[inline(always)]
fn decode(address: Given<u8>, descriptor: u32) -> (Location, Descriptor) {
    let descriptor = Descriptor::decode(descriptor);
    let Descriptor { size, one_size, .. } = descriptor;
    (
        Location {
            address,
            size,
            one_size,
        },
        descriptor,
    )
}

/// Returns from the function with the result of `$operation`, if a search has performed it.
macro_rules! in_search {
    ($operation:expr) => {
        if let Some(result) = turns::is_on().then(|| $operation).flatten() {
            return result;
        }
    };
}

#[inline]
pub extern "C" fn load(address: Given<u8>, descriptor: u32, caller: Caller) -> u128 {
    if let Some(seen) = atomics::if_watched(descriptor) {
        return atomics::load(address, caller, move || load(address, seen, caller));
    }
    in_search!(turns::atomic::load(address, descriptor, caller.pc()));
    let (location, Descriptor { order, .. }) = decode(address, descriptor);
    let (start, size) = location.probe();
    let transfer = |&old: &u128| Some(location.transfer(AtomicKind::Load, order, old, old));
    let loaded = with_thread(|thread| {
        thread.expect_one_size(location.one_size);
        thread.try_atomic_load(
            start,
            size,
            caller.pc(),
            order,
            || location.load(),
            transfer,
        )
    });
    (loaded.flatten()).unwrap_or_else(|| load_with_lock(address, descriptor, caller))
}

#[inline(never)]
extern "C" fn load_with_lock(address: Given<u8>, descriptor: u32, caller: Caller) -> u128 {
    let (location, Descriptor { order, .. }) = decode(address, descriptor);
    let load = || (location.load(), Effect::Load(order));
    let transfer = |old| location.transfer(AtomicKind::Load, order, old, old);
    location.perform(caller, load, transfer)
}

#[inline]
pub extern "C" fn store(address: Given<u8>, descriptor: u32, value: u128, caller: Caller) {
    if let Some(seen) = atomics::if_watched(descriptor) {
        return atomics::store(address, value, caller, move || {
            store(address, seen, value, caller)
        });
    }
    in_search!(turns::atomic::store(address, descriptor, value, caller.pc()).map(drop));
    prefetch::to_write(address.raw());
    let (location, Descriptor { order, .. }) = decode(address, descriptor);
    let store = || {
        location.store(value, order);
        (0, Effect::Store(order))
    };
    let transfer = |old| location.transfer(AtomicKind::Store, order, old, value);
    location.perform(caller, store, transfer);
}

#[inline]
pub extern "C" fn update(
    address: Given<u8>,
    descriptor: u32,
    operand: u128,
    caller: Caller,
) -> u128 {
    if let Some(seen) = atomics::if_watched(descriptor) {
        return atomics::update(address, caller, move || {
            update(address, seen, operand, caller)
        });
    }
    in_search!(turns::atomic::update(
        address,
        descriptor,
        operand,
        caller.pc()
    ));
    prefetch::to_write(address.raw());
    let (location, Descriptor { order, update, .. }) = decode(address, descriptor);
    let operation = || (location.update(update, operand), Effect::Update(order));
    location.perform(caller, operation, |old| {
        let new = compute(update, old, operand, location.size);
        location.transfer(AtomicKind::of(update), order, old, new)
    })
}

#[inline]
pub extern "C" fn compare_exchange(
    address: Given<u8>,
    descriptor: u32,
    expected: u128,
    new: u128,
    caller: Caller,
) -> u128 {
    if let Some(seen) = atomics::if_watched(descriptor) {
        let again = move || compare_exchange(address, seen, expected, new, caller);
        return atomics::update(address, caller, again);
    }
    in_search!(turns::atomic::compare_exchange(
        address,
        descriptor,
        [expected, new],
        caller.pc()
    ));
    prefetch::to_write(address.raw());
    let (location, Descriptor { order, failure, .. }) = decode(address, descriptor);
    let operation = || match location.compare_exchange(expected, new) {
        old if old == expected => (old, Effect::Update(order)),
        old => (old, Effect::Load(failure)),
    };
    location.perform(caller, operation, |old| match old == expected {
        true => location.transfer(AtomicKind::CompareExchange, order, old, new),
        false => location.transfer(AtomicKind::FailedCompareExchange, failure, old, old),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn __racewatch_fence(order: u32) {
    let order = Order::decode(order);
    if order == Order::SeqCst {
        fence(SeqCst);
    }
    in_search!(turns::atomic::fence(order));
    with_thread(|thread| thread.fence(order));
}

//! The entry points for atomic operations.
//!
//! Each has a copy for each common size, for an atomic that is hot, and one for all other cases.

use std::sync::atomic::Ordering::SeqCst;

use racewatch_abi::atomic::{Descriptor, Order};
use racewatch_events::AtomicKind;
use racewatch_report::ordering::Role;
use racewatch_rt::hint::rare;
use racewatch_rt::{Effect, Transfer, prefetch};

use super::libraries::atomics;
use super::reorder;
use crate::runtime::context::{try_with_thread, with_thread};
use crate::runtime::location::{Location, compute};
use crate::sys::given::Given;
use crate::sys::symbol::Caller;
use crate::turns;

export!("globl", "__racewatch_fence", fence);
export!("globl", "__racewatch_atomic_load", load);
export!("globl", "__racewatch_atomic_store", store);
export!("globl", "__racewatch_atomic_update", update);
export!(
    "globl",
    "__racewatch_atomic_compare_exchange",
    compare_exchange
);

/// Returns from the function with the result of `$operation`, if a search has performed it.
macro_rules! in_search {
    ($operation:expr) => {
        if let Some(result) = turns::is_on().then(|| $operation).flatten() {
            return result;
        }
    };
}

/// An operation, less its location.
trait Operation: Copy {
    const ROLE: Role = Role::Update;
    const WRITES: bool = !matches!(Self::ROLE, Role::Load);
    const MAY_FAIL: bool = false;

    fn in_search(self, address: Given<u8>, descriptor: u32, pc: usize) -> Option<u128>;

    /// Runs `perform` for the models of what the kernel has a part in.
    fn watched(self, address: Given<u8>, caller: Caller, perform: impl FnOnce() -> u128) -> u128 {
        atomics::update(address, caller, perform)
    }

    /// Whether it is sure to be a relaxed read-modify-write.
    #[inline(always)]
    fn only_counts(_: Descriptor) -> bool {
        false
    }

    /// Performs it, and gives the old value.
    fn run(self, at: Location, how: Descriptor) -> (u128, Effect);

    fn transfer(self, at: Location, how: Descriptor, old: u128) -> Transfer;
}

#[derive(Clone, Copy)]
struct Load;

impl Operation for Load {
    const ROLE: Role = Role::Load;

    fn in_search(self, address: Given<u8>, descriptor: u32, pc: usize) -> Option<u128> {
        turns::atomic::load(address, descriptor, pc)
    }

    fn watched(self, address: Given<u8>, caller: Caller, perform: impl FnOnce() -> u128) -> u128 {
        atomics::load(address, caller, perform)
    }

    #[inline(always)]
    fn run(self, at: Location, how: Descriptor) -> (u128, Effect) {
        (at.load(), Effect::Load(how.order))
    }

    #[inline(always)]
    fn transfer(self, at: Location, how: Descriptor, old: u128) -> Transfer {
        at.transfer(AtomicKind::Load, how.order, old, old)
    }
}

#[derive(Clone, Copy)]
struct Store<V>(V);

impl<V: Value> Operation for Store<V> {
    const ROLE: Role = Role::Store;

    fn in_search(self, address: Given<u8>, descriptor: u32, pc: usize) -> Option<u128> {
        turns::atomic::store(address, descriptor, self.0.into(), pc)
    }

    fn watched(self, address: Given<u8>, caller: Caller, perform: impl FnOnce() -> u128) -> u128 {
        atomics::store(address, self.0.into(), caller, || _ = perform());
        0
    }

    #[inline(always)]
    fn run(self, at: Location, how: Descriptor) -> (u128, Effect) {
        at.store(self.0.into(), how.order);
        (0, Effect::Store(how.order))
    }

    #[inline(always)]
    fn transfer(self, at: Location, how: Descriptor, old: u128) -> Transfer {
        at.transfer(AtomicKind::Store, how.order, old, self.0.into())
    }
}

/// With its operand.
#[derive(Clone, Copy)]
struct Update<V>(V);

impl<V: Value> Operation for Update<V> {
    fn in_search(self, address: Given<u8>, descriptor: u32, pc: usize) -> Option<u128> {
        turns::atomic::update(address, descriptor, self.0.into(), pc)
    }

    #[inline(always)]
    fn only_counts(how: Descriptor) -> bool {
        how.order == Order::Relaxed
    }

    #[inline(always)]
    fn run(self, at: Location, how: Descriptor) -> (u128, Effect) {
        (
            at.update(how.update, self.0.into()),
            Effect::Update(how.order),
        )
    }

    #[inline(always)]
    fn transfer(self, at: Location, how: Descriptor, old: u128) -> Transfer {
        let new = compute(how.update, old, self.0.into(), at.size);
        at.transfer(AtomicKind::of(how.update), how.order, old, new)
    }
}

/// With the expected value and the new.
#[derive(Clone, Copy)]
struct CompareExchange<V>(V, V);

impl<V: Value> Operation for CompareExchange<V> {
    const MAY_FAIL: bool = true;

    fn in_search(self, address: Given<u8>, descriptor: u32, pc: usize) -> Option<u128> {
        turns::atomic::compare_exchange(address, descriptor, [self.0.into(), self.1.into()], pc)
    }

    #[inline(always)]
    fn run(self, at: Location, how: Descriptor) -> (u128, Effect) {
        match at.compare_exchange(self.0.into(), self.1.into()) {
            old if old == self.0.into() => (old, Effect::Update(how.order)),
            old => (old, Effect::Load(how.failure)),
        }
    }

    #[inline(always)]
    fn transfer(self, at: Location, how: Descriptor, old: u128) -> Transfer {
        match old == self.0.into() {
            true => at.transfer(AtomicKind::CompareExchange, how.order, old, self.1.into()),
            false => at.transfer(AtomicKind::FailedCompareExchange, how.failure, old, old),
        }
    }
}

/// What the values of an operation travel as.
trait Value: Copy + Into<u128> {}
impl Value for u64 {}
impl Value for u128 {}

#[inline(always)]
fn decode(address: Given<u8>, descriptor: u32, size: u8) -> (Location, Descriptor) {
    let how = Descriptor::decode(descriptor);
    let one_size = how.one_size;
    let at = Location {
        address,
        size,
        one_size,
    };
    (at, how)
}

/// Performs an operation, as one step with the detector's account of it.
#[inline(never)]
fn perform<O: Operation>(
    address: Given<u8>,
    descriptor: u32,
    operation: O,
    caller: Caller,
) -> u128 {
    in_search!(operation.in_search(address, descriptor, caller.pc()));
    let (at, how) = decode(address, descriptor, Descriptor::decode(descriptor).size);
    let (place, run) = (at.probe(), || operation.run(at, how));
    let transfer = |&old: &u128| Some(operation.transfer(at, how, old));
    with_thread(|thread| {
        thread.expect_one_size(at.one_size);
        let pc = caller.pc();
        let unlocked = (!O::WRITES)
            .then(|| thread.try_atomic_load::<true, _>(place, pc, how.order, || run().0, transfer));
        (unlocked.flatten())
            .unwrap_or_else(|| thread.atomic_with_trail(place, O::WRITES, pc, run, transfer))
    })
    .unwrap_or_else(|| run().0)
}

#[inline(never)]
fn watch_and_perform<O: Operation>(
    address: Given<u8>,
    descriptor: u32,
    operation: O,
    caller: Caller,
) -> u128 {
    let descriptor = reorder::descriptor(descriptor, O::ROLE, O::MAY_FAIL, caller.pc());
    let perform = move || perform(address, descriptor, operation, caller);
    match atomics::are_watched() {
        true => operation.watched(address, caller, perform),
        false => perform(),
    }
}

/// [`perform`] for a size that is known, outside a search.
#[inline(never)]
fn perform_sized<const SIZE: u8, O: Operation>(
    address: Given<u8>,
    descriptor: u32,
    operation: O,
    caller: Caller,
) -> u128 {
    if O::WRITES {
        prefetch::to_write(address.raw());
    }
    let (at, how) = decode(address, descriptor, SIZE);
    let place = at.probe();
    let old = try_with_thread(
        #[inline(always)]
        |thread| {
            thread.expect_one_size(at.one_size);
            thread.try_atomic(
                place,
                O::WRITES,
                caller.pc(),
                #[inline(always)]
                || operation.run(at, how),
                #[inline(always)]
                |&old| Some(operation.transfer(at, Descriptor::decode(descriptor), old)),
            )
        },
    );
    old.unwrap_or_else(|| {
        rare();
        match O::only_counts(Descriptor::decode(descriptor)) {
            true => count_sized::<SIZE, O>(address, descriptor, operation, caller),
            false => perform(address, descriptor, operation, caller),
        }
    })
}

/// [`perform_sized`] for an operation that only counts, on an atomic that is not hot.
#[inline(never)]
fn count_sized<const SIZE: u8, O: Operation>(
    address: Given<u8>,
    descriptor: u32,
    operation: O,
    caller: Caller,
) -> u128 {
    let (at, how) = decode(address, descriptor, SIZE);
    let (run, place) = (|| operation.run(at, how).0, at.probe());
    let transfer = |&old: &u128| Some(operation.transfer(at, how, old));
    let old = try_with_thread(
        #[inline(always)]
        |thread| {
            thread.expect_one_size(at.one_size);
            thread.try_tally(place, caller.pc(), run, transfer)
        },
    );
    old.unwrap_or_else(|| perform(address, descriptor, operation, caller))
}

/// [`perform_sized`] for a load, which mostly needs no lock.
#[inline(never)]
fn load_sized<const SIZE: u8>(
    address: Given<u8>,
    descriptor: u32,
    load: Load,
    caller: Caller,
) -> u128 {
    let (at, how) = decode(address, descriptor, SIZE);
    let place = at.probe();
    let value = try_with_thread(
        #[inline(always)]
        |thread| {
            thread.expect_one_size(at.one_size);
            let transfer =
                |&old: &u128| Some(load.transfer(at, Descriptor::decode(descriptor), old));
            thread.try_atomic_load::<false, _>(
                place,
                caller.pc(),
                how.order,
                #[inline(always)]
                move || at.load(),
                transfer,
            )
        },
    );
    value.unwrap_or_else(|| perform_sized::<SIZE, _>(address, descriptor, load, caller))
}

/// Calls the copy of `$sized` that fits with the `$narrow` operation, or else performs the `$wide`.
macro_rules! by_size {
    ($sized:ident $(<$more:tt>)?($address:ident, $descriptor:ident, $narrow:expr, $caller:ident), $wide:expr) => {{
        // It is a power of two.
        let size = Descriptor::decode($descriptor).size;
        if turns::is_on() || atomics::are_watched() {
            watch_and_perform($address, $descriptor, $wide, $caller)
        } else if size & 8 != 0 {
            $sized::<8 $(, $more)?>($address, $descriptor, $narrow, $caller)
        } else if size & 4 != 0 {
            $sized::<4 $(, $more)?>($address, $descriptor, $narrow, $caller)
        } else if size & 1 != 0 {
            $sized::<1 $(, $more)?>($address, $descriptor, $narrow, $caller)
        } else {
            perform($address, $descriptor, $wide, $caller)
        }
    }};
}

#[inline(always)]
pub extern "C" fn load(address: Given<u8>, descriptor: u32, caller: Caller) -> u128 {
    by_size!(load_sized(address, descriptor, Load, caller), Load)
}

#[inline(always)]
pub extern "C" fn store(address: Given<u8>, descriptor: u32, value: u128, caller: Caller) {
    by_size!(perform_sized<_>(address, descriptor, Store(value as u64), caller), Store(value));
}

#[inline(always)]
pub extern "C" fn update(
    address: Given<u8>,
    descriptor: u32,
    operand: u128,
    caller: Caller,
) -> u128 {
    by_size!(perform_sized<_>(address, descriptor, Update(operand as u64), caller), Update(operand))
}

#[inline(always)]
pub extern "C" fn compare_exchange(
    address: Given<u8>,
    descriptor: u32,
    expected: u128,
    new: u128,
    caller: Caller,
) -> u128 {
    let narrow = CompareExchange(expected as u64, new as u64);
    by_size!(perform_sized<_>(address, descriptor, narrow, caller), CompareExchange(expected, new))
}

pub extern "C" fn fence(order: u32, caller: Caller) {
    let own = Order::decode(order);
    let order = reorder::order(Role::Fence, own, caller.pc()).unwrap_or(own);
    if order == Order::SeqCst {
        std::sync::atomic::fence(SeqCst);
    }
    in_search!(turns::atomic::fence(order));
    with_thread(|thread| thread.fence(order));
}

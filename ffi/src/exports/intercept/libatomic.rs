//! The functions of libatomic, which compilers call for atomics that the processor may lack.

use racewatch_abi::atomic::{Descriptor, Order, Update};
use racewatch_rt::{Effect, SpinLock, rank};

use crate::exports::atomic;
use crate::exports::tsan::atomic::{Value, exchange, load, order, store, update};
use crate::runtime::context::{with_runtime, with_thread};
use crate::runtime::location::compute;
use crate::sys::given::Given;
use crate::sys::plain;
use crate::sys::symbol::Caller;

/// The most that the detector takes as one atomic. Of a larger object it sees the start.
const WIDEST: usize = 16;

/// Returns the new value.
extern "C" fn update_new<T: Value, const UPDATE: usize>(
    address: Given<u8>,
    operand: T::Passed,
    order: u32,
    caller: Caller,
) -> T {
    let old = update::<T, UPDATE>(address, operand, order, caller);
    let operand = T::of(operand);
    T::cut(compute(
        Update::ALL[UPDATE],
        old.into(),
        operand.into(),
        size_of::<T>() as u8,
    ))
}

extern "C" fn test_and_set(address: Given<u8>, order: u32, caller: Caller) -> bool {
    update::<u8, { Update::Swap as usize }>(address, 1, order, caller) != 0
}

macro_rules! sized {
    ($($size:literal $type:ty),+) => {$(
        sized!(@ $size, "load" load::<$type>, "store" store::<$type>,
            "exchange" update::<$type, { Update::Swap as usize }>,
            "compare_exchange" exchange::<$type, false>, "test_and_set" test_and_set);
        sized!(@updates $size $type, "add" Add, "sub" Sub, "and" And, "or" Or, "xor" Xor, "nand" Nand);
    )+};
    (@updates $size:literal $type:ty, $($name:literal $update:ident),+) => {$(
        export!("weak", concat!("__racewatch_libc___atomic_fetch_", $name, "_", $size),
            update::<$type, { Update::$update as usize }>);
        export!("weak", concat!("__racewatch_libc___atomic_", $name, "_fetch_", $size),
            update_new::<$type, { Update::$update as usize }>);
    )+};
    (@ $size:literal, $($name:literal $function:path),+) => {$(
        export!("weak", concat!("__racewatch_libc___atomic_", $name, "_", $size), $function);
    )+};
}

sized!(1 u8, 2 u16, 4 u32, 8 u64, 16 u128);

/// An atomic of any size and alignment.
#[derive(Clone, Copy)]
struct Object {
    address: Given<u8>,
    size: usize,
}

/// Guards all objects that the processor cannot handle. It is taken inside the runtime only.
static LARGE: SpinLock<(), rank::Operation> = SpinLock::new(());

fn copy(to: Given<u8>, from: Given<u8>, size: usize) {
    plain::memmove()(to, from, size);
}

fn swap(left: Given<u8>, right: Given<u8>, size: usize) {
    for (left, right) in left.each(size).zip(right.each(size)) {
        let byte = left.read();
        left.set(right.read());
        right.set(byte);
    }
}

impl Object {
    /// Whether compiled code may use atomic instructions on it, so that we must.
    fn is_native(self) -> bool {
        self.size.is_power_of_two() && self.size <= WIDEST && self.address.addr() % self.size == 0
    }

    fn describe(self, number: u32) -> Descriptor {
        Descriptor::new(self.size as u8, order(number))
    }

    fn get(self, value: Given<u8>) -> u128 {
        let mut wide = 0;
        copy(Given::of(&mut wide).cast(), value, self.size);
        wide
    }

    fn put(self, value: Given<u8>, mut wide: u128) {
        copy(value, Given::of(&mut wide).cast(), self.size);
    }

    fn locked(self, caller: Caller, operation: impl Fn() -> Effect) -> Effect {
        let locked = || {
            let _guard = LARGE.lock();
            let effect = operation();
            (effect, effect)
        };
        with_thread(|thread| {
            thread.expect_one_size(false);
            thread.atomic(
                self.address.addr(),
                self.size.min(WIDEST),
                caller.pc(),
                locked,
            )
        })
        .or_else(|| with_runtime(|_| locked().0))
        .unwrap_or_else(|| locked().0)
    }
}

export!("weak", "__racewatch_libc___atomic_load", load_any);
export!("weak", "__racewatch_libc___atomic_store", store_any);
export!("weak", "__racewatch_libc___atomic_exchange", exchange_any);
export!(
    "weak",
    "__racewatch_libc___atomic_compare_exchange",
    compare_exchange_any
);
export!(
    "weak",
    "__racewatch_libc___atomic_is_lock_free",
    is_lock_free
);

extern "C" fn load_any(
    size: usize,
    address: Given<u8>,
    to: Given<u8>,
    number: u32,
    caller: Caller,
) {
    let object = Object { address, size };
    if object.is_native() {
        let value = atomic::load(address, object.describe(number).encode(), caller);
        return object.put(to, value);
    }
    object.locked(caller, || {
        copy(to, address, size);
        Effect::Load(order(number))
    });
}

extern "C" fn store_any(
    size: usize,
    address: Given<u8>,
    new: Given<u8>,
    number: u32,
    caller: Caller,
) {
    let object = Object { address, size };
    if object.is_native() {
        let descriptor = object.describe(number).encode();
        return atomic::store(address, descriptor, object.get(new), caller);
    }
    object.locked(caller, || {
        copy(address, new, size);
        Effect::Store(order(number))
    });
}

extern "C" fn exchange_any(
    size: usize,
    address: Given<u8>,
    new: Given<u8>,
    old: Given<u8>,
    number: u32,
    caller: Caller,
) {
    let object = Object { address, size };
    if object.is_native() {
        let descriptor = object.describe(number).encode();
        let value = atomic::update(address, descriptor, object.get(new), caller);
        return object.put(old, value);
    }
    // The two values may be one.
    copy(old, new, size);
    object.locked(caller, || {
        swap(address, old, size);
        Effect::Update(order(number))
    });
}

extern "C" fn compare_exchange_any(
    size: usize,
    address: Given<u8>,
    expected: Given<u8>,
    new: Given<u8>,
    success: u32,
    failure: u32,
    caller: Caller,
) -> bool {
    let (object, failure): (_, Order) = (Object { address, size }, order(failure));
    if object.is_native() {
        let descriptor = Descriptor {
            failure,
            ..object.describe(success)
        }
        .encode();
        let (wanted, new) = (object.get(expected), object.get(new));
        let old = atomic::compare_exchange(address, descriptor, wanted, new, caller);
        if old != wanted {
            object.put(expected, old);
        }
        return old == wanted;
    }
    let effect = object.locked(caller, || {
        if plain::bcmp()(address, expected, size) == 0 {
            copy(address, new, size);
            Effect::Update(order(success))
        } else {
            copy(expected, address, size);
            Effect::Load(failure)
        }
    });
    matches!(effect, Effect::Update(_))
}

/// A null address stands for the usual alignment. libatomic says no to 16 bytes.
extern "C" fn is_lock_free(size: usize, address: Given<u8>) -> bool {
    size == 0 || size < WIDEST && Object { address, size }.is_native()
}

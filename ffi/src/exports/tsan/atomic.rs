//! Atomic operations, by the number of their bits.

use racewatch_abi::atomic::{Descriptor, Order, Update};

use crate::exports::atomic;
use crate::sys::given::Given;
use crate::sys::symbol::Caller;

/// gcc passes its hints for lock elision in the upper bits.
pub fn order(number: u32) -> Order {
    Order::decode(number & 0xff)
}

/// An unsigned integer of an atomic's size.
pub trait Value: Copy + PartialEq + Into<u128> {
    /// As an argument. clang leaves rubbish above a narrow one, where Rust counts on zeros.
    type Passed: Copy + Into<u128>;

    fn cut(wide: u128) -> Self;

    fn of(argument: Self::Passed) -> Self {
        Self::cut(argument.into())
    }

    fn describe(number: u32) -> Descriptor {
        Descriptor::new(size_of::<Self>() as u8, order(number))
    }
}

pub extern "C" fn load<T: Value>(address: Given<u8>, order: u32, caller: Caller) -> T {
    T::cut(atomic::load(address, T::describe(order).encode(), caller))
}

pub extern "C" fn store<T: Value>(
    address: Given<u8>,
    value: T::Passed,
    order: u32,
    caller: Caller,
) {
    let value = T::of(value);
    atomic::store(address, T::describe(order).encode(), value.into(), caller)
}

pub extern "C" fn update<T: Value, const UPDATE: usize>(
    address: Given<u8>,
    operand: T::Passed,
    order: u32,
    caller: Caller,
) -> T {
    let descriptor = Descriptor {
        update: Update::ALL[UPDATE],
        ..T::describe(order)
    };
    T::cut(atomic::update(
        address,
        descriptor.encode(),
        T::of(operand).into(),
        caller,
    ))
}

/// Returns the old value, which differs from `expected` in its upper bits after a spurious failure.
fn exchange_wide<T: Value>(
    address: Given<u8>,
    [expected, new]: [T; 2],
    [success, failure]: [u32; 2],
    weak: bool,
    caller: Caller,
) -> u128 {
    let descriptor = Descriptor {
        failure: order(failure),
        weak,
        ..T::describe(success)
    };
    let (expected, new) = (expected.into(), new.into());
    atomic::compare_exchange(address, descriptor.encode(), expected, new, caller)
}

/// clang's form, which returns the old value.
extern "C" fn exchange_value<T: Value>(
    address: Given<u8>,
    expected: T::Passed,
    new: T::Passed,
    success: u32,
    failure: u32,
    caller: Caller,
) -> T {
    T::cut(exchange_wide(
        address,
        [expected, new].map(T::of),
        [success, failure],
        false,
        caller,
    ))
}

/// gcc's form, which returns success, and on failure updates what was expected.
pub extern "C" fn exchange<T: Value, const WEAK: bool>(
    address: Given<u8>,
    expected: Given<T>,
    new: T::Passed,
    success: u32,
    failure: u32,
    caller: Caller,
) -> i32 {
    let (wanted, new) = (expected.read(), T::of(new));
    let old = exchange_wide(address, [wanted, new], [success, failure], WEAK, caller);
    if old != wanted.into() {
        expected.set(T::cut(old));
    }
    (old == wanted.into()).into()
}

macro_rules! atomics {
    ($($bits:literal $type:ty: $passed:ty),+) => {$(
        impl Value for $type {
            type Passed = $passed;

            fn cut(wide: u128) -> Self {
                wide as Self
            }
        }

        atomics!(@ $bits,
            "load" load::<$type>,
            "store" store::<$type>,
            "exchange" update::<$type, { Update::Swap as usize }>,
            "fetch_add" update::<$type, { Update::Add as usize }>,
            "fetch_sub" update::<$type, { Update::Sub as usize }>,
            "fetch_and" update::<$type, { Update::And as usize }>,
            "fetch_or" update::<$type, { Update::Or as usize }>,
            "fetch_xor" update::<$type, { Update::Xor as usize }>,
            "fetch_nand" update::<$type, { Update::Nand as usize }>,
            "compare_exchange_val" exchange_value::<$type>,
            "compare_exchange_strong" exchange::<$type, false>,
            "compare_exchange_weak" exchange::<$type, true>
        );
    )+};
    (@ $bits:literal, $($name:literal $function:path),+) => {$(
        export!("globl", concat!("__tsan_atomic", $bits, "_", $name), $function);
    )+};
}

atomics!(8 u8: u32, 16 u16: u32, 32 u32: u32, 64 u64: u64, 128 u128: u128);

export!("globl", "__tsan_atomic_thread_fence", thread_fence);

extern "C" fn thread_fence(number: u32, caller: Caller) {
    atomic::fence(order(number) as u32, caller);
}

/// It orders nothing between threads, and the call is the compiler's barrier.
#[unsafe(no_mangle)]
extern "C" fn __tsan_atomic_signal_fence(number: u32) {
    if crate::turns::is_on() && order(number) == Order::SeqCst {
        crate::turns::substitute::compiler_fence();
    }
}

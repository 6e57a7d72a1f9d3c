//! How a hook is written, and what most of them do.

use racewatch_abi::atomic::Order;
use racewatch_rt::{Effect, Ignore};

use crate::exports::intercept::assembly;
use crate::runtime::context::{self, with_thread};
use crate::sys::unwinder::finally;

/// The symbols of some functions, and what stands in front of each.
pub type Hooks = &'static [(&'static [&'static str], *const ())];

/// Defines functions as `intercept!` does, and with a name the [`Hooks`] that lists them.
///
/// A function is known by the symbols after `as`, or else by its own name.
macro_rules! hooks {
    ($table:ident: $(
        fn $name:ident $(as $($symbol:literal)+)? ($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?
            = |$real:pat_param, $pc:pat_param $(, $caller:ident)?| $body:expr;
    )+) => {
        pub(super) const $table: crate::exports::libraries::hook::Hooks
            = &[$((hooks!(@ $name $($($symbol)+)?), $name as *const ())),+];
        hooks! { $(fn $name($($argument: $type),*) $(-> $result)? = |$real, $pc $(, $caller)?| $body;)+ }
    };
    ($(
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?
            = |$real:pat_param, $pc:pat_param $(, $caller:ident)?| $body:expr;
    )+) => {$(
        #[allow(non_snake_case)]
        extern "C" fn $name(
            $($argument: $type,)*
            caller: crate::sys::symbol::Caller,
            real: crate::sys::code::Real,
        ) $(-> $result)? {
            type Real = extern "C" fn($($type),*) $(-> $result)?;
            // SAFETY: the hook has the signature of the function that it stands in front of.
            let $real = unsafe { std::mem::transmute::<usize, Real>(real.address()) };
            let $pc = $name as *const () as usize + 1;
            $(let $caller = caller.pc();)?
            let depth = crate::exports::entry::enter(caller.pc() | racewatch_abi::entry::FRAME_OF_STD);
            #[allow(clippy::redundant_closure_call)]
            let result = (|| $body)();
            crate::exports::libraries::hook::leave(depth);
            result
        }
    )+};
    (@ $name:ident) => { &[stringify!($name)] };
    (@ $name:ident $($symbol:literal)+) => { &[$($symbol),+] };
}

/// Out of line, since a fiber may have moved to another thread.
#[inline(never)]
pub fn leave(depth: usize) {
    context::current().state.depth.set(depth);
}

/// What the thread has done happens before each later [`acquire`] of the object at this address.
#[inline(never)]
pub fn release(object: usize) {
    with_thread(|thread| thread.release_at(object));
}

#[inline(never)]
pub fn acquire(object: usize) {
    with_thread(|thread| thread.acquire_at(object));
}

/// [`release`] for a word that the library shares with the atomics of its headers.
#[inline(never)]
pub fn release_word(address: usize, size: usize, pc: usize) {
    assembly::order(address, size, Effect::Update(Order::Release), pc);
}

#[inline(never)]
pub fn acquire_word(address: usize, size: usize, pc: usize) {
    assembly::order(address, size, Effect::Load(Order::Acquire), pc);
}

pub fn set_ignoring(what: &[Ignore], ignores: bool) {
    with_thread(|thread| {
        for &what in what {
            match ignores {
                true => thread.begin_ignoring(what),
                false => thread.end_ignoring(what),
            }
        }
    });
}

/// The inner workings of a library, which neither order nor race with the program.
pub const ALL: &[Ignore] = &[Ignore::Accesses, Ignore::Sync];

pub fn ignoring<R>(what: &[Ignore], work: impl FnOnce() -> R) -> R {
    set_ignoring(what, true);
    finally(work, || set_ignoring(what, false))
}

//! What the two C++ libraries have in common: their atomics are counts of references, of strings,
//! exceptions, locales and shared states, and a few pointers that are set and read.

use iced_x86::Mnemonic;

use super::locked::{Role, is_load, usual_role};
use super::model::Place;

/// How the names of their functions start.
pub const PREFIXES: &[&str] = &[
    "_ZNS",
    "_ZNKS",
    "_ZSt",
    "_ZThn16_NS",
    "_ZTv0_n24_NS",
    "_ZN9__gnu_cxx",
    "_ZN10__cxxabiv1",
    "_ZL22free_any_cxa",
    "_ZL23__gxx",
    "_ZL33__gxx",
    "__cxa_",
];

/// These set a pointer by an exchange, or load it.
pub const ACCESSORS: &[&str] = &[
    "_ZNSt3pmr20set_default_resource",
    "_ZNSt3__13pmr20set_default_resource",
    "_ZSt15set_new_handler",
    "_ZSt13set_terminate",
    "_ZNSt3pmr20get_default_resource",
    "_ZNSt3__13pmr20get_default_resource",
    "_ZSt15get_new_handler",
    "_ZSt13get_terminate",
];

/// Whether the code goes on to ask if the count was 0 or is now negative. Such a count leaves out
/// the first owner.
fn ends_below_zero(place: &Place) -> bool {
    let next = place.image.after(place.instruction).take(4);
    let mut next = next.skip_while(|it| matches!(it.mnemonic(), Mnemonic::Jmp | Mnemonic::Mov));
    next.next().is_some_and(|next| match next.mnemonic() {
        Mnemonic::Test => {
            [next.op0_register(), next.op1_register()] == [place.instruction.op1_register(); 2]
        }
        Mnemonic::Js | Mnemonic::Jns => true,
        _ => false,
    })
}

pub fn role(place: &Place) -> Option<Role> {
    match usual_role(place.instruction) {
        Some(Role::Count { .. }) if ends_below_zero(place) => Some(Role::Count { last: -1 }),
        None if is_load(place.instruction) && place.function.is_named(ACCESSORS) => {
            Some(Role::Acquire)
        }
        role => role,
    }
}

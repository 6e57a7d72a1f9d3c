//! `g_once` and `g_once_init_enter`. The headers' macros look at the flag first, with an acquire load.
//!
//! In the libraries' own code that load is unseen. So what they make once has no past.

use std::ffi::c_int;

use racewatch_rt::Ignore;

use super::super::hook::{acquire_word, ignoring, release_word, set_ignoring};
use super::locks::{is_untold, untold};
use super::own::Part;
use crate::sys::given::Given;

type Routine = extern "C" fn(Given) -> usize;

#[derive(Clone, Copy)]
struct Once {
    status: usize,
    routine: Routine,
    argument: Given,
    pc: usize,
}

extern "C" fn run(once: Given) -> usize {
    let Once {
        status,
        routine,
        argument,
        pc,
    } = once.cast().read();
    if Part::at(status).is_some() {
        return ignoring(&[Ignore::Accesses], || routine(argument));
    }
    let result = routine(argument);
    release_word(status, size_of::<c_int>(), pc);
    result
}

hooks! { HOOKS:
    fn g_once_impl(status: usize, routine: Routine, argument: Given) -> usize = |real, pc| {
        let result = real(status, run, Given::of(&mut Once { status, routine, argument, pc }).cast());
        acquire_word(status, size_of::<c_int>(), pc);
        result
    };

    fn g_once_init_enter as "g_once_init_enter" "g_once_init_enter_pointer" (location: usize) -> c_int = |real, pc| {
        let is_first = untold(|| real(location));
        match is_first {
            // One of the two calls the other.
            _ if is_untold() => {}
            0 => acquire_word(location, size_of::<usize>(), pc),
            _ if Part::at(location).is_some() => set_ignoring(&[Ignore::Accesses], true),
            _ => {}
        }
        is_first
    };
    fn g_once_init_leave as "g_once_init_leave" "g_once_init_leave_pointer" (location: usize, value: usize) = |real, pc| {
        match Part::at(location) {
            _ if is_untold() => {}
            Some(_) => set_ignoring(&[Ignore::Accesses], false),
            None => release_word(location, size_of::<usize>(), pc),
        }
        untold(|| real(location, value))
    };
}

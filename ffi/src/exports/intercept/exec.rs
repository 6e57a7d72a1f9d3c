//! The forms of `exec` that list their arguments, made of those that take an array.

use std::ffi::{c_char, c_int};
use std::iter;

use racewatch_abi::entry::FRAME_OF_STD;

use super::ranges::Bytes;
use super::variadic::Arguments;
use crate::exports::entry;
use crate::runtime::context::{self, within};
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;
use crate::sys::symbol::Caller;

type Array = *const *const c_char;

/// Gives `execute` the array, and the arguments that follow its null.
fn listed(
    list: Given<Arguments>,
    caller: Caller,
    execute: impl FnOnce(Array, &mut Arguments) -> c_int,
) -> c_int {
    let mut rest = list.read();
    let words = iter::repeat_with(|| rest.word()).take_while(|word| !word.is_null());
    let array = within(|_| Vec::from_iter(words.chain([Bytes::NULL])));
    let array = array.expect("the runtime starts before the program");
    let depth = entry::enter(caller.pc() | FRAME_OF_STD);
    let result = execute(array.as_ptr().cast(), &mut rest);
    context::current().state.depth.set(depth);
    keeping_errno(|| within(move |_| drop(array)));
    result
}

extern "C" fn by_path(path: *const c_char, list: Given<Arguments>, caller: Caller) -> c_int {
    // SAFETY: it asks of the strings what `execl` does.
    listed(list, caller, |array, _| unsafe { libc::execv(path, array) })
}

extern "C" fn by_name(name: *const c_char, list: Given<Arguments>, caller: Caller) -> c_int {
    // SAFETY: it asks of the strings what `execlp` does.
    listed(list, caller, |array, _| unsafe {
        libc::execvp(name, array)
    })
}

extern "C" fn with_variables(path: *const c_char, list: Given<Arguments>, caller: Caller) -> c_int {
    // SAFETY: it asks of the strings and the last argument what `execle` does.
    listed(list, caller, |array, rest| unsafe {
        libc::execve(path, array, rest.word().raw().cast())
    })
}

variadic! {
    1 "rsi": execl = by_path, execlp = by_name, execle = with_variables;
}

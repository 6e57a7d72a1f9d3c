//! The table. A row reads:
//!
//! ```text
//! [libc's names][the kernel's names](arguments) -> Returns(result) => effects;
//! ```
//!
//! - The arguments are words, of which a row names the first few. All six are passed on, so a name
//!   that takes fewer can share the row. One that takes a float or more goes in `ahead`.
//! - Without `->` a function returns an `Int`. The result needs a name only if an effect uses it.
//! - `tests/src/calls.rs` makes each call by each route. It takes an argument's value from
//!   `tests/calls/samples.h` by its name, and passes 0 for `_` and for those that have no name.
//!   Of a `#[dry]` call it runs only the hooks: the call needs privileges, or changes the system.
//!   A call that is `#[apart]` has a test of its own. One that `#[may_fail]` needs what a system may
//!   lack, such as a terminal or a list of services.

use std::ffi::c_long;

use super::row::Row;

/// Defines the sanitizers' two hooks of each `$name`, which lead to `watched`.
macro_rules! hooks {
    ($($name:ident = $call:ident,)*) => {$(
        hooks!(@ "pre" $name $call);
        hooks!(@ "post" $name $call);
    )*};
    (@ $when:literal $name:ident $call:ident) => {
        symbol!("globl", concat!("__sanitizer_syscall_", $when, "_impl_", stringify!($name)),
            ["mov eax, {0}", concat!("jmp racewatch_", $when, "_hook")],
            const pastey::paste!(libc::[<SYS_ $call>]));
    };
}

macro_rules! row {
    ({ ($($argument:tt),*) [] $effects:tt }) => { row!({ ($($argument),*) [Int] $effects }) };
    ({ ($($argument:tt),*) [$returns:ident $($result:ident)?] [$($effect:ident $operands:tt)+] }) => {{
        use crate::exports::calls::{call::Call, row::{Returns, Row}};

        #[inline(always)]
        #[allow(unused_imports, unused_variables)]
        fn effects(call: &mut Call) {
            use crate::exports::calls::effects::operands::*;
            use libc::*;
            let [$($argument,)* ..] = call.words();
            $(let $result = call.result();)?
            $(call.$effect $operands;)+
        }
        Row { returns: Returns::$returns, effects }
    }};
}

/// Defines the interceptors and hooks of the rows, and `find`.
macro_rules! calls {
    (@ $([$($name:ident $(@ $version:literal)?)*] [$($call:ident)*] $row:tt)+) => {
        $($(intercept! {
            fn $name $(@ $version)? (a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize
                = |real, pc| row!($row).make([a, b, c, d, e, f], pc, |[a, b, c, d, e, f]| real(a, b, c, d, e, f));
        })*)+

        hooks!($($($call = $call,)*)+);

        // Some parts have no system call.
        #[allow(dead_code, clippy::match_single_binding)]
        pub fn find(number: std::ffi::c_long) -> Option<super::Row> {
            match number {
                $($(pastey::paste!(libc::[<SYS_ $call>]) => Some(row!($row)),)*)+
                _ => None,
            }
        }
    };
    ($(
        $(#[$test:ident])? [$($name:tt)*] $calls:tt $arguments:tt $(-> $returns:ident $(($result:ident))?)?
            => $($effect:ident $operands:tt),+;
    )+) => {
        calls!(@ $([$($name)*] $calls { $arguments [$($returns $($result)?)?] [$($effect $operands)+] })+);
    };
}

mod databases;
mod descriptors;
mod encodings;
mod files;
mod handovers;
mod library;
mod process;
mod streams;
mod threads;

/// The row of a system call.
pub fn find(number: c_long) -> Option<Row> {
    let parts = [
        descriptors::find,
        files::find,
        handovers::find,
        process::find,
    ];
    parts.into_iter().find_map(|find| find(number))
}

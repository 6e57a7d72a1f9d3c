//! Functions that can have no row in the table, since they take or return a float, or take more than
//! six words. Their effects come first, and then libc's function gets the call as it was.
//!
//! So only effects that act before a call are of use here. The arguments are those that are no floats.

use std::ffi::c_void;

use racewatch_abi::entry::FRAME_OF_STD;

use super::call::{Arguments, Call};
use super::row::Row;
use crate::exports::entry;
use crate::runtime::context;

// Gives the function in `r11` the words and the return address, and jumps to its result.
symbol!(
    "globl",
    "racewatch_ahead",
    [
        "sub rsp, 184",
        ".cfi_adjust_cfa_offset 184",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + 16 * \\n], xmm\\n",
        ".endr",
        "mov [rsp + 128], rdi",
        "mov [rsp + 136], rsi",
        "mov [rsp + 144], rdx",
        "mov [rsp + 152], rcx",
        "mov [rsp + 160], r8",
        "mov [rsp + 168], r9",
        "mov [rsp + 176], rax",
        "lea rdi, [rsp + 128]",
        "mov rsi, [rsp + 184]",
        "call r11",
        "mov r10, rax",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "mov rdi, [rsp + 128]",
        "mov rsi, [rsp + 136]",
        "mov rdx, [rsp + 144]",
        "mov rcx, [rsp + 152]",
        "mov r8, [rsp + 160]",
        "mov r9, [rsp + 168]",
        "mov rax, [rsp + 176]",
        "add rsp, 184",
        ".cfi_adjust_cfa_offset -184",
        "jmp r10",
    ],
);

#[inline(never)]
fn apply(row: Row, arguments: Arguments, pc: usize, caller: usize) {
    let depth = entry::enter(caller | FRAME_OF_STD);
    // Nothing follows the call, as nothing need follow a hook.
    let mut call = Call::new(arguments, pc);
    call.is_hook = true;
    row.before(&mut call);
    context::current().state.depth.set(depth);
}

macro_rules! ahead {
    (@ $([$($name:ident $(@ $version:literal)?)+] $row:tt)+) => {$($(
        symbol!("weak", concat!("__racewatch_libc_", stringify!($name)),
            ["lea r11, [rip + {0}]", "jmp racewatch_ahead"], sym $name);

        extern "C" fn $name(arguments: &Arguments, caller: usize) -> *mut c_void {
            apply(row!($row), *arguments, $name as *const () as usize + 1, caller);
            next!($name $(@ $version)?).get()
        }
    )+)+};
    ($($names:tt $arguments:tt => $($effect:ident $operands:tt),+;)+) => {
        ahead!(@ $($names { $arguments [] [$($effect $operands)+] })+);
    };
}

/// Of the sixteen that a `long double` takes up.
const EXTENDED: usize = 10;

ahead! {
    [frexp frexpf frexpl remquo remquof remquol lgamma_r lgammaf_r lgammal_r modff](to) => takes(to, INT);
    [modf](to) => takes(to, WORD);
    [modfl](to) => takes(to, EXTENDED);
    [sincosf](sine, cosine) => takes(sine, INT), takes(cosine, INT);
    [sincos](sine, cosine) => takes(sine, WORD), takes(cosine, WORD);
    [sincosl](sine, cosine) => takes(sine, EXTENDED), takes(cosine, EXTENDED);
    [lgamma@"GLIBC_2.23" lgammaf@"GLIBC_2.23" lgammal@"GLIBC_2.23"]()
        => shares(SIGN), takes(sign_of_gamma(), INT);

    [drand48]() => shares(RAND48);
    [erand48](seed) => takes(seed, 6_usize);
    [ecvt qecvt](_, point, sign) => shares(ECVT), takes(point, INT), takes(sign, INT);
    [fcvt qfcvt](_, point, sign) => shares(FCVT), takes(point, INT), takes(sign, INT);
    [ecvt_r fcvt_r](_, point, sign, to, size) => takes(point, INT), takes(sign, INT), takes(to, size);
    // How many more it writes and reads, only the call would tell.
    [gcvt](_, to) => takes(to, 2_usize);
    [strtold wcstold](from, end) => reads(from, 1_usize), takes(end, WORD);
    [strfromd strfromf strfroml](to, size, format) => takes(to, size), text(format);
    [strfmon](to, size, format) => takes(to, size), text(format), consults(LOCALE);

    [getnameinfo](address, length, host, host_size, service, service_size)
        => reads(address, narrow(length)), takes(host, narrow(host_size)),
            takes(service, narrow(service_size));
    [gethostbyname2_r](name, _, entry, to, room, found)
        => text(name), takes(entry, size_of::<hostent>()), takes(to, room), takes(found, WORD),
            consults(ENVIRONMENT);
    [gethostbyaddr_r](address, length, _, entry, to, room)
        => reads(address, narrow(length)), takes(entry, size_of::<hostent>()), takes(to, room);
    // A frame of ours would be in its result.
    [backtrace](to, count) => takes(to, narrow(count) * WORD);
    // Their further arguments may lie on the stack.
    [execl execle execlp](path, first) => text(path), text(first);
}

//! Functions that can have no row in the table, since they take or return a float, or may take more
//! than six words. Their effects come first, and then libc's function gets the call as it was.
//!
//! So only effects that act before a call are of use here. The arguments are those that are no floats.

use std::ffi::c_void;

use racewatch_abi::entry::FRAME_OF_STD;

use super::call::Call;
use super::row::Row;
use crate::exports::detour::Saved;
use crate::exports::entry;
use crate::runtime::context;
use crate::sys::given::Given;

#[inline(never)]
fn apply(row: Row, saved: Given<Saved>, pc: usize) {
    let Saved { words, caller, .. } = saved.read();
    let depth = entry::enter(caller | FRAME_OF_STD);
    let mut call = Call::new(words, pc);
    call.saved = saved;
    // Nothing follows the call, as nothing need follow a hook.
    call.is_hook = true;
    row.before(&mut call);
    context::current().state.depth.set(depth);
}

macro_rules! ahead {
    (@ $([$($name:ident $(@ $version:literal)?)+] $row:tt)+) => {$($(
        symbol!("weak", concat!("__racewatch_libc_", stringify!($name)),
            ["lea r11, [rip + {0}]", "jmp racewatch_detour"], sym $name);

        extern "C" fn $name(saved: Given<Saved>) -> *mut c_void {
            apply(row!($row), saved, $name as *const () as usize + 1);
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

    // These may never return.
    [warn warnx](format) => prints(format), uses_stream(standard_error());
    [err errx](_, format) => prints(format), uses_stream(standard_error());
    [vwarn vwarnx](format, list) => prints_list(format, list), uses_stream(standard_error());
    [verr verrx](_, format, list) => prints_list(format, list), uses_stream(standard_error());
    [error](_, _, format) => prints(format), uses_stream(standard_error());
    [error_at_line](_, _, file, _, format) => text(file), prints(format), uses_stream(standard_error());
    [argp_error](_, format) => prints(format);
    [argp_failure](_, _, _, format) => prints(format);

    [obstack_printf](stack, format) => takes(stack, OBSTACK), prints(format);
    [__obstack_printf_chk](stack, _, format) => takes(stack, OBSTACK), prints(format);
    [obstack_vprintf](stack, format, list) => takes(stack, OBSTACK), prints_list(format, list);
    [__obstack_vprintf_chk](stack, _, format, list) => takes(stack, OBSTACK), prints_list(format, list);
}

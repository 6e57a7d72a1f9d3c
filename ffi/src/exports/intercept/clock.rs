//! Clocks, sleeping and yielding, which a search makes virtual.

use std::ffi::{c_int, c_uint};

use libc::{CLOCK_REALTIME, clockid_t, time_t, timespec, timeval};

use super::ranges::check;
use crate::exports::entry;
use crate::runtime::context;
use crate::sys::given::Given;
use crate::sys::kernel::{self, SECOND};
use crate::sys::symbol::Caller;
use crate::turns::Limit;
use crate::turns::time::{self, give_way, read, virtual_clock};

const MICROSECOND: u64 = 1000;
const TIME_UTC: c_int = 1;

/// Defines functions that programs call often, and the runtime at any time: their bodies have no
/// frame. Where one gives `None`, libc's function runs. It writes the argument in brackets.
macro_rules! frameless {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $([$to:ident])? |$pc:ident| $body:expr;)+) => {$(
        export!("weak", concat!("__racewatch_libc_", stringify!($name)), $name);

        extern "C" fn $name($($argument: $type,)* caller: Caller) -> $result {
            $(written($to, $name as *const () as usize + 1, caller);)?
            Some(caller.pc()).and_then(|$pc| $body).unwrap_or_else(|| {
                next!($name as fn($($type),*) -> $result)($($argument),*)
            })
        }
    )+};
}

fn written<T>(to: Given<T>, pc: usize, caller: Caller) {
    // A thread that is not checked yet may be on its way in.
    let context = context::current();
    if !to.is_null() && !context.is_busy() && !context.thread().is_null() {
        let depth = entry::enter(caller.pc() | racewatch_abi::entry::FRAME_OF_STD);
        check((), pc, |ranges, ()| ranges.write_value(to));
        context.state.depth.set(depth);
    }
}

/// Stores a result, and leaves a null pointer for libc to answer.
fn put<T>(to: Given<T>, value: T) -> Option<c_int> {
    to.set(value);
    (!to.is_null()).then_some(0)
}

frameless! {
    fn clock_gettime(clock: clockid_t, to: Given<timespec>) -> c_int
        = [to] |pc| put(to, read(clock, pc)?);
    fn timespec_get(to: Given<timespec>, base: c_int) -> c_int
        = [to] |pc| put(to, read(CLOCK_REALTIME, pc).filter(|_| base == TIME_UTC)?).map(|_| base);
    fn gettimeofday(to: Given<timeval>, zone: Given<[c_int; 2]>) -> c_int = [to] |pc| {
        let timespec { tv_sec, tv_nsec } = read(CLOCK_REALTIME, pc)?;
        zone.set([0; 2]);
        put(to, timeval { tv_sec, tv_usec: tv_nsec / MICROSECOND as i64 })
    };
    fn time(to: Given<time_t>) -> time_t
        = [to] |pc| Some(read(CLOCK_REALTIME, pc)?.tv_sec).inspect(|&seconds| to.set(seconds));
    fn sched_yield() -> c_int = |pc| give_way(pc).map(|()| 0);
    fn thrd_yield() -> () = |pc| give_way(pc);
}

/// Sleeps as `nanosleep` does, in a search.
fn nap(limit: Limit, left: Given<timespec>, pc: usize) -> Option<c_int> {
    let Err(time) = time::sleep(limit, pc)? else {
        return Some(0);
    };
    left.set(time);
    Some(kernel::with_errno(-libc::EINTR as isize) as c_int)
}

/// Sleeps as `clock_nanosleep` does, in a search.
pub fn sleep_on(
    clock: clockid_t,
    flags: c_int,
    time: Given<timespec>,
    left: Given<timespec>,
    pc: usize,
) -> Option<c_int> {
    let (limit, left) = match flags & libc::TIMER_ABSTIME {
        0 => (Limit::After(time), left),
        _ => (Limit::At(time), Given::NULL),
    };
    let end = virtual_clock(clock).and_then(|_| time::sleep(limit, pc))?;
    Some(
        end.map_err(|time| left.set(time))
            .map_or(libc::EINTR, |()| 0),
    )
}

fn nap_for(
    time: Given<timespec>,
    left: Given<timespec>,
    pc: usize,
    real: impl FnOnce() -> c_int,
) -> c_int {
    check((), pc, |ranges, ()| ranges.read_value(time));
    let status = nap(Limit::After(time), left, pc).unwrap_or_else(real);
    if status == -1 {
        check((), pc, |ranges, ()| ranges.write_value(left));
    }
    status
}

intercept! {
    fn nanosleep(time: Given<timespec>, left: Given<timespec>) -> c_int
        = |real, pc| nap_for(time, left, pc, || real(time, left));
    fn thrd_sleep(time: Given<timespec>, left: Given<timespec>) -> c_int
        = |real, pc| nap_for(time, left, pc, || real(time, left));
    fn clock_nanosleep(clock: clockid_t, flags: c_int, time: Given<timespec>, left: Given<timespec>)
        -> c_int = |real, pc| {
        check((), pc, |ranges, ()| ranges.read_value(time));
        sleep_on(clock, flags, time, left, pc).unwrap_or_else(|| real(clock, flags, time, left))
    };
    fn usleep(time: c_uint) -> c_int = |real, pc| {
        let limit = Limit::Nanoseconds(u64::from(time) * MICROSECOND);
        nap(limit, Given::NULL, pc).unwrap_or_else(|| real(time))
    };
    fn sleep(time: c_uint) -> c_uint = |real, pc| {
        let end = time::sleep(Limit::Nanoseconds(u64::from(time) * SECOND), pc);
        end.map_or_else(|| real(time), |end| end.err().map_or(0, |left| left.tv_sec as c_uint))
    };
}

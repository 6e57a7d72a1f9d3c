//! Virtual time: the clocks, sleeping and yielding.

use std::ffi::{c_int, c_uint, c_void};

use libc::{clockid_t, time_t, timespec, timeval};
use racewatch_events::Cause;
use racewatch_sched::{Wait, Woken};

use super::member;
use super::member::Member;
use super::signal::Interruption;
use super::sync::test_cancel;
use crate::sys::kernel::{self, SECOND, to_nanoseconds, to_timespec};
use crate::sys::symbol::Caller;

/// A longer wait is one without a limit.
const LONGEST: u64 = 10 * 365 * 24 * 3600 * SECOND;
const MICROSECOND: u64 = 1000;
const TIME_UTC: c_int = 1;
/// The time that reading a clock takes doubles after so many readings with no wait between them, up
/// to ten times. So a loop that watches the clock comes to an end.
const READINGS_TO_DOUBLE: u32 = 128;
/// One reading in so many offers the others the turn.
const READINGS_TO_YIELD: u32 = 64;

pub struct Clocks {
    /// What the two clocks read at virtual time 0.
    monotonic: u64,
    realtime: u64,
    readings: u32,
}

impl Clocks {
    pub fn new() -> Self {
        Self {
            monotonic: kernel::now(libc::CLOCK_MONOTONIC),
            realtime: kernel::now(libc::CLOCK_REALTIME),
            readings: 0,
        }
    }

    /// Makes the fractions of a second the same in each run. Only a process that has not read the
    /// clocks yet can afford to set them back.
    pub fn round_down(&mut self) {
        self.monotonic -= self.monotonic % SECOND;
        self.realtime -= self.realtime % SECOND;
    }

    /// A thread has waited.
    pub fn rest(&mut self) {
        self.readings = 0;
    }
}

/// How long a call may wait. A null pointer means for ever.
#[derive(Clone, Copy)]
pub enum Limit {
    None,
    /// Until this time, on either clock.
    At(*const timespec),
    After(*const timespec),
    Nanoseconds(u64),
}

impl Limit {
    /// The virtual time at which it ends, if any. Gives `None` for a time that is not valid.
    pub(super) fn deadline(self, member: Member) -> Option<Option<u64>> {
        let time = match self {
            Self::Nanoseconds(time) => time,
            Self::At(time) | Self::After(time) if !time.is_null() => {
                // SAFETY: the program vouches for the time.
                to_nanoseconds(unsafe { *time })?
            }
            _ => return Some(None),
        };
        member.with(|state, _| {
            let (clocks, now) = (&state.clocks, state.scheduler.now());
            let deadline = match self {
                // The clocks lie decades apart, so the time tells which it is on.
                Self::At(_) if time < clocks.realtime / 2 => time.saturating_sub(clocks.monotonic),
                Self::At(_) => time.saturating_sub(clocks.realtime),
                _ => now.saturating_add(time),
            };
            (deadline < now + LONGEST).then_some(deadline)
        })
    }
}

/// Whether `clock` tells the time of day, unless it is one that measures something else.
fn is_realtime(clock: clockid_t) -> Option<bool> {
    use libc::{CLOCK_BOOTTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE, CLOCK_MONOTONIC_RAW};
    match clock {
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE => Some(true),
        CLOCK_MONOTONIC | CLOCK_MONOTONIC_COARSE | CLOCK_MONOTONIC_RAW | CLOCK_BOOTTIME => {
            Some(false)
        }
        _ => None,
    }
}

#[cold]
fn read(member: Member, clock: clockid_t, pc: usize) -> Option<timespec> {
    let is_realtime = is_realtime(clock)?;
    let (time, yields) = member.with(|state, _| {
        let (clocks, scheduler) = (&mut state.clocks, &mut state.scheduler);
        clocks.readings = clocks.readings.wrapping_add(1);
        let cost = MICROSECOND << (clocks.readings / READINGS_TO_DOUBLE).min(10);
        scheduler.pass_until(scheduler.now() + cost);
        scheduler.read_the_clock(member.index());
        let start = if is_realtime {
            clocks.realtime
        } else {
            clocks.monotonic
        };
        (
            start + scheduler.now(),
            clocks.readings % READINGS_TO_YIELD == 0,
        )
    })?;
    if yields {
        member.give_way(pc);
    }
    Some(to_timespec(time))
}

/// Sleeps, and gives the time that is left if a signal has interrupted that.
#[inline(always)]
fn pause(limit: Limit, pc: usize) -> Option<Result<(), timespec>> {
    sleep_as(member()?, limit, pc)
}

#[cold]
fn sleep_as(member: Member, limit: Limit, pc: usize) -> Option<Result<(), timespec>> {
    if matches!(limit, Limit::At(time) | Limit::After(time) if time.is_null()) {
        return None;
    }
    let wait = Wait {
        object: None,
        mask: 0,
        deadline: limit.deadline(member)?,
    };
    member.give_way(pc)?;
    loop {
        test_cancel();
        if member.wait_if((Cause::Sleep, wait), pc, |_| true)? != Some(Woken::Normally) {
            return Some(Ok(()));
        } else if member.is_interrupted(Interruption::OfPolls) {
            let now = member.with(|state, _| state.scheduler.now())?;
            let left = wait.deadline.map_or(LONGEST, |end| end.saturating_sub(now));
            return Some(Err(to_timespec(left)));
        }
    }
}

/// Defines functions that programs call often, and the runtime at any time: they have no frame.
macro_rules! frameless {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty
        = |$member:ident, $pc:ident| $body:expr;)+) => {$(
        export!("weak", concat!("__racewatch_libc_", stringify!($name)), $name);

        unsafe extern "C" fn $name($($argument: $type,)* caller: Caller) -> $result {
            let $pc = caller.pc();
            member().and_then(|$member| $body).unwrap_or_else(|| {
                type Real = unsafe extern "C" fn($($type),*) -> $result;
                // SAFETY: the signature is libc's, and the program vouches for the arguments.
                unsafe { std::mem::transmute::<*mut c_void, Real>(next!($name).get())($($argument),*) }
            })
        }
    )+};
}

/// Stores a result where the program wants it, unless that is nowhere.
fn put<T>(to: *mut T, value: T) -> Option<c_int> {
    // SAFETY: the program vouches for the place.
    *unsafe { to.as_mut() }? = value;
    Some(0)
}

frameless! {
    fn clock_gettime(clock: clockid_t, to: *mut timespec) -> c_int
        = |member, pc| put(to, read(member, clock, pc)?);
    fn timespec_get(to: *mut timespec, base: c_int) -> c_int = |member, pc| {
        let now = read(member, libc::CLOCK_REALTIME, pc).filter(|_| base == TIME_UTC)?;
        put(to, now).map(|_| base)
    };
    fn gettimeofday(to: *mut timeval, zone: *mut [c_int; 2]) -> c_int = |member, pc| {
        let timespec { tv_sec, tv_nsec } = read(member, libc::CLOCK_REALTIME, pc)?;
        put(zone, [0; 2]);
        put(to, timeval { tv_sec, tv_usec: tv_nsec / MICROSECOND as i64 })
    };
    fn time(to: *mut time_t) -> time_t = |member, pc| {
        let seconds = read(member, libc::CLOCK_REALTIME, pc)?.tv_sec;
        put(to, seconds);
        Some(seconds)
    };
    fn sched_yield() -> c_int = |member, pc| member.give_way(pc).map(|()| 0);
    fn thrd_yield() -> () = |member, pc| member.give_way(pc);
}

/// The result of `nanosleep`.
fn slept(result: Result<(), timespec>, left: *mut timespec) -> c_int {
    result.map_or_else(
        |time| {
            put(left, time);
            kernel::with_errno(-libc::EINTR as isize) as c_int
        },
        |()| 0,
    )
}

intercept! {
    fn nanosleep(time: *const timespec, left: *mut timespec) -> c_int = |real, pc| {
        pause(Limit::After(time), pc).map_or_else(|| real(time, left), |end| slept(end, left))
    };
    fn thrd_sleep(time: *const timespec, left: *mut timespec) -> c_int = |real, pc| {
        pause(Limit::After(time), pc).map_or_else(|| real(time, left), |end| slept(end, left))
    };
    fn clock_nanosleep(clock: clockid_t, flags: c_int, time: *const timespec, left: *mut timespec)
        -> c_int = |real, pc| {
        let is_relative = flags & libc::TIMER_ABSTIME == 0;
        let limit = if is_relative { Limit::After(time) } else { Limit::At(time) };
        match is_realtime(clock).and_then(|_| pause(limit, pc)) {
            None => real(clock, flags, time, left),
            Some(Ok(())) => 0,
            Some(Err(time)) => {
                is_relative.then(|| put(left, time));
                libc::EINTR
            }
        }
    };
    fn usleep(time: c_uint) -> c_int = |real, pc| {
        let end = pause(Limit::Nanoseconds(u64::from(time) * MICROSECOND), pc);
        end.map_or_else(|| real(time), |end| slept(end, std::ptr::null_mut()))
    };
    fn sleep(time: c_uint) -> c_uint = |real, pc| {
        let end = pause(Limit::Nanoseconds(u64::from(time) * SECOND), pc);
        end.map_or_else(|| real(time), |end| end.err().map_or(0, |left| left.tv_sec as c_uint))
    };
}

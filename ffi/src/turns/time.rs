//! The clocks, sleeping and yielding, in virtual time.

use libc::{clockid_t, timespec};
use racewatch_sched::{Clock, LONGEST_WAIT, Operation, Wait, Woken};

use super::member::{Member, member};
use super::places::Interruption;
use super::step::test_cancel;
use crate::sys::given::Given;
use crate::sys::kernel::{to_nanoseconds, to_timespec};

/// How long a call may wait. A null pointer means for ever.
#[derive(Clone, Copy)]
pub enum Limit {
    None,
    /// Until this time, on either clock.
    At(Given<timespec>),
    After(Given<timespec>),
    Nanoseconds(u64),
}

impl Limit {
    /// The virtual time at which it ends, if any. Gives `None` for a time that is not valid.
    pub(super) fn deadline(self, member: Member) -> Option<Option<u64>> {
        let time = match self {
            Self::Nanoseconds(time) => time,
            Self::At(time) | Self::After(time) if !time.is_null() => to_nanoseconds(time.read())?,
            _ => return Some(None),
        };
        member.with(|state, _| match self {
            Self::At(_) => state.scheduler.time.at(time),
            _ => state.scheduler.time.after(time),
        })
    }
}

/// Gives nothing for a clock that measures something other than time, which stays real.
pub fn virtual_clock(clock: clockid_t) -> Option<Clock> {
    use libc::{CLOCK_BOOTTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE, CLOCK_MONOTONIC_RAW};
    match clock {
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE => Some(Clock::Realtime),
        CLOCK_MONOTONIC | CLOCK_MONOTONIC_COARSE | CLOCK_MONOTONIC_RAW | CLOCK_BOOTTIME => {
            Some(Clock::Monotonic)
        }
        _ => None,
    }
}

#[inline(always)]
pub fn read(clock: clockid_t, pc: usize) -> Option<timespec> {
    read_as(member()?, clock, pc)
}

/// The cycle counter. Under a token of format 1 it is real.
#[inline(always)]
pub fn cycles(pc: usize) -> Option<u64> {
    let member = member()?;
    let is_real = member.with(|state, _| state.token.rules.is_of_format_1)?;
    (!is_real).then(|| read_virtual(member, Clock::Cycles, pc))?
}

#[cold]
fn read_as(member: Member, clock: clockid_t, pc: usize) -> Option<timespec> {
    if clock == libc::CLOCK_THREAD_CPUTIME_ID {
        super::pool::scatter();
    }
    read_virtual(member, virtual_clock(clock)?, pc).map(to_timespec)
}

#[cold]
fn read_virtual(member: Member, clock: Clock, pc: usize) -> Option<u64> {
    if member.world().is_exhaustive {
        member.step(Operation::Clock, pc)?;
    }
    let reading = member.with(|state, _| {
        state.timers.catch_up(&mut state.scheduler.time);
        state.scheduler.read_clock(member.index(), clock)
    })?;
    if reading.yields && !member.world().is_exhaustive {
        member.give_way(pc);
    }
    Some(reading.time)
}

#[inline(always)]
pub fn give_way(pc: usize) -> Option<()> {
    member()?.give_way(pc)
}

/// Sleeps, and gives the time that is left if a signal has interrupted that.
#[inline(always)]
pub fn sleep(limit: Limit, pc: usize) -> Option<Result<(), timespec>> {
    sleep_as(member()?, limit, pc)
}

#[cold]
fn sleep_as(member: Member, limit: Limit, pc: usize) -> Option<Result<(), timespec>> {
    if matches!(limit, Limit::At(time) | Limit::After(time) if time.is_null()) {
        return None;
    }
    let wait = Wait::sleep(limit.deadline(member)?);
    member.give_way(pc)?;
    loop {
        test_cancel();
        if member.wait_if(wait, pc, |_| true)? != Some(Woken::Normally) {
            return Some(Ok(()));
        } else if member.is_interrupted(Interruption::OfPolls) {
            let now = member.with(|state, _| state.scheduler.time.now())?;
            let left = (wait.deadline).map_or(LONGEST_WAIT, |end| end.saturating_sub(now));
            return Some(Err(to_timespec(left)));
        }
    }
}

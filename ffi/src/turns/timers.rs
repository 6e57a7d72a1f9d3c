//! The kernel's timers: timerfds, and those of `timer_create`. They run in real time, so virtual time
//! does not jump while one is set, and has got to its end by when it has run out.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;

use libc::timespec;
use racewatch_sched::Time;

use super::member::member;
use super::outsiders;
use crate::sys::blocked::has_due_signal;
use crate::sys::given::Given;
use crate::sys::kernel::{self, MILLISECOND, to_nanoseconds, to_timespec};

/// How long it may take until a timer that has run out wakes a thread.
const DELIVERY: u64 = 50 * MILLISECOND;

/// The interval, and the time until the first end.
pub type Setting = [timespec; 2];

thread_local! {
    /// What the thread's call passes in the place of an absolute setting.
    static RELATIVE: Cell<Setting> = const { Cell::new([timespec { tv_sec: 0, tv_nsec: 0 }; 2]) };
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Descriptor(c_int),
    Posix(usize),
}

struct Timer {
    /// Its first end, in real and in virtual time.
    real: u64,
    due: u64,
    interval: u64,
}

/// Those that a world's members have set. Some may have been closed since.
#[derive(Default)]
pub struct Timers(BTreeMap<Name, Timer>);

impl Timers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one is set, or its notice is on the way.
    pub fn is_any_running(&self) -> bool {
        self.0.iter().any(|(name, timer)| {
            let is_set = match *name {
                Name::Descriptor(descriptor) => kernel::timerfd(descriptor).is_some(),
                // libc may deliver it on a thread of its own.
                Name::Posix(_) => has_due_signal(u64::MAX) || outsiders::is_any_busy(),
            };
            is_set
                || now()
                    .checked_sub(timer.real)
                    .is_some_and(|it| it < DELIVERY)
        })
    }

    /// Moves `time` on to the latest end that has come.
    pub fn catch_up(&self, time: &mut Time) {
        for timer in self.0.values() {
            if let Some(late) = now().checked_sub(timer.real) {
                let rounds = late.checked_div(timer.interval).unwrap_or(0);
                time.pass_until(timer.due + rounds * timer.interval);
            }
        }
    }
}

fn now() -> u64 {
    kernel::now(libc::CLOCK_MONOTONIC)
}

/// A member has set a timerfd by a call that we could not change.
pub fn has_set(descriptor: c_int, flags: c_int, setting: Given<Setting>) {
    if set(Name::Descriptor(descriptor), flags, setting).is_some() {
        kernel::set_timerfd(descriptor, &RELATIVE.get());
    }
}

/// A member is about to set a timer. For an absolute time, which is on a virtual clock, it gives the
/// relative setting to pass instead.
pub fn set(name: Name, flags: c_int, setting: Given<Setting>) -> Option<usize> {
    let member = member()?;
    let [interval, first] = setting.get()?.map(to_nanoseconds);
    let (interval, first) = (interval?, first?);
    let is_absolute = flags & libc::TIMER_ABSTIME != 0;
    let left = member.with(|state, _| {
        state.timers.0.remove(&name);
        let time = &state.scheduler.time;
        let due = match is_absolute {
            _ if first == 0 => None,
            true => time.at(first),
            false => time.after(first),
        }?;
        // A time of 0 would stop it.
        let left = due.saturating_sub(time.now()).max(1);
        let real = now() + left;
        let timer = Timer {
            real,
            due,
            interval,
        };
        state.timers.0.insert(name, timer);
        Some(left)
    })??;
    is_absolute.then(|| {
        RELATIVE.set([interval, left].map(to_timespec));
        RELATIVE.with(|it| it.as_ptr().expose_provenance())
    })
}

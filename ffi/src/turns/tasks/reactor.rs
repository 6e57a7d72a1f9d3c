//! The waits of `polling`, on which smol's timers and I/O rest.
//!
//! It makes its system calls in assembly, so we cannot change them. It sets a timerfd, and then waits
//! on its epoll instance without a limit. So we stop that timer, wait in the world, and let the timer
//! run out when its virtual time has come.

use std::cell::Cell;
use std::ffi::{c_int, c_long};

use crate::sys::given::Given;
use crate::sys::kernel::{self, to_nanoseconds, to_timespec};
use crate::turns::io::{self, End};
use crate::turns::{Limit, timers};

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    /// The timer that the thread has set for its next wait, and its nanoseconds.
    static TIMER: Cell<Option<(c_int, u64)>> = const { Cell::new(None) };
}

/// The thread begins or ends such a wait.
pub fn set_inside(is_inside: bool) {
    IS_INSIDE.set(is_inside && super::with(|_, _, _| Some(())).is_some());
    TIMER.set(None);
}

/// Comes before a system call in assembly.
pub fn before(number: c_long, arguments: [usize; 6], pc: usize) {
    let [epoll, _, _, time, ..] = arguments;
    let is_endless = match number {
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => (time as c_int) < 0,
        libc::SYS_epoll_pwait2 => time == 0,
        _ => false,
    };
    if is_endless && IS_INSIDE.get() {
        let timer = TIMER.take();
        let limit = timer.map_or(Limit::None, |(_, time)| Limit::Nanoseconds(time));
        let end = io::await_any(&[io::entry(epoll as c_int, libc::POLLIN)], limit, pc);
        // If the schedule is over, an early end of the wait does no harm either.
        if let Some((timer, _)) = timer.filter(|_| end != Some(End::Ready)) {
            set_timer(timer, 1);
        }
    }
}

/// Comes after one that has set a timerfd. Returns whether that is the timer of the reactor's wait.
pub fn takes_timer(timer: c_int, flags: c_int, setting: Given<timers::Setting>) -> bool {
    let is_its = flags == 0 && IS_INSIDE.get();
    if is_its {
        let [_, time] = setting.read();
        TIMER.set(to_nanoseconds(time).map(|time| (timer, time)));
        set_timer(timer, 0);
    }
    is_its
}

/// A time of 0 stops it.
fn set_timer(timer: c_int, time: u64) {
    kernel::set_timerfd(timer, &[0, time].map(to_timespec));
}

//! Notifications that libc delivers on threads of its own (`SIGEV_THREAD`).
//!
//! We see neither who asked for such a thread nor its start. So every request happens before every
//! such thread that starts later.

use std::ffi::c_int;

use racewatch_rt::{Release, SpinLock};

use crate::exports::libraries::signal_waits::{self, Target};
use crate::runtime::context::{Thread, with_thread};
use crate::runtime::signal;
use crate::sys::given::Given;
use crate::turns::timers;

static REQUESTS: SpinLock<Option<Release>> = SpinLock::new(None);

pub fn acquire_requests(thread: &mut Thread) {
    REQUESTS
        .lock()
        .as_ref()
        .inspect(|past| thread.acquire(past));
}

/// Makes the thread's past happen before the notification that `event` asks for.
pub fn precede(thread: &mut Thread, event: &libc::sigevent) {
    match event.sigev_notify {
        libc::SIGEV_THREAD => thread.release(REQUESTS.lock().get_or_insert_default()),
        libc::SIGEV_SIGNAL => {
            signal::precede_handler(thread, event.sigev_signo);
            signal_waits::send(thread, event.sigev_signo, Target::Process);
        }
        _ => {}
    }
}

fn request(real: impl FnOnce() -> c_int) -> c_int {
    with_thread(|thread| thread.release(REQUESTS.lock().get_or_insert_default()));
    real()
}

intercept! {
    fn timer_settime@"GLIBC_2.3.3"(timer: usize, flags: c_int, new: usize, old: usize) -> c_int
        = |real, _| {
        let relative = timers::set(timers::Name::Posix(timer), flags, Given::in_register(new));
        let (flags, new) = relative.map_or((flags, new), |relative| (0, relative));
        request(|| real(timer, flags, new, old))
    };
    fn mq_notify(queue: c_int, event: usize) -> c_int = |real, _| request(|| real(queue, event));
}

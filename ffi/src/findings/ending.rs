//! How a process with a finding ends, by TSan's rules.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use racewatch_abi::options::Options;
use racewatch_rt::Backoff;

use super::hooks;
use super::verdict::{FOUND, sum_up};
use crate::runtime::context::with_runtime;
use crate::runtime::process;
use crate::sys::failure::exit;
use crate::sys::kernel::{self, MILLISECOND};
use crate::sys::{blocked, signal};

/// The program's function to call before a finding ends it, or 0.
static CALLBACK: AtomicUsize = AtomicUsize::new(0);

pub fn set_callback(callback: Option<extern "C" fn()>) {
    CALLBACK.store(callback.map_or(0, |callback| callback as usize), SeqCst);
}

/// Ends the process because of a finding.
pub fn die(options: &Options) -> ! {
    // Taken, since it may itself call `exit`.
    let callback = CALLBACK.swap(0, SeqCst);
    // SAFETY: it is such a function's address, or 0.
    if let Some(callback) = unsafe { mem::transmute::<usize, Option<extern "C" fn()>>(callback) } {
        callback();
    }
    if options.abort_on_error {
        signal::abort();
    }
    exit(options.exitcode.into())
}

/// Prints the summary, and returns the options if a finding decides how the process ends.
pub fn decided() -> Option<&'static Options> {
    with_runtime(sum_up);
    let failed = hooks::on_finalize(FOUND.load(SeqCst));
    let options = &process::runtime().filter(|_| failed)?.options;
    (options.exitcode != 0 || options.abort_on_error).then_some(options)
}

/// Gives the threads that can still run the time to race with what the program has done last.
pub fn linger() {
    let pause = process::runtime().map_or(0, |runtime| runtime.options.atexit_sleep_ms);
    let now = || kernel::now(libc::CLOCK_MONOTONIC);
    let (end, mut backoff) = (now() + u64::from(pause) * MILLISECOND, Backoff::default());
    while let Some(left @ 1..) = end.checked_sub(now()) {
        // One thread may wake another and block between two glances, so we look twice.
        let is_quiet = with_runtime(|_| {
            let first = blocked::if_all(left);
            first.is_some() && first == blocked::if_all(left)
        });
        if is_quiet != Some(false) {
            return;
        }
        backoff.wait();
    }
}

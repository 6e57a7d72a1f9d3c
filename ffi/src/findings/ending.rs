//! How a process with a finding ends, by TSan's rules.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use racewatch_abi::options::Options;

use super::hooks;
use super::verdict::sum_up;
use crate::runtime::context::{Inside, with_runtime};
use crate::runtime::process;
use crate::sys::failure::exit;
use crate::sys::{kernel, signal};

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
    let failed = hooks::on_finalize(sum_up().is_some());
    let options = &process::runtime().filter(|_| failed)?.options;
    (options.exitcode != 0 || options.abort_on_error).then_some(options)
}

/// Gives the threads that still run the time to race with what the exit handlers have done.
pub fn linger() {
    let pause = process::runtime().map_or(0, |runtime| runtime.options.atexit_sleep_ms);
    let end = Instant::now() + Duration::from_millis(pause.into());
    // The kernel also knows the threads that have yet to start.
    let has_others = |_: Inside| kernel::count_threads() > 1;
    while pause > 0 && with_runtime(has_others) == Some(true) && Instant::now() < end {
        std::thread::sleep(Duration::from_millis(1));
    }
}

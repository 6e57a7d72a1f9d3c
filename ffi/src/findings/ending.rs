//! How a process with a finding ends, by TSan's rules.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, mem, ptr};

use racewatch_abi::options::Options;

use super::{hooks, sum_up};
use crate::runtime::context::{Inside, with_runtime};
use crate::runtime::process;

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
        abort();
    }
    process::exit(options.exitcode.into())
}

/// Raises SIGABRT past the program's handler, our own, and the interceptors.
fn abort() {
    // The kernel's `sigaction` for the default action, and its set of signals.
    let (default, set) = ([0_u64; 4], 1_u64 << (libc::SIGABRT - 1));
    let (none, size) = (ptr::null_mut::<c_void>(), size_of_val(&set));
    // SAFETY: each pointer is null where it may be, or leads to what the kernel expects.
    unsafe {
        libc::syscall(libc::SYS_rt_sigaction, libc::SIGABRT, &default, none, size);
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            libc::SIG_UNBLOCK,
            &set,
            none,
            size,
        );
        let thread = libc::syscall(libc::SYS_gettid);
        libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, libc::SIGABRT);
    }
}

/// Prints the summary, and returns the options if a finding decides how the process ends.
fn decided() -> Option<&'static Options> {
    let failed = hooks::on_finalize(sum_up().is_some());
    let options = &process::runtime().filter(|_| failed)?.options;
    (options.exitcode != 0 || options.abort_on_error).then_some(options)
}

/// Gives the threads that still run the time to race with what the exit handlers have done.
fn linger() {
    let pause = process::runtime().map_or(0, |runtime| runtime.options.atexit_sleep_ms);
    let end = Instant::now() + Duration::from_millis(pause.into());
    // The kernel also knows the threads that have yet to start.
    let has_others =
        |_: Inside| fs::read_dir("/proc/self/task").is_ok_and(|tasks| tasks.count() > 1);
    while pause > 0 && with_runtime(has_others) == Some(true) && Instant::now() < end {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Registered before all other exit handlers, ours runs after them.
pub fn watch_exit() {
    extern "C" fn at_quick_exit() {
        decided().inspect(|options| die(options));
    }
    extern "C" fn at_exit(_: *mut c_void) {
        if !crate::turns::process::before_exit() {
            linger();
        }
        if let Some(options) = decided() {
            // SAFETY: a null stream means all streams.
            unsafe { libc::fflush(ptr::null_mut()) };
            die(options);
        }
    }
    unsafe extern "C" {
        fn __cxa_atexit(
            handler: extern "C" fn(*mut c_void),
            argument: usize,
            module: usize,
        ) -> c_int;
        safe fn __cxa_at_quick_exit(handler: extern "C" fn(), module: usize) -> c_int;
    }
    // SAFETY: both may be null. With no module it runs after every module's destructors, where
    // `atexit` would run it among the program's.
    unsafe { __cxa_atexit(at_exit, 0, 0) };
    __cxa_at_quick_exit(at_quick_exit, 0);
}

intercept! {
    fn _exit(status: c_int) = |_, _| exit_now(status);
    fn _Exit(status: c_int) = |_, _| exit_now(status);
}

/// A failure that skips the exit handlers keeps its status.
fn exit_now(status: c_int) {
    match decided() {
        Some(options) if status == 0 => die(options),
        _ => process::exit(status),
    }
}

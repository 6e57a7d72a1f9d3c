//! The part of the sanitizers' common interface that is about reports.

use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use racewatch_abi::options::{Log, Options};
use racewatch_events::Stack;

use super::answer::{ask, lasting};
use crate::findings::{self, ending, with_reporter};
use crate::runtime::context::with_runtime;
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;

const MAX_FRAMES: usize = 256;

/// Takes what `log_path` takes.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_set_report_path(path: Given<c_char>) {
    let Some(path) = path.text() else { return };
    with_runtime(|inside| {
        let mut options = Options::default();
        if options.set("log_path", &path.to_string_lossy()).is_ok() {
            with_reporter(inside, |reporter| reporter.set_log(options.log_path));
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_set_report_fd(fd: c_int) {
    ask(|reporter, _| reporter.set_log(Log::Descriptor(fd)));
}

/// Empty unless reports go to a file.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_report_path() -> *const c_char {
    let path = ask(|reporter, inside| lasting(inside, &reporter.log_file().unwrap_or_default()));
    path.unwrap_or_default().as_ptr()
}

/// Only the first caller gets 1.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_acquire_crash_state() -> c_int {
    static TAKEN: AtomicBool = AtomicBool::new(false);
    (!TAKEN.swap(true, SeqCst)).into()
}

symbol!("weak", "__sanitizer_sandbox_on_notify", ["jmp {0}"], sym before_sandbox);

/// Opens the files that reports will need while it still can.
extern "C" fn before_sandbox() {
    findings::remember_modules();
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_set_death_callback(callback: Option<extern "C" fn()>) {
    ending::set_callback(callback);
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_print_stack_trace() {
    let mut frames = [std::ptr::null_mut(); MAX_FRAMES];
    // SAFETY: the buffer has room for that many. It may load libgcc, so the thread is not busy.
    let depth =
        keeping_errno(|| unsafe { libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int) });
    with_runtime(|inside| {
        let frames = frames.iter().take(depth as usize);
        let stack = Stack {
            frames: frames.map(|frame| frame.addr()).collect(),
            cut: depth as usize == MAX_FRAMES,
        };
        with_reporter(inside, |reporter| reporter.print_stack(&stack));
    });
}

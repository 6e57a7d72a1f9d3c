//! A signal that ends the process: a crash shows its stack, and after a finding the status is 66.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
use racewatch_abi::options::Options;
use racewatch_events::Crash;

use super::reporter::{is_reporting, with_reporter};
use super::verdict::{FOUND, IS_ALERT, exit_status, is_decisive, sum_up};
use crate::runtime::context::at_crash;
use crate::runtime::fatal;
use crate::runtime::process::runtime;
use crate::sys::failure::{exit, last_words};
use crate::sys::heap;

/// The signals whose stacks are shown.
fn shown(options: &Options) -> impl Iterator<Item = c_int> + use<> {
    let all = [
        (SIGSEGV, options.handle_segv),
        (SIGBUS, options.handle_sigbus),
        (SIGFPE, options.handle_sigfpe),
        (SIGILL, options.handle_sigill),
        (SIGTRAP, options.handle_sigtrap),
        (SIGABRT, options.handle_abort),
    ];
    all.into_iter().filter(|it| it.1).map(|it| it.0)
}

pub fn start(options: &Options) {
    shown(options).for_each(fatal::watch);
}

/// From now on no signal ends the process unseen, or cuts a report short.
pub fn watch() {
    if !IS_ALERT.swap(true, SeqCst) {
        fatal::watch_all();
    }
}

/// Returns if the signal is to end the process. A search tells of a crash in its story.
pub fn end(crash: &Crash, is_searched: bool) {
    let Some(runtime) = runtime() else { return };
    // The crash may have come inside the runtime, and then its locks stay held.
    if !is_reporting() && heap::is_usable() {
        at_crash(|thread, inside| {
            let is_shown = shown(&inside.options).any(|signal| signal == crash.signal);
            if let Some(thread) = thread.filter(|_| is_shown && !is_searched) {
                let stack = thread.capture_stack(crash.pc + 1);
                with_reporter(inside, |it| it.print_crash(crash, thread.number(), &stack));
            }
            sum_up(inside);
        });
    }
    if FOUND.load(SeqCst) && is_decisive(&runtime.options) {
        let signal = crash.signal;
        last_words(format_args!(
            "racewatch: the program crashed with signal {signal} after a finding"
        ));
        exit(exit_status());
    }
}

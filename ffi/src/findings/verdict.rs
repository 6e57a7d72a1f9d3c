//! Whether the process has a finding, and what that makes of its exit status.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use racewatch_abi::EXIT_FINDING;
use racewatch_abi::options::Options;

use super::reporter::with_reporter;
use crate::runtime::context::Inside;
use crate::runtime::process::runtime;

pub static FOUND: AtomicBool = AtomicBool::new(false);
/// A report has been begun, or a search may begin one.
pub static IS_ALERT: AtomicBool = AtomicBool::new(false);
/// The process that has found it: the child of a raw `clone` has its parent's [`FOUND`].
static FINDER: AtomicU32 = AtomicU32::new(0);

pub fn note_finding() {
    FINDER.store(std::process::id(), SeqCst);
    FOUND.store(true, SeqCst);
}

pub fn has_own_finding() -> bool {
    FOUND.load(SeqCst) && FINDER.load(SeqCst) == std::process::id()
}

/// Waits for a report that is under way, and prints the summary.
pub fn sum_up(inside: Inside) {
    let notice = inside.detector.lost_precision();
    if notice.is_some() || IS_ALERT.load(SeqCst) {
        with_reporter(inside, |reporter| {
            notice.inspect(|notice| reporter.notice(notice));
            reporter.finish();
        });
    }
}

/// Whether a finding makes a process that crashes end with [`exit_status`], and not with its signal.
pub fn is_decisive(options: &Options) -> bool {
    options.exitcode != 0 && !options.abort_on_error
}

/// The exit status of a process with a finding.
pub fn exit_status() -> i32 {
    runtime().map_or(EXIT_FINDING, |runtime| runtime.options.exitcode.into())
}

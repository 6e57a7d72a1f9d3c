//! Hands what the detector finds to the reporter, and makes the exit status say so.

pub mod answer;
mod coverage;
mod crash;
mod dead_stack;
mod ending;
pub mod hooks;
mod locate;
mod query;
mod sanitizer;
mod stack;
mod symbolize;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, PoisonError};

use racewatch_abi::EXIT_FINDING;
use racewatch_abi::options::Options;
use racewatch_events::Report;
use racewatch_report::{Reporter, Suppressions, Verdict};

use crate::exports::intercept::cancel;
use crate::runtime::context::with_runtime;
use crate::runtime::process::{self, Runtime, keeping_errno, runtime};
pub use crash::watch as watch_crashes;
pub use ending::watch_exit;
use stack::Stack;

/// Made at its first use: most runs have no need of it.
static REPORTER: Mutex<Option<(Reporter, Stack)>> = Mutex::new(None);
static SUPPRESSIONS: OnceLock<Suppressions> = OnceLock::new();
static FOUND: AtomicBool = AtomicBool::new(false);

/// Sets the suppressions, at the start.
pub fn suppress(suppressions: Suppressions) {
    SUPPRESSIONS.get_or_init(|| suppressions);
}

/// The thread must be busy.
fn with_reporter(runtime: &Runtime, work: impl FnOnce(&mut Reporter)) {
    keeping_errno(|| {
        let mut reporter = REPORTER.lock().unwrap_or_else(PoisonError::into_inner);
        let (reporter, stack) = reporter.get_or_insert_with(|| {
            let reporter = Reporter::new(&runtime.options, process::findings_file());
            let suppressions = SUPPRESSIONS.get().cloned().unwrap_or_default();
            (reporter.with_suppressions(suppressions), Stack::new())
        });
        cancel::postponing(|| stack.run(|| work(reporter)));
    });
}

/// The thread must be busy.
pub fn with_own_reporter(work: impl FnOnce(&mut Reporter)) {
    runtime().inspect(|runtime| with_reporter(runtime, work));
}

/// Counts a finding that the program shows by itself. The thread must be busy.
pub fn publish_quietly(finding: racewatch_report::Finding) {
    FOUND.store(true, SeqCst);
    with_own_reporter(|reporter| reporter.publish(finding, false));
}

/// Reports what a busy thread has found.
#[cold]
#[inline(never)]
pub fn submit(mut reports: Vec<Report>) {
    let Some(runtime) = runtime() else { return };
    reports.retain(|report| !dead_stack::explains(&runtime.detector, report));
    let reports = crate::turns::take_reports(reports);
    if reports.is_empty() {
        return;
    }
    let halt = runtime.options.halt_on_error;
    // Naming the frames takes long enough for the race to crash another thread.
    keeping_errno(crash::watch);
    for report in reports {
        let mut is_new = false;
        with_reporter(runtime, |reporter| {
            // Another thread is about to end the process.
            if halt && FOUND.load(SeqCst) {
                return;
            }
            is_new = reporter.submit(&report) == Verdict::New;
            FOUND.fetch_or(is_new, SeqCst);
        });
        // The program's code runs on its own stack, and may wait for a thread that reports.
        if is_new {
            keeping_errno(|| cancel::postponing(|| query::during(&report, hooks::on_report)));
            if halt {
                with_reporter(runtime, Reporter::finish);
                ending::die(&runtime.options);
            }
        }
    }
}

/// Waits for a report that is under way, and prints the summary. Returns the options if there was
/// a finding.
fn sum_up() -> Option<&'static Options> {
    with_runtime(|runtime| {
        let notice = runtime.detector.lost_precision();
        if notice.is_some() || crash::is_watched() {
            with_reporter(&runtime, |reporter| {
                notice.inspect(|notice| reporter.notice(notice));
                reporter.finish();
            });
        }
    });
    let runtime = runtime().filter(|_| FOUND.load(SeqCst))?;
    Some(&runtime.options)
}

/// Prints the summary of a process that has crashed. Returns whether a finding makes it end with
/// [`exit_status`], and not with its signal.
pub fn conclude() -> bool {
    sum_up().is_some_and(|options| options.exitcode != 0 && !options.abort_on_error)
}

/// The exit status of a process with a finding.
pub fn exit_status() -> i32 {
    runtime().map_or(EXIT_FINDING, |runtime| runtime.options.exitcode.into())
}

/// Lets frames keep their names after their library is closed. The thread must not be busy.
pub fn remember_modules() {
    with_runtime(|runtime| with_reporter(&runtime, Reporter::remember_modules));
}

/// A forked child answers for its own findings only.
pub fn reset() {
    FOUND.store(false, SeqCst);
    let mut reporter = REPORTER.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((reporter, _)) = reporter.as_mut() {
        reporter.restart();
    }
}

//! Takes what the detector finds to the reporter, and ends the process rightly.

pub mod crash;
mod dead_stack;
pub mod diversion;
pub mod ending;
pub mod exec;
pub mod failing;
pub mod hooks;
mod host;
pub mod leaks;
mod models;
pub mod orderings;
mod reporter;
mod screen;
mod verdict;

use std::sync::atomic::Ordering::SeqCst;

use racewatch_abi::options::{Loaded, Options};
use racewatch_events::Report;
use racewatch_report::{Baseline, Reporter, SuppressionError, Suppressions, Verdict};

use crate::runtime::context::{Inside, with_runtime};
use crate::sys::errno::keeping_errno;
use crate::sys::failure::fail;
use crate::sys::signal::postponing_cancellation;
pub use models::note_model;
pub use reporter::with_reporter;
pub use screen::install as install_screen;
use verdict::FOUND;
pub use verdict::{exit_status, has_own_finding};

/// Says what there is to say about the options, and reads the suppressions.
pub fn start(loaded: &Loaded) {
    let reporter = reporter::new(&loaded.options);
    loaded.warnings().for_each(|warning| reporter.warn(warning));
    if loaded.options.help {
        reporter.print_help();
    }
    let read = suppressions(&loaded.options).unwrap_or_else(|error| fail(format_args!("{error}")));
    reporter::SUPPRESSIONS.get_or_init(|| read);
    crash::start(&loaded.options);
}

fn suppressions(options: &Options) -> Result<Suppressions, SuppressionError> {
    let mut suppressions = Suppressions::default();
    if !options.suppressions.is_empty() {
        suppressions.add_file(&options.suppressions)?;
    }
    if let Some(text) = hooks::default_suppressions() {
        suppressions.add_text("__tsan_default_suppressions()", text.to_bytes())?;
    }
    if !options.baseline.is_empty() {
        suppressions.add_baseline(&Baseline::read(&options.baseline)?);
    }
    Ok(suppressions)
}

/// Counts a finding that the program shows by itself.
pub fn publish_quietly(inside: Inside, finding: racewatch_report::Finding) {
    verdict::note_finding();
    keeping_errno(crash::watch);
    with_reporter(inside, |reporter| reporter.publish(finding, false));
}

/// The reports that stand.
pub fn sift(inside: Inside, mut reports: Vec<Report>) -> Vec<Report> {
    reports.retain(|report| !dead_stack::explains(&inside.detector, report));
    reports.retain(|report| !host::is_alone_in(report));
    reports.retain(|report| !diversion::explains(report));
    reports
}

pub fn submit(inside: Inside, reports: Vec<Report>) {
    let halt = inside.options.halt_on_error;
    for report in reports {
        // Naming the frames takes long enough for the race to crash another thread.
        keeping_errno(crash::watch);
        let is_new = with_reporter(inside, |reporter| {
            // Another thread may be about to end the process.
            let is_new = !(halt && FOUND.load(SeqCst)) && reporter.submit(&report) == Verdict::New;
            is_new.then(verdict::note_finding);
            is_new
        });
        // The program's code runs on its own stack, and may wait for a thread that reports.
        if is_new {
            keeping_errno(|| postponing_cancellation(|| hooks::on_report(inside, &report)));
            if halt {
                with_reporter(inside, Reporter::finish);
                ending::die(&inside.options);
            }
        }
    }
}

/// Lets frames keep their names after their library is closed.
pub fn remember_modules() {
    with_runtime(|inside| with_reporter(inside, Reporter::remember_modules));
}

/// A forked child answers for its own findings only.
pub fn reset(inside: Inside) {
    FOUND.store(false, SeqCst);
    reporter::restart(inside);
}

//! The process's one reporter.

use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, OnceLock, PoisonError};

use racewatch_abi::options::Options;
use racewatch_report::{Reporter, Suppressions};

use crate::runtime::context::Inside;
use crate::runtime::marks;
use crate::sys::errno::keeping_errno;
use crate::sys::failure::FINDINGS_FILE;
use crate::sys::signal::postponing_cancellation;
use crate::sys::stack::Stack;

/// Made at its first use: most runs have no need of it.
static REPORTER: Mutex<Option<(Reporter, Stack)>> = Mutex::new(None);
pub static SUPPRESSIONS: OnceLock<Suppressions> = OnceLock::new();

thread_local! {
    static IS_REPORTING: Cell<bool> = const { Cell::new(false) };
}

/// Whether the calling thread has the reporter.
pub fn is_reporting() -> bool {
    IS_REPORTING.get()
}

pub fn new(options: &Options) -> Reporter {
    let file = FINDINGS_FILE.get();
    Reporter::new(
        options,
        file.map(|path| OsStr::from_bytes(path.as_bytes()).into()),
    )
    .with_tasks(marks::range(), marks::describe)
}

pub fn with_reporter<R>(inside: Inside, work: impl FnOnce(&mut Reporter) -> R) -> R {
    IS_REPORTING.set(true);
    let result = keeping_errno(|| {
        let mut reporter = REPORTER.lock().unwrap_or_else(PoisonError::into_inner);
        let (reporter, stack) = reporter.get_or_insert_with(|| {
            let suppressions = SUPPRESSIONS.get().cloned().unwrap_or_default();
            (
                new(&inside.options)
                    .with_suppressions(suppressions)
                    .with_models(super::models::all),
                Stack::new(),
            )
        });
        postponing_cancellation(|| stack.run(|| work(reporter)))
    });
    IS_REPORTING.set(false);
    result
}

pub fn restart(_: Inside) {
    let mut reporter = REPORTER.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((reporter, _)) = reporter.as_mut() {
        reporter.restart();
    }
}

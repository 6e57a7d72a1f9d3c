//! Calls the program's hooks for settings, reports, and the run's start and end.
//!
//! They are instrumented. Those for settings and reports run while the thread is busy, so what they
//! do is not checked.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use racewatch_events::Report;

use super::reporter::with_reporter;
use crate::runtime::context::Inside;
use crate::sys::overrides::{self, Text};

/// The program's hook, or else a library's, which our default hides.
macro_rules! anywhere {
    ($name:ident $symbol:ident: $type:ty) => {
        overrides::$name().or_else(|| {
            // SAFETY: it is null, or a function whose type the program vouches for.
            unsafe { std::mem::transmute::<*mut c_void, Option<$type>>(next!($symbol).found()) }
        })
    };
}

fn text(hook: Option<Text>) -> Option<&'static CStr> {
    let text: *const c_char = hook?();
    // SAFETY: such a hook returns a C string that stays.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

pub fn default_options() -> Option<&'static CStr> {
    text(anywhere!(default_options __tsan_default_options: Text))
}

pub fn default_suppressions() -> Option<&'static CStr> {
    text(anywhere!(default_suppressions __tsan_default_suppressions: Text))
}

pub fn on_initialize() {
    let hook = anywhere!(on_initialize __tsan_on_initialize: extern "C" fn());
    overrides::on_initialize_in_cxx()
        .or(hook)
        .inspect(|hook| hook());
}

/// Whether the process is to end as one that has `failed`.
pub fn on_finalize(failed: bool) -> bool {
    let hook = anywhere!(on_finalize __tsan_on_finalize: extern "C" fn(c_int) -> c_int);
    match overrides::on_finalize_in_cxx() {
        Some(hook) => hook(failed),
        None => hook.map_or(failed, |hook| hook(failed.into()) != 0),
    }
}

thread_local! {
    /// The report whose hooks the thread is running, or null.
    pub static CURRENT: Cell<*const Report> = const { Cell::new(ptr::null()) };
}

/// The program reads the report through `__tsan_get_report_*`.
pub fn on_report(inside: Inside, report: &Report) {
    unsafe extern "C" {
        safe fn __tsan_on_report(report: *const c_void);
    }
    CURRENT.set(report);
    show_text(inside, report);
    let hook = anywhere!(on_report __tsan_on_report: overrides::OnReport);
    hook.unwrap_or(__tsan_on_report)(CURRENT.get().cast());
    CURRENT.set(ptr::null());
}

fn show_text(inside: Inside, report: &Report) {
    let hooks = [overrides::on_print(), overrides::on_summary()];
    if hooks.iter().all(Option::is_none) {
        return;
    }
    let text = with_reporter(inside, |reporter| reporter.in_tsans_words(report));
    let summary = text.lines().rfind(|line| line.starts_with("SUMMARY: "));
    for (hook, text) in hooks.into_iter().zip([Some(&*text), summary]) {
        if let (Some(hook), Some(Ok(text))) = (hook, text.map(CString::new)) {
            hook(text.as_ptr());
        }
    }
}

//! The libraries whose model is put into their code.

use super::model::{self, Model};
use super::{boost, glib, jemalloc, libcxx, libstdcxx, tbb};
use crate::runtime::context::Inside;
use crate::sys::errno::keeping_errno;
use crate::sys::module::{self, Module};

const MODELS: &[&Model] = &[
    &boost::CONTEXT,
    &boost::FIBER,
    &boost::THREAD,
    &glib::GIO,
    &glib::GLIB,
    &glib::GOBJECT,
    &jemalloc::MODEL,
    &libcxx::MODEL,
    &libstdcxx::MODEL,
    &tbb::SCALABLE,
    &tbb::SCHEDULER,
];

/// Patches each such library among the modules that are `new`, which no thread has run yet.
pub fn adopt(_: Inside, new: impl Fn(&Module) -> bool) {
    keeping_errno(|| {
        module::each(|module| {
            if new(&module) {
                model::apply(MODELS, &module);
                model::apply_to_copy(&libstdcxx::MODEL, libstdcxx::MARK, &module);
            }
        })
    });
}

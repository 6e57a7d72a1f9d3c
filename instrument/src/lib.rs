//! The bitcode pass of racewatch, and the link step that runs it.
//!
//! docs/instrumentation.md describes both.

#[cfg(test)]
#[macro_use]
extern crate racewatch_testing;
#[cfg(test)]
use racewatch_testing::main;

mod cache;
mod clang;
mod file;
pub mod gcc_assembly;
mod link;
mod llvm;
mod panics;
mod pass;
mod self_check;
pub mod speculation;
mod toolchain;
mod unit;

use std::ffi::OsString;
use std::path::PathBuf;

pub use clang::{ClangPass, Compilation, NoPass};
pub use link::{Inputs, instrument_archive, link, link_for_tsan, response};
pub use toolchain::{check_toolchain, lost_options};

/// What the link step needs besides the linker's arguments.
pub struct LinkConfig {
    /// The sysroot of the rustc that wrote the bitcode.
    pub sysroot: PathBuf,
    /// The runtime, as one relocatable object.
    pub runtime_object: PathBuf,
    /// A dynamic list of the runtime's symbols, which executables export.
    pub exports: PathBuf,
    /// Where instrumented objects are kept between links.
    pub cache_dir: PathBuf,
    /// The size in bytes above which the cache drops what was used least recently.
    pub cache_limit: u64,
    /// The real C driver, such as `cc`.
    pub linker: OsString,
    /// Told before the first module is compiled, and after each.
    pub progress: Option<Box<dyn Fn(Progress) + Sync>>,
}

/// How far a link is with the modules that the cache does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The modules that are ready.
    pub done: usize,
    /// The modules that must be compiled.
    pub total: usize,
}

/// The error for a standard library that does not work as the pass expects.
fn unknown_std(difference: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "this Rust's standard library is not as racewatch knows it: {difference}. \
         Update racewatch, or use an earlier Rust."
    )
}

/// Whether checks may be left out, merged and inlined. `RACEWATCH_NO_SHORTCUTS` turns that off.
pub fn takes_shortcuts() -> bool {
    std::env::var_os("RACEWATCH_NO_SHORTCUTS").is_none_or(|value| value.is_empty() || value == "0")
}

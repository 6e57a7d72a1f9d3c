//! C and C++: the commands that stand in for the compiler.
//!
//! clang's code gets our own pass. gcc instruments the code itself, as it does for ThreadSanitizer.
//! With both we change the link. docs/c.md describes it.

mod arguments;
pub mod assembler;
mod cache;
mod clang;
mod compiler;
pub mod config;
mod flags;
mod openmp;

pub use cache::digest;
pub use compiler::{Compiler, Language};

use crate::cargo::CFG;
use crate::processes::exit_code;
use crate::tools::Tools;
use anyhow::{Result, ensure};
use arguments::{Job, Step};
use compiler::Family;
use racewatch_instrument::{Inputs, response};
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;

/// Set for the real compiler, so that we notice if it calls us back.
const INSIDE: &str = "RACEWATCH_INSIDE_COMPILER";

/// `racewatch cc` and `racewatch c++`.
pub fn main(language: Language, words: &[OsString]) -> Result<i32> {
    drive(language, words, true)
}

/// The compiler of build scripts. Code for a build dependency is left as it is, since that is
/// linked without the runtime.
pub fn for_cargo(language: Language, words: &[OsString]) -> Result<i32> {
    // Cargo gives each build script the flags of the crate that it builds for.
    let rustflags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let is_checked = rustflags.split('\x1f').any(|flag| flag == CFG);
    // The `cc` crate answers our `-Clinker-plugin-lto` with clang's `-flto=thin`, but rustc's link
    // needs machine code.
    let mut words = words.to_vec();
    words.extend(is_checked.then(|| "-fno-lto".into()));
    let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
    let is_allocator = is_checked && racewatch_report::ALLOCATORS.contains(&&*package);
    // Its calls of libc are told by their source files.
    words.extend(is_allocator.then(|| "-g1".into()));
    drive(language, &words, is_checked && !is_allocator)
}

fn drive(language: Language, words: &[OsString], instrument: bool) -> Result<i32> {
    let compiler = Compiler::chosen(language);
    let variable = language.variable();
    ensure!(
        env::var_os(INSIDE).is_none(),
        "the compiler `{compiler}` calls racewatch again; set {variable} to the real gcc or clang"
    );
    let mut command = compiler.command();

    let given = response::expand(words)?;
    let expanded = openmp::with_shared_library(&given);
    let job = Job::read(&expanded);
    if job.step == Step::Query || !instrument {
        return Err(compiler.cannot_run(command.args(words).exec()));
    }
    let family = compiler.family()?;
    job.check()?;
    let tools = Tools::for_c()?;
    if (family, job.step) == (Family::Clang, Step::Compile) {
        if let Some(mut cached) = cache::in_front(&compiler, &tools)? {
            return Err(compiler.cannot_run(cached.args(words).exec()));
        }
    }
    let inputs = (job.step == Step::Executable).then(|| Inputs::find(&expanded, &command));
    let runtime = match &inputs {
        Some(inputs) => inputs.runtime(&tools.runtime_object())?,
        None => tools.runtime_object(),
    };
    // Ours come first: the user's own flags win, and `-x` does not reach the runtime.
    command.args(flags::for_job(&job, family, &tools, runtime));
    if family == Family::Clang {
        command.args(clang::libraries::of_other_sanitizers(&compiler, &job)?);
    }
    command.args(inputs.iter().flat_map(Inputs::marks));

    let (mut kept, choice) = (job.kept(), clang::Choice::of_user()?);
    kept.extend((job.step == Step::Executable).then(|| flags::NO_RELRO.into()));
    if family == Family::Gcc {
        choice.allow_gcc()?;
    } else if job.step != Step::Preprocess {
        if let Some(status) = clang::compile(&command, &kept, choice, &tools)? {
            return Ok(status);
        }
    }
    if kept == given {
        command.args(words);
        if job.step == Step::Preprocess && !job.only_lists {
            // Last, since only the first header can be a precompiled one.
            command.args(cache::mark(&compiler, &tools, &expanded)?);
        }
        return Err(compiler.cannot_run(command.exec()));
    }
    let directory = tempfile::tempdir()?;
    let status = command
        .args(response::fit(kept, directory.path())?)
        .status();
    status
        .map(exit_code)
        .map_err(|error| compiler.cannot_run(error))
}

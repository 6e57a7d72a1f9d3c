//! Tries the pass on small modules, before it is trusted with a libLLVM that the cache has not met.
//!
//! The pass knows intrinsics, attributes, metadata and other passes by name, and a few enums by
//! number. A change to one of those could make it miss accesses without a word.

mod object_file;
mod samples;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Once;
use std::{fs, panic, thread};

use anyhow::{Context as _, Result, anyhow, ensure};
use racewatch_abi::entry::{ENTER, IN_C_CONVENTION, PREFIX, RENEW};

use crate::cache::Key;
use crate::file;
use crate::llvm::{Context, Level, Llvm, Machine, Module, Value};
use crate::panics::message;
use crate::pass::{self, Output, Settings};
use samples::{Front, Sample};

const THREAD: &str = "self-check";
const HEADER: &str = r#"
    target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
    target triple = "x86_64-unknown-linux-gnu"
"#;

/// Checks `llvm`, which was loaded from `library`, unless `cache` knows that it has passed.
pub fn once(llvm: Llvm, library: &Path, cache: &Path) -> Result<()> {
    remember(library, cache, || {
        for front in [Front::Clang, Front::Std, Front::Rust] {
            check_calls(llvm, front, &samples::of(front))?;
        }
        object_file::check(llvm)
    })
}

fn remember(library: &Path, cache: &Path, check: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let identity = file::identity(library)?;
    let key = Key::of([env!("PASS_IDENTITY"), &identity].map(str::as_bytes));
    let directory = cache.join("checked");
    let mark = directory.join(key.to_string());
    if !mark.exists() {
        contained(check).context("the pass fails its self-check on this LLVM")?;
        // Without the mark, the check only runs again.
        let _ = fs::create_dir_all(directory).and_then(|()| fs::write(mark, ""));
    }
    Ok(())
}

/// Turns a panic into an error, and keeps it from being printed.
fn contained(check: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if thread::current().name() != Some(THREAD) {
                usual(panic);
            }
        }));
    });
    thread::scope(|scope| {
        let thread = thread::Builder::new().name(THREAD.to_owned());
        let end = thread.spawn_scoped(scope, check)?.join();
        end.map_err(|panic| anyhow!("it panicked: {}", message(&*panic)))?
    })
}

/// Parses `source` and runs the pass on it, by way of bitcode as in earnest.
fn instrument<'c>(
    context: &'c Context,
    source: &str,
    front: Front,
    level: Level,
) -> Result<(Module<'c>, Machine)> {
    let settings = Settings {
        level,
        optimised: front != Front::Rust,
        cpu: "skylake-avx512".to_owned(),
        output: Output::Shared,
        shortcuts: true,
    };
    let parsed = context.parse_text(&format!("{HEADER}{source}"))?;
    let module = context.parse_bitcode(&parsed.bitcode())?;
    let machine = Machine::new(&module, &settings.cpu, level)?;
    match front {
        Front::Clang => pass::clang::run(&module, &machine, &settings)?,
        Front::Std | Front::Rust => pass::run(&module, &machine, &settings)?,
    }
    module.verify()?;
    Ok((module, machine))
}

/// Checks that each sample comes to make the calls that it should.
fn check_calls(llvm: Llvm, front: Front, samples: &[Sample]) -> Result<()> {
    let mut source = samples::DECLARATIONS.to_owned();
    for Sample { name, body, .. } in samples {
        source += &format!(
            "define void @\"{name}\"(ptr %p, ptr %q, i64 %n, i1 %c) {} {{\n{body}\nret void\n}}\n",
            front.attributes()
        );
    }
    let context = Context::new(llvm);
    let (module, _) = instrument(&context, &source, front, front.level())?;
    for Sample { name, calls, .. } in samples {
        let function = module.function(name).context("a function is gone")?;
        let mut found: Vec<_> = function.instructions().filter_map(describe).collect();
        let mut calls = calls.clone();
        found.sort();
        calls.sort();
        ensure!(
            found == calls,
            "for {name} it made {found:?}, not {calls:?}"
        );
    }
    Ok(())
}

/// A call of the runtime, but for those that keep or renew the frame: its name and constant arguments.
fn describe(call: Value<'_>) -> Option<String> {
    let name =
        Some(call.callee_name()).filter(|name| !name.starts_with(ENTER) && *name != RENEW)?;
    let name = name.trim_end_matches(IN_C_CONVENTION);
    let name = name
        .strip_prefix(PREFIX)
        .or_else(|| name.strip_prefix("__tsan_"))?;
    let constants = call.operands().filter_map(Value::as_integer);
    Some(constants.fold(name.to_owned(), |text, it| format!("{text} {it}")))
}

//! Tells the runtime where libtest starts a test's thread, and where a test ends.
//!
//! libtest calls a test, and std the body of a thread, through functions that are never inlined, and
//! that mark where a backtrace ends. A panic as the first returns fails the test. One as the second
//! returns fails it too, even if it should panic.

use anyhow::Result;
use racewatch_abi::entry::{TEST_END, TEST_SPAWN};

use super::runtime::call_before;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::unknown_std;

/// Is in the names of those functions, in both manglings.
const MARKER: &str = "__rust_begin_short_backtrace";
/// Each takes a `&str` and its caller's location.
const PANICS: [&str; 2] = ["core::option::expect_failed", "core::panicking::panic"];

fn path(function: Value<'_>) -> String {
    format!("{:#}", rustc_demangle::demangle(function.name()))
}

pub fn announce(module: &Module<'_>) -> Result<()> {
    let is_marker = |it: &Value<'_>| it.name().contains(MARKER) && it.is_defined();
    let markers: Vec<_> = module.functions().filter(is_marker).collect();
    let own = format!("test::{MARKER}");
    if !markers.iter().any(|&it| path(it).starts_with(&own)) {
        return Ok(());
    }
    let named = |names: &[&str]| {
        let found = (module.functions()).find(|&it| names.contains(&&*path(it)));
        found.ok_or_else(|| unknown_std(&format!("its libtest has no `{}`", names[0])))
    };
    let (run_test, panic) = (named(&["test::run_test"])?, named(&PANICS)?);
    let context = module.context();
    if let Some(first) = run_test.instructions().next() {
        call_before(module, first, TEST_SPAWN, context.void(), &[]);
    }
    let end = module.declare(TEST_END, context.void(), &[panic.ty()]);
    let instructions = markers.iter().flat_map(|marker| marker.instructions());
    for exit in instructions.filter(|it| it.opcode() == Opcode::Return) {
        Builder::before(context, exit, exit.location()).call(end, &[panic]);
    }
    Ok(())
}

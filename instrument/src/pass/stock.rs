//! LLVM's own TSan pass in place of ours, so that the benchmarks compare like with like.

use anyhow::Result;

use super::{Settings, sections, wants_checks};
use crate::llvm::{Machine, Module};

/// Optimises and instruments `module` as `-Zsanitizer=thread` does.
pub fn run(module: &Module<'_>, machine: &Machine, settings: &Settings) -> Result<()> {
    for function in module.functions().filter(|&f| wants_checks(f)) {
        function.add_attribute("sanitize_thread");
    }
    if !settings.optimised {
        machine.run(module, &format!("default<{:?}>", settings.level))?;
    }
    machine.run(module, "tsan-module,function(tsan)")?;
    sections::lower_constructors(module);
    sections::separate(module);
    Ok(())
}

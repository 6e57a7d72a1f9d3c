//! The pass: turns a module into one that tells the runtime what it does.
//!
//! Nothing optimises the module after the checks are in, so none is merged or moved, and it does
//! no harm that attributes such as `memory(none)` are no longer true.

mod access;
mod address;
pub mod allocator;
mod arms;
pub mod assembly;
mod atomic;
pub mod clang;
mod cover;
pub mod cycles;
mod float;
mod flow;
mod group;
mod hidden;
mod hit;
mod libtest;
mod listed;
mod locals;
mod lookup;
mod plan;
pub mod private_calls;
mod roles;
mod runtime;
mod scopes;
mod sections;
mod sharing;
mod stack;
pub mod stock;
mod sweep;
mod tasks;
#[cfg(test)]
mod tests;
mod thread_name;
mod vector;

use anyhow::{Context as _, Result};

use crate::llvm::{Level, Machine, Module, Value};
use runtime::Runtime;
use sharing::Sharing;

/// What the linker makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// A program, which holds the runtime.
    Executable,
    /// A shared library, which finds the runtime in the program that loads it.
    Shared,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Rust,
    /// Or C++.
    C,
}

/// All besides the bitcode that decides what a module is compiled to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The level of the optimiser and the code generator.
    pub level: Level,
    /// Whether the optimiser has run on the bitcode already.
    pub optimised: bool,
    pub cpu: String,
    pub output: Output,
    /// Whether checks are left out, merged and inlined. Without, each access gets its own call.
    pub shortcuts: bool,
}

impl Settings {
    /// At `O0` the fast register allocator would bloat every frame.
    fn inlines(&self) -> bool {
        self.shortcuts && self.level > Level::O0
    }
}

/// Optimises and instruments `module`, and leaves it ready for the code generator.
pub fn run(module: &Module<'_>, machine: &Machine, settings: &Settings) -> Result<()> {
    thread_name::announce(module);
    private_calls::announce(module)?;
    libtest::announce(module)?;
    roles::mark_indivisible(module);
    if !settings.optimised {
        allocator::announce_other_calls(module);
        tasks::announce(module);
    }
    instrument(module, machine, settings, Language::Rust)?;
    sections::lower_constructors(module);
    sections::separate(module);
    Ok(())
}

/// All that does not depend on who generates the code.
fn instrument(
    module: &Module<'_>,
    machine: &Machine,
    settings: &Settings,
    language: Language,
) -> Result<()> {
    hidden::hide_thread_table(module)?;
    allocator::announce_blocks(module)?;
    for function in module.functions().filter(|&f| wants_checks(f)) {
        assembly::announce_order(module, function);
        cycles::pass_through_runtime(module, function);
    }
    if !settings.optimised {
        // The mark keeps the optimiser from adding loads that the program does not make.
        for function in module.functions().filter(|&f| wants_checks(f)) {
            function.add_attribute("sanitize_thread");
        }
        // So does leaving out `O3`'s argument promotion: see `speculation::NO_PROMOTION`.
        let level = settings.level.min(Level::O2);
        machine.run(module, &format!("default<{level:?}>"))?;
    }

    if module.context().llvm().version() <= arms::LAST_VERSION {
        arms::load_only_the_chosen(module);
    }
    listed::mark(module);
    roles::announce(module);
    if settings.inlines() {
        // Gives each way out of a loop a block of its own, for the sweeps.
        machine.run(module, "break-crit-edges")?;
    }
    let functions: Vec<_> = module.functions().filter(|&f| wants_checks(f)).collect();
    let runtime = Runtime::declare(module, settings)?;
    // Decided for the whole module first, since the checks make every address escape.
    let mut sharing = Sharing::default();
    let plans: Vec<_> = functions
        .iter()
        .map(|&function| plan::make(module, function, settings, language, &mut sharing))
        .collect();
    for (function, plan) in functions.into_iter().zip(plans) {
        // First, so that each comes before a return's event and the checks that count on it.
        plan.sweeps.iter().for_each(|sweep| sweep.insert(&runtime));
        plan.locals.insert(&runtime, function);
        if plan.needs_frame {
            stack::keep(&runtime, function);
        }
        hit::insert_checks(&runtime, &plan);
        for &call in &plan.masked {
            vector::check_lanes(&runtime, call);
        }
        for &instruction in &plan.atomics {
            atomic::replace(&runtime, instruction, language)
                .with_context(|| format!("in the function `{}`", function.name()))?;
        }
    }
    machine.run(module, "always-inline")
}

fn wants_checks(function: Value<'_>) -> bool {
    function.is_defined()
        && !function.has_attribute("naked")
        && !function.has_attribute("disable_sanitizer_instrumentation")
}

//! What is compiled to one object, and cached as one.

use anyhow::Result;

use crate::cache::Key;
use crate::llvm::{Context, Llvm, Machine, Value};
use crate::pass::{self, Settings};
use crate::speculation;

/// Whose checks go into the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checker {
    Racewatch,
    /// For the benchmarks only.
    Tsan,
}

pub struct Unit<'a> {
    /// Names the unit in messages.
    pub name: String,
    /// One module or more, which are merged.
    pub modules: Vec<&'a [u8]>,
    pub settings: Settings,
    pub checker: Checker,
    /// Whether the crate is `#![no_builtins]`. It may define `memcpy`, which must not call itself.
    pub no_builtins: bool,
}

impl Unit<'_> {
    /// The bytes of bitcode, as a measure of the work.
    pub fn size(&self) -> usize {
        self.modules.iter().map(|module| module.len()).sum()
    }

    /// A hash of all that the object depends on, given the identity of `llvm`.
    pub fn key(&self, llvm: &str) -> Key {
        let (pass, settings, checker) = (env!("PASS_IDENTITY"), &self.settings, self.checker);
        let recipe = format!(
            "{pass} {llvm} {settings:?} {checker:?} {}",
            self.no_builtins
        );
        Key::of(
            [recipe.as_bytes()]
                .into_iter()
                .chain(self.modules.iter().copied()),
        )
    }

    /// Compiles the unit to an instrumented object.
    pub fn compile(&self, llvm: Llvm) -> Result<Vec<u8>> {
        if self.checker == Checker::Racewatch {
            let lines = speculation::for_merged_lines(llvm.version());
            llvm.set_options(speculation::for_our_pass().chain(lines));
        }
        let context = Context::new(llvm);
        let module = context.parse_bitcode(self.modules[0])?;
        for bitcode in &self.modules[1..] {
            module.absorb(context.parse_bitcode(bitcode)?)?;
        }
        if self.no_builtins {
            // rustc marks the crate's own functions, but not the generic ones that it instantiates.
            module.functions().for_each(Value::forbid_builtins);
        }
        let machine = Machine::new(&module, &self.settings.cpu, self.settings.level)?;
        match self.checker {
            Checker::Racewatch => pass::run(&module, &machine, &self.settings)?,
            Checker::Tsan => pass::stock::run(&module, &machine, &self.settings)?,
        }
        // A release build of LLVM would crash on a mistake of the pass, or miscompile it.
        module.verify()?;
        machine.emit(&module)
    }
}

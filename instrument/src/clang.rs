//! The pass for C and C++, between clang's optimiser and its code generator.

use std::fmt;
use std::path::Path;

use anyhow::Result;

use crate::llvm::{Context, Level, Llvm, Machine, TooOld};
use crate::pass::{self, Output, Settings};
use crate::self_check;
use crate::toolchain::library_of_clang;

/// What clang was asked for, as far as the pass must know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compilation {
    /// Whether the level is above `-O0`.
    pub optimises: bool,
    /// The processor, by LLVM's name.
    pub cpu: String,
    /// Whether the code must be fit for a shared library.
    pub shared: bool,
}

/// Why a clang cannot have our pass. Each message is one line.
#[derive(Debug)]
pub enum NoPass {
    /// It has no libLLVM, or one that is too old. That is no surprise.
    Absent(String),
    /// Its libLLVM is not as the pass expects, which the user should hear of.
    Unfit(String),
}

impl fmt::Display for NoPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Absent(message) | Self::Unfit(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for NoPass {}

/// Our pass, on the libLLVM of one clang.
pub struct ClangPass(Llvm);

impl ClangPass {
    /// The options of LLVM under which clang optimises as for ThreadSanitizer, and adds no checks.
    pub fn options(&self) -> impl Iterator<Item = &'static str> + use<> {
        let no_checks = [
            "-tsan-instrument-memory-accesses=0",
            "-tsan-instrument-func-entry-exit=0",
            "-tsan-instrument-atomics=0",
            "-tsan-instrument-memintrinsics=0",
        ];
        no_checks
            .into_iter()
            .chain(crate::speculation::for_our_pass())
            .chain(crate::speculation::for_merged_lines(self.0.version()))
    }

    /// Loads the libLLVM that the executable `clang` runs on, which is sure to read its bitcode.
    /// `cache` is the directory of the module cache.
    pub fn load(clang: &Path, cache: &Path) -> Result<Self, NoPass> {
        let Some(library) = library_of_clang(clang) else {
            return Err(NoPass::Absent(format!(
                "{} has no libLLVM",
                clang.display()
            )));
        };
        let checked = |llvm| self_check::once(llvm, &library, cache).map(|()| Self(llvm));
        Llvm::load(&library).and_then(checked).map_err(|error| {
            let message = format!("cannot use {}: {error:#}", library.display());
            let message = message.lines().next().unwrap_or_default().to_owned();
            match error.is::<TooOld>() {
                true => NoPass::Absent(message),
                false => NoPass::Unfit(message),
            }
        })
    }

    /// Instruments `bitcode` that clang has made with `-fsanitize=thread` and [`Self::options`].
    /// The result must not be optimised again.
    pub fn instrument(&self, bitcode: &[u8], compilation: &Compilation) -> Result<Vec<u8>> {
        let settings = Settings {
            shortcuts: crate::takes_shortcuts(),
            level: match compilation.optimises {
                true => Level::O2,
                false => Level::O0,
            },
            optimised: true,
            cpu: compilation.cpu.clone(),
            output: match compilation.shared {
                true => Output::Shared,
                false => Output::Executable,
            },
        };
        let context = Context::new(self.0);
        let module = context.parse_bitcode(bitcode)?;
        let machine = Machine::new(&module, &settings.cpu, settings.level)?;
        pass::clang::run(&module, &machine, &settings)?;
        module.verify()?;
        Ok(module.bitcode())
    }
}

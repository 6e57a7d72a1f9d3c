//! Builds racewatch from this checkout, and the workloads in each variant.

mod c;
mod debian;
mod libraries;
mod rust;
pub mod tsan;

use crate::suite::{Case, Toolchain};
use anyhow::{Context, Result, ensure};
use std::env;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

const TARGET: &str = "x86_64-unknown-linux-gnu";
/// The folder of this package.
pub const BENCH: &str = env!("CARGO_MANIFEST_DIR");

/// A way to build a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Variant {
    Native,
    Tsan,
    Racewatch,
}

impl Variant {
    pub const ALL: [Self; 3] = [Self::Native, Self::Tsan, Self::Racewatch];

    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Tsan => "tsan",
            Self::Racewatch => "racewatch",
        }
    }
}

pub struct Builder {
    /// Holds all that is built, but for racewatch itself.
    pub output: PathBuf,
    pub racewatch: PathBuf,
    pub clang: String,
    pub clang_cpp: String,
}

impl Builder {
    /// Builds racewatch, unless one is given.
    pub fn new(racewatch: Option<PathBuf>, clang: String) -> Result<Self> {
        let bench = Path::new(BENCH);
        let target = |own: PathBuf| {
            path::absolute(env::var_os("CARGO_TARGET_DIR").map_or(own, PathBuf::from))
        };
        let racewatch = match racewatch {
            Some(path) => (path.canonicalize())
                .with_context(|| format!("there is no racewatch at {}", path.display()))?,
            None => {
                let directory = target(bench.join("../target"))?;
                let mut command = cargo();
                command.current_dir(bench.join(".."));
                command.args(["build", "--release", "--package=cargo-racewatch"]);
                run(command.arg("--target-dir").arg(&directory))?;
                directory.join("release/racewatch")
            }
        };
        let output = target(bench.join("target"))?.join("variants");
        Ok(Self {
            output,
            racewatch,
            clang_cpp: cpp_driver(&clang),
            clang,
        })
    }

    pub fn build(&self, variant: Variant, cases: &[Case]) -> Result<()> {
        let (rust, c): (Vec<&Case>, _) = cases.iter().partition(|case| case.toolchain.is_rust());
        for same in rust.chunk_by(|a, b| a.toolchain == b.toolchain) {
            let programs = same.iter().map(|case| case.program);
            rust::build(self, variant, same[0].toolchain, programs)?;
        }
        for (index, case) in c.iter().enumerate() {
            let is_same = |c: &&Case| (c.toolchain, c.program) == (case.toolchain, case.program);
            if !c[..index].iter().any(is_same) {
                c::build(self, variant, case)?;
            }
        }
        Ok(())
    }

    pub fn program(&self, variant: Variant, case: &Case) -> PathBuf {
        let directory = match case.toolchain {
            toolchain if toolchain.is_rust() => rust::programs(self, variant, toolchain),
            toolchain => c::directory(self, variant, toolchain),
        };
        directory.join(case.program)
    }

    /// Starts the program of `case`, on the runtime of `variant`.
    pub fn command(&self, variant: Variant, case: &Case) -> Result<Command> {
        let program = self.program(variant, case);
        let mut command = Command::new(&program);
        if (variant, case.toolchain) == (Variant::Racewatch, Toolchain::StandIn) {
            let ours = ask(Command::new(&self.racewatch).args(["config", "--libtsan-dir"]))?;
            let loaded = ask(Command::new("ldd")
                .arg(&program)
                .env("LD_LIBRARY_PATH", &ours))?;
            ensure!(
                loaded.contains(&ours),
                "{} does not load our libtsan.so.2",
                program.display()
            );
            command.env("LD_LIBRARY_PATH", ours);
        }
        Ok(command)
    }

    /// The first line of `--version` of the compiler of `toolchain`.
    pub fn version(&self, toolchain: Toolchain) -> Result<String> {
        let mut command = match toolchain {
            toolchain if toolchain.is_rust() => rustc(),
            toolchain => Command::new(c::compiler(self, toolchain)),
        };
        let text = ask(command.arg("--version"))?;
        Ok(text.lines().next().unwrap_or_default().to_owned())
    }
}

/// `clang++-22` for `clang-22`.
fn cpp_driver(clang: &str) -> String {
    let parts = clang.rsplit_once("clang");
    parts.map_or(format!("{clang}++"), |(start, end)| {
        format!("{start}clang++{end}")
    })
}

pub fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

fn rustc() -> Command {
    Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
}

/// Gives what `command` prints.
fn ask(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status();
    let status = status.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}

//! The Rust workloads: a target directory for each variant.

use super::{BENCH, Builder, TARGET, Variant, ask, cargo, run, rustc, tsan};
use crate::suite::Toolchain;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn build<'a>(
    builder: &Builder,
    variant: Variant,
    toolchain: Toolchain,
    programs: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let mut command = match variant {
        Variant::Native | Variant::Tsan => cargo(),
        Variant::Racewatch => Command::new(&builder.racewatch),
    };
    if variant == Variant::Tsan {
        let sysroot = ask(rustc().arg("--print=sysroot"))?;
        tsan::configure(&mut command, &sysroot, &builder.output.join("tsan-cache"))?;
    } else {
        // The user's flags would not reach the TSan variant.
        command.env("CARGO_ENCODED_RUSTFLAGS", "");
    }
    eprintln!("building the Rust workloads: {}", variant.name());
    command.current_dir(Path::new(BENCH).join("workloads"));
    command.args(["build", "--locked", "--target", TARGET]);
    command.args((toolchain == Toolchain::Rust).then_some("--release"));
    command.arg("--target-dir");
    command.arg(builder.output.join(variant.name()));
    run(command.args(programs.map(|name| format!("--bin={name}"))))
}

/// The directory of the programs.
pub fn programs(builder: &Builder, variant: Variant, toolchain: Toolchain) -> PathBuf {
    let mut directory = builder.output.join(variant.name());
    if variant == Variant::Racewatch {
        directory.push("racewatch");
    }
    directory.join(TARGET).join(match toolchain {
        Toolchain::RustDev => "debug",
        _ => "release",
    })
}

//! Builds Rust for TSan, std included: this program stands in as rustc's linker, and runs
//! racewatch's link step with LLVM's stock pass.

use anyhow::{Context, Result, ensure};
use racewatch_instrument::LinkConfig;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Where this is set, to the sysroot, the program is the linker.
const SYSROOT: &str = "RACEWATCH_BENCH_SYSROOT";
const CACHE: &str = "RACEWATCH_BENCH_CACHE";
const CACHE_LIMIT: u64 = 1 << 30;

/// TSan ignores fences, and so sees races in `Arc`, channels, crossbeam and tokio. With reports
/// off it still makes every check, but neither unwinds nor prints, and exits with 0.
pub const NO_REPORTS: &str = "report_bugs=0";
/// By default it sleeps for a second at exit.
pub const NO_SLEEP: &str = "atexit_sleep_ms=0";

/// Has `cargo` build with the flags of a racewatch build, and link through this program.
pub fn configure(cargo: &mut Command, sysroot: &str, cache: &Path) -> Result<()> {
    let linker = format!("-Clinker={}", env::current_exe()?.display());
    let flags = [
        "-Clinker-plugin-lto",
        &linker,
        "-Clinker-flavor=gcc",
        "-Cno-prepopulate-passes",
    ];
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    cargo.env(SYSROOT, sysroot).env(CACHE, cache);
    Ok(())
}

/// Links, if rustc has called this program for that.
pub fn link_if_asked() -> Option<Result<()>> {
    Some(link(env::var_os(SYSROOT)?.into()))
}

fn link(sysroot: PathBuf) -> Result<()> {
    let config = LinkConfig {
        runtime_object: runtime(&sysroot)?,
        sysroot,
        exports: PathBuf::new(),
        cache_dir: env::var_os(CACHE).context(CACHE)?.into(),
        cache_limit: CACHE_LIMIT,
        linker: "cc".into(),
        progress: None,
    };
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let status = racewatch_instrument::link_for_tsan(&config, &arguments)?;
    ensure!(status.success(), "the link failed ({status})");
    Ok(())
}

/// Stable toolchains ship TSan's runtime too, under a name that holds their channel.
fn runtime(sysroot: &Path) -> Result<PathBuf> {
    let directory = sysroot.join("lib/rustlib").join(super::TARGET).join("lib");
    let mut paths = directory.read_dir()?.flatten().map(|entry| entry.path());
    let found = paths.find(|path| path.to_string_lossy().ends_with("_rt.tsan.a"));
    found.with_context(|| format!("there is no TSan runtime in {}", directory.display()))
}

//! Builds the runtime, as an object and as libraries, for the programs to carry inside them.
//!
//! `cargo install` installs programs only, and artifact dependencies are unstable: hence the
//! nested cargo call.

mod names;
mod seal;
mod workspace;

use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use workspace::Workspace;

const TARGET: &str = "x86_64-unknown-linux-gnu";

fn main() -> Result<()> {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").context("not run by cargo")?);
    let out = PathBuf::from(env::var_os("OUT_DIR").context("not run by cargo")?);
    let workspace = Workspace::of(&package, &out)?;

    let archive = build_archive(&workspace)?;
    let mut files = Vec::new();
    for name in seal::make(&archive, &out)? {
        files.push((PathBuf::from(name), out.join(name)));
    }
    let ffi = workspace.root.join("ffi");
    for header in files_under(&ffi.join("include"))? {
        files.push((header.strip_prefix(&ffi)?.to_owned(), header));
    }

    let mut identity = DefaultHasher::new();
    identity.write(env!("CARGO_PKG_VERSION").as_bytes());
    let mut table = String::new();
    for (name, path) in &files {
        table += &format!("({name:?}, include_bytes!({path:?})),\n");
        identity.write(&fs::read(path)?);
    }
    fs::write(out.join("files.rs"), format!("&[{table}]"))?;
    for source in &workspace.pass_sources {
        for path in files_under(source)? {
            identity.write(&fs::read(path)?);
        }
    }
    let identity = identity.finish();
    println!("cargo::rustc-env=RACEWATCH_IDENTITY={identity:016x}");
    Ok(())
}

fn build_archive(workspace: &Workspace) -> Result<PathBuf> {
    let target_dir = &workspace.target_dir;
    let mut cargo = Command::new(env::var_os("CARGO").context("not run by cargo")?);
    // It stays in our directory: above a copy in `/tmp`, anyone could leave a configuration.
    cargo.args(["rustc", "--package=racewatch-ffi", "--lib"]);
    cargo.arg("--manifest-path");
    cargo.arg(workspace.root.join("Cargo.toml"));
    let profile = match env::var("PROFILE")?.as_str() {
        "release" => "runtime",
        _ => "runtime-dev",
    };
    cargo.args(["--crate-type=staticlib", "--profile", profile]);
    cargo.args(["--target", TARGET, "--target-dir"]);
    cargo.arg(target_dir);
    if profile == "runtime-dev" {
        cargo.arg("--features=racewatch-rt/check-ranks");
    }
    // The profile inherits from `release`, which the user's configuration may have changed.
    for setting in [
        "opt-level=3",
        "debug=false",
        "debug-assertions=false",
        "overflow-checks=false",
    ] {
        cargo.arg(format!("--config=profile.{profile}.{setting}"));
    }
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_") {
            cargo.env_remove(name);
        }
    }
    // Only for quick rebuilds: it makes the code slower.
    let is_incremental = u8::from(profile == "runtime-dev");
    cargo.env("CARGO_INCREMENTAL", is_incremental.to_string());
    // Empty values, unlike absent ones, also override configuration files.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "");
    cargo.env("RUSTC_WRAPPER", "");
    cargo.env("RUSTC_WORKSPACE_WRAPPER", "");
    cargo.env("CARGO_BUILD_BUILD_DIR", target_dir);
    // Exceptions and cancellation pass through interceptors.
    cargo.args(["--", "-Cforce-unwind-tables=yes"]);
    run(&mut cargo)?;
    Ok(target_dir
        .join(TARGET)
        .join(profile)
        .join("libracewatch_ffi.a"))
}

fn files_under(path: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            files.extend(files_under(&entry?.path())?);
        }
    } else if path.exists() {
        files.insert(path.to_owned());
    }
    Ok(files)
}

fn run(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).display().to_string();
    let status = command
        .stdout(std::io::stderr())
        .status()
        .with_context(|| format!("cannot run `{program}`; the runtime needs cc and binutils"))?;
    ensure!(
        status.success(),
        "`{program}` failed on the runtime ({status})"
    );
    Ok(())
}

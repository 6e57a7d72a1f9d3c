//! The workspace in which the runtime is built: the checkout, or a copy of what the package holds.
//!
//! `runtime/` has links to the runtime's part of the checkout, its profiles and its lock file, and
//! `cargo package` puts the files in their place. Cargo's own files have the ending `.in` there, since
//! it packages no folder that has a `Cargo.toml`.

use crate::files_under;
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

const CRATES: [&str; 6] = ["abi", "events", "ffi", "report", "rt", "sched"];
/// What the pass is made from.
const PASS_SOURCES: [&str; 2] = ["abi/src", "instrument/src"];

pub struct Workspace {
    pub root: PathBuf,
    pub target_dir: PathBuf,
    /// A package has none: its version stands for that of the pass.
    pub pass_sources: Vec<PathBuf>,
}

impl Workspace {
    pub fn of(package: &Path, out: &Path) -> Result<Self> {
        if package.join("../ffi/include/racewatch.h").exists() {
            Ok(Self::in_checkout(package.join(".."), out))
        } else {
            Self::unpack(&package.join("runtime"), out)
        }
    }

    fn in_checkout(root: PathBuf, out: &Path) -> Self {
        let files = ["Cargo.lock", "Cargo.toml"];
        for source in CRATES.iter().chain(&files).chain(&PASS_SOURCES) {
            println!("cargo::rerun-if-changed=../{source}");
        }
        // Beside `debug` and `release`, so that all outer builds share one runtime.
        let build = out.ancestors().take(4).find(|dir| dir.ends_with("build"));
        let shared = build.and_then(|build| build.parent()?.parent());
        Self {
            target_dir: shared.unwrap_or(out).join("racewatch-runtime"),
            pass_sources: PASS_SOURCES.map(|source| root.join(source)).into(),
            root,
        }
    }

    /// Cargo drops the other crates' entries from the lock file, and keeps the versions of the rest.
    fn unpack(packed: &Path, out: &Path) -> Result<Self> {
        println!("cargo::rerun-if-changed=runtime");
        let root = out.join("workspace");
        if root.exists() {
            fs::remove_dir_all(&root)?;
        }
        for file in files_under(packed)? {
            let mut copy = root.join(file.strip_prefix(packed)?);
            if copy.ends_with("Cargo.toml.in") || copy.ends_with("Cargo.lock.in") {
                copy.set_extension("");
            }
            fs::create_dir_all(copy.with_file_name(""))?;
            // `fs::copy` would keep a file read-only.
            fs::write(copy, fs::read(file)?)?;
        }
        let manifest = root.join("Cargo.toml");
        let text = fs::read_to_string(&manifest).context("the package lacks the runtime")?;
        let (before, after) = (text.split_once("\nmembers = ["))
            .and_then(|(before, rest)| Some((before, rest.split_once(']')?.1)))
            .context("the runtime's workspace lists no members")?;
        fs::write(manifest, format!("{before}\nmembers = {CRATES:?}{after}"))?;
        Ok(Self {
            root,
            target_dir: out.join("target"),
            pass_sources: Vec::new(),
        })
    }
}

//! Where the workspace is, and where cargo would put its output.

use super::cargo_command;
use crate::arguments::Invocation;
use crate::console::Console;
use crate::processes::exit_code;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::Stdio;

/// The subdirectory that keeps our output from that of ordinary builds.
const OURS: &str = "racewatch";
/// The options that `cargo metadata` must share with the build.
const SHARED: [&str; 8] = [
    "--color",
    "--config",
    "--frozen",
    "--locked",
    "--manifest-path",
    "--offline",
    "-Z",
    "-m",
];

/// A part of what `cargo metadata` prints.
#[derive(Deserialize)]
pub struct Workspace {
    pub workspace_root: PathBuf,
    target_directory: PathBuf,
    /// Since Rust 1.91.
    build_directory: Option<PathBuf>,
}

impl Workspace {
    /// Asks cargo. If cargo objects, shows its complaint and breaks with its exit status.
    pub fn locate(invocation: &Invocation, console: Console) -> Result<ControlFlow<i32, Self>> {
        let mut cargo = cargo_command();
        cargo.args(["metadata", "--no-deps", "--format-version=1"]);
        for argument in &invocation.cargo {
            // A cluster such as `-rZ flag` also holds options that this command does not take.
            if SHARED.iter().any(|name| argument.is_only(name)) {
                cargo.args(&argument.words);
            }
        }
        if let Some(directory) = invocation.value("--target-dir") {
            cargo.arg(super::path_setting("build.target-dir", directory.as_ref())?);
            cargo.env_remove("CARGO_TARGET_DIR");
        }
        let output = cargo.stdin(Stdio::null()).output();
        let output = output.context("cannot run `cargo`; install Rust from https://rustup.rs")?;
        if !output.status.success() {
            console.print(&String::from_utf8_lossy(&output.stderr));
            return Ok(ControlFlow::Break(exit_code(output.status)));
        }
        let workspace = serde_json::from_slice(&output.stdout);
        Ok(ControlFlow::Continue(
            workspace.context("cannot understand `cargo metadata`")?,
        ))
    }

    pub fn root_manifest(&self) -> PathBuf {
        self.workspace_root.join("Cargo.toml")
    }

    /// Our target directory.
    pub fn target_dir(&self) -> PathBuf {
        self.target_directory.join(OURS)
    }

    /// Our directory for intermediate files, if the user has set one.
    pub fn build_dir(&self, configured: bool) -> Option<PathBuf> {
        let directory = self.build_directory.as_ref().filter(|_| configured)?;
        Some(directory.join(OURS))
    }
}

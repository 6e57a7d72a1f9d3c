//! Debian's source packages, fetched without touching the machine's own apt state.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub struct Package<'a> {
    /// Debian's, such as `bookworm`.
    pub release: &'a str,
    pub name: &'a str,
    pub version: &'a str,
    /// A shell script that is run once in the unpacked source.
    pub prepare: Option<&'a str>,
}

/// Returns the unpacked source, with Debian's patches. It is kept in `root`.
pub fn fetch(package: &Package, root: &Path) -> Result<PathBuf> {
    let Package { name, version, .. } = package;
    let folder = format!("{name}-{version}");
    let source = root.join(&folder);
    if source.exists() {
        return Ok(source);
    }
    // The source gets its name only when it is whole.
    let download = root.join("download");
    run(Command::new("rm").arg("-rf").arg(&download))?;
    for directory in ["download", "none", "lists/partial"] {
        fs::create_dir_all(root.join(directory))?;
    }
    let (mirror, release) = (mirror()?, package.release);
    let sources = format!("deb-src [signed-by={KEYRING}] {mirror} {release} main\n");
    fs::write(root.join("sources.list"), sources)?;
    let apt = || {
        let mut apt = Command::new("apt-get");
        for (option, path) in [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::Etc::SourceParts", "none"),
            ("Dir::State::Lists", "lists"),
            ("Dir::Cache", "."),
        ] {
            apt.arg(format!("-o{option}={}", root.join(path).display()));
        }
        apt.current_dir(&download);
        apt
    };
    run(apt().arg("update"))?;
    run(apt().args(["source", name]))?;
    let unpacked = download.join(folder);
    ensure!(unpacked.exists(), "Debian no longer has {name} {version}");
    if let Some(script) = package.prepare {
        let mut shell = Command::new("sh");
        run(shell.args(["-ec", script]).current_dir(&unpacked))?;
    }
    fs::rename(unpacked, &source)?;
    Ok(source)
}

/// The one that the machine has its own packages from.
fn mirror() -> Result<String> {
    let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
    let found = Command::new("apt-get").args(query).output();
    let found = String::from_utf8(found.context("cannot run apt-get")?.stdout)?;
    let first = found.lines().next().map(str::to_owned);
    first.context("apt knows no mirror of Debian: run `apt-get update`")
}

/// Its output is no part of the results.
fn run(command: &mut Command) -> Result<()> {
    let status = command.stdout(std::io::stderr()).status();
    let status = status.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}

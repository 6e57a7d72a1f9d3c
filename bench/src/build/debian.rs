//! Debian's source packages, fetched without touching the machine's own apt state.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ARCHIVE: &str = "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] \
                       http://deb.debian.org/debian";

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
    let sources = format!("{ARCHIVE} {} main\n", package.release);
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

/// Its output is no part of the results.
fn run(command: &mut Command) -> Result<()> {
    let status = command.stdout(std::io::stderr()).status();
    let status = status.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}

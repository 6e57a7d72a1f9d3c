//! Debian's source packages, fetched without touching the machine's own apt state.

use super::list::Project;
use crate::tools::{ROOT, output};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: &str = "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] \
                       http://deb.debian.org/debian bookworm main\n";

/// Returns the unpacked source, with Debian's patches.
pub fn fetch(project: &Project) -> Result<PathBuf> {
    let root = Path::new(ROOT).join("target/debian");
    let source = root.join(format!("{}-{}", project.package, project.version));
    if source.exists() {
        return Ok(source);
    }
    // The source gets its name only when it is whole.
    let download = root.join("download");
    output(Command::new("rm").arg("-rf").arg(&download))?;
    for directory in ["download", "none", "lists/partial"] {
        fs::create_dir_all(root.join(directory))?;
    }
    fs::write(root.join("sources.list"), SOURCES)?;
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
    output(apt().arg("update"))?;
    output(apt().args(["source", project.package]))?;
    let unpacked = download.join(format!("{}-{}", project.package, project.version));
    anyhow::ensure!(
        unpacked.exists(),
        "Debian no longer has {} {}",
        project.package,
        project.version
    );
    if let Some(script) = project.prepare {
        output(
            Command::new("sh")
                .args(["-ec", script])
                .current_dir(&unpacked),
        )?;
    }
    fs::rename(unpacked, &source)?;
    Ok(source)
}

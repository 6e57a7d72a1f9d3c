//! Copies of the published crates, each a workspace of its own.

use super::list::Suite;
use crate::tools::{ROOT, output};
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use toml::Table;

pub struct Source {
    pub version: String,
    pub directory: PathBuf,
}

pub fn prepare(suite: &Suite) -> Result<Source> {
    let mut cargo = Command::new("cargo");
    cargo.args(["metadata", "--locked", "--format-version=1"]);
    let metadata: Value = serde_json::from_str(&output(cargo.current_dir(ROOT))?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|package| package["name"] == suite.name);
    let package = package.with_context(|| format!("Cargo.toml lacks {}", suite.name))?;
    let field = |name: &str| package[name].as_str().context("unexpected metadata");
    let (version, published) = (field("version")?, Path::new(field("manifest_path")?));

    let copies = Path::new(ROOT).join("target/sources");
    let directory = copies.join(format!("{}-{version}", suite.name));
    fs::create_dir_all(&copies)?;
    // The files keep their times, so that nothing is built again.
    let mut copy = Command::new("cp");
    copy.arg("-aT").arg(published.with_file_name(""));
    output(copy.arg(&directory))?;

    let mut manifest: Table = fs::read_to_string(published)?.parse()?;
    drop_unused(&mut manifest, suite);
    manifest.insert("workspace".into(), Table::new().into());
    fs::write(directory.join("Cargo.toml"), manifest.to_string())?;
    Ok(Source {
        version: version.to_owned(),
        directory,
    })
}

/// Also from the tables for single targets, since cargo resolves those of every target.
fn drop_unused(table: &mut Table, suite: &Suite) {
    for (key, value) in table {
        match value.as_table_mut() {
            Some(dependencies) if key == "dev-dependencies" => {
                dependencies.retain(|name, _| !suite.unused.contains(&name));
            }
            Some(inner) => drop_unused(inner, suite),
            None => {}
        }
    }
}

//! What the three kinds of suite share.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// For building or running one suite one way.
pub const TIME_LIMIT: &str = "30m";
pub const EXIT_FINDING: i32 = 66;

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} has failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// Replaces the row of that `page` of docs/ which begins with `start`.
pub fn write_row(page: &str, start: &str, cells: &str) -> Result<()> {
    println!("{start} {cells}");
    let path = Path::new(ROOT).join(format!("../../docs/{page}.md"));
    let page = fs::read_to_string(&path)?;
    let old = page.lines().find(|line| line.starts_with(start));
    let old = old.with_context(|| format!("{} has no row {start}", path.display()))?;
    let new = format!("{start} {cells}");
    Ok(fs::write(path, page.replacen(old, &new, 1))?)
}

//! gcc's assembler. gcc says nothing of inline assembly to the runtime, so that is added here.

use crate::tools::{ASSEMBLER, ASSEMBLER_FOLDER};
use anyhow::{Context, Result, ensure};
use racewatch_instrument::{gcc_assembly, response};
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// gcc names its one input last, or with `-pipe` none.
pub fn main(words: &[OsString]) -> Result<i32> {
    let (others, file) = match words {
        [.., option, _] if option == "-o" => (words, None),
        [others @ .., last] => (others, Some(last).filter(|&last| last != "-")),
        [] => (words, None),
    };
    let mut text = Vec::new();
    match file {
        // The real one has its own words for what cannot be read.
        Some(file) => text = fs::read(file).unwrap_or_default(),
        None => _ = io::stdin().read_to_end(&mut text)?,
    }
    let new = std::str::from_utf8(&text)
        .ok()
        .and_then(gcc_assembly::announce_order);
    let real = real()?;
    let mut command = Command::new(&real);
    if file.is_some() && new.is_none() {
        command.args(words);
    } else {
        let mut input = tempfile::tempfile()?;
        input.write_all(new.as_ref().map_or(&text, |new| new.as_bytes()))?;
        input.rewind()?;
        command.args(others).stdin(input);
    }
    Err(command.exec()).with_context(|| format!("cannot run the assembler {real:?}"))
}

/// The one that gcc would have run without our `-B`.
fn real() -> Result<OsString> {
    let Some(gcc) = env::var_os("COLLECT_GCC") else {
        return Ok(ASSEMBLER.into());
    };
    let is_users = |folder: &Path| !folder.ends_with(ASSEMBLER_FOLDER);
    let mut command = Command::new(&gcc);
    // gcc gives each folder as a word of its own.
    let options = response::split(
        env::var_os("COLLECT_GCC_OPTIONS")
            .unwrap_or_default()
            .as_bytes(),
    );
    for pair in options
        .windows(2)
        .filter(|it| it[0] == "-B" && is_users(it[1].as_ref()))
    {
        command.args(pair);
    }
    // A link with `-flto` passes them on in this.
    if let Some(path) = env::var_os("COMPILER_PATH") {
        let folders = env::split_paths(&path).filter(|it| is_users(it));
        command.env("COMPILER_PATH", env::join_paths(folders)?);
    }
    let output = command
        .arg(format!("-print-prog-name={ASSEMBLER}"))
        .output();
    let output = output.with_context(|| format!("cannot ask {gcc:?} for its assembler"))?;
    ensure!(
        output.status.success(),
        "{gcc:?} does not name its assembler"
    );
    Ok(OsStr::from_bytes(output.stdout.trim_ascii_end()).to_owned())
}

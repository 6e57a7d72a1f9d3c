//! Gets the bitcode of a `#![no_builtins]` crate that is itself being linked, as its tests are.
//!
//! For such a crate rustc writes machine code, and embeds the bitcode only in a library. No flag
//! changes that for one crate alone, and `-Csave-temps` for all would slow every build. So the
//! rustc that called us is run once more, with that flag.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use tempfile::TempDir;

use crate::file::{self, Code, Member};

/// How the names of the bitcode files end.
pub const SUFFIX: &str = ".rcgu.bc";

/// If the crate's objects among `arguments` are machine code, puts their bitcode in their place.
/// That lasts as long as the result.
pub fn replace_machine_code(arguments: &mut Vec<OsString>) -> Result<Option<TempDir>> {
    let is_object = |argument: &OsString| argument.as_bytes().ends_with(b".rcgu.o");
    let is_machine_code = |argument: &OsString| {
        let (path, name) = (Path::new(argument), file::name(Path::new(argument)));
        let is_native = |bytes: &[u8]| matches!(Member { name, bytes }.code(), Code::Native);
        file::map(path).is_ok_and(|bytes| is_native(&bytes))
    };
    // A crate that is an `rlib` too has bitcode in all its objects but the allocator's shim.
    let lacks_bitcode = arguments
        .iter()
        .filter(|it| is_object(it))
        .all(is_machine_code);
    let Some(first) = arguments
        .iter()
        .position(is_object)
        .filter(|_| lacks_bitcode)
    else {
        return Ok(None);
    };
    let directory = tempfile::tempdir()?;
    let bitcode = recompile(directory.path())
        .context("cannot get the bitcode of this `#![no_builtins]` crate")?;
    arguments.retain(|argument| !is_object(argument));
    arguments.splice(first..first, bitcode.into_iter().map(Into::into));
    Ok(Some(directory))
}

fn recompile(directory: &Path) -> Result<Vec<PathBuf>> {
    let rustc = PathBuf::from(format!("/proc/{}", parent_id()));
    let list = |name| -> Result<Vec<OsString>> {
        let bytes = fs::read(rustc.join(name)).context("cannot read rustc's command")?;
        let words = bytes
            .strip_suffix(b"\0")
            .unwrap_or(&bytes)
            .split(|&byte| byte == 0);
        Ok(words
            .map(|word| OsStr::from_bytes(word).to_owned())
            .collect())
    };
    let mut command = Command::new(fs::read_link(rustc.join("exe"))?);
    command.current_dir(rustc.join("cwd")).env_clear();
    for variable in list("environ")? {
        let mut parts = variable
            .as_bytes()
            .splitn(2, |&byte| byte == b'=')
            .map(OsStr::from_bytes);
        command.envs(parts.next().zip(parts.next()));
    }
    command.args(without_outputs(&list("cmdline")?[1..]));
    command.args(["--emit=link", "-Csave-temps", "-Clinker=true", "--out-dir"]);
    let output = command.arg(directory).stdin(Stdio::null()).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "rustc failed: {errors}");

    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        files.extend(Some(entry?.path()).filter(|path| file::name(path).ends_with(SUFFIX)));
    }
    ensure!(!files.is_empty(), "rustc saved none");
    files.sort();
    Ok(files)
}

/// rustc's arguments, less those that make it write in the build's directories.
fn without_outputs(arguments: &[OsString]) -> Vec<&OsString> {
    let mut kept = Vec::new();
    let mut arguments = arguments.iter().peekable();
    while let Some(argument) = arguments.next() {
        let starts = |word: &OsString, start: &str| word.as_bytes().starts_with(start.as_bytes());
        let is_incremental = arguments
            .peek()
            .is_some_and(|next| starts(next, "incremental="));
        let joined = ["--out-dir=", "--emit=", "-Cincremental="];
        if ["--out-dir", "--emit", "-o"]
            .iter()
            .any(|option| argument == option)
            || argument == "-C" && is_incremental
        {
            arguments.next();
        } else if !joined.iter().any(|start| starts(argument, start)) {
            kept.push(argument);
        }
    }
    kept
}

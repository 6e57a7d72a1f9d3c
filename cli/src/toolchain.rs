//! Finds the compilers, and refuses those that racewatch cannot work with.

use crate::TARGET;
use crate::console::Console;
use anyhow::{Context, Result, bail, ensure};
use racewatch_abi::options::Color;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The oldest Rust is 1.85.
const OLDEST_MINOR: u32 = 85;

pub struct Toolchain {
    rustc: PathBuf,
    /// The 85 of 1.85.0.
    pub minor: u32,
    pub sysroot: PathBuf,
}

impl Toolchain {
    pub fn find(rustc: PathBuf) -> Result<Self> {
        let minor = check_version(&String::from_utf8_lossy(&ask(&rustc, &["-vV"])?))?;
        let sysroot = ask(&rustc, &["--print=sysroot"])?;
        let sysroot = PathBuf::from(OsString::from_vec(sysroot.trim_ascii_end().to_vec()));
        racewatch_instrument::check_toolchain(&sysroot)?;
        for option in racewatch_instrument::lost_options(&sysroot)? {
            Console::new(Color::Auto, false).warning(&format!(
                "this Rust's LLVM has no `{option}`, so optimised builds may get false reports; \
                 update racewatch"
            ));
        }
        Ok(Self {
            rustc,
            minor,
            sysroot,
        })
    }

    /// The lines of `rustc --print cfg` under `flags`.
    pub fn cfg(&self, flags: &[String]) -> Result<String> {
        let mut words = vec!["--print=cfg", "--cfg=racewatch", "--target", TARGET];
        words.extend(flags.iter().map(String::as_str));
        Ok(String::from_utf8(ask(&self.rustc, &words)?)?)
    }
}

fn ask(rustc: &Path, words: &[&str]) -> Result<Vec<u8>> {
    let name = rustc.display();
    let output = Command::new(rustc)
        .args(words)
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run `{name}`; install Rust from https://rustup.rs"))?;
    ensure!(
        output.status.success(),
        "`{name} {}` failed:\n{}",
        words.join(" "),
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(output.stdout)
}

/// Returns the minor version in the output of `rustc -vV`.
fn check_version(text: &str) -> Result<u32> {
    let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
    let unreadable = || format!("cannot understand `rustc -vV`, which printed {text:?}");
    let release = field("release: ").with_context(unreadable)?;
    let host = field("host: ").with_context(unreadable)?;
    let minor = release.split('.').nth(1).and_then(|n| n.parse().ok());
    let minor = minor.with_context(unreadable)?;
    ensure!(
        host == TARGET,
        "racewatch works on {TARGET} only, and this toolchain is for {host}; \
         use one for {TARGET}, as in `cargo +stable-{TARGET} racewatch ...`"
    );
    ensure!(
        minor >= OLDEST_MINOR,
        "racewatch needs Rust 1.{OLDEST_MINOR} or later, and this is {release}; \
         run `rustup update stable`, and then `cargo +stable racewatch ...`"
    );
    Ok(minor)
}

/// Checks the C compiler that does the final link: the user's choice, or `cc`.
pub fn c_driver(chosen: Option<PathBuf>) -> Result<PathBuf> {
    let Some(linker) = chosen else {
        ensure!(
            is_installed(OsStr::new("cc")),
            "racewatch links with a C compiler, and there is no `cc` on PATH; \
             install gcc or clang (on Debian and Ubuntu, `apt install build-essential`)"
        );
        return Ok("cc".into());
    };
    let name = linker.file_name().unwrap_or_default().to_string_lossy();
    let bare = ["ld", "lld", "rust-lld", "mold", "wild"].contains(&&*name);
    if bare || name.starts_with("ld.") || name.ends_with("-ld") {
        bail!(
            "racewatch links with a C compiler, and the configured linker `{name}` is none; \
             set the linker to gcc or clang, and choose yours with `-Clink-arg=-fuse-ld=...`"
        );
    }
    ensure!(
        is_installed(linker.as_os_str()),
        "the configured linker `{}` was not found; install it, or remove the setting",
        linker.display()
    );
    Ok(linker)
}

/// Whether `program`, a path or a name on PATH, can be run.
pub fn is_installed(program: &OsStr) -> bool {
    locate(program).is_some()
}

/// The file that running `program` would run.
pub fn locate(program: &OsStr) -> Option<PathBuf> {
    let runs = |path: &PathBuf| {
        let metadata = path.metadata();
        metadata.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if program.as_bytes().contains(&b'/') {
        return Some(program.into()).filter(runs);
    }
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .map(|directory| directory.join(program))
        .find(runs)
}

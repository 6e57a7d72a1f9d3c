//! Hosts: programs that were not rebuilt, and may load libraries that were.

use super::runtime::Facts;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

const PRELOAD: &str = "LD_PRELOAD";
/// Known by name, since the program may be a script that starts one, or have all its code in a library.
const INTERPRETERS: &str = "java lua luajit node perl php pypy pytest python ruby";
/// They can load plug-ins, but what they are run for is to start other programs.
const RUNNERS: &str = "bash cargo cmake ctest dash gdb gmake make ninja sh zsh";
const TEST_RUNNERS: &str = "cmake ctest gmake make meson ninja";
/// The kernel reads no more of a script's first line.
const LONGEST_LINE: u64 = 256;

/// Whether the file's name is one of `names`, with or without a version.
fn is_among(path: impl AsRef<Path>, names: &str) -> bool {
    let name = path
        .as_ref()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let stem = name.split(|it: char| !it.is_ascii_alphabetic()).next();
    names.split(' ').any(|name| stem == Some(name))
}

fn is_interpreted(script: &Path) -> bool {
    let mut start = Vec::new();
    // What cannot be read is no script of an interpreter's.
    let _ = File::open(script).and_then(|file| file.take(LONGEST_LINE).read_to_end(&mut start));
    let line = start.strip_prefix(b"#!").unwrap_or_default();
    let words = line
        .split(|&byte| byte == b'\n')
        .take(1)
        .flat_map(|it| it.split(u8::is_ascii_whitespace));
    words
        .map(OsStr::from_bytes)
        .any(|word| is_among(word, INTERPRETERS))
}

pub fn runs_tests(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default();
    TEST_RUNNERS.split(' ').any(|runner| name == runner)
}

pub fn is_one(program: &Path) -> bool {
    let loads_libraries = |facts: Facts| {
        let mut libraries = facts.needed.iter().filter_map(|it| it.strip_prefix("lib"));
        facts.calls_dlopen || libraries.any(|it| is_among(it, INTERPRETERS))
    };
    is_among(program, INTERPRETERS)
        || is_interpreted(program)
        || !is_among(program, RUNNERS) && Facts::read(program).is_some_and(loads_libraries)
}

/// The runtime has to stand in front of libc from the start, and its thread-locals need room. It goes
/// by its bare name, since the list cannot hold a path with a space.
pub fn preload(command: &mut Command) {
    let mut list = OsString::from("libracewatch.so");
    if let Some(others) = env::var_os(PRELOAD) {
        list.extend([OsStr::new(":"), &others]);
    }
    command.env(PRELOAD, list);
}

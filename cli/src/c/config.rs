//! `racewatch config`: prints what building by hand needs.

use super::cache;
use super::compiler::{Compiler, Family, Language};
use super::flags::{self, joined};
use crate::tools::Tools;
use anyhow::Result;
use clap::{ArgGroup, Args, ValueEnum};
use racewatch_abi::entry::MAP;
use racewatch_instrument::speculation;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// Print the flags and paths for building by hand
#[derive(Args)]
#[command(group(ArgGroup::new("asked").required(true).multiple(true)))]
#[command(group(ArgGroup::new("path").conflicts_with_all(["cflags", "libs"])))]
pub struct Flags {
    /// The flags that instrument code, escaped for a shell
    #[arg(long, group = "asked")]
    cflags: bool,
    /// The flags that link an executable with the runtime
    #[arg(long, group = "asked")]
    libs: bool,
    /// Link with libracewatch.so in place of libracewatch.a
    #[arg(long)]
    shared: bool,
    /// Whose flags [default: what RACEWATCH_CC or `cc` is]
    #[arg(long, value_name = "NAME")]
    compiler: Option<Driver>,
    /// The path of `racewatch cc` as one executable
    #[arg(long, groups = ["asked", "path"])]
    cc: bool,
    /// The same for `racewatch c++`
    #[arg(long, groups = ["asked", "path"])]
    cxx: bool,
    /// The directory of racewatch.h
    #[arg(long, groups = ["asked", "path"])]
    include_dir: bool,
    /// The directory of libracewatch.a and libracewatch.so
    #[arg(long, groups = ["asked", "path"])]
    lib_dir: bool,
    /// The directory of our libtsan.so.2, for LD_LIBRARY_PATH
    #[arg(long, groups = ["asked", "path"])]
    libtsan_dir: bool,
}

const RUSTC_FLAGS: [&str; 3] = [
    "-Zsanitizer=thread",
    "-Zexternal-clangrt",
    "-Cunsafe-allow-abi-mismatch=sanitizer",
];

#[derive(Clone, Copy, ValueEnum)]
enum Driver {
    Gcc,
    Clang,
    Rustc,
}

/// Gives the text to print.
pub fn text(flags: &Flags) -> Result<Vec<u8>> {
    let tools = Tools::for_c()?;
    // Programs and build directories will name these paths for longer than we can know.
    tools.keep()?;
    let path = match *flags {
        Flags { cc: true, .. } => cache::single_word(&Compiler::chosen(Language::C), &tools)?,
        Flags { cxx: true, .. } => cache::single_word(&Compiler::chosen(Language::Cxx), &tools)?,
        _ if flags.include_dir => tools.headers(),
        _ if flags.lib_dir => tools.libraries(),
        _ if flags.libtsan_dir => tools.libtsan(),
        _ => return for_compiler(flags, &tools),
    };
    Ok([path.into_os_string().into_vec(), b"\n".into()].concat())
}

fn for_compiler(flags: &Flags, tools: &Tools) -> Result<Vec<u8>> {
    let driver = match flags.compiler {
        Some(driver) => driver,
        None if Compiler::chosen(Language::C).family()? == Family::Gcc => Driver::Gcc,
        None => Driver::Clang,
    };
    let cflags = (flags.cflags).then(|| cflags(driver, flags.compiler.is_some(), tools));
    let libs = flags.libs.then(|| libs(driver, flags.shared, tools));
    let words = cflags.iter().chain(&libs).flatten();
    let words: Vec<_> = words.map(|word| escape(word.as_bytes())).collect();
    Ok([words.join(&b' '), b"\n".into()].concat())
}

fn cflags(driver: Driver, is_named: bool, tools: &Tools) -> Vec<OsString> {
    match driver {
        Driver::Clang => {
            let mut options: Vec<_> = speculation::for_any_pass().collect();
            // A family's name does not tell which of its versions will get the flags.
            let newer = [speculation::NO_PROMOTION, speculation::MERGED_LINES];
            options.extend(newer.into_iter().filter(|it| !is_named && takes(it)));
            // As one word, since CMake and pkg-config drop a repeated `-mllvm`.
            let options = joined("-Wp,-mllvm,", options.join(",-mllvm,"));
            [flags::instrument(Family::Clang, tools), vec![options]].concat()
        }
        Driver::Gcc => flags::instrument(Family::Gcc, tools),
        Driver::Rustc => RUSTC_FLAGS.map(Into::into).into(),
    }
}

/// Whether the user's clang has this `option` of LLVM.
fn takes(option: &str) -> bool {
    let mut command = Compiler::chosen(Language::C).command();
    command.args(["-fsyntax-only", "-xc", "/dev/null", "-mllvm", option]);
    command.output().is_ok_and(|output| output.status.success())
}

fn libs(driver: Driver, shared: bool, tools: &Tools) -> Vec<OsString> {
    let directory = tools.libraries();
    let mut runtime: Vec<OsString> = if shared {
        vec![
            "-Wl,--push-state,--no-as-needed".into(),
            directory.join("libracewatch.so").into(),
            "-Wl,--pop-state".into(),
            "-Xlinker".into(),
            joined("-rpath=", &directory),
        ]
    } else {
        vec![
            // The archive has one member, and this brings it in wherever it stands.
            format!("-Wl,--undefined={MAP}").into(),
            directory.join("libracewatch.a").into(),
            "-Xlinker".into(),
            flags::export(tools),
            flags::NO_RELRO.into(),
        ]
    };
    runtime.extend(flags::SYSTEM_LIBRARIES.map(Into::into));
    let family = match driver {
        Driver::Gcc => Family::Gcc,
        Driver::Clang => Family::Clang,
        Driver::Rustc => {
            // rustc puts these after its own libraries, and turns off the driver's.
            runtime.extend(["-lgcc_s", "-lc"].map(Into::into));
            let for_linker = |word| joined("-Clink-arg=", word);
            return runtime.into_iter().map(for_linker).collect();
        }
    };
    let sanitize = vec!["-fsanitize=thread".into()];
    [
        sanitize,
        flags::without_stock_runtime(family, tools),
        runtime,
    ]
    .concat()
}

/// Escapes as pkg-config does, for `make` and `eval`.
fn escape(word: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::new();
    for &byte in word {
        if byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"%+,-./:=@_".contains(&byte) {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    escaped
}

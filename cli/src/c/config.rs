//! `racewatch config`: prints what building by hand needs.

use super::cache;
use super::compiler::{Compiler, Family, Language};
use super::flags::{self, joined};
use crate::tools::Tools;
use anyhow::{Result, bail, ensure};
use racewatch_abi::entry::MAP;
use racewatch_instrument::speculation;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

pub const HELP: &str = "\
Prints what is needed to build with racewatch by hand

Usage: racewatch config [--compiler <NAME>] [--shared] <--cflags|--libs>...
       racewatch config <--cc|--cxx|--include-dir|--lib-dir|--libtsan-dir>

Flags, escaped for a shell:
  --cflags           The flags that instrument code
  --libs             The flags that link an executable with the runtime
  --shared           Link with libracewatch.so in place of libracewatch.a
  --compiler <NAME>  gcc, clang or rustc (default: what RACEWATCH_CC or `cc` is)

Paths:
  --cc, --cxx        `racewatch cc` and `racewatch c++`, each as one executable
  --include-dir      The directory of racewatch.h
  --lib-dir          The directory of libracewatch.a and libracewatch.so
  --libtsan-dir      The directory of our libtsan.so.2, for LD_LIBRARY_PATH
";

const RUSTC_FLAGS: [&str; 3] = [
    "-Zsanitizer=thread",
    "-Zexternal-clangrt",
    "-Cunsafe-allow-abi-mismatch=sanitizer",
];

#[derive(Clone, Copy)]
enum Driver {
    C(Family),
    Rustc,
}

/// Gives the text to print.
pub fn text(words: &[OsString]) -> Result<Vec<u8>> {
    let (mut driver, mut shared, mut asked) = (None, false, Vec::new());
    let mut words = words.iter().map(|word| word.to_string_lossy());
    while let Some(word) = words.next() {
        match (&*word, word.strip_prefix("--compiler=")) {
            ("-h" | "--help", _) => return Ok(HELP.into()),
            ("--shared", _) => shared = true,
            ("--compiler", _) => driver = Some(parse_driver(&words.next().unwrap_or_default())?),
            (_, Some(name)) => driver = Some(parse_driver(name)?),
            _ => asked.push(word),
        }
    }
    ensure!(
        !asked.is_empty(),
        "`racewatch config` needs a flag, such as `--cflags`; `--help` lists them"
    );
    let is_named = driver.is_some();
    let driver = || match driver {
        Some(driver) => Ok(driver),
        None => Compiler::chosen(Language::C).family().map(Driver::C),
    };

    let tools = Tools::for_c()?;
    // Programs and build directories will name these paths for longer than we can know.
    tools.keep()?;
    let mut list = Vec::new();
    for flag in &asked {
        let path = match &**flag {
            "--cflags" => {
                list.extend(cflags(driver()?, is_named, &tools));
                continue;
            }
            "--libs" => {
                list.extend(libs(driver()?, shared, &tools));
                continue;
            }
            "--cc" => cache::single_word(&Compiler::chosen(Language::C), &tools)?,
            "--cxx" => cache::single_word(&Compiler::chosen(Language::Cxx), &tools)?,
            "--include-dir" => tools.headers(),
            "--lib-dir" => tools.libraries(),
            "--libtsan-dir" => tools.libtsan(),
            _ => bail!("`racewatch config` has no flag `{flag}`; `--help` lists them"),
        };
        ensure!(asked.len() == 1, "`{flag}` prints a path, and stands alone");
        return Ok([path.into_os_string().into_vec(), b"\n".into()].concat());
    }
    let words: Vec<_> = list.iter().map(|word| escape(word.as_bytes())).collect();
    Ok([words.join(&b' '), b"\n".into()].concat())
}

fn parse_driver(name: &str) -> Result<Driver> {
    Ok(match name {
        "gcc" => Driver::C(Family::Gcc),
        "clang" => Driver::C(Family::Clang),
        "rustc" => Driver::Rustc,
        _ => bail!("`--compiler` takes gcc, clang or rustc, not `{name}`"),
    })
}

fn cflags(driver: Driver, is_named: bool, tools: &Tools) -> Vec<OsString> {
    match driver {
        Driver::C(Family::Clang) => {
            let mut options: Vec<_> = speculation::for_any_pass().collect();
            // A family's name does not tell which of its versions will get the flags.
            if !is_named && takes(speculation::NO_PROMOTION) {
                options.push(speculation::NO_PROMOTION);
            }
            // As one word, since CMake and pkg-config drop a repeated `-mllvm`.
            let options = joined("-Wp,-mllvm,", options.join(",-mllvm,"));
            [flags::instrument(Family::Clang, tools), vec![options]].concat()
        }
        Driver::C(family) => flags::instrument(family, tools),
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
    match driver {
        Driver::C(family) => {
            let sanitize = vec!["-fsanitize=thread".into()];
            [
                sanitize,
                flags::without_stock_runtime(family, tools),
                runtime,
            ]
            .concat()
        }
        Driver::Rustc => {
            // rustc puts these after its own libraries, and turns off the driver's.
            runtime.extend(["-lgcc_s", "-lc"].map(Into::into));
            let for_linker = |word| joined("-Clink-arg=", word);
            runtime.into_iter().map(for_linker).collect()
        }
    }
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

//! The flags that make rustc and rustdoc hand us their bitcode.

use super::target::{Compiler, SEPARATOR, Target};
use crate::TARGET;
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};
use std::process::Command;
use toml::Value;

/// Among a build script's rustflags, this shows that it builds for the checked program.
pub const CFG: &str = "--cfg=racewatch";

/// Our flags. They follow the profile's and the user's, and the last of a kind wins.
pub fn ours(linker: &Path, full_debuginfo: bool) -> Result<Vec<String>> {
    let linker = linker.to_str().with_context(|| {
        let linker = linker.display();
        format!("cargo cannot pass on the path {linker}; set RACEWATCH_CACHE_DIR to one in UTF-8")
    })?;
    let flags = [
        CFG,
        "--check-cfg=cfg(racewatch)",
        "-Clinker-plugin-lto",
        &format!("-Clinker={linker}"),
        "-Clinker-flavor=gcc",
        // Optimising before the pass would hoist loads out of their branches, and invent races.
        "-Cno-prepopulate-passes",
        // A `#![no_builtins]` library is compiled to machine code all the same.
        "-Cembed-bitcode=yes",
        // With bare line tables, inlined functions would lose their module paths.
        &format!("-Cdebuginfo={}", if full_debuginfo { 2 } else { 1 }),
        "-Csplit-debuginfo=off",
        "-Cstrip=none",
    ];
    // It changes nothing, but makes cargo link again.
    let mode = (!racewatch_instrument::takes_shortcuts()).then_some("--cfg=racewatch_no_shortcuts");
    Ok(flags.into_iter().chain(mode).map(str::to_owned).collect())
}

/// Has `cargo` give `compiler` the user's flags and then `ours`.
pub fn pass(cargo: &mut Command, target: &Target, compiler: Compiler, ours: &[String]) {
    let mut flags = target.flags(compiler);
    flags.extend_from_slice(ours);
    if target.has_table_flags(compiler) {
        // A `--config` would be joined with the tables' flags, and might not come last.
        cargo.env(compiler.encoded_variable(), flags.join(SEPARATOR));
    } else {
        // Unlike a variable, this does not reach a cargo that a test or the program starts.
        let (key, flags) = (compiler.key(), Value::from(flags));
        cargo.arg(format!("--config=target.{TARGET}.{key}={flags}"));
        cargo.env_remove(compiler.encoded_variable());
        cargo.env_remove(compiler.variable());
    }
}

/// The values of the option `name` under `-C` or `-Z`, in any spelling. No value gives "".
fn values<'a>(flags: &'a [String], group: &str, name: &str) -> Vec<&'a str> {
    let long = |flag: &'a str| flag.strip_prefix("--codegen").filter(|_| group == "-C");
    let mut flags = flags.iter().map(String::as_str);
    let mut values = Vec::new();
    while let Some(flag) = flags.next() {
        let option = match flag.strip_prefix(group).or_else(|| long(flag)) {
            Some("") => flags.next().unwrap_or_default(),
            Some(attached) => attached.trim_start_matches('='),
            None => continue,
        };
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        if key.replace('_', "-") == name {
            values.push(value);
        }
    }
    values
}

/// The linker that the user's flags choose.
pub fn linker(flags: &[String]) -> Option<PathBuf> {
    values(flags, "-C", "linker").pop().map(PathBuf::from)
}

/// The level of debug information that the user's flags choose.
pub fn debuginfo(flags: &[String]) -> Option<&str> {
    let short = flags.iter().any(|flag| flag == "-g").then_some("2");
    values(flags, "-C", "debuginfo").pop().or(short)
}

/// The level of optimisation that the user's flags choose.
pub fn opt_level(flags: &[String]) -> Option<&str> {
    let short = flags.iter().any(|flag| flag == "-O").then_some("3");
    values(flags, "-C", "opt-level").pop().or(short)
}

/// Refuses the flags under which races would be missed, or nothing would link.
pub fn check(flags: &[String], compiler: Compiler) -> Result<()> {
    let dynamic = values(flags, "-C", "prefer-dynamic").pop();
    let features = values(flags, "-C", "target-feature");
    let mut features = features.iter().flat_map(|list| list.split(','));
    let (flag, reason) = if dynamic.is_some_and(|v| !["n", "no", "off", "false"].contains(&v)) {
        (
            "-Cprefer-dynamic",
            "the shared standard library is not instrumented",
        )
    } else if features.rfind(|feature| feature.ends_with("crt-static")) == Some("+crt-static") {
        (
            "-Ctarget-feature=+crt-static",
            "racewatch must stand between the program and a shared libc",
        )
    } else if !values(flags, "-Z", "sanitizer").is_empty() {
        (
            "-Zsanitizer",
            "its runtime and racewatch's cannot share a process",
        )
    } else {
        return Ok(());
    };
    let (variable, key) = (compiler.variable(), compiler.key());
    bail!(
        "cannot check a build with `{flag}`: {reason}; remove the flag from {variable} or from \
         `{key}` in cargo's configuration, or override both with {variable}=\"\""
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn every_spelling_of_a_bad_flag_is_refused() {
        for line in [
            "-Cprefer-dynamic",
            "-C prefer_dynamic=yes",
            "--codegen prefer-dynamic",
            "--codegen=target-feature=+avx2,+crt-static",
            "-Z sanitizer=address",
        ] {
            assert!(check(&split(line), Compiler::Rustc).is_err(), "{line}");
        }
    }

    #[test]
    fn a_bad_flag_that_is_turned_off_again_passes() {
        for line in [
            "-Cprefer-dynamic -Cprefer-dynamic=no",
            "-Ctarget-feature=+crt-static -Ctarget-feature=-crt-static",
            "--cfg prefer-dynamic",
        ] {
            assert!(check(&split(line), Compiler::Rustc).is_ok(), "{line}");
        }
    }

    #[test]
    fn the_last_linker_wins() {
        let flags = split("-Clinker=gcc -C linker=clang -Clinker-flavor=gcc");
        assert_eq!(linker(&flags), Some("clang".into()));
    }
}

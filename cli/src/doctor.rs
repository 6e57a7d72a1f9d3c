//! `racewatch doctor`: tries each toolchain on a race and its clean twin, and says what to mend.

use crate::c::{Compiler, Language};
use crate::toolchain::is_installed;
use crate::tools::{self, Tools};
use anyhow::{Context, Result, ensure};
use racewatch_abi::options::{FINDINGS_VARIABLE, Loaded, TSAN_VARIABLE, VARIABLE};
use racewatch_abi::{EXIT_FAILURE, EXIT_FINDING};
use racewatch_report::{Baseline, Suppressions};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{env, fs};

/// It races if it has an argument. It is C++ too.
const C_PROGRAM: &str = "\
#include <pthread.h>
int shared;
static void *other(void *none) { shared = 1; return none; }
int main(int count, char **words) {
    pthread_t thread;
    pthread_create(&thread, 0, other, words);
    if (count > 1) shared = 2;
    return pthread_join(thread, 0) + shared * 0;
}
";
const RUST_PROGRAM: &str = "\
static mut SHARED: u8 = 0;
fn write() { unsafe { (&raw mut SHARED).write_volatile(1) } }
fn main() {
    let is_racy = std::env::args().len() > 1;
    let thread = std::thread::spawn(write);
    if is_racy { write() }
    thread.join().unwrap();
    write();
}
";
const MANIFEST: &str = "[package]\nname = 'probe'\nedition = '2021'\n[workspace]\n";

enum State {
    Works(String),
    /// Something that not every user needs, and how to get it.
    Absent(&'static str),
}

pub fn main() -> Result<i32> {
    let scratch = tempfile::tempdir();
    let scratch = scratch.context("cannot make a temporary directory; set TMPDIR")?;
    let checks: [(&str, &dyn Fn() -> Result<State>); 6] = [
        ("options", &options),
        ("cache", &cache),
        ("C", &|| compiler(Language::C, scratch.path())),
        ("C++", &|| compiler(Language::Cxx, scratch.path())),
        ("Rust", &|| rust(scratch.path())),
        ("nextest", &nextest),
    ];
    let mut status = 0;
    for (name, check) in checks {
        let (verdict, text) = match check() {
            Ok(State::Works(text)) => ("ok", text),
            Ok(State::Absent(advice)) => ("absent", advice.to_owned()),
            Err(error) => {
                status = EXIT_FAILURE;
                ("FAILED", format!("{error:#}"))
            }
        };
        let text = text.trim().replace('\n', &format!("\n{:17}", ""));
        crate::print(format!("{verdict:<7} {name:<8} {text}\n").as_bytes());
    }
    Ok(status)
}

fn options() -> Result<State> {
    let loaded = Loaded::from_environment()?;
    ensure!(
        loaded.options.report_bugs,
        "`report_bugs=0` hides every finding; remove it"
    );
    if !loaded.options.suppressions.is_empty() {
        Suppressions::default().add_file(&loaded.options.suppressions)?;
    }
    if !loaded.options.baseline.is_empty() {
        Baseline::read(&loaded.options.baseline)?;
    }
    let valid = format!("{VARIABLE} and {TSAN_VARIABLE} hold no error");
    let lines: Vec<_> = [&*valid].into_iter().chain(loaded.warnings()).collect();
    Ok(State::Works(lines.join("\n")))
}

fn cache() -> Result<State> {
    tools::cache_limit()?;
    let modules = Tools::for_c()?.module_cache();
    let cache = modules.parent().unwrap_or(&modules);
    Ok(State::Works(cache.display().to_string()))
}

fn compiler(language: Language, scratch: &Path) -> Result<State> {
    let is_chosen = env::var_os(language.variable()).is_some();
    if language == Language::Cxx && !is_chosen && !is_installed(language.command().as_ref()) {
        return Ok(State::Absent("for C++, install g++, or set RACEWATCH_CXX"));
    }
    let (source, program) = (scratch.join("probe.c"), scratch.join("probe"));
    fs::write(&source, C_PROGRAM)?;
    let mut build = racewatch()?;
    let kind = if language == Language::C { "c" } else { "c++" };
    build.args([language.command(), "-pthread", "-x", kind]);
    succeed(build.arg(&source).arg("-o").arg(&program))?;
    try_twins(&program, "probe.c:3")?;
    let version = version(&mut Compiler::chosen(language).command())?;
    Ok(State::Works(version))
}

/// Cargo starts here, so that the project's toolchain and configuration are the ones tried.
fn rust(scratch: &Path) -> Result<State> {
    if env::var_os("CARGO").is_none() && !is_installed("cargo".as_ref()) {
        return Ok(State::Absent("for Rust, install it from https://rustup.rs"));
    }
    let (manifest, target) = (scratch.join("Cargo.toml"), scratch.join("target"));
    fs::create_dir(scratch.join("src"))?;
    fs::write(scratch.join("src/main.rs"), RUST_PROGRAM)?;
    fs::write(&manifest, MANIFEST)?;
    let mut build = racewatch()?;
    build
        .args(["build", "--quiet", "--manifest-path"])
        .arg(&manifest);
    succeed(build.arg("--target-dir").arg(&target))?;
    let programs = target.join("racewatch").join(crate::TARGET);
    try_twins(&programs.join("debug/probe"), "main.rs:2")?;
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    Ok(State::Works(version(&mut Command::new(rustc))?))
}

fn nextest() -> Result<State> {
    Ok(match version(Command::new("cargo").arg("nextest")) {
        Ok(version) => State::Works(version),
        Err(_) => State::Absent("for `nextest`, run `cargo install --locked cargo-nextest`"),
    })
}

fn racewatch() -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg0("racewatch");
    Ok(command)
}

/// Runs `command` without the user's options, which are checked by themselves.
fn run(command: &mut Command) -> Result<Output> {
    for name in [VARIABLE, TSAN_VARIABLE, FINDINGS_VARIABLE] {
        command.env_remove(name);
    }
    let output = command.stdin(Stdio::null()).output();
    output.with_context(|| format!("cannot run {}", Path::new(command.get_program()).display()))
}

fn succeed(command: &mut Command) -> Result<String> {
    let output = run(command)?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let errors = errors.trim_start_matches("error: ");
    ensure!(output.status.success(), "{errors}({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn version(command: &mut Command) -> Result<String> {
    let text = succeed(command.arg("--version"))?;
    Ok(text.lines().next().unwrap_or_default().to_owned())
}

fn try_twins(program: &Path, line: &str) -> Result<()> {
    succeed(&mut Command::new(program)).context("a correct program failed")?;
    let racy = run(Command::new(program).arg("racy"))?;
    let report = String::from_utf8_lossy(&racy.stderr);
    ensure!(
        racy.status.code() == Some(EXIT_FINDING),
        "a race was missed ({}); remove any flag that turns instrumentation off\n{report}",
        racy.status
    );
    ensure!(
        report.contains(line),
        "reports have no source lines; remove any flag that strips or splits off debug data"
    );
    Ok(())
}

//! Puts our own pass between clang's optimiser and its code generator.
//!
//! We ask the driver what it would run, and run that ourselves with each compilation cut in two.
//! So clang alone decides what every flag means, and what every file is called.

pub mod libraries;
mod plan;

use crate::console::Console;
use crate::processes::exit_code;
use crate::tools::Tools;
use anyhow::{Context, Result, bail};
use plan::{Plan, Task};
use racewatch_abi::options::Color;
use racewatch_instrument::{ClangPass, Compilation, NoPass, response};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub const VARIABLE: &str = "RACEWATCH_C_PASS";

/// Whose pass instruments C and C++.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Ours where it can be loaded, and otherwise the compiler's.
    Auto,
    Racewatch,
    Compiler,
}

impl Choice {
    pub fn of_user() -> Result<Self> {
        let value = env::var_os(VARIABLE).unwrap_or_default();
        Ok(match value.to_string_lossy().trim() {
            "" | "auto" => Self::Auto,
            "racewatch" => Self::Racewatch,
            "compiler" => Self::Compiler,
            other => bail!("{VARIABLE} takes auto, racewatch or compiler, not `{other}`"),
        })
    }

    /// Refuses gcc, if the user insists on our pass.
    pub fn allow_gcc(self) -> Result<()> {
        if self == Self::Racewatch {
            bail!("{VARIABLE}=racewatch needs clang; set RACEWATCH_CC and RACEWATCH_CXX to it");
        }
        Ok(())
    }
}

/// Does the work of `driver`, which has our flags, for `words`, and gives its exit status. Gives
/// nothing, and has done nothing, if the work is left to the driver.
pub fn compile(
    driver: &Command,
    words: &[OsString],
    choice: Choice,
    tools: &Tools,
) -> Result<Option<i32>> {
    let has = |starts: &[&str]| {
        let mut texts = words.iter().filter_map(|word| word.to_str());
        texts.any(|word| starts.iter().any(|start| word.starts_with(start)))
    };
    if choice == Choice::Compiler || has(&["-###", "-fdriver-only"]) {
        return Ok(None);
    }
    let directory = tempfile::tempdir()?;
    let Some(listing) = ask(driver, "-###", words, directory.path())? else {
        return Ok(None);
    };
    let mut plan = Plan::read(&listing);
    if !has(&["-emit-llvm"]) {
        plan.tasks.iter_mut().for_each(Task::leave_out_lto);
    }
    let Some(first) = plan.tasks.iter().find(|task| task.compilation().is_some()) else {
        return Ok(None);
    };
    let pass = match ClangPass::load(first.program(), &tools.module_cache()) {
        Ok(pass) => pass,
        Err(reason) if choice == Choice::Auto => {
            tell_of_fallback(&reason, tools)?;
            return Ok(None);
        }
        Err(reason) => bail!("{VARIABLE}=racewatch cannot be had: {reason}"),
    };
    // The driver itself writes the entry of a compilation database, but not in a dry run.
    if has(&["-MJ", "-gen-cdb-fragment-path"])
        && ask(driver, "-fdriver-only", words, directory.path())?.is_none()
    {
        return Ok(None);
    }
    let runner = Runner {
        pass,
        directory: directory.path().to_owned(),
        verbose: words.iter().any(|word| word == "-v" || word == "--verbose"),
    };
    runner.run(&plan).map(Some)
}

/// A clang that never had a libLLVM is told of once for each cache, and not for each file.
fn tell_of_fallback(reason: &NoPass, tools: &Tools) -> Result<()> {
    let text = format!(
        "racewatch: {reason}; clang adds the checks itself, and leaves out atomic `fetch_max` and \
         `fetch_min`, 32-byte vectors and `long double`"
    );
    if matches!(reason, NoPass::Unfit(_)) || tools.is_first_time(&text)? {
        Console::new(Color::Auto, false).warning(&text);
    }
    Ok(())
}

/// Runs the driver alone, in `mode`, with its temporary files in `directory`, and gives what it
/// says. If it fails, it will say why when it is run in earnest.
fn ask(
    driver: &Command,
    mode: &str,
    words: &[OsString],
    directory: &Path,
) -> Result<Option<Vec<u8>>> {
    let mut command = Command::new(driver.get_program());
    command.args(driver.get_args()).arg(mode);
    // The driver would decide this by looking at our pipe. The user's own flag comes later.
    if Console::new(Color::Auto, false).is_colored() {
        command.arg("-fcolor-diagnostics");
    }
    command.args(response::fit(words.to_vec(), directory)?);
    command.env(super::INSIDE, "1").env("TMPDIR", directory);
    let output = command.stdin(Stdio::null()).output().ok();
    let output = output.filter(|output| output.status.success());
    Ok(output.map(|output| output.stderr))
}

struct Runner {
    pass: ClangPass,
    directory: PathBuf,
    verbose: bool,
}

impl Runner {
    fn run(&self, plan: &Plan) -> Result<i32> {
        for remark in &plan.remarks {
            let text = String::from_utf8_lossy(remark);
            let is_diagnostic = text.contains("warning: ") || text.contains("note: ");
            if is_diagnostic || self.verbose {
                io::stderr().write_all(remark)?;
            }
        }
        // As the driver does, go on after a failure with all that does not need its output.
        let (mut status, mut missing) = (0, Vec::new());
        for task in &plan.tasks {
            if task.0.iter().any(|word| missing.contains(&&**word)) {
                missing.extend(task.output());
                continue;
            }
            if self.verbose {
                writeln!(io::stderr(), "{}", task.line())?;
            }
            let code = match task.compilation() {
                Some(compilation) => self.compile(task, &compilation),
                None => self.execute(task),
            };
            if !matches!(code, Ok(0)) {
                missing.extend(task.output());
                remove_stale(task);
                status = status.max(code?);
            }
        }
        Ok(status)
    }

    fn compile(&self, task: &Task, compilation: &Compilation) -> Result<i32> {
        let bitcode = self.directory.join("unit.bc");
        let code = self.execute(&task.front_half(&bitcode, &self.pass))?;
        if code != 0 {
            return Ok(code);
        }
        let instrumented = self.pass.instrument(&fs::read(&bitcode)?, compilation);
        let instrumented = instrumented.with_context(|| {
            let source = Path::new(&task.0[task.0.len() - 1]).display();
            format!("cannot instrument {source} ({VARIABLE}=compiler leaves it to clang)")
        })?;
        fs::write(&bitcode, instrumented)?;
        self.execute(&task.back_half(&bitcode))
    }

    fn execute(&self, task: &Task) -> Result<i32> {
        let mut command = Command::new(task.program());
        command.args(response::fit(task.0[1..].to_vec(), &self.directory)?);
        let status = command.env(super::INSIDE, "1").status();
        let status = status.with_context(|| format!("cannot run {}", task.program().display()))?;
        Ok(exit_code(status))
    }
}

/// An output of an earlier build must not pass for that of a task which failed.
fn remove_stale(task: &Task) {
    let output = task.output().filter(|&output| output != "-");
    let is_file = |path: &&OsStr| fs::symlink_metadata(path).is_ok_and(|file| file.is_file());
    if let Some(output) = output.filter(is_file) {
        let _ = fs::remove_file(output);
    }
}

//! The runtimes of clang's other sanitizers. `-fno-sanitize-link-runtime` keeps them all out of a
//! link, with ThreadSanitizer's.

use super::plan::Plan;
use crate::c::arguments::{Job, Step};
use crate::c::compiler::Compiler;
use crate::c::flags::joined;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The flags that link the runtimes which `job` needs beside ours.
pub fn of_other_sanitizers(compiler: &Compiler, job: &Job) -> Result<Vec<OsString>> {
    let mut flags: Vec<OsString> = Vec::new();
    if job.checks_undefined() && matches!(job.step, Step::Executable | Step::Library) {
        // The archive would bring a second `sigaction`, and the `__sanitizer_*` functions again.
        let library = find(compiler, "undefined", "ubsan_standalone", "so")?;
        let directory = library.parent().unwrap_or(&library);
        let rpath = ["-Xlinker".into(), joined("-rpath=", directory)];
        flags.push("-Wl,--push-state,--no-as-needed".into());
        flags.extend([library.into(), "-Wl,--pop-state".into()]);
        flags.extend(rpath);
    }
    if job.fuzzes() && job.step == Step::Executable {
        flags.push("-Wl,--push-state,--whole-archive".into());
        flags.push(find(compiler, "fuzzer", "fuzzer", "a")?.into());
        flags.push("-Wl,--no-whole-archive,--no-as-needed,-lstdc++,-lm,--pop-state".into());
    }
    Ok(flags)
}

/// Asks the driver what it would link for `sanitizer` alone, since each layout has other names.
fn find(compiler: &Compiler, sanitizer: &str, name: &str, extension: &str) -> Result<PathBuf> {
    let mut command = compiler.command();
    command.arg(joined("-fsanitize=", sanitizer));
    command.args(["-###", "-shared-libsan", "-x", "c", "/dev/null"]);
    let output = command.output();
    let plan = Plan::read(&output.map_err(|error| compiler.cannot_run(error))?.stderr);
    let names = ["", "-x86_64"].map(|arch| format!("libclang_rt.{name}{arch}.{extension}"));
    let words = plan.tasks.iter().flat_map(|task| &task.0).map(Path::new);
    let mut libraries = words.filter(|path| names.iter().any(|name| path.ends_with(name)));
    let library = libraries.find(|path| path.is_file()).with_context(|| {
        format!(
            "`-fsanitize={sanitizer}` needs {}, which `{compiler}` lacks; install its compiler-rt",
            names[0]
        )
    })?;
    Ok(library.to_owned())
}

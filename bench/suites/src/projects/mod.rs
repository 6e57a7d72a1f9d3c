//! C and C++ projects, each built by its own build system with only the compiler's name changed.

mod build;
#[path = "../../../src/build/debian.rs"]
mod debian;
mod explained;
pub mod list;

use crate::search::Target;
use crate::tools::write_row;
use anyhow::{Result, ensure};
use build::{Build, Checker, Compiler};
use list::Project;

#[derive(clap::Args)]
pub struct Options {
    /// The compilers for the C and C++ projects.
    #[arg(long, value_delimiter = ',', default_value = "gcc,clang")]
    compiler: Vec<Compiler>,
    /// Make only the projects' native and ThreadSanitizer builds, which need no racewatch.
    #[arg(long)]
    baselines: bool,
}

/// Builds the project with gcc, for a search with these `arguments`.
pub fn target(project: &Project, arguments: &'static str) -> Result<Target> {
    let build = Build::new(project, Compiler::Gcc, Checker::Racewatch)?;
    build.seconds()?;
    Ok(Target {
        version: project.version.to_owned(),
        verb: "run",
        arguments,
        variables: &[],
        directory: build.tree,
    })
}

/// Writes the project's row for each compiler, and returns what is wrong.
pub fn compare(project: &Project, options: &Options) -> Result<Vec<String>> {
    let native = Build::new(project, Compiler::Gcc, Checker::Native)?.test()?;
    ensure!(native.results.passed() > 0, "no test passes natively");
    let mut faults = Vec::new();
    for &compiler in &options.compiler {
        let tsan_seconds = Build::new(project, compiler, Checker::Tsan)?.seconds()?;
        if options.baselines {
            continue;
        }
        let build = Build::new(project, compiler, Checker::Racewatch)?;
        let (seconds, checked) = (build.seconds()?, build.test()?);
        let mut differences = native.results.differences(&checked.results);
        differences.extend(native.statuses.differences(&checked.statuses));
        let unexplained = checked.findings.unexplained(project.explained);
        let [compiler, _] = compiler.programs();
        let cells = format!(
            "{} | {} | {} | {} | {} | {tsan_seconds:.0} | {seconds:.0} | {:.2} |",
            native.results.passed(),
            checked.results.passed(),
            differences.len(),
            checked.findings.len(),
            unexplained.len(),
            seconds / tsan_seconds,
        );
        write_row(
            "suites",
            &format!("| `{}` | {compiler} |", project.name),
            &cells,
        )?;
        differences.retain(|test| checked.results.has(test) || !project.disabled.contains(test));
        let differences = differences.iter().map(|test| format!("{test} differs"));
        faults.extend(
            differences
                .chain(unexplained)
                .map(|fault| format!("{compiler}: {fault}")),
        );
    }
    Ok(faults)
}

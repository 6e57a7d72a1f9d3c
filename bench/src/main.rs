//! Times the workloads as native, under TSan and under racewatch. docs/performance.md describes it.

mod build;
mod measure;
mod outcome;
mod output;
mod sets;
mod suite;

use anyhow::{Result, ensure};
use build::{Builder, Variant};
use clap::Parser;
use output::Part;
use sets::Effort;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use suite::Case;

/// Times workloads as native, under TSan and under racewatch, and prints Markdown tables.
#[derive(Parser)]
struct Arguments {
    /// Sets and workloads to run, such as `threaded`, `mutex` or `mutex/8` [default: all]
    filters: Vec<String>,
    /// How often each program is measured
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// Multiplies each program's input
    #[arg(long, default_value = "1")]
    scale: NonZeroUsize,
    /// Replace the results of the sets that are run in docs/performance.md and its chart
    #[arg(long)]
    write: bool,
    /// Build the programs, and do not run them
    #[arg(long, conflicts_with = "write")]
    no_run: bool,
    /// Build only this variant
    #[arg(long, requires = "no_run")]
    variant: Option<Variant>,
    /// Print the sets and their workloads
    #[arg(long)]
    list: bool,
    /// Measure this racewatch, in place of a release build of the checkout
    #[arg(long, value_name = "PATH")]
    racewatch: Option<PathBuf>,
    /// The clang to use
    #[arg(long, value_name = "PROGRAM", default_value = "clang-22")]
    clang: String,
}

fn main() -> Result<()> {
    if let Some(result) = build::tsan::link_if_asked() {
        return result;
    }
    let arguments = Arguments::parse();
    let chosen = suite::select(&arguments.filters)?;
    if arguments.list {
        for (set, cases) in chosen {
            let mut names: Vec<_> = cases.iter().map(Case::to_string).collect();
            names.dedup();
            println!("{}: {}", set.name(), names.join(", "));
        }
        return Ok(());
    }

    ensure!(
        !arguments.write || chosen.iter().all(|(set, cases)| *cases == set.cases()),
        "`--write` replaces whole sets: name sets, and no workloads"
    );
    let builder = Builder::new(arguments.racewatch, arguments.clang)?;
    // A missing compiler shows here, before any long build.
    let compilers = chosen.iter().map(|(_, cases)| compilers(&builder, cases));
    let compilers = compilers.collect::<Result<Vec<_>>>()?;
    for (set, cases) in &chosen {
        sets::build(&builder, *set, cases, arguments.variant)?;
    }
    if arguments.no_run {
        return Ok(());
    }

    let effort = Effort {
        rounds: arguments.rounds.get(),
        scale: arguments.scale.get(),
    };
    let rounds = match effort.rounds {
        1 => "1 round".to_owned(),
        rounds => format!("{rounds} rounds"),
    };
    let mut parts = Vec::new();
    for ((set, cases), compilers) in chosen.iter().zip(compilers) {
        eprintln!("measuring {}", set.name());
        let conditions = format!(
            "{rounds} at scale {}, on {}, with a load average of {} at the start.\n{compilers}.",
            effort.scale,
            measure::hardware(),
            measure::load(),
        );
        let part = Part::new(&sets::measure(&builder, *set, cases, effort)?, &conditions);
        print!("{}", part.section());
        if arguments.write {
            output::write(&part)?;
        }
        parts.push(part);
    }
    print!("### Targets\n\n{}", output::targets(&parts));
    Ok(())
}

/// The versions of those that `cases` need.
fn compilers(builder: &Builder, cases: &[Case]) -> Result<String> {
    let versions = cases.iter().map(|case| builder.version(case.toolchain));
    let versions = versions.collect::<Result<BTreeSet<_>>>()?;
    Ok(Vec::from_iter(versions).join("; "))
}

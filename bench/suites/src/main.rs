//! Runs the tests of published crates and of C and C++ projects natively and under the
//! `racewatch` on `PATH`, and writes their rows of the tables in docs/suites.md, or searches
//! their schedules for docs/searched-suites.md.

mod crates;
mod findings;
mod programs;
mod projects;
mod results;
mod search;
mod tools;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use crates::list::SUITES;
use projects::list::PROJECTS;
use tools::ROOT;

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// The suites to run. The default is all.
    names: Vec<String>,
    #[command(flatten)]
    projects: projects::Options,
    #[command(flatten)]
    search: search::Options,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let wanted = &arguments.names;
    let known: Vec<_> = match arguments.search.budget {
        Some(_) => search::names().collect(),
        None => (SUITES.iter().map(|suite| suite.name))
            .chain(programs::NAMES)
            .chain(PROJECTS.iter().map(|project| project.name))
            .collect(),
    };
    if let Some(name) = wanted.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no suite `{name}`, only {}", known.join(", "));
    }
    let mut faulty = Vec::new();
    for name in known {
        if !wanted.is_empty() && !wanted.iter().any(|it| it == name) {
            continue;
        }
        let faults = if let Some(budget) = &arguments.search.budget {
            search::run(name, budget)
        } else if let Some(suite) = SUITES.iter().find(|it| it.name == name) {
            crates::compare(suite)
        } else if let Some(project) = PROJECTS.iter().find(|it| it.name == name) {
            projects::compare(project, &arguments.projects)
        } else {
            programs::check(name)
        };
        let faults = faults.unwrap_or_else(|error| vec![format!("{error:#}")]);
        for fault in &faults {
            println!("{name}: {fault}");
        }
        faulty.extend(faults.first().map(|_| name));
    }
    ensure!(faulty.is_empty(), "see {ROOT}/target/logs for {faulty:?}");
    Ok(())
}

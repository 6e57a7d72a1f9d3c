//! The README's table: a row for each main set, taken from that set's results.

use super::Part;
use crate::sets::ratios_in;
use crate::suite::Set;
use anyhow::{Context, Result};
use std::collections::BTreeSet;

const HEADER: &str = "| programs | time | worst time | peak memory |\n|---|--:|--:|--:|\n";

/// The sets, in words that need no manual.
const ROWS: [(Set, &str); 6] = [
    (Set::Single, "Rust, single-threaded"),
    (
        Set::Threaded,
        "Rust that mostly synchronises or shares data",
    ),
    (Set::CPass, "SQLite and zstd, with clang"),
    (Set::CAbiGcc, "SQLite and zstd, with gcc"),
    (Set::Cpp, "LevelDB, Taskflow and mimalloc (CPU time)"),
    (Set::Cliffs, "patterns that are hard on a detector"),
];

pub fn table(parts: &[Part]) -> Result<String> {
    let (mut text, mut machines) = (HEADER.to_owned(), BTreeSet::new());
    for (set, programs) in ROWS {
        let Some(Part { body, .. }) = parts.iter().find(|part| part.set == set) else {
            continue;
        };
        let damaged = || format!("the results of `{}` are damaged", set.name());
        text += &format!("| {programs} | {} |\n", cells(body).with_context(damaged)?);
        machines.insert(machine(body).with_context(damaged)?);
    }
    let machines = Vec::from_iter(machines).join(" and on ");
    Ok(format!("\n{text}\nMeasured on {machines}.\n\n"))
}

fn cells(body: &str) -> Option<String> {
    let (_, means) = body.split_once("| geometric mean |")?;
    let mut bold = means.lines().next()?.split("**").skip(1).step_by(2);
    let (time, memory) = (bold.next()?, bold.next()?);
    let times = ratios_in(body).map(|(_, [time, _])| time);
    let worst = times.max_by(f64::total_cmp)?;
    Some(format!("{time} | {worst:.2} | {memory}"))
}

fn machine(body: &str) -> Option<&str> {
    let (_, rest) = body.split_once(", on ")?;
    Some(rest.split_once(", with a load")?.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sets::Section;

    const RESULTS: &str = "\
| workload | **racewatch / TSan** | **racewatch / TSan** |
| a | **0.25** | **3.00** |
| b/8 | **1.00** | **0.75** |
| geometric mean | **0.50** | **1.50** |
";

    fn part(set: Set, table: &str) -> Part {
        let section = Section {
            set,
            table: table.to_owned(),
            verdicts: Vec::new(),
        };
        Part::new(&section, "1 round, on 4 cores, with a load average of 0.")
    }

    #[test]
    fn a_main_set_gets_its_means_and_its_worst_time() {
        let parts = [Set::Single, Set::Interfaces].map(|set| part(set, RESULTS));
        let row = "| Rust, single-threaded | 0.50 | 1.00 | 1.50 |\n";
        let expected = format!("\n{HEADER}{row}\nMeasured on 4 cores.\n\n");
        assert_eq!(table(&parts).unwrap(), expected);
    }

    #[test]
    fn results_without_means_are_refused() {
        let (rows, _) = RESULTS.split_once("| geometric").unwrap();
        assert!(table(&[part(Set::Single, rows)]).is_err());
    }
}

//! The results as Markdown, and their place in docs/performance.md.

mod chart;
mod results;

pub use results::{Part, targets};

use crate::build::BENCH;
use anyhow::{Context, Result};
use std::fs;
use std::path::Path;

const START: &str = "<!-- The benchmark writes from here -->\n";
const END: &str = "<!-- to here. -->\n";
const CHART: &str = "performance.svg";

/// Replaces the results of one set in the page, and draws its chart again.
pub fn write(part: &Part) -> Result<()> {
    let docs = Path::new(BENCH).join("../docs");
    let path = docs.join("performance.md");
    let page = fs::read_to_string(&path)?;
    let pieces = split(&page).with_context(|| format!("{} has lost its markers", path.display()));
    let [before, old, after] = pieces?;
    let parts = results::merge(old, std::slice::from_ref(part));
    fs::write(path, [before, START, &render(&parts), END, after].concat())?;
    Ok(fs::write(docs.join(CHART), chart::draw(&parts))?)
}

fn render(parts: &[Part]) -> String {
    let sections: String = parts.iter().map(Part::section).collect();
    let targets = targets(parts);
    format!("\n![Time and memory as ratios to TSan]({CHART})\n\n{targets}\n{sections}")
}

/// What stands before, between and after the markers.
fn split(page: &str) -> Option<[&str; 3]> {
    let (before, rest) = page.split_once(START)?;
    let (results, after) = rest.split_once(END)?;
    Some([before, results, after])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_of_the_page_is_read_back() {
        let page = include_str!("../../../docs/performance.md");
        let [_, old, _] = split(page).unwrap();
        let new = render(&results::merge(old, &[]));
        let is_kept = |line: &&str| line.starts_with(['|', '#']);
        assert_eq!(
            new.lines().filter(is_kept).collect::<Vec<_>>(),
            old.lines().filter(is_kept).collect::<Vec<_>>()
        );
        assert_eq!(split("no markers"), None);
    }
}

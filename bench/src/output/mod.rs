//! The results as Markdown, and their places in docs/performance.md and the README.

mod chart;
mod headline;
mod results;

pub use results::{Part, targets};

use crate::build::BENCH;
use anyhow::{Context, Result};
use std::fs;
use std::path::Path;

const START: &str = "<!-- The benchmark writes from here -->\n";
const END: &str = "<!-- to here. -->\n";
const CHART: &str = "performance.svg";

/// Replaces the results of one set in the page, and makes its chart and the README's table again.
pub fn write(part: &Part) -> Result<()> {
    let root = Path::new(BENCH).join("..");
    let mut parts = Vec::new();
    rewrite(&root.join("docs/performance.md"), |old| {
        parts = results::merge(old, std::slice::from_ref(part));
        Ok(render(&parts))
    })?;
    fs::write(root.join("docs").join(CHART), chart::draw(&parts))?;
    rewrite(&root.join("README.md"), |_| headline::table(&parts))
}

/// Replaces what stands between the markers of a page.
fn rewrite(path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    let page = fs::read_to_string(path)?;
    let pieces = split(&page).with_context(|| format!("{} has lost its markers", path.display()));
    let [before, old, after] = pieces?;
    let new = change(old)?;
    Ok(fs::write(path, [before, START, &new, END, after].concat())?)
}

fn render(parts: &[Part]) -> String {
    let sections: String = parts.iter().map(Part::section).collect();
    format!("\n![Time and memory as ratios to TSan]({CHART})\n\n{sections}")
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

    const PAGE: &str = include_str!("../../../docs/performance.md");

    #[test]
    fn the_readme_has_the_figures_of_the_page() {
        let [_, results, _] = split(PAGE).unwrap();
        let [_, table, _] = split(include_str!("../../../README.md")).unwrap();
        let parts = results::merge(results, &[]);
        assert_eq!(table, headline::table(&parts).unwrap());
    }

    #[test]
    fn every_table_of_the_page_is_read_back() {
        let [_, old, _] = split(PAGE).unwrap();
        let new = render(&results::merge(old, &[]));
        let is_kept = |line: &&str| line.starts_with(['|', '#']);
        assert_eq!(
            new.lines().filter(is_kept).collect::<Vec<_>>(),
            old.lines().filter(is_kept).collect::<Vec<_>>()
        );
        assert_eq!(split("no markers"), None);
    }
}

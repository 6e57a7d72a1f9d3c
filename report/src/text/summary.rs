//! The summary at the end of a run.

use std::collections::{BTreeMap, BTreeSet};

use racewatch_abi::options::Format;

use super::page::{Page, Style};
use super::{Renderer, count, list};
use crate::finding::Key;

/// What the summary tells.
#[derive(Default)]
pub(crate) struct Summary {
    /// One for each distinct finding, in the order of their reports.
    pub headlines: Vec<String>,
    /// By program and name.
    pub tests: BTreeMap<(String, String), Raced>,
    /// The distinct races that each entry of the built-in list kept out.
    pub kept_out: BTreeMap<String, BTreeSet<Key>>,
    /// The distinct findings that each suppression kept out.
    pub suppressed: BTreeMap<String, BTreeSet<Key>>,
    /// The headline of each finding that the baseline kept out, by fingerprint and sites.
    pub known: BTreeMap<(String, Vec<String>), String>,
    /// The last process in which a suppression matched.
    pub suppressed_in: u32,
    /// Where processes have written reports that are not printed here.
    pub logs: BTreeSet<String>,
    pub notices: Vec<String>,
}

/// What is held against a test.
#[derive(Default)]
pub(crate) struct Raced {
    /// The numbers of its findings, from 1.
    pub findings: BTreeSet<usize>,
    /// Whether any of them is certainly its own.
    pub certain: bool,
}

impl Summary {
    fn suppressed_count(&self) -> usize {
        self.suppressed.values().map(BTreeSet::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.headlines.is_empty()
            && self.kept_out.is_empty()
            && self.suppressed.is_empty()
            && self.known.is_empty()
            && self.notices.is_empty()
    }
}

impl Renderer {
    pub fn summary(&self, summary: &Summary) -> String {
        let mut page = Page::new(self.color);
        let own = self.format == Format::Racewatch && self.print_summary;
        if own {
            findings(&mut page, &summary.headlines);
            tests(&mut page, &summary.tests);
            kept_out(&mut page, &summary.kept_out);
            suppressed(&mut page, "suppressions", summary.suppressed_count());
            suppressed(&mut page, "the baseline", summary.known.len());
        }
        if self.format == Format::Tsan && !summary.headlines.is_empty() {
            let count = summary.headlines.len();
            page.plain(&format!("ThreadSanitizer: reported {count} warnings"))
                .end();
        }
        if self.print_suppressions {
            matched(&mut page, summary);
        }
        if !summary.logs.is_empty() {
            let logs: Vec<_> = summary.logs.iter().collect();
            page.plain("racewatch: the reports are in ")
                .plain(&list(&logs))
                .end();
        }
        let notices = summary.notices.iter().filter(|_| own);
        page.finish() + &notices.map(|text| self.notice(text)).collect::<String>()
    }
}

fn suppressed(page: &mut Page, by: &str, total: usize) {
    if total > 0 {
        let title = format!(
            "racewatch: {by} kept out {}",
            count(total as u64, "finding")
        );
        page.put(Style::Strong, &title).end();
    }
}

/// In TSan's layout under either format: scripts look for stale suppressions with it.
fn matched(page: &mut Page, summary: &Summary) {
    let (total, pid) = (summary.suppressed_count(), summary.suppressed_in);
    if total > 0 {
        page.plain(&format!(
            "ThreadSanitizer: Matched {total} suppressions (pid={pid}):"
        ))
        .end();
    }
    for (rule, findings) in &summary.suppressed {
        page.plain(&format!("{} {rule}", findings.len())).end();
    }
}

fn findings(page: &mut Page, headlines: &[String]) {
    if headlines.is_empty() {
        page.put(Style::Strong, "racewatch: no findings").end();
        return;
    }
    let findings = count(headlines.len() as u64, "finding");
    page.put(Style::Error, &format!("racewatch: {findings}"))
        .end();
    let width = headlines.len().to_string().len();
    for (number, headline) in (1..).zip(headlines) {
        page.plain(&format!("  {number:>width$}. {headline}")).end();
    }
}

fn tests(page: &mut Page, tests: &BTreeMap<(String, String), Raced>) {
    if tests.is_empty() {
        return;
    }
    let title = format!("racewatch: {} raced", count(tests.len() as u64, "test"));
    page.put(Style::Error, &title).end();
    for ((program, name), raced) in tests {
        let numbers: Vec<_> = raced.findings.iter().map(usize::to_string).collect();
        let noun = if numbers.len() == 1 {
            "finding"
        } else {
            "findings"
        };
        // rustdoc gives every doctest's program this name.
        let program = if program == "rust_out" {
            "doctest"
        } else {
            program
        };
        page.plain("  ").put(Style::Strong, name);
        page.plain(&format!(" ({program}): {noun} {}", list(&numbers)));
        if !raced.certain {
            page.plain(", unless another test used the thread pool that this one started");
        }
        page.end();
    }
}

fn kept_out(page: &mut Page, entries: &BTreeMap<String, BTreeSet<Key>>) {
    if entries.is_empty() {
        return;
    }
    let total = entries.values().map(BTreeSet::len).sum::<usize>();
    let races = count(total as u64, "deliberate race");
    let title = format!("racewatch: the built-in list kept out {races}");
    page.put(Style::Strong, &title).end();
    for (entry, races) in entries {
        page.plain(&format!("  {entry}: {}", races.len())).end();
    }
    let advice = "  to see all, pass --no-builtin-suppressions or set \
                  RACEWATCH_OPTIONS=builtin_suppressions=0";
    page.put(Style::Faint, advice).end();
}

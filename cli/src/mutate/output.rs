//! The results, as a table, as JSON and as a page.

use super::targets::{Extent, Mutant, Target, Verdict};
use crate::explore::Plan;
use crate::export;
use maud::html;
use racewatch_report::escape;
use racewatch_report::ordering::Role;
use serde::Serialize;
use std::fs;

/// Users store these. Within a version, fields and values may be added, and none may change.
const VERSION: u32 = 1;
/// The exit statuses, which are cargo-mutants'.
const MISSED: i32 = 2;
const OUT_OF_TIME: i32 = 3;

const UNKNOWN: &str = "A survivor lacks a test, or its ordering is stronger than it need be. A search that \
                       has not covered all schedules cannot tell which.";
const COVERED: &str =
    "Where all schedules were covered, the ordering is stronger than these tests need.";

#[derive(Serialize)]
pub struct Results {
    version: u32,
    racewatch: &'static str,
    mutants: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    #[serde(skip)]
    place: String,
    file: String,
    line: u32,
    column: Option<u32>,
    /// The function that is called, or else the kind of operation.
    operation: String,
    from: &'static str,
    to: &'static str,
    /// Those that reach it.
    tests: Vec<String>,
    #[serde(flatten)]
    verdict: Verdict,
    /// It shows the failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
}

impl Row {
    fn new(target: &Target, mutant: &Mutant) -> Self {
        let (site, (_, line, column)) = (&target.site, target.site.place());
        let operation = site.call.as_deref().unwrap_or(site.role.name());
        Self {
            place: target.place(),
            file: target.file.clone(),
            line,
            column,
            operation: match site.role {
                Role::Failure => format!("{operation}, failing"),
                _ => operation.to_owned(),
            },
            from: site.spell(site.order),
            to: target.spell(mutant.order),
            tests: target.tests.iter().map(|test| test.name()).collect(),
            verdict: mutant.verdict.clone(),
            command: None,
        }
    }

    fn change(&self) -> String {
        format!("{}: {} as {}", self.operation, self.from, self.to)
    }

    fn word(&self) -> &'static str {
        match self.verdict {
            Verdict::Caught { .. } => WORDS[0],
            Verdict::Survived { .. } => WORDS[1],
            Verdict::NeverRun => WORDS[2],
            Verdict::NotTried => WORDS[3],
        }
    }

    fn reach(&self) -> String {
        let count = self.tests.len();
        format!("{count} test{}", if count == 1 { "" } else { "s" })
    }

    fn detail(&self) -> String {
        let search = match &self.verdict {
            Verdict::Caught { test, .. } => return format!("by {test}"),
            Verdict::NeverRun | Verdict::NotTried => return String::new(),
            Verdict::Survived { search } => search,
        };
        self.reach()
            + match search {
                Extent::None => ", none of them searched",
                Extent::CutShort => ", some cut short",
                Extent::Sampled => "",
                Extent::Covered => ", all schedules covered",
            }
    }
}

const WORDS: [&str; 4] = ["caught", "survived", "never run", "not tried"];

fn rows<'t>(targets: &'t [Target]) -> impl Iterator<Item = (&'t Target<'t>, &'t Mutant)> {
    targets
        .iter()
        .flat_map(|target| target.mutants.iter().map(move |mutant| (target, mutant)))
}

pub fn list(targets: &[Target]) -> String {
    let rows = rows(targets).map(|(target, mutant)| Row::new(target, mutant));
    columns(
        rows.map(|row| [row.place.clone(), row.change(), row.reach()])
            .collect(),
    )
}

fn columns<const N: usize>(rows: Vec<[String; N]>) -> String {
    let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(|cell| escape(&cell))));
    let width = |at: usize| {
        rows.iter()
            .map(|row| row[at].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", String::from_iter(cells).trim_end())
    };
    rows.iter().map(line).collect()
}

impl Results {
    pub fn new(targets: &[Target], plan: &Plan) -> Self {
        let row = |(target, mutant): (&Target, &Mutant)| {
            let change = target.change(mutant.order).to_string();
            let command = match &mutant.verdict {
                Verdict::Caught {
                    token: Some(token), ..
                } => plan.command_with(&["--reorder", &change, "--replay", token]),
                Verdict::Caught { .. } => plan.command_with(&["--reorder", &change]),
                _ => None,
            };
            Row {
                command,
                ..Row::new(target, mutant)
            }
        };
        Self {
            version: VERSION,
            racewatch: env!("CARGO_PKG_VERSION"),
            mutants: rows(targets).map(row).collect(),
        }
    }

    fn counts(&self) -> [usize; 4] {
        WORDS.map(|word| self.mutants.iter().filter(|row| row.word() == word).count())
    }

    pub fn status(&self) -> i32 {
        match self.counts() {
            [_, 0, 0, 0] => 0,
            [_, 0, 0, _] => OUT_OF_TIME,
            _ => MISSED,
        }
    }

    fn summary(&self) -> String {
        let counts = self.counts().into_iter().zip(WORDS).filter(|it| it.0 > 0);
        let counts = Vec::from_iter(counts.map(|(count, word)| format!("{count} {word}")));
        match self.mutants.len() {
            0 => "racewatch: this shard has no mutant".to_owned(),
            1 => format!("racewatch: 1 mutant, {}", self.mutants[0].word()),
            all => format!("racewatch: of {all} mutants, {}", counts.join(", ")),
        }
    }

    fn notes(&self) -> impl Iterator<Item = &'static str> {
        let has = |is_covered: bool| {
            let is_it = |search: Extent| (search == Extent::Covered) == is_covered;
            (self.mutants.iter())
                .any(|row| matches!(row.verdict, Verdict::Survived { search } if is_it(search)))
        };
        has(false)
            .then_some(UNKNOWN)
            .into_iter()
            .chain(has(true).then_some(COVERED))
    }

    pub fn table(&self) -> String {
        let cells = |row: &Row| {
            [
                row.word().to_owned(),
                row.place.clone(),
                row.change(),
                row.detail(),
            ]
        };
        let table = columns(self.mutants.iter().map(cells).collect());
        let line = |(line, row): (&str, &Row)| match &row.command {
            Some(command) => format!("{line}\n    {}\n", escape(command)),
            None => format!("{line}\n"),
        };
        let lines = String::from_iter(table.lines().zip(&self.mutants).map(line));
        let notes = String::from_iter(self.notes().map(|note| format!("  {note}\n")));
        format!("\n{lines}\n{}\n{notes}", self.summary())
    }

    pub fn page(&self) -> String {
        let body = html! {
            @for note in self.notes() { p { (note) } }
            @for rows in self.mutants.chunk_by(|one, other| one.file == other.file) {
                @let bytes = fs::read(&rows[0].file).unwrap_or_default();
                section {
                    h2 { (rows[0].file) }
                    pre.source {
                        @for (number, line) in (1..).zip(String::from_utf8_lossy(&bytes).lines()) {
                            @let here = Vec::from_iter(rows.iter().filter(|row| row.line == number));
                            span.line.here[!here.is_empty()] { span.number { (number) } (line) "\n" }
                            @for row in here {
                                span.line.mutant.caught[row.word() == WORDS[0]] {
                                    span.number {} b { (row.word()) } " " (row.change()) " " (row.detail()) "\n"
                                    @if let Some(command) = &row.command { span.number {} (command) "\n" }
                                }
                            }
                        }
                    }
                }
            }
        };
        export::titled_page(&self.summary(), body)
    }
}

//! The workflow commands that make GitHub Actions annotate a source line.

use super::repository::{Place, Repository};
use racewatch_report::document::Document;
use racewatch_report::escape;
use std::fmt::Write;

pub fn annotations(document: &Document, repository: &Repository) -> String {
    let mut text = String::new();
    for finding in &document.findings {
        let properties = properties(repository.place_of(finding), &finding.title);
        let _ = writeln!(text, "::error {properties}::{}", message(&finding.text));
        for edit in &finding.edits {
            let help = format!("change {} to {}", edit.old, edit.new);
            let properties = self::properties(repository.place(&edit.frame), &finding.title);
            let _ = writeln!(text, "::notice {properties}::{}", message(&help));
        }
    }
    for warning in &document.warnings {
        let _ = writeln!(text, "::warning title=racewatch::{}", message(warning));
    }
    // A command counts only at the start of a line, which the program may have left open.
    match text.is_empty() {
        true => text,
        false => format!("\n{text}"),
    }
}

fn properties(place: Option<Place>, title: &str) -> String {
    let mut properties = Vec::new();
    if let Some(place) = place.filter(|place| place.path.is_relative()) {
        properties.push(format!("file={}", property(&place.path.to_string_lossy())));
        properties.extend(place.line.map(|line| format!("line={line}")));
        properties.extend(place.column.map(|column| format!("col={column}")));
    }
    properties.push(format!("title={}", property(title)));
    properties.join(",")
}

/// Lines stay lines, and all other control characters are spelled out.
fn message(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').map(escape).collect();
    lines.join("\n").replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    message(&escape(text))
        .replace(':', "%3A")
        .replace(',', "%2C")
}

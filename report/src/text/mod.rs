//! Findings as text.

mod cause;
mod excerpt;
mod fold;
mod headline;
mod lapse;
mod locks;
mod page;
mod place;
mod remedy;
mod report;
mod search;
mod stack;
mod summary;
mod threads;
mod tsan;

use std::path::Path;

use racewatch_abi::options::{Color, Format, Options};

use crate::finding::Finding;
use crate::frame::{Frame, Stack};
use crate::output;
pub use page::escape;
use page::{Page, Style};
use place::Places;
pub(crate) use summary::Summary;

/// Renders reports, notices and the summary. Every text ends with a line feed.
pub(crate) struct Renderer {
    format: Format,
    color: bool,
    /// Fold and shorten nothing.
    full: bool,
    /// End each report with its fingerprint and a suppression.
    identifies: bool,
    print_summary: bool,
    print_suppressions: bool,
    second_deadlock_stack: bool,
    places: Places,
}

impl Renderer {
    /// A renderer with paths relative to `folder`.
    pub fn new(options: &Options, folder: &Path) -> Self {
        let color = match options.color {
            Color::Always => true,
            Color::Never => false,
            Color::Auto => {
                let variable = |name| std::env::var_os(name).unwrap_or_default();
                variable("NO_COLOR").is_empty()
                    && variable("TERM") != "dumb"
                    && output::is_terminal(&options.log_path)
            }
        };
        Self {
            format: options.format,
            color,
            full: options.full_stacks,
            identifies: false,
            print_summary: options.print_summary,
            print_suppressions: options.print_suppressions,
            second_deadlock_stack: options.second_deadlock_stack,
            places: Places::new(folder, options),
        }
    }

    pub fn identifying(self) -> Self {
        Self {
            identifies: true,
            ..self
        }
    }

    /// The whole report.
    pub fn report(&self, finding: &Finding) -> String {
        match self.format {
            Format::Racewatch => self.own_report(finding),
            Format::Tsan => self.tsan_report(finding),
        }
    }

    /// A stack by itself, for a program that asks for one.
    pub fn backtrace(&self, stack: &Stack) -> String {
        let mut page = Page::new(self.color);
        self.tsan_stack(&mut page, stack);
        page.finish()
    }

    pub fn allocation(&self, stack: &Stack) -> String {
        let mut page = Page::new(self.color);
        self.stack(&mut page, stack, fold::DETAILED, Style::Gutter);
        page.finish()
    }

    pub fn place_of(&self, frame: &Frame) -> String {
        self.places.of(frame)
    }

    pub fn notice(&self, notice: &str) -> String {
        let mut page = Page::new(self.color);
        page.put(Style::Warning, "racewatch: warning: ");
        page.plain(notice).end();
        page.finish()
    }
}

/// Such as "1 byte" or "2 bytes".
fn count(number: u64, noun: &str) -> String {
    match number {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// Such as "a, b and c".
fn list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<_> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

//! One page that needs no other file and runs no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use racewatch_report::document::{Document, Entry, Frame, Schedule, Stack};
use racewatch_report::escape;
use std::collections::BTreeSet;
use std::fs;

const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// The lines of source on each side of the one in question.
const CONTEXT: usize = 3;

pub fn page(document: &Document) -> String {
    let title = match document.findings.len() {
        0 => "racewatch: no findings".to_owned(),
        1 => "racewatch: 1 finding".to_owned(),
        count => format!("racewatch: {count} findings"),
    };
    let body = html! {
        (overview(document))
        @for (number, entry) in (1..).zip(&document.findings) { (finding(number, entry)) }
    };
    titled_page(&title, body)
}

pub fn titled_page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (title) }
                (body)
                footer { "racewatch " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    visible(&page.into_string()) + "\n"
}

/// Spells out the control characters of names and source lines. The markup itself has none but
/// these two, and what they become has nothing that HTML reads.
fn visible(page: &str) -> String {
    let line = |line: &str| line.split('\t').map(escape).collect::<Vec<_>>().join("\t");
    page.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

fn overview(document: &Document) -> Markup {
    html! {
        @if document.findings.is_empty() && document.status != 0 {
            p.warning { "The run failed with status " (document.status) ", so it may have checked little." }
        }
        @for warning in &document.warnings { p.warning { (warning) } }
        @if document.findings.len() > 1 {
            ol {
                @for (number, entry) in (1..).zip(&document.findings) {
                    li { a href={ "#finding-" (number) } { (entry.title) } }
                }
            }
        }
        @if !document.known.is_empty() || !document.suppressed.is_empty() {
            details {
                summary { "Kept out" }
                ul {
                    @for known in &document.known { li { "by the baseline: " (known.title) } }
                    @for rule in &document.suppressed { li { (rule.count) " by " code { (rule.rule) } } }
                }
            }
        }
    }
}

fn finding(number: usize, entry: &Entry) -> Markup {
    html! {
        section id={ "finding-" (number) } {
            h2 { (number) ". " (entry.title) }
            .sides {
                @for operation in &entry.operations {
                    .side { h3 { (operation.description) } (stack(&operation.stack)) }
                }
            }
            @if !entry.why.is_empty() {
                .why {
                    h3 { @if entry.memory.is_some() { "why they are unordered" } @else { "the cause" } }
                    ul {
                        @for line in &entry.why { li { (line) } }
                        @for edit in &entry.edits {
                            li { "change " code { (edit.old) } " to " code { (edit.new) } " at " span.place { (edit.frame.place) } }
                        }
                    }
                }
            }
            @if let Some(schedule) = &entry.schedule { (timeline(schedule)) }
            @if let Some(memory) = &entry.memory { (aside(&memory.description, memory.stack.as_ref())) }
            @for thread in &entry.threads {
                @if let Some(parent) = thread.parent {
                    (aside(&format!("{} was spawned by {}", who(thread.number), who(parent)), thread.stack.as_ref()))
                }
            }
            details { summary { "the report as text" } pre { (entry.text) } }
            dl {
                dt { "found in" }
                dd {
                    @let tests = entry.tests.iter().map(|test| format!("{} ({})", test.name, test.program));
                    @if entry.tests.is_empty() { (entry.programs.join(", ")) }
                    @else { (tests.collect::<Vec<_>>().join(", ")) }
                }
                dt { "fingerprint" } dd { code { (entry.fingerprint) } }
                @if let Some(line) = &entry.suppression { dt { "suppression" } dd { code { (line) } } }
            }
        }
    }
}

fn who(thread: u32) -> String {
    match thread {
        0 => "the main thread".to_owned(),
        _ => format!("thread {thread}"),
    }
}

/// A column for each thread, and time running down.
fn timeline(schedule: &Schedule) -> Markup {
    let threads: BTreeSet<_> = schedule.steps.iter().map(|step| step.thread).collect();
    let earlier = std::iter::once(0).chain(schedule.steps.iter().map(|step| step.number));
    html! {
        .timeline {
            table {
                caption { "the schedule" }
                tr { th { "step" } @for &thread in &threads { th { (who(thread)) } } }
                @for (step, earlier) in schedule.steps.iter().zip(earlier) {
                    @if step.number > earlier + 1 { tr { th { "…" } td colspan=(threads.len()) {} } }
                    tr {
                        th { (step.number) }
                        @for &thread in &threads {
                            @if thread == step.thread {
                                td.step.here[step.notable] {
                                    @if let Some(task) = &step.task { (task) " " }
                                    (step.description)
                                    @if let Some(frame) = &step.frame { " " span.place { (frame.place) } }
                                }
                            } @else {
                                td {}
                            }
                        }
                    }
                }
            }
        }
        @if let Some(command) = &schedule.command { p { "to run it again: " code { (command) } } }
    }
}

/// A sentence, which opens to its stack if it has one.
fn aside(sentence: &str, at: Option<&Stack>) -> Markup {
    html! {
        @if let Some(at) = at {
            details {
                summary {
                    (sentence)
                    @if let Some(frame) = at.focused() { " at " span.place { (frame.place) } }
                }
                (stack(at))
            }
        } @else {
            p { (sentence) }
        }
    }
}

fn stack(stack: &Stack) -> Markup {
    let is_std = |frame: &Frame| frame.origin == "std";
    let is_focus = |frame| {
        stack
            .focused()
            .is_some_and(|focus| std::ptr::eq(focus, frame))
    };
    html! {
        @for run in stack.frames.chunk_by(|a, b| is_std(a) && is_std(b)) {
            @if let [only] = run {
                (frame(only))
                @if only.source.is_some() || is_focus(only) { (source(only)) }
            } @else {
                details.std open[stack.focus.is_none()] {
                    summary { (run.len()) " frames of std" }
                    @for each in run { (frame(each)) }
                }
            }
        }
        @if stack.cut { p.warning { "The stack is cut here. A larger history_size keeps more." } }
    }
}

fn frame(frame: &Frame) -> Markup {
    html! {
        .frame.(frame.origin) {
            span.function { (frame.function.as_deref().unwrap_or("(unknown function)")) }
            " " span.place { (frame.place) }
        }
    }
}

fn source(frame: &Frame) -> Markup {
    let number = frame.line.unwrap_or(0) as usize;
    let file = frame
        .file
        .as_ref()
        .filter(|file| std::path::Path::new(file).is_file());
    let bytes = file
        .and_then(|file| fs::read(file).ok())
        .unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let near = |(at, _): &(usize, &str)| number > 0 && at.abs_diff(number) <= CONTEXT;
    let mut lines: Vec<_> = (1..).zip(text.lines()).filter(near).collect();
    if lines.is_empty() {
        lines.extend(frame.source.as_deref().map(|line| (number, line)));
    }
    html! {
        @if !lines.is_empty() {
            pre.source {
                @for (at, line) in lines {
                    span.line.here[at == number] { span.number { @if at > 0 { (at) } } (line) "\n" }
                }
            }
        }
    }
}

//! Draws a case that failed: its commands with their results, and what is wrong with them.

use unicode_width::UnicodeWidthStr;

use crate::case::Case;
use crate::check::Objection;
use crate::check::order::Span;
use crate::run::{Fault, Finding, Progress};
use crate::runtime::Outcome;
use crate::subject::Subject;

/// The most characters of a call or a result in a branch's column.
const COLUMN: usize = 60;
/// The same anywhere else.
const LINE: usize = 400;

/// `text` on one line, with nothing in it that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    let escape = |c: char| match c.is_control() {
        true => c.escape_debug().to_string(),
        false => c.to_string(),
    };
    text.chars().map(escape).collect()
}

pub(crate) fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn clip(text: &str, limit: usize) -> String {
    let text = printable(text);
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// A panic's message, which may have several lines.
pub(crate) fn paragraph(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .map(|line| format!("  {}", printable(line)))
        .collect();
    lines.join("\n")
}

/// Other threads' panics, and the runtime's report and story, as far as there are any.
pub(crate) fn sections(outcome: &Outcome) -> impl Iterator<Item = String> {
    let panics = outcome.panics.iter();
    let panics = panics.map(|panic| paragraph(&format!("a thread {panic}")));
    let texts = [&outcome.report, &outcome.story].map(|text| text.trim_matches('\n').to_owned());
    panics.chain(texts).filter(|text| !text.is_empty())
}

pub(crate) fn headline(fault: &Fault) -> String {
    match fault {
        Fault::Race => "a race".to_owned(),
        Fault::Results(_) => "results that no sequential order explains".to_owned(),
        Fault::Panic(..) => "a panic".to_owned(),
        Fault::Blocked(_) => "a deadlock that no sequential order explains".to_owned(),
        Fault::NeverReturns(_) | Fault::Deadlock => "a deadlock".to_owned(),
        Fault::NoProgress => "a hang: no end within the step limit".to_owned(),
        Fault::Timeout(timeout) => format!("a hang: no end within {timeout:?}"),
    }
}

/// The paragraphs of the drawing.
pub(crate) fn draw(subject: &Subject, case: &Case, finding: &Finding) -> Vec<String> {
    let drawing = Drawing::new(subject, case, finding);
    let lanes = case.lanes(subject);
    let last = lanes.len() - 1;
    let mut parts = vec![
        drawing.sequence("prefix", &lanes[0]),
        drawing.branches(&lanes[1..last]),
        drawing.sequence("suffix", &lanes[last]),
        drawing.explanation(),
    ];
    parts.retain(|part| !part.is_empty());
    parts.extend(finding.outcome.iter().flat_map(sections));
    parts
}

struct Drawing<'a> {
    subject: &'a Subject,
    case: &'a Case,
    finding: &'a Finding,
    calls: Vec<String>,
}

impl<'a> Drawing<'a> {
    fn new(subject: &'a Subject, case: &'a Case, finding: &'a Finding) -> Self {
        let (mut calls, names) = case.calls(subject);
        for (call, step) in calls.iter_mut().zip(&case.steps) {
            if let Some(index) = names.iter().position(|&id| id == step.id) {
                *call = format!("v{} = {call}", index + 1);
            }
        }
        Self {
            subject,
            case,
            finding,
            calls,
        }
    }

    fn command(&self, index: usize, limit: usize) -> String {
        let result = match self.finding.log.progress(index) {
            Progress::Waiting => "did not begin".to_owned(),
            Progress::Running(_) => "did not return".to_owned(),
            Progress::Ended(record) if record.is_cancelled() => "cancelled".to_owned(),
            Progress::Ended(record) => match &record.result {
                Ok(value) => format!("-> {value:?}"),
                Err(panic) => format!("panicked: {:?}", panic.message),
            },
        };
        format!(
            "{} {}",
            clip(&self.calls[index], limit),
            clip(&result, limit)
        )
    }

    fn marked(&self, index: usize, limit: usize) -> String {
        let outcome = self.finding.outcome.as_ref();
        let race = outcome.filter(|_| matches!(self.finding.fault, Fault::Race));
        let mut sides = race.iter().flat_map(|outcome| outcome.sides);
        let mark = match sides.find(|side| side.command == index as u64) {
            Some(side) => format!("  <== RACE, thread {}", side.thread),
            None => String::new(),
        };
        self.command(index, limit) + &mark
    }

    fn sequence(&self, title: &str, lane: &[usize]) -> String {
        let line = |&index: &usize| {
            let step = &self.case.steps[index];
            let role = self.subject.ops[step.op].role;
            let name = role.map(|_| printable(&self.subject.thread_name(step.thread)) + ": ");
            format!(
                "\n    {}{}",
                name.unwrap_or_default(),
                self.marked(index, LINE)
            )
        };
        match lane {
            [] => String::new(),
            _ => format!("  {title}{}", lane.iter().map(line).collect::<String>()),
        }
    }

    /// A command is drawn below all that returned before it began.
    fn rows(&self, branches: &[Vec<usize>]) -> Vec<usize> {
        let never = u64::MAX;
        let span = |index| self.finding.log.span(index);
        let mut order = branches.concat();
        order.sort_by_key(|&index| span(index).map_or(never, |span| span.begin));
        let mut rows = vec![0; self.case.steps.len()];
        for (at, &index) in order.iter().enumerate() {
            let is_above = |&&other: &&usize| {
                let precedes = |(a, b): (Span, Span)| a.precedes(b);
                self.case.steps[other].thread == self.case.steps[index].thread
                    || span(other).zip(span(index)).is_some_and(precedes)
            };
            let above = order[..at].iter().filter(is_above);
            rows[index] = above.map(|&other| rows[other] + 1).max().unwrap_or(0);
        }
        rows
    }

    fn branches(&self, branches: &[Vec<usize>]) -> String {
        let rows = self.rows(branches);
        let Some(height) = branches
            .iter()
            .flatten()
            .map(|&index| rows[index] + 1)
            .max()
        else {
            return String::new();
        };
        let mut lines = vec![Vec::new(); height + 2];
        for (thread, lane) in branches
            .iter()
            .enumerate()
            .filter(|(_, lane)| !lane.is_empty())
        {
            let mut cells = vec![String::new(); height + 2];
            cells[0] = clip(&self.subject.thread_name(thread), COLUMN);
            for &index in lane {
                cells[rows[index] + 2] = self.marked(index, COLUMN);
            }
            let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
            cells[1] = "-".repeat(width);
            for (line, cell) in lines.iter_mut().zip(&cells) {
                line.push(pad(cell, width));
            }
        }
        let line = |cells: &Vec<String>| format!("\n    {}", cells.join(" | ").trim_end());
        format!(
            "  in parallel{}",
            lines.iter().map(line).collect::<String>()
        )
    }

    fn explanation(&self) -> String {
        const OUTSIDE: &str = "the constructor, a handle, the clean-up or a destructor";
        match &self.finding.fault {
            Fault::Results(objection) | Fault::Blocked(objection) => self.objection(objection),
            Fault::NeverReturns(index) => format!(
                "  No command of {:?} has returned in the whole test, and nothing has released one.",
                self.subject.ops[self.case.steps[*index].op].name
            ),
            Fault::Panic(Some(index), panic) => {
                paragraph(&format!("{} {panic}", clip(&self.calls[*index], LINE)))
            }
            Fault::Panic(None, panic) => paragraph(&format!("{OUTSIDE} {panic}")),
            Fault::Timeout(_) if self.finding.log.running().is_empty() => {
                format!("  What hung is {OUTSIDE},\n  or a command in the sequential replay.")
            }
            _ => String::new(),
        }
    }

    fn objection(&self, Objection { order, reasons }: &Objection) -> String {
        let mut text = match order[..] {
            _ if !self.case.is_parallel() => "  The first wrong result:".to_owned(),
            [] => "  No command can have come first:".to_owned(),
            _ => {
                let line = |&index: &usize| format!("\n    {}", self.command(index, LINE));
                let lines: String = order.iter().map(line).collect();
                format!("  The longest order that fits is{lines}\n  and nothing can follow it:")
            }
        };
        for (index, reason) in reasons {
            text += &format!(
                "\n    {} {}",
                clip(&self.calls[*index], LINE),
                clip(reason, LINE)
            );
        }
        let is_cancelled =
            |index| (self.finding.log.get(index)).is_some_and(|it| it.is_cancelled());
        if (0..self.calls.len()).any(is_cancelled) {
            text += "\n  A cancelled command may have done only what its description allows.";
        } else if self.subject.model.is_none() && !self.case.is_parallel() {
            text += "\n  No two commands ran at once, so the results depend on more than the \
                     commands:\n  on the thread, the time, an address or a static. `stm` or \
                     `ignore_result` can allow for that.";
        }
        text
    }
}

//! What a schedule search has found, and the story of its schedule.

use racewatch_events::{Stall, TaskName};
use unicode_width::UnicodeWidthStr;

use super::fold::DETAILED;
use super::page::{Page, Style};
use super::stack::INDENT;
use super::threads::who;
use super::{Renderer, count, list};
use crate::finding::Finding;
use crate::ordering::Edit;
use crate::search::{Halt, Schedule, Step};

/// The most threads whose stacks a report shows, and the most places in its headline.
pub(super) const STACKS: usize = 12;
const PLACES: usize = 3;
const RARE: &str = "it needs a spurious wake-up, a spurious failure or a very slow thread; \
                    --no-rare-choices leaves those out";

const NO_PROGRESS: &str = "this is a livelock, a deadlock of threads that spin, or a loop that \
                           needs a higher --step-limit";

impl Renderer {
    pub(super) fn halt_headline(&self, halt: &Halt) -> String {
        let mut places = Vec::new();
        for stop in halt.telling_stops() {
            let frame = stop.stack.own().or(stop.stack.site());
            let place = frame.filter(|frame| !frame.is_std());
            let place = place.map(|frame| self.places.in_brief(frame));
            places.extend(place.filter(|place| !places.contains(place) && places.len() < PLACES));
        }
        let at = match places.is_empty() {
            true => String::new(),
            false => format!(" at {}", list(&places)),
        };
        match halt.stall {
            Some(Stall::Deadlock) => format!("deadlock{at}"),
            Some(Stall::NoProgress) => format!("no progress within the step limit{at}"),
            None if halt.message.is_empty() => format!("{} failed{at}", halt.subject),
            None => format!("{} failed{at}: {}", halt.subject, halt.message),
        }
    }

    pub(super) fn halt(&self, page: &mut Page, finding: &Finding, halt: &Halt) {
        let shown = if self.full { usize::MAX } else { STACKS };
        for stop in halt.stops.iter().take(shown) {
            let style = if stop.joins {
                Style::Plain
            } else {
                Style::Error
            };
            let task = stop.stack.task.as_ref();
            let doer = task.map_or_else(|| who(finding, stop.thread), |it| it.name.to_string());
            let line = format!("{doer} {}", stop.text);
            page.plain("  ").put(style, &line).end();
            match task.filter(|_| stop.stack.frames.is_empty()) {
                Some(_) => page.caption(),
                None => self.operation(page, &stop.stack, DETAILED, style),
            }
            page.end();
        }
        if halt.stall == Some(Stall::NoProgress) {
            page.plain("  ").plain(NO_PROGRESS).end();
        }
        if let Some(more @ 1..) = halt.stops.len().checked_sub(shown) {
            let has_tasks = halt.stops.iter().any(|stop| stop.stack.task.is_some());
            let noun = if has_tasks { "other" } else { "more thread" };
            let line = format!("  … and {}", count(more as u64, noun));
            page.put(Style::Faint, &line).end().end();
        }
    }

    /// A schedule and its remedies, to follow the report of its `finding`.
    pub fn story(&self, schedule: &Schedule, finding: Option<&Finding>) -> String {
        let mut page = Page::new(self.color);
        let shown = finding.map(Finding::edits).unwrap_or_default();
        let first = schedule.remedies.iter().take(1).flatten();
        let edits = first.filter_map(|it| it.edit.as_ref());
        let is_new = |edit: &&Edit| !shown.iter().any(|it| it.is_like(edit));
        let edits = Vec::from_iter(edits.filter(is_new));
        self.remedies(&mut page, &schedule.remedies, &edits);
        self.schedule(&mut page, schedule);
        page.finish()
    }

    pub(super) fn schedule(&self, page: &mut Page, schedule: &Schedule) {
        page.plain("  ").put(Style::Strong, &title(schedule)).end();
        let thread = |step: &Step| match (step.task, step.thread) {
            (Some(TaskName::Main), _) => "main task".to_owned(),
            (Some(task), _) => task.to_string(),
            (None, 0) => "main".to_owned(),
            (None, number) => format!("thread {number}"),
        };
        let place = |step: &Step| {
            step.frame
                .iter()
                .map(|at| self.places.in_brief(at))
                .collect()
        };
        let width = |column: &dyn Fn(&Step) -> String| {
            let widths = schedule.steps.iter().map(|step| column(step).width());
            widths.max().unwrap_or(0)
        };
        let (numbers, threads) = (width(&|step| step.number.to_string()), width(&thread));
        let places = width(&place);
        let mut next = 1;
        for step in &schedule.steps {
            if step.number > next {
                let gap = format!("… {}", count((step.number - next) as u64, "step"));
                page.plain(INDENT).put(Style::Faint, &gap).end();
            }
            next = step.number + 1;
            let (mark, style) = match step.notable {
                true => ("  > ", Style::Warning),
                false => (INDENT, Style::Plain),
            };
            let place: String = place(step);
            page.put(style, mark);
            page.plain(&format!(
                "{:>numbers$}  {:threads$}  ",
                step.number,
                thread(step)
            ));
            page.put(Style::Place, &place);
            page.plain(&" ".repeat(places - place.width() + 2));
            page.put(style, &step.text).end();
        }
        let rare = (schedule.rare_choices > 0).then_some(RARE);
        for note in rare
            .into_iter()
            .chain(schedule.notes.iter().map(String::as_str))
        {
            page.plain("  note: ").plain(note).end();
        }
        if let Some(command) = &schedule.command {
            page.end().plain("  to run this schedule again:").end();
            page.plain(INDENT).put(Style::Strong, command).end();
        }
    }
}

fn title(schedule: &Schedule) -> String {
    let switches = match schedule.switches {
        0 => None,
        1 => Some("1 switch".to_owned()),
        switches => Some(format!("{switches} switches")),
    };
    let some = |number: usize, noun| (number > 0).then(|| count(number as u64, noun));
    let stale = some(schedule.stale_reads, "stale read");
    let parts = [
        some(schedule.reorderings, "reordered task"),
        some(schedule.branches, "reordered select"),
        switches,
        stale,
        some(schedule.rare_choices, "rare choice"),
    ];
    let has_tasks = schedule.steps.iter().any(|step| step.task.is_some());
    match &parts.into_iter().flatten().collect::<Vec<_>>()[..] {
        [] if has_tasks => "the schedule:".to_owned(),
        [] => "the schedule, in which each thread runs until it waits or ends:".to_owned(),
        parts => format!("the schedule, with {}:", list(parts)),
    }
}

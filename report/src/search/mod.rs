//! What a schedule search finds: threads that are stuck, a program that fails, and the story of
//! the schedule.

mod event;
pub mod proof;
mod remedy;
mod story;
pub(crate) mod task;

use racewatch_events::{PendingTask, Stall, ThreadNumber};
use serde::{Deserialize, Serialize};

use crate::event::Event as Line;
use crate::finding::{Finding, Half, Problem};
use crate::frame::{Stack, file_name};
pub use event::{Deed, Event, Value};
pub use remedy::{Remedy, Strengthening};
pub use story::{Schedule, Step};
pub use task::TaskDeed;

/// A schedule that has come to a bad end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    /// Without one, the program has panicked, crashed or exited with an error.
    pub stall: Option<Stall>,
    /// For a failure: what has failed, such as "the test queue::drains".
    pub subject: String,
    /// For a failure: how.
    pub message: String,
    /// The threads that are stuck, or the one that has crashed.
    pub stops: Vec<Stop>,
}

/// Where a thread or an async task has stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    /// The thread.
    pub thread: ThreadNumber,
    /// Such as "waits for a mutex that thread 2 holds".
    pub text: String,
    /// Whether it only waits for another thread to end.
    pub joins: bool,
    /// Where.
    pub stack: Stack,
}

impl Stop {
    pub(crate) fn of_task(task: &PendingTask, stack: Stack) -> Self {
        let text = match task.is_ready {
            true => "is ready, and waits for a thread to run it",
            false => "awaits, and has not been woken",
        };
        Self {
            thread: task.thread,
            text: text.to_owned(),
            joins: false,
            stack,
        }
    }
}

impl Halt {
    /// The stops that tell this halt from others.
    pub(crate) fn telling_stops(&self) -> impl Iterator<Item = &Stop> {
        let all_join = self.stops.iter().all(|stop| stop.joins);
        self.stops
            .iter()
            .filter(move |stop| all_join || !stop.joins)
    }
}

impl Finding {
    /// The finding that `subject` has failed, in the schedule of `events`.
    pub fn of_failure(program: &str, subject: &str, message: &str, events: &[Event]) -> Self {
        Self {
            program: program.to_owned(),
            pid: std::process::id(),
            problem: Problem::Halt(Halt {
                stall: None,
                subject: subject.to_owned(),
                message: message.to_owned(),
                stops: events
                    .iter()
                    .rev()
                    .find_map(Event::crash)
                    .into_iter()
                    .collect(),
            }),
            locks: Vec::new(),
            threads: Vec::new(),
            tests: Vec::new(),
            log: None,
            schedule: None,
        }
    }

    /// Puts those `remedies` first that the trails suggest too. Drops what only the trails suggest.
    pub fn weigh(&mut self, remedies: &mut [Remedy]) {
        let Problem::Race(race) = &mut self.problem else {
            return;
        };
        let mends = |remedy: &Remedy, half: &Half| {
            let at = half.edit.as_ref().map_or(&half.site, |it| &it.frame);
            let mut places = remedy.iter().map(|it| &it.site.frame);
            places.any(|it| it.line() == at.line() && file_name(it.file()) == file_name(at.file()))
        };
        let halves = race.cause.handover.iter().flatten();
        let weak = Vec::from_iter(halves.filter(|half| half.too_weak));
        remedies.sort_by_key(|remedy| !weak.iter().all(|half| mends(remedy, half)));
        let is_proved = |half: &&Half| remedies.iter().any(|remedy| mends(remedy, half));
        if !remedies.is_empty() && !weak.iter().all(is_proved) {
            race.cause.handover = None;
        }
    }
}

/// Gives `schedule` to the first finding among the `lines` of a findings file, or else to
/// `failure`, and returns the lines.
pub fn attach(lines: &str, schedule: Schedule, failure: Finding) -> String {
    let mut schedule = Some(schedule);
    let mut add = |mut finding: Box<Finding>| {
        if let Some(schedule) = &mut schedule {
            finding.weigh(&mut schedule.remedies);
        }
        finding.schedule = schedule.take();
        // The process's own log has no schedule.
        finding.log.take_if(|_| finding.schedule.is_some());
        crate::source::add_excerpts(&mut finding);
        Line::Finding(finding).to_line().unwrap_or_default()
    };
    let mut has_finding = false;
    let mut text = String::new();
    for line in lines.lines() {
        text += &match Line::from_line(line) {
            Ok(Line::Finding(finding)) if !std::mem::replace(&mut has_finding, true) => {
                add(finding)
            }
            _ => format!("{line}\n"),
        };
    }
    if !has_finding {
        text += &add(Box::new(failure));
    }
    text
}

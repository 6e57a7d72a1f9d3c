//! Makes a short story of a schedule's events.

use std::collections::{BTreeMap, BTreeSet};

use racewatch_events::{TaskName, ThreadNumber};
use serde::{Deserialize, Serialize};

use super::Remedy;
use super::event::{Deed, Event, who};
use super::task::{self, TaskDeed};
use crate::frame::Frame;

/// A story of no more steps than this is told whole.
const WHOLE: usize = 40;
/// A longer one keeps so many notable steps, so many steps before each, and so many at its end.
const NOTABLE: usize = 16;
const BEFORE: usize = 2;
const AT_END: usize = 12;
/// The same step is shown so many times in a row.
const REPEATS: usize = 2;

/// The schedule in which a search has found something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    /// What `--replay` takes.
    pub token: String,
    /// The command that replays it.
    pub command: Option<String>,
    /// What else the user should know.
    pub notes: Vec<String>,
    /// How often a thread that could go on was switched out.
    pub switches: usize,
    /// How many atomic operations met a store that was not the latest.
    pub stale_reads: usize,
    /// How many spurious wake-ups, spurious failures and early timeouts there were.
    pub rare_choices: usize,
    /// How often an async task ran before the one that its executor would have taken, or kept.
    #[serde(default)]
    pub reorderings: usize,
    /// How often a `select!` did not begin with its ordinary branch.
    #[serde(default)]
    pub branches: usize,
    /// The story. Its numbers skip the steps that it leaves out.
    pub steps: Vec<Step>,
    /// The stronger orderings with which it passes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<Remedy>,
}

/// One line of a story.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// From 1.
    pub number: usize,
    /// Who takes it.
    pub thread: ThreadNumber,
    /// The async task that the thread takes it for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskName>,
    /// What that thread does.
    pub text: String,
    /// Where.
    pub frame: Option<Frame>,
    /// Whether it is a switch, a stale read, a rare choice or the failure.
    pub notable: bool,
}

impl Schedule {
    /// Tells `events`, which are of the schedule that `token` names.
    pub fn new(events: &[Event], token: String) -> Self {
        let own = events.iter().filter(|one| !one.is_internal);
        let count = |is: fn(&Deed) -> bool| own.clone().filter(|one| is(&one.deed)).count();
        let cited = cited(events);
        let told = worth_telling(events, &cited);
        let position = |events: &[&Event], number| {
            (events.binary_search_by_key(&number, |event| event.number)).ok()
        };
        // A long schedule's events are not all known, and those that are not count as steps.
        let all: Vec<_> = events.iter().collect();
        let number_of = |at: usize| {
            let number = told[at].number;
            at + 1 + number as usize - position(&all, number).unwrap_or(0)
        };
        let step_of = |number| position(&told, number).map(number_of);
        let notable = (0..told.len()).filter(|&at| told[at].deed.is_notable());
        let mut shown: BTreeSet<_> = (told.len().saturating_sub(AT_END)..told.len()).collect();
        shown.extend(
            notable
                .take(NOTABLE)
                .flat_map(|at| at.saturating_sub(BEFORE)..=at),
        );
        shown.extend(
            cited
                .iter()
                .take(2 * NOTABLE)
                .filter_map(|&one| position(&told, one)),
        );
        if told.len() <= WHOLE {
            shown.extend(0..told.len());
        }
        let doers: BTreeSet<_> = shown.iter().filter_map(|&at| told[at].task).collect();
        shown.extend((0..told.len()).filter(|&at| match told[at].deed {
            Deed::Task(TaskDeed::Spawns(task)) => task != TaskName::Late && doers.contains(&task),
            _ => false,
        }));
        let is_repeat = |at: usize| {
            let same = |a: &Event, b: &Event| {
                (a.thread, a.task, &a.frame, &a.deed) == (b.thread, b.task, &b.frame, &b.deed)
            };
            at >= REPEATS
                && told[at - REPEATS..at]
                    .iter()
                    .all(|other| same(other, told[at]))
        };
        shown.retain(|&at| at + 1 == told.len() || !is_repeat(at));
        let step = |at: usize| Step {
            number: number_of(at),
            thread: told[at].thread,
            task: told[at].task,
            text: told[at].text(&step_of),
            frame: told[at].frame.clone(),
            notable: told[at].deed.is_notable(),
        };
        Self {
            token,
            command: None,
            notes: Vec::new(),
            remedies: Vec::new(),
            switches: count(|deed| matches!(deed, Deed::SwitchedOut(_))),
            stale_reads: count(Deed::is_stale),
            rare_choices: count(Deed::is_rare),
            reorderings: count(|deed| {
                matches!(deed, Deed::Task(TaskDeed::GivesWayTo(_) | TaskDeed::Yields))
            }),
            branches: count(|deed| matches!(deed, Deed::Task(TaskDeed::Selects(_)))),
            steps: shown.into_iter().map(step).collect(),
        }
    }

    /// Notes the names of those `threads` that take a step.
    pub fn name_threads(&mut self, threads: &[racewatch_events::Thread]) {
        let takes_a_step = |number| {
            self.steps
                .iter()
                .any(|step| step.thread == number && step.task.is_none())
        };
        let names: Vec<_> = (threads.iter().filter(|one| takes_a_step(one.number)))
            .filter_map(|one| Some(format!("{} is '{}'", who(one.number), one.name.as_ref()?)))
            .collect();
        if !names.is_empty() {
            self.notes.push(names.join(", "));
        }
    }
}

/// The events whose stores a stale read has read or missed.
fn cited(events: &[Event]) -> BTreeSet<u64> {
    let stores = events.iter().filter_map(|event| match &event.deed {
        _ if event.is_internal => None,
        Deed::Atomic { source, missed, .. } => Some([*source, missed.as_ref()?.1]),
        _ => None,
    });
    stores.flatten().flatten().collect()
}

/// Leaves out what std and executors do for themselves, and makes one event of a library's atomics in one call.
fn worth_telling<'e>(events: &'e [Event], cited: &BTreeSet<u64>) -> Vec<&'e Event> {
    let is_needed = |event: &Event| event.deed.is_notable() || cited.contains(&event.number);
    let is_inner = |event: &Event| {
        matches!(event.deed, Deed::Atomic { .. }) && event.callee.is_some() && !is_needed(event)
    };
    let has_place =
        |event: &&Event| event.frame.is_some() || matches!(event.deed, Deed::Ends | Deed::Task(_));
    let own = events.iter().filter(|one| !one.is_internal);
    let placed = own.filter(|one| has_place(one) || is_needed(one));
    let placed: Vec<_> = placed.collect();
    let same_call = |a: &&Event, b: &&Event| {
        let is_at_one_place =
            a.frame == b.frame || a.location().is_some() && a.location() == b.location();
        is_at_one_place && (a.thread, a.task, &a.callee) == (b.thread, b.task, &b.callee)
    };
    let (mut told, mut last_calls) = (Vec::new(), BTreeMap::new());
    for call in placed.chunk_by(same_call) {
        let before = told.len();
        told.extend(call.iter().filter(|event| !is_inner(event)));
        // A thread that spins in a call comes back to it again and again.
        let last = last_calls.insert(call[0].thread, call[call.len() - 1]);
        let goes_on = last.is_some_and(|last| is_inner(last) && same_call(&last, &call[0]));
        if told.len() == before && !goes_on {
            told.push(call[0]);
        }
    }
    task::tidy(told)
}

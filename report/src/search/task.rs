//! What async tasks do, and where they are pending.

use std::collections::{BTreeMap, BTreeSet};

use racewatch_events::TaskName;
use serde::{Deserialize, Serialize};

use super::event::{Deed, Event};
use crate::frame::{Frame, Stack};

/// How the paths of executors' own functions begin.
const EXECUTORS: [&str; 7] = [
    "tokio::runtime::",
    "tokio::task::local::",
    "async_executor::",
    "async_global_executor::",
    "async_io::driver::",
    "async_task::",
    "blocking::Executor",
];

/// Those that count references and wake.
const ROUTINES: [&str; 3] = ["alloc::sync::", "alloc::rc::", "core::task::"];

/// What a task does, or what is done to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum TaskDeed {
    Spawns(TaskName),
    Starts,
    Awaits,
    Wakes(TaskName),
    Resumes,
    /// At an operation that need not wait.
    Yields,
    /// Its executor would have polled it next.
    GivesWayTo(TaskName),
    /// Not in the ordinary order. With the branch that is tried first, from 1, if that is known.
    Selects(Option<usize>),
    Ends,
    IsCancelled,
}

impl TaskDeed {
    pub(super) fn is_chosen(self) -> bool {
        matches!(self, Self::GivesWayTo(_) | Self::Yields | Self::Selects(_))
    }

    pub(super) fn text(self) -> String {
        match self {
            Self::Spawns(task) => format!("spawns {task}"),
            Self::Starts => "starts".to_owned(),
            Self::Awaits => "awaits".to_owned(),
            Self::Wakes(task) => format!("wakes {task}"),
            Self::Yields => "yields here, as tokio lets a busy task do".to_owned(),
            Self::Resumes => "resumes".to_owned(),
            Self::GivesWayTo(task) => format!("is ready, but {task} runs first"),
            Self::Selects(Some(branch)) => format!("tries branch {branch} of select! first"),
            Self::Selects(None) => "tries the branches of select! in another order".to_owned(),
            Self::Ends => "ends".to_owned(),
            Self::IsCancelled => "is cancelled".to_owned(),
        }
    }
}

pub(super) fn is_of_executor(frame: &Frame) -> bool {
    !frame.is_user() && is_in(frame, &EXECUTORS)
}

/// Whether a task's call of this function is a matter of course.
pub(super) fn is_routine(callee: &Frame) -> bool {
    is_in(callee, &ROUTINES) || is_of_executor(callee) || callee.name().ends_with("::poll")
}

/// Whether the function, or the type that it drops, has one of these paths.
fn is_in(frame: &Frame, paths: &[&str]) -> bool {
    let name = frame.name();
    let name = name.split_once("drop_in_place").map_or(name, |it| it.1);
    let name = name.trim_start_matches(['<', ':']);
    paths.iter().any(|path| name.starts_with(path))
}

/// Leaves out what a story with tasks says twice, and the ends of executors' threads.
pub(super) fn tidy(told: Vec<&Event>) -> Vec<&Event> {
    if !told.iter().any(|event| matches!(event.deed, Deed::Task(_))) {
        return told;
    }
    let doer = |event: &Event| event.task.unwrap_or(TaskName::OfThread(event.thread));
    let (mut kept, mut last_awaits, mut known) = (Vec::new(), BTreeMap::new(), BTreeSet::new());
    for (at, &event) in told.iter().enumerate() {
        let goes_on = told
            .get(at + 1)
            .is_some_and(|next| doer(next) == doer(event));
        let is_kept = match event.deed {
            Deed::Task(TaskDeed::Starts | TaskDeed::Resumes) => !goes_on,
            Deed::Task(TaskDeed::Awaits) => {
                last_awaits.get(&doer(event)) != Some(&event.location())
            }
            Deed::Ends => known.contains(&doer(event)),
            _ => true,
        };
        if is_kept {
            match event.deed {
                Deed::Task(TaskDeed::Awaits | TaskDeed::Yields) => {
                    last_awaits.insert(doer(event), event.location())
                }
                _ => last_awaits.remove(&doer(event)),
            };
            known.insert(doer(event));
            kept.push(event);
        }
    }
    kept
}

/// Cuts off the frames of whoever polls a task. The main task keeps them if it has no line of the
/// user's, as in a `blocking_recv`.
pub(crate) fn keep_to_task(stack: &mut Stack) {
    let Some(task) = &stack.task else { return };
    let inside = &stack.frames[..task.frames.min(stack.frames.len())];
    let kept = match inside.iter().rposition(Frame::is_user) {
        Some(outermost) => outermost + 1,
        None if task.name == TaskName::Main => return,
        None => task.frames,
    };
    stack.frames.truncate(kept);
    stack.cut = false;
}

/// The place that says most about what a task waits for, of those at which its bodies were left.
///
/// Each body is left after those that it awaits, so the last is the outermost. Others may be of a
/// `select!` that another branch has ended since: they are not inside any later one.
pub(crate) fn innermost(awaits: Vec<Stack>) -> Stack {
    let is_inside = |inner: &Stack, outer: &Stack| {
        let pairs = inner.frames.iter().rev().zip(outer.frames.iter().rev());
        let is_same = |(a, b): (&Frame, &Frame)| a.location == b.location;
        inner.frames.len() > outer.frames.len() && pairs.into_iter().all(is_same)
    };
    let mut current: Vec<Stack> = Vec::new();
    for stack in awaits.into_iter().rev() {
        if current.is_empty() || current.iter().any(|outer| is_inside(&stack, outer)) {
            current.push(stack);
        }
    }
    let depth = |stack: &Stack| {
        let own = stack.frames.iter().filter(|frame| frame.is_user());
        (own.count(), stack.frames.len())
    };
    current.into_iter().max_by_key(depth).unwrap_or_default()
}

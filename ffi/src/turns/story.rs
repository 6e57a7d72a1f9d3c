//! Tells what the threads of a schedule do, as they do it: the process may crash at any step.

use std::collections::{BTreeMap, VecDeque};

use racewatch_events::{Stack, TaskName, ThreadNumber};
use racewatch_report::search::{Deed, Event, TaskDeed};

use crate::findings;
use crate::runtime::context::{Inside, Thread};

/// So many events are told at once. Of later ones, only the last few before a notable one or the end.
const FIRST_EVENTS: u64 = 1000;
const LAST_EVENTS: usize = 64;
/// Past so many told events, switches and stale reads are no longer notable.
const MOST_EVENTS: u64 = 8000;

/// Where a deed is done.
pub enum At {
    /// At this return address of the thread that has locked the world.
    Step(usize),
    /// Where this task is pending.
    Await(TaskName, Vec<Stack>),
}

/// An event that may yet be told.
struct Recent {
    number: u64,
    doer: (ThreadNumber, Option<TaskName>),
    deed: Deed,
    places: Vec<Stack>,
}

#[derive(Default)]
pub struct Story {
    /// Those that have been told. A process passes them on to its journal.
    pub events: Vec<Event>,
    /// The number that the next event gets.
    pub count: u64,
    told: u64,
    /// What the thread that has locked the world has done since.
    pub fresh: Vec<(ThreadNumber, Deed, At)>,
    recent: VecDeque<Recent>,
    /// Who last took each lock, or changed each word from 0.
    pub takers: BTreeMap<usize, ThreadNumber>,
}

/// The stack of a step. One without a return address of its own is known by its function's.
pub fn stack_of_step(thread: &Thread, pc: usize) -> Stack {
    let mut stack = thread.capture_stack(pc.max(1));
    stack.frames.drain(..usize::from(pc == 0));
    stack
}

impl Story {
    pub fn add_of_task(
        &mut self,
        by: ThreadNumber,
        task: TaskName,
        deed: TaskDeed,
        at: Vec<Stack>,
    ) {
        (self.fresh).push((by, Deed::Task(deed), At::Await(task, at)));
    }

    /// Makes events of the fresh deeds, which are `thread`'s.
    #[cold]
    pub fn record(&mut self, inside: Inside<'_>, thread: &Thread) {
        for (doer, deed, at) in std::mem::take(&mut self.fresh) {
            let is_urgent = self.count < FIRST_EVENTS
                || deed.is_notable() && self.told < MOST_EVENTS
                || matches!(deed, Deed::Crashes(_));
            if self.recent.len() == LAST_EVENTS {
                self.recent.pop_front();
            }
            let (task, places) = match at {
                At::Step(pc) => (None, vec![stack_of_step(thread, pc)]),
                At::Await(task, places) => (Some(task), places),
            };
            self.recent.push_back(Recent {
                number: self.count,
                doer: (doer, task),
                deed,
                places,
            });
            self.count += 1;
            if is_urgent {
                self.tell_recent(inside);
            }
        }
    }

    /// Tells the events that have been held back.
    pub fn tell_recent(&mut self, inside: Inside<'_>) {
        if self.recent.is_empty() {
            return;
        }
        self.told += self.recent.len() as u64;
        findings::with_reporter(inside, |reporter| {
            for it in self.recent.drain(..) {
                (self.events).push(reporter.event(it.number, it.doer, it.deed, &it.places));
            }
        });
    }
}

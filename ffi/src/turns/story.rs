//! Tells what the threads of a schedule do, as they do it: the process may crash at any step.

use std::collections::{BTreeMap, VecDeque};

use racewatch_events::{Stack, ThreadNumber};
use racewatch_report::search::{Deed, Event};

use crate::findings;
use crate::runtime::context::{Inside, Thread};

/// So many events are told at once. Of later ones, only the last few before a notable one or the end.
const FIRST_EVENTS: u64 = 1000;
const LAST_EVENTS: usize = 64;
/// Past so many told events, switches and stale reads are no longer notable.
const MOST_EVENTS: u64 = 8000;

#[derive(Default)]
pub struct Story {
    /// Those that have been told. A process passes them on to its journal.
    pub events: Vec<Event>,
    /// The number that the next event gets.
    pub count: u64,
    told: u64,
    /// What the thread that has locked the world has done since, and at which return addresses.
    pub fresh: Vec<(ThreadNumber, Deed, usize)>,
    /// Events that may yet be told, with their numbers.
    recent: VecDeque<(u64, ThreadNumber, Deed, Stack)>,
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
    /// Makes events of the fresh deeds, which are `thread`'s.
    #[cold]
    pub fn record(&mut self, inside: Inside<'_>, thread: &Thread) {
        for (doer, deed, pc) in std::mem::take(&mut self.fresh) {
            let is_urgent = self.count < FIRST_EVENTS
                || deed.is_notable() && self.told < MOST_EVENTS
                || matches!(deed, Deed::Crashes(_));
            if self.recent.len() == LAST_EVENTS {
                self.recent.pop_front();
            }
            (self.recent).push_back((self.count, doer, deed, stack_of_step(thread, pc)));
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
            for (number, thread, deed, stack) in self.recent.drain(..) {
                (self.events).push(reporter.event(number, thread, deed, &stack));
            }
        });
    }
}

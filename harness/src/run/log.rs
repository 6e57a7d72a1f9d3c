//! What the commands of one try have done so far.
//!
//! In a schedule an atomic operation would be a step, so slots are read and written plainly there.
//! That is sound because one thread runs at a time, and a slot is read only by its writer, by
//! threads started later, and after a join or the schedule's end.
//!
//! A log can be *frozen*, when its try is given up with commands still blocked. From then on it
//! shows the same, and no command begins. That of a schedule is frozen by the schedule's end.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::thread;

use super::sleep::ThreadId;
use crate::case::{Case, StepId};
use crate::check::order::Span;
use crate::panics::Panic;
use crate::runtime::Runtime;
use crate::subject::{Cancelled, Value};

pub(crate) type Reply = Result<Box<dyn Value>, Panic>;

pub(crate) struct Record {
    pub(crate) span: Span,
    pub(crate) result: Reply,
}

impl Record {
    pub(crate) fn is_cancelled(&self) -> bool {
        (self.result.as_deref()).is_ok_and(|value| value.as_any().is::<Cancelled>())
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Start {
    pub(crate) tick: u64,
    pub(super) thread: ThreadId,
}

pub(crate) enum Progress<'a> {
    Waiting,
    Running(Start),
    Ended(&'a Record),
}

const WAITING: u8 = 0;
const CLAIMED: u8 = 1;
const RUNNING: u8 = 2;
const ENDED: u8 = 3;
/// What freezing makes of `WAITING` and of `RUNNING`.
const BARRED: u8 = 4;
const STUCK: u8 = 5;
/// It has returned too late for the log.
const RELEASED: u8 = 6;

#[derive(Default)]
struct Slot {
    stage: AtomicU8,
    /// Written while the stage is `CLAIMED`, and read only after that.
    start: UnsafeCell<Start>,
    /// Written once, before the stage becomes `ENDED`, and read only after that.
    record: UnsafeCell<Option<Record>>,
}

pub(crate) struct Log {
    steps: Vec<StepId>,
    /// One for each step, and a last one for the end of the system.
    slots: Vec<Slot>,
    /// If it is a schedule's.
    runtime: Option<Runtime>,
}

// SAFETY: records are `Send` and `Sync`, and the stage orders a slot's writes before its reads.
unsafe impl Sync for Log {}

impl Log {
    pub(super) fn new(case: &Case, runtime: Option<Runtime>) -> Self {
        Self {
            steps: case.steps.iter().map(|step| step.id).collect(),
            slots: (0..=case.steps.len()).map(|_| Slot::default()).collect(),
            runtime,
        }
    }

    /// The index under which the system's end is recorded.
    pub(super) fn last(&self) -> usize {
        self.steps.len()
    }

    fn is_in_schedule(&self) -> bool {
        self.runtime.is_some_and(Runtime::is_in_schedule)
    }

    fn has_left_schedule(&self) -> bool {
        self.runtime.is_some() && !self.is_in_schedule()
    }

    fn stage(&self, slot: &Slot) -> u8 {
        match self.is_in_schedule() {
            // SAFETY: see the head of this file.
            true => unsafe { *slot.stage.as_ptr() },
            false => slot.stage.load(Acquire),
        }
    }

    /// Returns false if the stage was another than `from`.
    fn advance(&self, slot: &Slot, from: u8, to: u8) -> bool {
        if !self.is_in_schedule() {
            return (slot.stage.compare_exchange(from, to, AcqRel, Acquire)).is_ok();
        }
        // SAFETY: see the head of this file.
        let stage = unsafe { &mut *slot.stage.as_ptr() };
        (*stage == from).then(|| *stage = to).is_some()
    }

    /// Runs a command, unless it has run before or the log is frozen. `begin` and `run` give its
    /// first and its last tick. Returns its record, if the log has taken that.
    pub(super) fn record(
        &self,
        index: usize,
        begin: impl FnOnce() -> u64,
        run: impl FnOnce() -> (Reply, u64),
    ) -> Option<&Record> {
        let (slot, thread) = (&self.slots[index], ThreadId::current());
        if self.has_left_schedule() || !self.advance(slot, WAITING, CLAIMED) {
            return None;
        }
        let begin = begin();
        // SAFETY: we have claimed the slot, and nobody reads before the next line.
        unsafe {
            *slot.start.get() = Start {
                tick: begin,
                thread,
            }
        };
        self.advance(slot, CLAIMED, RUNNING);
        let (result, end) = run();
        let span = Span { begin, end };
        // SAFETY: likewise.
        unsafe { *slot.record.get() = Some(Record { span, result }) };
        if self.has_left_schedule() {
            self.advance(slot, RUNNING, STUCK);
        }
        if !self.advance(slot, RUNNING, ENDED) {
            self.advance(slot, STUCK, RELEASED);
        }
        self.get(index)
    }

    /// Returns false, and does nothing, if it is too late: the system's end has begun.
    pub(super) fn freeze(&self) -> bool {
        if !self.advance(&self.slots[self.last()], WAITING, BARRED) {
            return false;
        }
        for slot in &self.slots {
            while self.stage(slot) < ENDED
                && !self.advance(slot, WAITING, BARRED)
                && !self.advance(slot, RUNNING, STUCK)
            {
                thread::yield_now();
            }
        }
        true
    }

    /// Whether a command that the log shows as running has returned since it was frozen.
    pub(super) fn is_released(&self, index: usize) -> bool {
        self.stage(&self.slots[index]) == RELEASED
    }

    pub(crate) fn progress(&self, index: usize) -> Progress<'_> {
        let slot = &self.slots[index];
        match self.stage(slot) {
            WAITING | CLAIMED | BARRED => Progress::Waiting,
            ENDED => {
                // SAFETY: the record is never written again.
                let record = unsafe { &*slot.record.get() };
                Progress::Ended(record.as_ref().expect("it has ended"))
            }
            // SAFETY: nor is the start.
            _ => Progress::Running(unsafe { *slot.start.get() }),
        }
    }

    pub(crate) fn start(&self, index: usize) -> Option<Start> {
        match self.progress(index) {
            Progress::Running(start) => Some(start),
            Progress::Waiting | Progress::Ended(_) => None,
        }
    }

    /// The commands that have begun and have not returned.
    pub(crate) fn running(&self) -> Vec<usize> {
        (0..self.last())
            .filter(|&index| self.start(index).is_some())
            .collect()
    }

    pub(crate) fn get(&self, index: usize) -> Option<&Record> {
        match self.progress(index) {
            Progress::Ended(record) => Some(record),
            Progress::Waiting | Progress::Running(_) => None,
        }
    }

    /// That of a command that is still running has no end.
    pub(crate) fn span(&self, index: usize) -> Option<Span> {
        match self.progress(index) {
            Progress::Waiting => None,
            Progress::Running(start) => Some(Span::endless(start.tick)),
            Progress::Ended(record) => Some(record.span),
        }
    }

    pub(crate) fn value_of(&self, step: StepId) -> Option<&(dyn Value + 'static)> {
        let index = self.steps.iter().position(|&other| other == step)?;
        let record = self.get(index).filter(|record| !record.is_cancelled())?;
        record.result.as_deref().ok()
    }
}

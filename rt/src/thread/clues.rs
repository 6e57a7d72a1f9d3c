//! Notes atomic operations in the [`Trail`], and finds there what might have ordered a race.

use std::cmp::Reverse;

use racewatch_events::{AtomicKind, AtomicStep, Clues, Handover, Stack};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Thread;
use super::stack::stack_of;
use crate::epoch::{Epoch, ThreadId};
use crate::history::Found;
use crate::trail::{CALLERS, Step, Trail, Transfer};

/// A load that finds nothing new costs one unit of the allowance, and any other step this many.
const STEP_COST: u64 = 16;
/// How many other threads are asked for the writes that passed a value on.
const BYSTANDERS: usize = 64;
/// The most clues of each kind that a race gets.
const CLUES: usize = 8;

pub(super) struct Notes {
    /// At 0 the trail has ended, and an atomic operation pays only for this test.
    allowance: u64,
    /// The address, tick, pc and value of the last step. A load takes its tick late, so the tick
    /// alone does not show that it has read something new.
    last: (usize, u64, usize, u64),
    pub(super) acquire_fences: u32,
}

impl Notes {
    pub(super) fn new(steps: u64) -> Self {
        Self {
            allowance: steps.saturating_mul(STEP_COST),
            last: (0, 0, 0, 0),
            acquire_fences: 0,
        }
    }
}

/// The earlier access of a race, and what its thread did around it.
struct Earlier {
    thread: ThreadId,
    epoch: Epoch,
    trail: Trail,
    /// The index of the first step that is not before the access.
    after: usize,
}

/// A write, and whether the earlier access's thread made it after that access.
type Write = (Step, bool);

impl Thread<'_> {
    /// Keeps an atomic operation in mind, to explain later races. To be sure of its place among the
    /// location's operations, no other may come between.
    #[inline(always)]
    pub fn note(&mut self, address: usize, pc: usize, transfer: impl FnOnce() -> Option<Transfer>) {
        if self.notes.allowance > 0 {
            if let Some(transfer) = transfer() {
                self.add_step(address, pc, transfer);
            }
        }
    }

    #[inline(never)]
    fn add_step(&mut self, address: usize, pc: usize, transfer: Transfer) {
        if self.ignored.sync > 0 {
            return;
        }
        let tick = self.detector.ticks.take(address, transfer.kind.writes());
        let step = (address, tick, pc, transfer.old);
        let is_new = std::mem::replace(&mut self.notes.last, step) != step;
        let cost = if is_new { STEP_COST } else { 1 };
        self.notes.allowance = self.notes.allowance.saturating_sub(cost);
        let position = self.recorder.position();
        if is_new {
            let mut callers = [0; CALLERS];
            (callers.iter_mut().zip(self.stack.callers(CALLERS).0)).for_each(|(to, pc)| *to = pc);
            self.recorder.trail().push(Step {
                address,
                transfer,
                tick,
                position,
                published: match transfer.order.releases() {
                    true => self.epoch(),
                    false => self.fences.released().summary.unwrap_or(Epoch::NONE),
                },
                acquire_fences: self.notes.acquire_fences,
                pc,
                callers,
            });
        }
        if self.notes.allowance == 0 {
            self.recorder.trail().ended_at = Some(position);
        }
    }

    /// What the trails say about a race of the current access with one that `thread` made.
    pub(super) fn clues(&self, thread: ThreadId, access: Option<&Found>) -> Clues {
        let own = self.recorder.trail().clone();
        let mut clues = Clues {
            trail_ended: own.ended_at.is_some(),
            ..Clues::default()
        };
        if own.ended_at.is_none() {
            clues.taken[0] = taken(own.steps.iter());
        }
        let history = self.detector.registry.lock().record(thread).history.clone();
        let (Some(history), Some(access)) = (history, access) else {
            return clues;
        };
        let trail = history.trail.lock().clone();
        if trail.ended_at.is_some_and(|end| end <= access.position) {
            clues.trail_ended = true;
            return clues;
        }
        let mut after = (trail.steps).partition_point(|step| step.position <= access.position);
        // An atomic access is noted just before it enters the history.
        let pc = self
            .detector
            .sites
            .get(access.access.site)
            .map(|it| it.pc());
        let is_itself = |step: &Step| (step.address, Some(step.pc)) == (access.access.address, pc);
        after -= usize::from(after > 0 && is_itself(&trail.steps[after - 1]));
        clues.taken[1] = taken(trail.steps.range(..after));
        let earlier = Earlier {
            thread,
            epoch: access.access.epoch,
            trail,
            after,
        };
        if own.ended_at.is_none() {
            clues.handovers = self.handovers(&own, &earlier);
        }
        clues
    }

    /// For each atomic through which this thread saw a write that follows the earlier access, the
    /// two operations that came closest to making an edge.
    fn handovers(&self, own: &Trail, earlier: &Earlier) -> Vec<Handover> {
        let later = earlier.trail.steps.range(earlier.after..);
        let later_writes = || later.clone().filter(|step| step.transfer.kind.writes());
        let mut writes = FxHashMap::<usize, Vec<Write>>::default();
        for step in later_writes() {
            (writes.entry(step.address).or_default()).push((*step, true));
        }
        writes.retain(|&address, _| own.steps.iter().any(|step| step.address == address));
        if writes.is_empty() {
            return Vec::new();
        }
        let histories = self.detector.registry.lock().newest_histories(BYSTANDERS);
        let others = histories
            .iter()
            .filter(|(id, _)| ![earlier.thread, self.view.id].contains(id));
        let mut add = |trail: &Trail| {
            for step in trail.steps.iter().filter(|it| it.transfer.kind.writes()) {
                if let Some(writes) = writes.get_mut(&step.address) {
                    writes.push((*step, false));
                }
            }
        };
        add(own);
        others.for_each(|(_, history)| add(&history.trail.lock()));
        (writes.values_mut()).for_each(|writes| writes.sort_by_key(|it| Reverse(it.0.tick)));

        let first_written = later_writes().next().map(|step| step.address);
        let first_written = first_written.filter(|_| earlier.after > 0 || !earlier.trail.is_cut);
        let last_used = own.steps.back().map(|step| step.address);
        let mut best = Vec::<(usize, Handover)>::new();
        for read in own.steps.iter().rev().filter(|it| it.transfer.kind.reads()) {
            let Some(write) =
                (writes.get(&read.address)).and_then(|writes| source(read, writes, earlier.epoch))
            else {
                continue;
            };
            let handover = Handover {
                write: describe(write),
                read: describe(read),
                releases: write.published >= earlier.epoch,
                acquires: read.transfer.order.acquires()
                    || read.acquire_fences != self.notes.acquire_fences,
                adjacent: [last_used, first_written].map(|it| it == Some(read.address)),
            };
            let is_full = best.len() == CLUES;
            match best.iter_mut().find(|it| it.0 == read.address) {
                Some((_, known)) if handover.acquires && !known.acquires => *known = handover,
                None if !is_full => best.push((read.address, handover)),
                _ => {}
            }
        }
        // With both halves there would be no race: an equal value has led the search astray.
        let handovers = best.into_iter().map(|(_, handover)| handover);
        handovers
            .filter(|it| !(it.releases && it.acquires))
            .collect()
    }
}

/// Of the release sequence that `read` saw, the first write after the earlier access, or the first
/// that publishes it. `writes` are the location's, newest first.
fn source<'w>(read: &Step, writes: &'w [Write], epoch: Epoch) -> Option<&'w Step> {
    let (mut value, mut best) = (read.transfer.old, None::<&Step>);
    for (write, follows) in &writes[writes.partition_point(|it| it.0.tick >= read.tick)..] {
        if write.transfer.new != value {
            continue;
        }
        if *follows && (write.published >= epoch || best.is_none_or(|it| it.published < epoch)) {
            best = Some(write);
        }
        if !write.transfer.kind.reads() {
            break;
        }
        value = write.transfer.old;
    }
    best
}

/// The steps that may have taken a lock which is still held after all of them, innermost first.
fn taken<'t>(steps: impl DoubleEndedIterator<Item = &'t Step>) -> Vec<Stack> {
    let mut seen = FxHashSet::default();
    let writes = steps.rev().filter(|step| step.transfer.kind.writes());
    let last_writes = writes.filter(|step| seen.insert(step.address));
    let takes = |step: &&Step| step.transfer.order.acquires() && !step.transfer.order.releases();
    last_writes
        .filter(takes)
        .take(CLUES)
        .map(|step| describe(step).stack)
        .collect()
}

fn describe(step: &Step) -> AtomicStep {
    let Transfer { kind, order, .. } = step.transfer;
    AtomicStep {
        kind,
        order,
        ends_count: kind == AtomicKind::Count && step.transfer.new == 0,
        stack: stack_of(step.pc, step.callers, true),
    }
}

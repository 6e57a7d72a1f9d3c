//! Finds in the threads' [`Trail`]s what might have ordered a race.

use std::cmp::Reverse;

use racewatch_events::{AtomicKind, AtomicStep, Clues, Handover, Stack};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::detector::Detector;
use crate::epoch::{Epoch, ThreadId};
use crate::history::Found;
use crate::part::log::Log;
use crate::part::stack::stack_of;
use crate::part::synchronize::Fences;
use crate::trail::{Step, Trail, Transfer};

/// How many other threads are asked for the writes that passed a value on.
const BYSTANDERS: usize = 64;
/// The most clues of each kind that a race gets.
const CLUES: usize = 8;

/// The thread that makes the later access of a race.
pub(crate) struct Later<'a> {
    pub(crate) detector: &'a Detector,
    pub(crate) log: &'a Log<'a>,
    pub(crate) fences: &'a Fences,
    pub(crate) thread: ThreadId,
    /// The one in which the access is recorded, which may be a mirror.
    pub(crate) epoch: Epoch,
}

/// The earlier access of a race, and what its thread did around it.
struct Earlier {
    thread: ThreadId,
    epoch: Epoch,
    /// In its thread's history.
    position: usize,
    /// The steps that are not before it.
    later: Vec<Step>,
}

/// A write, and whether the earlier access's thread made it after that access.
type Write = (Step, bool);

impl Later<'_> {
    /// What the trails say about a race of the current access, at `own_pc`, with one that `thread` made.
    pub(super) fn clues(&self, own_pc: usize, thread: ThreadId, access: Option<&Found>) -> Clues {
        let own = self.log.recorder.trail().clone();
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
        let mut steps = trail.all();
        let mut after = steps.partition_point(|step| step.position <= access.position);
        // An atomic access enters the trail just before it enters the history.
        let pc = self
            .detector
            .sites
            .get(access.access.site)
            .map(|it| it.pc());
        let is_itself = |step: &Step| (step.address, Some(step.pc)) == (access.access.address, pc);
        after -= usize::from(after > 0 && is_itself(&steps[after - 1]));
        let latest = steps.len() - trail.steps.len();
        clues.taken[1] = taken(steps[latest.min(after)..after].iter());
        let earlier = Earlier {
            thread,
            epoch: self.detector.epochs.original(access.access.epoch),
            position: access.position,
            later: steps.split_off(after),
        };
        if own.ended_at.is_none() {
            clues.handovers = self.handovers(&own, own_pc, &earlier);
        }
        clues
    }

    /// For each atomic through which this thread saw a write that follows the earlier access, the
    /// two operations that came closest to making an edge.
    fn handovers(&self, own: &Trail, pc: usize, earlier: &Earlier) -> Vec<Handover> {
        let own_steps = own.all();
        let later_writes = || {
            earlier
                .later
                .iter()
                .filter(|step| step.transfer.kind.writes())
        };
        let mut writes = FxHashMap::<usize, Vec<Write>>::default();
        for step in later_writes() {
            (writes.entry(step.address).or_default()).push((*step, true));
        }
        writes.retain(|&address, _| own_steps.iter().any(|step| step.address == address));
        if writes.is_empty() {
            return Vec::new();
        }
        let histories = self.detector.registry.lock().newest_histories(BYSTANDERS);
        let others = histories
            .iter()
            .filter(|(id, _)| ![earlier.thread, self.thread].contains(id));
        let mut add = |trail: &Trail| {
            for step in trail.all().iter().filter(|it| it.transfer.kind.writes()) {
                if let Some(writes) = writes.get_mut(&step.address) {
                    writes.push((*step, false));
                }
            }
        };
        add(own);
        others.for_each(|(_, history)| add(&history.trail.lock()));
        (writes.values_mut()).for_each(|writes| writes.sort_by_key(|it| Reverse(it.0.tick)));

        let first_written = later_writes()
            .next()
            .filter(|it| it.written_at <= earlier.position);
        let first_written = first_written.map(|step| step.address);
        // An atomic access is in the trail itself.
        let mut before = own.steps.iter().rev().peekable();
        before.next_if(|step| step.pc == pc);
        let last_used = before.next().map(|step| step.address);
        let mut best = Vec::<(usize, Handover)>::new();
        for read in own_steps.iter().rev().filter(|it| it.transfer.kind.reads()) {
            let Some(write) =
                (writes.get(&read.address)).and_then(|writes| source(read, writes, earlier.epoch))
            else {
                continue;
            };
            let handover = Handover {
                write: describe(write),
                read: describe(read),
                releases: write.published >= earlier.epoch,
                acquires: (self.fences).has_acquired(read.transfer.order, read.acquire_fences),
                value: read.transfer.old,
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

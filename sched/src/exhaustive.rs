//! Every schedule, up to the order of steps that commute.
//!
//! This is dynamic partial-order reduction with source sets and sleep sets (Abdulla, Aronis,
//! Jonsson and Sagonas, 2014). Departures: a run knows nothing of sleep sets, as it may be another
//! process, so its trace is cut where it wakes a sleeper; and passes with a doubling bound on the
//! deviations come first, so that simple failures are found early.

use crate::choice::{Candidate, Deviation, Operation, Place, ThreadIndex};
use crate::trace::{Decision, Options, Trace};

/// A decision on the path to the current schedule.
struct Node {
    place: Place,
    plain: u32,
    taken: u32,
    /// Options that were taken before, or that an earlier node's options have covered.
    done: Vec<u32>,
    to_do: Vec<u32>,
}

impl Node {
    fn has(&self, option: u32) -> bool {
        option == self.taken || self.done.contains(&option) || self.to_do.contains(&option)
    }

    fn add(&mut self, option: u32) {
        if !self.has(option) {
            self.to_do.push(option);
        }
    }
}

/// A step of a trace.
struct Step<'t> {
    node: usize,
    thread: ThreadIndex,
    operation: Operation,
    candidates: &'t [Candidate],
    /// For each thread, how many steps of the trace reach up to its last that must come before this.
    clock: Vec<usize>,
}

impl Step<'_> {
    fn follows(&self, other: &Self, position: usize) -> bool {
        (self.clock.get(other.thread as usize)).is_some_and(|&count| position < count)
    }

    fn join(&mut self, other: &Self) {
        let threads = self.clock.len().max(other.clock.len());
        self.clock.resize(threads, 0);
        for (mine, theirs) in self.clock.iter_mut().zip(&other.clock) {
            *mine = (*mine).max(*theirs);
        }
    }

    fn pending(&self, thread: ThreadIndex) -> Option<Operation> {
        let found = self.candidates.iter().find(|one| one.thread == thread);
        found.map(|candidate| candidate.next)
    }
}

pub(crate) struct Exhaustive {
    path: Vec<Node>,
    /// The most deviations of a schedule in this pass.
    bound: usize,
    /// Whether the bound has kept a schedule out of this pass.
    pruned: bool,
    /// A trace was too long, or did not repeat what an earlier one did.
    lossy: bool,
    started: bool,
    ended: bool,
}

impl Exhaustive {
    pub(crate) fn new(bound: usize) -> Self {
        Self {
            path: Vec::new(),
            bound,
            pruned: false,
            lossy: false,
            started: false,
            ended: false,
        }
    }

    /// Begins the pass anew, since the program has other steps now.
    pub(crate) fn restart(&mut self) {
        *self = Self::new(self.bound);
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.ended && !self.lossy
    }

    pub(crate) fn next(&mut self) -> Option<Vec<Deviation>> {
        if !std::mem::replace(&mut self.started, true) {
            return Some(Vec::new());
        }
        while let Some(node) = self.path.last_mut() {
            let Some(option) = node.to_do.pop() else {
                self.path.pop();
                continue;
            };
            node.done.push(std::mem::replace(&mut node.taken, option));
            let deviating = self.path.iter().filter(|node| node.taken != node.plain);
            let deviations = deviating.map(|node| Deviation {
                place: node.place,
                value: node.taken,
            });
            let deviations: Vec<_> = deviations.collect();
            if deviations.len() <= self.bound {
                return Some(deviations);
            }
            self.pruned = true;
        }
        self.ended = !std::mem::take(&mut self.pruned);
        self.bound = self.bound.saturating_mul(2);
        (!self.ended).then(Vec::new)
    }

    pub(crate) fn learn(&mut self, trace: &Trace) {
        let repeats = |(node, decision): (&Node, &Decision)| {
            (node.place, node.taken) == (decision.place, decision.taken)
        };
        let known = self.path.len();
        if trace.decisions.len() < known || !self.path.iter().zip(&trace.decisions).all(repeats) {
            self.lossy = true;
            return;
        }
        self.lossy |= trace.cut;
        let (mut steps, mut sleepers) = (Vec::new(), Vec::new());
        for (index, decision) in trace.decisions.iter().enumerate() {
            if index >= known {
                self.path.push(new_node(decision, &sleepers));
            }
            let Options::Threads(candidates) = &decision.options else {
                continue;
            };
            let (node, thread) = (&mut self.path[index], decision.taken);
            if node.done.contains(&thread) {
                let mut threads = candidates.iter().map(|candidate| candidate.thread);
                let awake = threads.find(|&thread| !node.has(thread));
                node.to_do.extend(awake);
                return;
            }
            let mut step = Step {
                node: index,
                thread,
                operation: Operation::Any,
                candidates,
                clock: Vec::new(),
            };
            step.operation = step.pending(thread).unwrap_or(Operation::Any);
            let commutes = |next: Operation| !next.conflicts_with(step.operation);
            sleepers.clone_from(&node.done);
            sleepers.retain(|&sleeper| step.pending(sleeper).is_some_and(commutes));
            let races = order(&mut steps, step);
            // Earlier traces have dealt with the steps that they share with this one.
            for race in races.into_iter().filter(|_| index + 1 >= known) {
                self.reverse(&steps, race);
            }
        }
        // The last step ended the program, and kept the others from theirs.
        if let Some(last) = steps.last() {
            let node = &mut self.path[last.node];
            last.candidates.iter().for_each(|one| node.add(one.thread));
        }
    }

    /// Sees to a schedule in which the last step comes before the one at `race`.
    fn reverse(&mut self, steps: &[Step], race: usize) {
        let (earlier, last) = (&steps[race], steps.len() - 1);
        let movable = (race + 1..last).filter(|&at| !steps[at].follows(earlier, race));
        // A step that follows any movable one also follows the first of that one's thread.
        let (mut firsts, mut starters) = (Vec::<usize>::new(), Vec::new());
        for at in movable.chain([last]) {
            let step = &steps[at];
            if firsts.iter().all(|&one| steps[one].thread != step.thread) {
                if firsts.iter().all(|&one| !step.follows(&steps[one], one)) {
                    starters.push(step.thread);
                }
                firsts.push(at);
            }
        }
        starters.retain(|&thread| earlier.pending(thread).is_some());
        let node = &mut self.path[earlier.node];
        match starters.last() {
            _ if starters.iter().any(|&thread| node.has(thread)) => {}
            Some(&thread) => node.add(thread),
            None => (earlier.candidates.iter()).for_each(|one| node.add(one.thread)),
        }
    }
}

fn new_node(decision: &Decision, sleepers: &[ThreadIndex]) -> Node {
    let (done, to_do) = match decision.options {
        Options::Threads(_) => (sleepers.to_vec(), Vec::new()),
        Options::Count(count) => (Vec::new(), (1..count).rev().collect()),
    };
    Node {
        place: decision.place,
        plain: decision.plain,
        taken: decision.taken,
        done,
        to_do,
    }
}

/// Appends `step` with its clock, and returns the steps that it could have overtaken.
fn order<'t>(steps: &mut Vec<Step<'t>>, mut step: Step<'t>) -> Vec<usize> {
    let thread = step.thread;
    let own = steps.iter().rposition(|other| other.thread == thread);
    let since = &steps[own.map_or(0, |own| own + 1)..];
    // The last step before which the thread could not run has started or woken it.
    let waker = since.iter().rfind(|other| other.pending(thread).is_none());
    for cause in own.map(|own| &steps[own]).into_iter().chain(waker) {
        step.join(cause);
    }
    let mut races = Vec::new();
    for (position, other) in steps.iter().enumerate().rev() {
        if other.operation.conflicts_with(step.operation) && !step.follows(other, position) {
            races.push(position);
            step.join(other);
        }
    }
    let threads = step.clock.len().max(thread as usize + 1);
    step.clock.resize(threads, 0);
    step.clock[thread as usize] = steps.len() + 1;
    steps.push(step);
    races
}

//! Finds in a trace the other threads that must be tried, and where.

use smallvec::{SmallVec, smallvec};

use crate::choice::{Candidate, Choice, Operation, ThreadIndex};
use crate::reduction::causality::Causality;
use crate::reduction::footprint::{EVERYTHING, FIRST_NAMED, Footprint, Touch, Use};
use crate::trace::{Options, Trace};

pub(super) type Threads = SmallVec<[ThreadIndex; 4]>;

/// A step of a trace.
pub(super) struct Step<'t> {
    /// The position of the decision that chose it.
    pub(super) decision: usize,
    pub(super) stepper: Candidate,
    pub(super) candidates: &'t [Candidate],
    pub(super) asleep: &'t [ThreadIndex],
    pub(super) footprint: &'t Footprint,
    /// The thread that any other's step here preempts.
    pub(super) running: Option<ThreadIndex>,
    /// The thread that is first in line for it.
    first_in_line: ThreadIndex,
    /// Those before it. A spurious wake-up or failure counts as one.
    pub(super) preemptions: u32,
}

impl Step<'_> {
    fn pending(&self, thread: ThreadIndex) -> Option<Operation> {
        let found = self.candidates.iter().find(|one| one.thread == thread);
        found.map(|candidate| candidate.next)
    }

    /// The candidates that were in line before the one that has taken it.
    pub(super) fn passed_over(&self) -> impl Iterator<Item = ThreadIndex> {
        let rank = |thread: ThreadIndex| thread.wrapping_sub(self.first_in_line);
        let threads = self.candidates.iter().map(|one| one.thread);
        threads.filter(move |&it| rank(it) < rank(self.stepper.thread))
    }

    /// The preemptions up to here, if `thread` takes this step.
    pub(super) fn cost(&self, thread: ThreadIndex) -> u32 {
        self.preemptions + u32::from(self.running.is_some_and(|running| running != thread))
    }
}

/// That of a step which has ended its process.
pub(super) fn unknown_footprint() -> Footprint {
    let (object, how) = (EVERYTHING, Use::Write);
    let touches = vec![Touch { object, how }];
    Footprint {
        touches,
        position: usize::MAX,
        ..Footprint::default()
    }
}

pub(super) fn steps<'t>(trace: &'t Trace, unknown: &'t Footprint) -> Vec<Step<'t>> {
    let mut steps = Vec::<Step>::with_capacity(trace.footprints.len() + 1);
    let mut is_spurious = false;
    for (decision, choice) in trace.decisions.iter().enumerate() {
        is_spurious |= choice.place.choice == Choice::Spurious && choice.taken != 0;
        let Options::Threads { candidates, asleep } = &choice.options else {
            continue;
        };
        let of = |thread| candidates.iter().find(|one| one.thread == thread);
        let Some(&stepper) = of(choice.taken) else {
            continue;
        };
        let last = of(choice.place.thread).filter(|_| choice.place.step > 0);
        let running = last.filter(|one| !matches!(one.next, Operation::Expiry(_)));
        steps.push(Step {
            decision,
            stepper,
            candidates,
            asleep,
            footprint: trace.footprints.get(steps.len()).unwrap_or(unknown),
            running: running.map(|one| one.thread),
            first_in_line: choice.place.thread,
            preemptions: steps.last().map_or(0, |it| it.cost(it.stepper.thread))
                + u32::from(std::mem::take(&mut is_spurious)),
        });
    }
    // The last step has ended the program, and kept the others from theirs.
    if let Some(last) = steps
        .last_mut()
        .filter(|it| trace.is_whole() && it.candidates.len() > 1)
    {
        last.footprint = unknown;
    }
    steps
}

/// One of these threads must take the step at this position in some schedule.
pub(super) struct Demand(pub(super) usize, pub(super) Threads);

/// What the steps from `first` on demand. Earlier traces have dealt with those before it.
pub(super) fn demands(steps: &[Step], first: usize, is_bounded: bool) -> (Vec<Demand>, Causality) {
    let (mut causality, mut demands) = (Causality::default(), Vec::new());
    let all =
        |at: usize| (steps[at].candidates.iter()).map(move |it| Demand(at, smallvec![it.thread]));
    for (at, step) in steps.iter().enumerate() {
        causality.begin(step.candidates);
        let met = causality.end(step.stepper, step.footprint);
        if at < first {
            continue;
        }
        // A step that takes another's away races with it, though that never runs.
        let next = steps.get(at + 1);
        let is_lost = |one: &&Candidate| match next {
            Some(next) => !next.candidates.contains(one),
            None => (step.footprint.touches.iter()).any(|it| !it.how.reads()),
        };
        let lost = step.candidates.iter().filter(is_lost);
        let lost = lost.filter(|one| one.thread != step.stepper.thread);
        if is_bounded {
            // Any thread may begin the schedule with the fewest preemptions.
            let is_open = step.running.is_none() || lost.count() > 0;
            let open = met.races.into_iter().chain(met.awaited);
            demands.extend(open.chain(is_open.then_some(at)).flat_map(all));
            continue;
        }
        demands.extend(lost.map(|one| Demand(at, smallvec![one.thread])));
        for race in met.races {
            match starters(steps, &causality, race, at) {
                threads if threads.is_empty() => demands.extend(all(race)),
                threads => demands.push(Demand(race, threads)),
            }
        }
    }
    (demands, causality)
}

/// The threads that can begin a schedule in which the step at `later` comes before that at `earlier`.
fn starters(steps: &[Step], causality: &Causality, earlier: usize, later: usize) -> Threads {
    let movable = (earlier + 1..later).filter(|&at| !causality.follows(at, earlier));
    // In its new place a compare-exchange may succeed, and a count may reach 0.
    let own = steps[later].footprint.touches.first();
    let own = own.filter(|_| matches!(steps[later].stepper.next, Operation::Write(_)));
    let shares = |at: usize| {
        let mut touches = steps[at].footprint.touches.iter();
        own.is_some_and(|own| touches.any(|it| it.object == own.object && it.how.is_access()))
    };
    // And a step of several parts may have other ones.
    let parts = (steps[later].footprint.touches.iter()).filter(|it| it.how.is_access());
    let has_parts = parts.filter(|it| it.object >= FIRST_NAMED).count() > 1;
    let is_free = !movable.clone().any(|at| has_parts || shares(at));
    // A step that follows any movable one also follows the first of that one's thread.
    let (mut firsts, mut starters) = (SmallVec::<[usize; 8]>::new(), Threads::new());
    for at in movable.chain(is_free.then_some(later)) {
        let thread = causality.thread_of(at);
        if firsts.iter().all(|&one| causality.thread_of(one) != thread) {
            if firsts.iter().all(|&one| !causality.follows(at, one)) {
                starters.push(thread);
            }
            firsts.push(at);
        }
    }
    starters.retain(|thread| steps[earlier].pending(*thread).is_some());
    starters
}

/// Whether the thread of the first of `steps` only reads until it comes back to the same place.
pub(super) fn retries(steps: &[Step]) -> bool {
    let Some((failed, rest)) = steps.split_first() else {
        return false;
    };
    let target = |step: &Step| (step.stepper, step.footprint.site);
    let only_reads = |step: &&Step| {
        let mut touches = step.footprint.touches.iter();
        step.stepper.thread == failed.stepper.thread && touches.all(|it| it.how.reads())
    };
    let reads = rest.iter().take_while(only_reads).count();
    (rest.iter().take(reads + 1)).any(|step| target(step) == target(failed))
}

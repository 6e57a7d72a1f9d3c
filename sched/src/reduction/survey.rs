//! A run's part in an exhaustive search: it notes what each step touches, and keeps sleepers asleep.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::causality::Causality;
use super::footprint::{self, CLOCK, EVERYTHING, FENCES, Footprint, Object, Sleeper, Touch, Use};
use crate::choice::{Candidate, Deviation, Operation, Place, ThreadIndex};

/// What an exhaustive search tells a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Course {
    pub(crate) deviations: Vec<Deviation>,
    /// Where the step is chosen that has the last choice which is fixed, and who sleeps there.
    pub(crate) fork: Option<Place>,
    pub(crate) sleepers: Vec<Sleeper>,
    /// Whether preemptions are counted.
    pub(crate) is_bounded: bool,
    /// Whether the order of `SeqCst` fences is known to matter.
    pub(crate) orders_fences: bool,
    /// The loops that are known to poll for ever.
    pub(crate) endless: Vec<u64>,
}

/// How often a thread is followed out of a wait in one loop. Threads that poll behind one lock would
/// wake each other for ever.
const RESTS: usize = 2;

/// A thread's wait in a loop that polls.
#[derive(Clone, Copy)]
pub(crate) struct Rest {
    /// The loop's, and the steps of one round.
    pub(crate) name: u64,
    pub(crate) period: usize,
    /// How many of the last steps have only repeated those before them.
    pub(crate) in_vain: usize,
}

/// The step that is under way.
struct Open {
    stepper: Candidate,
    footprint: Footprint,
    /// Whether its first touch is only what its operation has declared.
    is_declared: bool,
    is_returning: bool,
    held_back: Option<usize>,
}

pub(crate) struct Survey {
    course: Course,
    /// Each with its next step.
    sleepers: Vec<(Sleeper, Operation)>,
    names: BTreeMap<usize, Object>,
    objects: Object,
    causality: Causality,
    open: Option<Open>,
    /// Of each thread's next step.
    sites: Vec<u64>,
    /// The loops that threads have waited in, and the threads that have done so too often.
    rests: Vec<(ThreadIndex, u64)>,
    retired: Vec<ThreadIndex>,
    /// A thread for each step that is left of its first round after such a wait.
    returning: Vec<ThreadIndex>,
    /// The threads that are preempted before a load, and since which step.
    held_back: BTreeMap<ThreadIndex, usize>,
}

impl Survey {
    pub(crate) fn new(course: &Course) -> Self {
        Self {
            course: course.clone(),
            sleepers: Vec::new(),
            names: BTreeMap::new(),
            objects: footprint::FIRST_NAMED,
            causality: Causality::default(),
            open: None,
            sites: Vec::new(),
            rests: Vec::new(),
            retired: Vec::new(),
            returning: Vec::new(),
            held_back: BTreeMap::new(),
        }
    }

    fn name(&mut self, address: usize) -> Object {
        *self.names.entry(address).or_insert_with(|| {
            self.objects += 1;
            self.objects - 1
        })
    }

    pub(crate) fn forget(&mut self, range: Range<usize>) {
        while let Some((&address, _)) = self.names.range(range.clone()).next() {
            self.names.remove(&address);
        }
    }

    pub(crate) fn arrive(&mut self, thread: ThreadIndex, site: u64) {
        (self.sites).resize(self.sites.len().max(thread as usize + 1), 0);
        self.sites[thread as usize] = site;
    }

    /// Ends the step that is under way.
    pub(crate) fn close(&mut self) -> Option<Footprint> {
        let Open {
            stepper, footprint, ..
        } = self.open.take()?;
        self.causality.end(stepper, &footprint);
        // A wait spares a preemption.
        let (touches, is_bounded) = (&footprint.touches, self.course.is_bounded);
        (self.sleepers).retain(|(it, _)| {
            !(it.is_woken_by(touches) || is_bounded && it.may_spare_wait(touches))
        });
        Some(footprint)
    }

    /// The next step is chosen at `place`. Gives the candidates that need not take it.
    pub(crate) fn asleep(&mut self, place: Place, candidates: &[Candidate]) -> Vec<ThreadIndex> {
        if self.course.fork.take_if(|fork| *fork == place).is_some() {
            for sleeper in std::mem::take(&mut self.course.sleepers) {
                if let Some(one) = candidates.iter().find(|one| one.thread == sleeper.thread) {
                    let sleeper = self.in_this_run(sleeper, one.next);
                    self.sleepers.push((sleeper, one.next));
                }
            }
        }
        let is_pending = |&(Sleeper { thread, .. }, next): &(Sleeper, Operation)| {
            candidates.contains(&Candidate { thread, next })
        };
        self.sleepers.retain(is_pending);
        let sleepers = self.sleepers.iter().map(|(it, _)| it.thread);
        sleepers.chain(self.retired.iter().copied()).collect()
    }

    pub(crate) fn rest(&mut self, thread: ThreadIndex, Rest { name, period, .. }: Rest) {
        self.touch(0, Use::Await);
        if self.course.is_bounded {
            self.sleepers.clear();
        }
        let before = self.rests.iter().filter(|it| **it == (thread, name));
        self.retired
            .extend((before.count() == RESTS).then_some(thread));
        self.rests.push((thread, name));
        self.returning.extend(std::iter::repeat_n(thread, period));
    }

    fn in_this_run(&mut self, sleeper: Sleeper, next: Operation) -> Sleeper {
        let (thread, mut touches) = (sleeper.thread, Vec::new());
        for Touch { object, how } in sleeper.touches {
            let touch = |object| Touch { object, how };
            match object {
                footprint::OWN => touches.extend(next.object().map(|it| touch(self.name(it)))),
                footprint::HELD => touches.extend(self.causality.held_by(thread).map(touch)),
                _ => touches.push(touch(object)),
            }
        }
        Sleeper { touches, ..sleeper }
    }

    pub(crate) fn begin(&mut self, stepper: Candidate, candidates: &[Candidate]) {
        let position = self.causality.len();
        let last = position
            .checked_sub(1)
            .map(|it| self.causality.thread_of(it));
        let is_held_back = |one: &&Candidate| {
            Some(one.thread) == last && **one != stepper && matches!(one.next, Operation::Read(_))
        };
        if let Some(reader) = candidates.iter().find(is_held_back) {
            self.held_back.insert(reader.thread, position);
        }
        self.causality.begin(candidates);
        let how = match stepper.next {
            Operation::Read(_) => Use::Read,
            _ => Use::Write,
        };
        let also = match stepper.next {
            Operation::Spawn => Some(footprint::THREADS),
            Operation::Clock | Operation::Expiry(_) => Some(CLOCK),
            Operation::Any => Some(EVERYTHING),
            _ => None,
        };
        let own = stepper.next.object().map(|address| self.name(address));
        let objects = own.into_iter().chain(also);
        let footprint = Footprint {
            touches: objects.map(|object| Touch { object, how }).collect(),
            site: (self.sites.get(stepper.thread as usize)).map_or(0, |site| *site),
            position,
            ..Footprint::default()
        };
        let returning = self.returning.iter().position(|&it| it == stepper.thread);
        self.open = Some(Open {
            is_returning: returning.map(|at| self.returning.swap_remove(at)).is_some(),
            held_back: self.held_back.remove(&stepper.thread),
            stepper,
            footprint,
            is_declared: own.is_some(),
        });
    }

    pub(crate) fn touch(&mut self, address: usize, how: Use) {
        if self.open.is_some() {
            let object = self.name(address);
            self.touch_object(object, how);
        }
    }

    pub(crate) fn touch_object(&mut self, object: Object, how: Use) {
        let Some(open) = &mut self.open else { return };
        let touches = &mut open.footprint.touches;
        let is_same = |it: &Touch| it.object == object && it.how.is_access() && how.is_access();
        let Some(position) = touches.iter().position(is_same) else {
            return touches.push(Touch { object, how });
        };
        let known = &mut touches[position].how;
        let replaces = position == 0 && std::mem::take(&mut open.is_declared);
        *known = match (*known, how) {
            _ if replaces => how,
            (Use::Take, Use::Release) => Use::Write,
            (_, Use::Take | Use::Release) => how,
            (Use::Take | Use::Release, _) => *known,
            _ if *known == how => how,
            _ if known.reads() && how.reads() => Use::Read,
            _ => Use::Write,
        };
    }

    /// The step's load is a [`Use::Glance`], and reads what the step at `source` has stored.
    pub(crate) fn glance(&mut self, source: Option<usize>) {
        let Some(Open { footprint, .. }) = &mut self.open else {
            return;
        };
        if let [only] = &mut footprint.touches[..] {
            (only.how, footprint.source) = (Use::Glance, source);
        }
    }

    pub(crate) fn is_bounded(&self) -> bool {
        self.course.is_bounded
    }

    /// Whether the loop polls for ever, and all choices that were fixed have been made.
    pub(crate) fn is_endless(&self, polling: u64) -> bool {
        self.probes(polling) == Some(false)
    }

    pub(crate) fn orders_fences(&self) -> bool {
        self.course.orders_fences
    }

    /// The position of the step that is under way.
    pub(crate) fn position(&self) -> Option<usize> {
        self.open.as_ref().map(|_| self.causality.len())
    }

    /// Whether the search also tries the step that is under way before the one at `position`, with
    /// which it conflicts.
    pub(crate) fn will_overtake(&self, position: usize) -> bool {
        let Some(open) = self.open.as_ref().filter(|_| !self.course.is_bounded) else {
            return false;
        };
        let is_ordered = (open.footprint.touches.iter()).any(|touch| touch.object == FENCES);
        let reads = [EVERYTHING, if is_ordered { FENCES } else { EVERYTHING }];
        // A round that ends a wait has a twin with no wait before it.
        position < self.causality.len()
            && (open.is_returning
                || !(self.causality).will_follow(open.stepper.thread, reads, position))
    }

    /// Under a bound: the step since which the load that is under way was preempted. What was stored
    /// before that, it reads in a schedule that preempts it one step later.
    pub(crate) fn held_back_since(&self) -> Option<usize> {
        (self.open.as_ref()?.held_back).filter(|_| self.course.is_bounded)
    }

    /// Whether the loop must be tried out. Up to the fork the deviations say so.
    pub(crate) fn probes(&self, polling: u64) -> Option<bool> {
        (self.course.fork.is_none()).then(|| !self.course.endless.contains(&polling))
    }
}

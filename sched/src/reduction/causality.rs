//! Which steps of a schedule must keep their order for it to stay the same execution.
//!
//! This is not the language's happens-before: it also orders relaxed operations, and a load before
//! the store that it has missed.

use smallvec::SmallVec;

use super::footprint::{EVERYTHING, Footprint, Object, Touch, Use};
use crate::choice::{Candidate, Operation, ThreadIndex};

/// Steps, by their position in the schedule.
pub(crate) type Steps = SmallVec<[usize; 4]>;

/// For each thread, how many steps of the schedule reach up to its last that has come before.
#[derive(Clone, Default)]
struct Clock(SmallVec<[u32; 6]>);

impl Clock {
    fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = (*mine).max(*theirs);
        }
    }
}

#[derive(Default)]
struct Uses {
    /// The last step that conflicts with every use.
    write: Option<usize>,
    /// The last of those that a glance cannot miss.
    firm_write: Option<usize>,
    /// Each thread's last read and last count since then, and its last glance since `firm_write`.
    since: SmallVec<[(usize, Use); 2]>,
    /// For a lock: the last step that took it, and whether `write` has given it back.
    taken: Option<usize>,
    is_released: bool,
    announced: SmallVec<[usize; 1]>,
    end: Option<usize>,
}

/// The earlier steps that a step has met.
#[derive(Default)]
pub(crate) struct Meetings {
    /// Those that it could have overtaken, with another result.
    pub(crate) races: Steps,
    /// Those that it would have had to wait for, and so have ended its turn with no preemption. A
    /// thread's end is not among them: to hold that back takes the preemption that the wait spares.
    pub(crate) awaited: Steps,
}

#[derive(Default)]
pub(crate) struct Causality {
    steps: Vec<(ThreadIndex, Clock)>,
    /// For each step, its [`Footprint::position`] and its [`last_obstacle`](Self::last_obstacle).
    positions: Vec<usize>,
    obstacles: Vec<Option<usize>>,
    threads: Vec<Clock>,
    objects: Vec<Uses>,
    /// Those of the last step.
    candidates: Vec<Candidate>,
}

impl Causality {
    /// How many steps have ended.
    pub(crate) fn len(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn thread_of(&self, step: usize) -> ThreadIndex {
        self.steps[step].0
    }

    fn covers(&self, clock: &Clock, step: usize) -> bool {
        (clock.0.get(self.thread_of(step) as usize)).is_some_and(|&count| step < count as usize)
    }

    pub(crate) fn follows(&self, later: usize, earlier: usize) -> bool {
        self.covers(&self.steps[later].1, earlier)
    }

    /// The last step of another thread that `step` cannot be taken before, to the same effect.
    pub(crate) fn last_obstacle(&self, step: usize) -> Option<usize> {
        self.obstacles[step]
    }

    /// Whether the thread's next step follows `step`, if it reads these objects and no others.
    pub(crate) fn will_follow(&self, thread: ThreadIndex, reads: [Object; 2], step: usize) -> bool {
        let write = |object| self.objects.get(object as usize)?.write;
        self.covers(&self.threads[thread as usize], step)
            || (reads.into_iter().filter_map(write)).any(|write| self.follows(write, step))
    }

    /// The locks that the thread holds.
    pub(crate) fn held_by(&self, thread: ThreadIndex) -> impl Iterator<Item = Object> {
        let holds = move |uses: &Uses| {
            !uses.is_released && uses.taken.is_some_and(|it| self.thread_of(it) == thread)
        };
        ((0..).zip(&self.objects)).filter_map(move |(object, uses)| holds(uses).then_some(object))
    }

    /// One of `candidates` is about to take a step.
    pub(crate) fn begin(&mut self, candidates: &[Candidate]) {
        let threads = candidates.last().map_or(0, |last| last.thread as usize + 1);
        (self.threads).resize_with(threads.max(self.threads.len()), Clock::default);
        if let Some((_, last)) = self.steps.last() {
            // The last step has started or woken the new ones. A lock may be taken in any order.
            let is_new = |one: &&Candidate| {
                !matches!(one.next, Operation::Lock(_)) && !self.candidates.contains(one)
            };
            for woken in candidates.iter().filter(is_new) {
                self.threads[woken.thread as usize].join(last);
            }
        }
        candidates.clone_into(&mut self.candidates);
    }

    /// Adds the step that `stepper` has taken.
    pub(crate) fn end(&mut self, stepper: Candidate, footprint: &Footprint) -> Meetings {
        let (touches, object, how) = (&footprint.touches, EVERYTHING, Use::Read);
        let is_narrow = touches.iter().all(|touch| touch.object != object);
        let touches = (touches.iter().copied()).chain(is_narrow.then_some(Touch { object, how }));
        let objects = touches.clone().map(|touch| touch.object as usize + 1).max();
        (self.objects).resize_with(self.objects.len().max(objects.unwrap_or(0)), Uses::default);

        let (thread, position) = (stepper.thread as usize, self.steps.len());
        let mut clock = self.threads[thread].clone();
        let (mut met, mut rivals, mut holders) = (Meetings::default(), Steps::new(), Steps::new());
        let source = |source| {
            self.positions
                .partition_point(|&it| it <= source)
                .checked_sub(1)
        };
        let mut causes = Steps::from_iter(footprint.source.and_then(source));
        let mut glances = Steps::new();
        for Touch { object, how } in touches.clone() {
            let uses = &self.objects[object as usize];
            let is_new = |&step: &usize| !self.covers(&clock, step);
            match how {
                Use::Announce | Use::End => {}
                Use::Follow => {
                    (met.awaited).extend(uses.announced.iter().copied().filter(is_new));
                    causes.extend(uses.end);
                }
                Use::Await => holders.extend(uses.taken.filter(|_| !uses.is_released)),
                // It cannot overtake the release, but it can the step that took the lock.
                Use::Take if uses.is_released && matches!(stepper.next, Operation::Lock(_)) => {
                    met.races.extend(uses.taken.filter(is_new));
                    met.awaited.extend(uses.write.filter(is_new));
                }
                Use::Glance => rivals.extend(uses.firm_write),
                _ => rivals.extend(uses.write),
            }
            for &(step, other) in uses.since.iter().filter(|it| it.1.conflicts_with(how)) {
                match (other, how) {
                    (Use::Glance, Use::Store) => glances.push(step),
                    _ => rivals.push(step),
                }
            }
        }
        causes.extend_from_slice(&met.awaited);
        let obstacles = causes.iter().chain(&rivals).copied();
        let obstacle = obstacles
            .filter(|&it| self.thread_of(it) != stepper.thread)
            .max();
        self.obstacles.push(obstacle);
        self.positions.push(footprint.position);
        (causes.iter()).for_each(|&step| clock.join(&self.steps[step].1));
        rivals.extend(glances);
        rivals.sort_unstable();
        for step in rivals.into_iter().rev() {
            if !self.covers(&clock, step) {
                met.races.push(step);
                clock.join(&self.steps[step].1);
            }
        }
        (met.races).extend(holders.into_iter().filter(|&it| !self.covers(&clock, it)));

        clock.0.resize(clock.0.len().max(thread + 1), 0);
        clock.0[thread] = position as u32 + 1;
        self.threads[thread].clone_from(&clock);
        self.steps.push((stepper.thread, clock));
        touches.for_each(|touch| self.note(touch, position));
        met
    }

    fn note(&mut self, Touch { object, how }: Touch, step: usize) {
        let (uses, steps) = (&mut self.objects[object as usize], &self.steps);
        match how {
            Use::Await | Use::Follow => {}
            Use::Announce => uses.announced.push(step),
            Use::End => uses.end = Some(step),
            Use::Read | Use::Glance | Use::Count | Use::LastButOne => {
                let stands_for = |(old, was): (usize, Use)| {
                    steps[old].0 == steps[step].0 && (was == how || was.counts() && how.counts())
                };
                uses.since.retain(|old| !stands_for(*old));
                uses.since.push((step, how));
            }
            Use::Store => {
                let count = uses.since.iter().rfind(|it| it.1.counts());
                uses.firm_write = uses.firm_write.max(count.map(|_| step));
                uses.since.retain(|it| it.1 == Use::Glance);
                (uses.write, uses.is_released) = (Some(step), false);
            }
            Use::Write | Use::Take | Use::Release => {
                uses.since.clear();
                uses.firm_write = Some(step);
                (uses.write, uses.is_released) = (Some(step), how == Use::Release);
                uses.taken = (how == Use::Take).then_some(step).or(uses.taken);
            }
        }
    }
}

//! A task: a thread's part of a region, or an explicit one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use racewatch_rt::{Origin, SpinLock, rank};

use super::dependences::{Dependence, Dependences};
use super::spread::{self, Place};
use super::strand::{self, Strand};
use super::team::{Meeting, Phase, Team};
use crate::runtime::context::{Thread, with_runtime, with_thread};

/// A leaked task, as a library carries it for us. It is valid until [`Handle::free`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(&'static SpinLock<Task, rank::Library>);

impl Handle {
    pub fn new(task: Task) -> Self {
        Self(Box::leak(Box::new(SpinLock::new(task))))
    }

    /// The handle as a word.
    pub fn key(self) -> usize {
        std::ptr::from_ref(self.0).expose_provenance()
    }

    pub fn lock(self) -> impl std::ops::DerefMut<Target = Task> {
        self.0.lock()
    }

    pub fn with<R>(self, event: impl FnOnce(&mut Task, &mut Thread) -> R) -> Option<R> {
        with_thread(|thread| event(&mut self.lock(), thread))
    }

    /// Runs on a strand of its own from here on, if it gets one. Its frames will lie below `top`.
    pub fn begin(self, top: usize) {
        let apart = self.with(|task, _| task.apart.take()).flatten();
        let strand = apart.and_then(|apart| strand::enter(apart, top));
        self.with(|task, thread| {
            task.ticket = None;
            task.strand = task.strand.take().or(strand);
            task.waits.iter().for_each(|it| it.acquire(thread));
        });
    }

    pub fn end(self) {
        let strand = self.with(|task, thread| {
            task.complete(thread);
            task.strand.take()
        });
        if let Some(site) = strand.flatten().and_then(strand::leave) {
            let queue = self.with(|task, _| Arc::downgrade(&task.team.queue));
            queue.inspect(|queue| spread::offer_next_task(site, queue));
        }
    }

    /// # Safety
    ///
    /// No copy of the handle is used afterwards.
    pub unsafe fn free(self) {
        // SAFETY: `new` has leaked the box.
        with_runtime(|_| drop(unsafe { Box::from_raw(std::ptr::from_ref(self.0).cast_mut()) }));
    }
}

/// What it takes to give a task a strand.
#[derive(Clone, Copy)]
pub struct Apart {
    pub origin: Origin,
    /// The call that creates it.
    pub site: usize,
    pub name: &'static str,
}

#[derive(Default)]
pub struct Task {
    pub team: Arc<Team>,
    /// How many barriers lie behind it.
    phase: usize,
    /// What it starts after. The first is its creation.
    waits: Vec<Meeting>,
    /// What its end precedes.
    ends: Vec<Meeting>,
    children: Option<Meeting>,
    /// The `taskgroup`s that it is in, the innermost last.
    groups: Vec<Meeting>,
    dependences: Dependences,
    pub apart: Option<Apart>,
    strand: Option<Strand>,
    /// Its count in the team's queue.
    ticket: Option<Arc<()>>,
    pub is_final: bool,
    pub is_untied: bool,
    /// It ends a `taskgroup` whose results other threads have a part in.
    pub is_reducing: bool,
    /// The length of the vectors of the loop with `ordered(n)` that it is in.
    pub dimensions: usize,
    pub place: Place,
}

impl Task {
    /// The part of the thread `number` of `size`.
    pub fn implicit(thread: &mut Thread, team: Arc<Team>, number: usize, size: usize) -> Self {
        let zeros = || (0..size).map(|_| AtomicU64::new(0)).collect();
        team.progress.get_or_init(zeros);
        team.fork.acquire(thread);
        spread::joins_team();
        Self {
            team,
            place: Place::of(number),
            ..Self::default()
        }
    }

    pub fn phase(&self) -> &Phase {
        self.team.phase(self.phase)
    }

    pub fn reach_barrier(&mut self, thread: &mut Thread) {
        self.phase().barrier.release(thread);
    }

    pub fn leave_barrier(&mut self, thread: &mut Thread) {
        self.team.leave_phase(thread, self.phase);
        self.phase += 1;
        self.dependences = Dependences::default();
    }

    /// Others need not wait for it to ask for work any more.
    pub fn leave_team(&mut self, thread: &mut Thread) {
        self.reach_barrier(thread);
        let progress = self.team.progress.get();
        (progress.and_then(|it| it.get(self.place.number)))
            .inspect(|it| it.store(u64::MAX, Relaxed));
    }

    /// Creates a child, at the call that `pc` and its caller `site` stand for.
    pub fn create(
        &mut self,
        thread: &mut Thread,
        is_deferrable: bool,
        [pc, site]: [usize; 2],
    ) -> Self {
        let group = Vec::from_iter(self.groups.last().cloned());
        let children = self.children.get_or_insert_default().clone();
        let ends = [children, self.phase().barrier.clone()];
        // Only where another thread could have run it.
        let is_apart = is_deferrable && !self.is_final && self.team.size() > 1;
        Self {
            team: Arc::clone(&self.team),
            phase: self.phase,
            waits: vec![Meeting::after(thread)],
            ends: ends.into_iter().chain(group.clone()).collect(),
            groups: group,
            apart: is_apart
                .then(|| strand::apart(thread, "OpenMP task", [pc, site]))
                .flatten(),
            ticket: is_apart.then(|| Arc::clone(&self.team.queue)),
            is_final: self.is_final,
            ..Self::default()
        }
    }

    /// Another task like this one, which has not begun.
    pub fn sibling(&self) -> Self {
        Self {
            team: Arc::clone(&self.team),
            waits: self.waits.clone(),
            ends: self.ends.clone(),
            groups: self.groups.clone(),
            phase: self.phase,
            apart: self.apart,
            is_final: self.is_final,
            ..Self::default()
        }
    }

    /// Makes it the first task of a `target` region, which is in no team.
    pub fn isolate(&mut self) {
        (self.team, self.groups, self.is_final) = Default::default();
    }

    /// Whatever is released here happens before it starts, or goes on after a pause.
    pub fn start(&self) -> Option<&Meeting> {
        self.waits.first()
    }

    /// Its thread turns to another task. If it is untied, another thread may go on with it.
    pub fn pause(&self, thread: &mut Thread) {
        (self.start().filter(|_| self.is_untied)).inspect(|parts| parts.release(thread));
    }

    pub fn depend(&mut self, child: &mut Self, address: usize, kind: Dependence) {
        let end = self.dependences.add(address, kind, &mut child.waits);
        child.ends.push(end);
        child.ticket = None;
    }

    /// Its body has ended, or its event is fulfilled.
    pub fn complete(&self, thread: &mut Thread) {
        if let Some(parts) = self.start().filter(|_| self.is_untied) {
            parts.acquire(thread);
        }
        self.ends.iter().for_each(|it| it.release(thread));
    }

    /// One more thing that its completion precedes.
    pub fn add_end(&mut self) -> Meeting {
        let end = Meeting::default();
        self.ends.push(end.clone());
        end
    }

    pub fn have_waited_for_children(&mut self, thread: &mut Thread) {
        self.children.iter().for_each(|it| it.acquire(thread));
        self.dependences = Dependences::default();
    }

    pub fn begin_group(&mut self) {
        self.groups.push(Meeting::default());
    }

    pub fn end_group(&mut self, thread: &mut Thread) {
        self.groups.pop().inspect(|it| it.acquire(thread));
    }
}

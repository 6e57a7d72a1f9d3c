//! What the threads of a parallel region share.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use racewatch_rt::{Release, SpinLock};

use super::task::Task;
use crate::runtime::context::Thread;

/// So many loops in a row keep their `ordered` regions apart.
const LOOPS: usize = 4;
/// So many iterations are told apart for those that wait for one.
const ITERATIONS: usize = 1 << 16;

/// All that has been released into it happens before whoever acquires it.
#[derive(Clone, Default)]
pub struct Meeting(Arc<SpinLock<Release>>);

impl Meeting {
    pub fn after(thread: &mut Thread) -> Self {
        let meeting = Self::default();
        meeting.release(thread);
        meeting
    }

    pub fn release(&self, thread: &mut Thread) {
        thread.release(&mut self.0.lock());
    }

    pub fn acquire(&self, thread: &mut Thread) {
        thread.acquire(&self.0.lock());
    }
}

/// The stretch of a region up to its next barrier.
#[derive(Default)]
pub struct Phase {
    /// The threads' arrivals, and the ends of the tasks.
    pub barrier: Meeting,
    pub iterations: SpinLock<Iterations>,
    /// What the tasks of the loops that nobody waits for are copied from.
    pub patterns: SpinLock<Vec<Arc<Task>>>,
}

/// The iterations that have passed `ordered depend(source)`.
#[derive(Default)]
pub struct Iterations {
    latest: BTreeMap<Vec<usize>, Release>,
    all: Release,
}

impl Iterations {
    pub fn post(&mut self, thread: &mut Thread, iteration: Vec<usize>) {
        if self.latest.len() == ITERATIONS {
            self.latest.clear();
        }
        thread.release(self.latest.entry(iteration).or_default());
        thread.release(&mut self.all);
    }

    pub fn wait(&self, thread: &mut Thread, iteration: &[usize]) {
        thread.acquire(self.latest.get(iteration).unwrap_or(&self.all));
    }
}

#[derive(Default)]
pub struct Team {
    pub fork: Meeting,
    /// The even and the odd ones: a slow thread may leave a barrier while others reach the next.
    phases: [Phase; 2],
    ordered: [Meeting; LOOPS],
    /// For each thread, the number of the last construct in which it has asked for work.
    pub progress: OnceLock<Box<[AtomicU64]>>,
    /// Each task that any thread could begin now holds a count.
    pub queue: Arc<()>,
}

impl Team {
    pub fn fork(thread: &mut Thread) -> Arc<Self> {
        let team = Arc::<Self>::default();
        team.fork.release(thread);
        team
    }

    pub fn size(&self) -> usize {
        self.progress.get().map_or(1, |threads| threads.len())
    }

    pub fn phase(&self, number: usize) -> &Phase {
        &self.phases[number % 2]
    }

    /// Where the `ordered` regions of a construct meet.
    pub fn ordered(&self, construct: u64) -> &Meeting {
        &self.ordered[construct as usize % LOOPS]
    }

    /// All threads and tasks have reached the end of the phase.
    pub fn leave_phase(&self, thread: &mut Thread, number: usize) {
        let phase = self.phase(number);
        phase.barrier.acquire(thread);
        phase.iterations.lock().latest.clear();
        phase.patterns.lock().clear();
    }

    /// After a cancellation the threads may have ended in either phase.
    pub fn join(&self, thread: &mut Thread) {
        (0..self.phases.len()).for_each(|number| self.leave_phase(thread, number));
    }
}

//! One try of a case: the prefix, the branches and the suffix.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};
use std::time::{Duration, Instant};
use std::{hint, thread};

use super::scene::Scene;
use super::{Log, Trial};
use crate::case::Phase;
use crate::random::Random;
use crate::runtime::Runtime;
use crate::{panics, var};

/// What orders the commands in time.
pub(super) enum Clock {
    Search(Runtime),
    Real {
        ticks: AtomicU64,
        /// How many branches are ready to begin.
        ready: AtomicUsize,
        seed: u64,
    },
}

impl Clock {
    pub(super) fn real(seed: u64) -> Self {
        let (ticks, ready) = Default::default();
        Self::Real { ticks, ready, seed }
    }

    /// The command `begins`, or else the calling thread's has returned.
    fn tick(&self, begins: Option<usize>) -> u64 {
        match (self, begins) {
            (Self::Search(runtime), Some(index)) => runtime.begin_command(index),
            (Self::Search(runtime), None) => runtime.end_command(),
            // With the fences, a command sees all that those did whose last tick is below its first.
            (Self::Real { ticks, .. }, _) => {
                fence(SeqCst);
                let tick = ticks.fetch_add(1, Relaxed);
                fence(SeqCst);
                tick
            }
        }
    }

    /// Starting a thread takes longer than most branches, so real threads wait for each other.
    fn line_up(&self, thread: usize, branches: usize) {
        /// On a busy machine the others may be long in coming.
        const PATIENCE: Duration = Duration::from_millis(2);
        let Self::Real { ready, seed, .. } = self else {
            return;
        };
        ready.fetch_add(1, Relaxed);
        let start = Instant::now();
        while ready.load(Relaxed) < branches && start.elapsed() < PATIENCE {
            if start.elapsed() > PATIENCE / 20 {
                thread::yield_now();
            }
        }
        // Each try shifts the branches against each other in another way.
        let mut random = Random(seed.wrapping_add(thread as u64));
        let longest = 1 << random.below(8);
        (0..random.below(longest)).for_each(|_| hint::spin_loop());
    }
}

pub(super) struct Try<'a> {
    pub(super) scene: &'a Scene,
    pub(super) clock: Clock,
}

impl Try<'_> {
    /// A panic from outside the commands, the constructor's say, is the result of the log's last
    /// entry. If the log is frozen on the way, the system is left to the director.
    ///
    /// # Safety
    ///
    /// The scene is new, and others use its instance only after they have frozen its log.
    pub(super) unsafe fn run(self) {
        let scene = self.scene;
        let played = panics::catch(|| {
            // SAFETY: the caller's promise.
            unsafe { scene.set_up() };
            let [prefix, branches @ .., suffix] = &scene.trial.lanes()[..] else {
                unreachable!("there is always a prefix and a suffix");
            };
            let _ =
                self.in_sequence(prefix) && self.in_parallel(branches) && self.in_sequence(suffix);
        });
        let end = || {
            // SAFETY: the branches are joined, and the log can no longer be frozen.
            let ended = unsafe { scene.tear_down() };
            (played.and(ended).map(|()| Box::new(()) as _), 0)
        };
        scene.log.record(scene.log.last(), || 0, end);
    }

    /// Returns false after a panic that is no result, and once the log is frozen.
    fn command(&self, index: usize) -> bool {
        let Scene { trial, log, .. } = self.scene;
        let step = &trial.case.steps[index];
        let call = || {
            // SAFETY: lanes that run at once have different handles, and the director leaves alone
            // the instance and the handle of a command that the log has let begin.
            let reply = unsafe { (self.scene.instance()).call(&trial.subject, step, step.cancel) };
            (reply, self.clock.tick(None))
        };
        let record = var::resolving(log, || {
            log.record(index, || self.clock.tick(Some(index)), call)
        });
        if log.is_released(index) {
            self.scene.director.unpark();
        }
        record.is_some() && trial.panic_of(log, index).is_none()
    }

    fn in_sequence(&self, lane: &[usize]) -> bool {
        lane.iter().all(|&index| self.command(index))
    }

    fn in_parallel(&self, branches: &[Vec<usize>]) -> bool {
        let count = branches.iter().filter(|lane| !lane.is_empty()).count();
        let branches = branches.iter().enumerate();
        thread::scope(|scope| {
            let threads: Vec<_> = (branches.filter(|(_, lane)| !lane.is_empty()))
                .map(|(thread, lane)| {
                    let name = self.scene.trial.subject.thread_name(thread);
                    let branch = move || {
                        self.clock.line_up(thread, count);
                        self.in_sequence(lane)
                    };
                    let spawned = thread::Builder::new()
                        .name(name.replace('\0', " "))
                        .spawn_scoped(scope, branch);
                    spawned.expect("cannot start a thread")
                })
                .collect();
            // Unlike the scope's end, a join also waits for the destructors of thread-locals.
            let results: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
            results.iter().all(|result| matches!(result, Ok(true)))
        })
    }
}

/// The commands that are running, if no other can begin before one of them returns. There are none
/// when the try is over.
pub(super) fn standstill(trial: &Trial, log: &Log) -> Option<Vec<usize>> {
    if log.get(log.last()).is_some() {
        return Some(Vec::new());
    }
    let running = log.running();
    let stands = |lane: &Vec<usize>| {
        let stops =
            |index: &usize| running.contains(index) || trial.panic_of(log, *index).is_some();
        lane.iter().any(stops) || lane.iter().all(|&index| log.get(index).is_some())
    };
    let lanes = trial.lanes();
    let is_parallel = trial.case.steps[*running.first()?].phase == Phase::Branch;
    (!is_parallel || lanes[1..lanes.len() - 1].iter().all(stands)).then_some(running)
}

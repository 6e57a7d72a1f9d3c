//! Gets threads out of a system that they are blocked in, once its try has been judged.
//!
//! Half of a test's thousands of tries may end so, and a thread cannot be ended from outside. So
//! it is given what it waits for: further commands run until it returns. Failing that, the idle
//! handles are dropped, as closes a channel, and then the clean-up runs. What is still blocked then
//! is left behind.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::instance::Instance;
use super::scene::Scene;
use super::sleep::{self, ThreadId};
use crate::case::{Sequel, Step};
use crate::subject::Op;
use crate::{annotate, panics};

/// After so many failures, an operation that no other has ever released gets no more of them.
const FAILED_CURES: u32 = 3;
/// How many more threads may block on the way.
const EXTRA_THREADS: usize = 4;
/// The most blocked commands whose orders are checked against preconditions.
const MOST_ORDERED: usize = 5;
/// The longest wait for threads to return or to block.
const PATIENCE: Duration = Duration::from_secs(2);

/// Something that we do to the system, on a thread of its own as it may block too.
#[derive(Default)]
struct Job {
    op: Option<usize>,
    handle: Option<usize>,
    thread: OnceLock<ThreadId>,
    is_done: AtomicBool,
}

/// A command or a job that has not returned.
struct Waiter {
    op: Option<usize>,
    handle: Option<usize>,
    thread: ThreadId,
}

struct Rescue<'a> {
    scene: &'a Arc<Scene>,
    stuck: Vec<usize>,
    jobs: Vec<Arc<Job>>,
    /// Whether a thread has neither returned nor blocked in time, so that nothing more is tried.
    is_restless: bool,
    /// If there are preconditions, and as long as we know what has taken effect.
    sequel: Option<Sequel>,
}

/// Tears the system down, unless threads stay in it. Only if its try `is_right` does the model say
/// which preconditions hold.
///
/// # Safety
///
/// The scene is set up, its log is frozen, and this is the only call for it.
pub(super) unsafe fn release(scene: &Arc<Scene>, is_right: bool) {
    let mut rescue = Rescue {
        scene,
        stuck: scene.log.running(),
        jobs: Vec::new(),
        is_restless: false,
        sequel: None,
    };
    let ops = scene.ops(&rescue.stuck);
    let Scene { trial, log, .. } = &**scene;
    let is_guarded = |op: &Op| op.rules.has_precondition();
    if is_right && trial.subject.ops.iter().any(is_guarded) && ops.len() <= MOST_ORDERED {
        let returned = trial
            .case
            .steps
            .iter()
            .enumerate()
            .filter_map(|(index, step)| {
                let is_cancelled = log.get(index)?.is_cancelled();
                let mut step = step.clone();
                step.cancel = step.cancel.filter(|_| is_cancelled);
                Some(step)
            });
        rescue.sequel = Some(Sequel::new(&trial.case, returned));
    }
    rescue.run_spares();
    rescue.doubt();
    rescue.close();
    let waiters = rescue.waiters();
    let mut habits = scene.trial.waits.habits();
    for (&op, &index) in ops.iter().zip(&rescue.stuck) {
        habits[op].has_returned |= scene.log.is_released(index);
    }
    (waiters.iter().filter_map(|waiter| waiter.op)).for_each(|op| habits[op].threads_left += 1);
    drop(habits);
    scene.watch.leave_behind(waiters.len());
    if waiters.is_empty() {
        // SAFETY: all commands and jobs have returned, and no more can begin. A panic would be one
        // of our commands' making, and no part of the case.
        let _ = unsafe { scene.tear_down() };
    }
}

impl Rescue<'_> {
    fn waiters(&self) -> Vec<Waiter> {
        let Scene { trial, log, .. } = &**self.scene;
        let commands = self.still_stuck().into_iter().map(|index| Waiter {
            op: Some(trial.case.steps[index].op),
            handle: trial.case.steps[index].handle(&trial.subject),
            thread: log.start(index).unwrap_or_default().thread,
        });
        let jobs = self.jobs.iter().filter(|job| !job.is_done.load(Acquire));
        let jobs = jobs.map(|job| Waiter {
            op: job.op,
            handle: job.handle,
            thread: job.thread.get().copied().unwrap_or_default(),
        });
        commands.chain(jobs).collect()
    }

    fn is_idle(&self, handle: usize) -> bool {
        (self.waiters().iter()).all(|waiter| waiter.handle != Some(handle))
    }

    /// Starts `work`, and waits until all threads have returned or are blocked. Says whether it has.
    fn run(&mut self, job: Job, work: impl FnOnce(&Scene, &Instance) + Send + 'static) -> bool {
        if self.is_restless {
            return false;
        }
        let job = Arc::new(job);
        self.jobs.push(job.clone());
        let own = job.clone();
        self.scene.spawn(move |scene| {
            own.thread.get_or_init(ThreadId::current);
            // SAFETY: the scene is set up, and is torn down only when all jobs are done.
            let instance = unsafe { scene.instance() };
            // This is no part of the case, so what goes wrong in it could not be shown.
            let _ = panics::catch(|| annotate::ignore(|| work(scene, instance)));
            own.is_done.store(true, Release);
        });
        sleep::doze(sleep::MOMENT, || self.waiters().is_empty());
        let threads = || Vec::from_iter(self.waiters().iter().map(|waiter| waiter.thread));
        let is_still = || self.waiters().is_empty() || sleep::are_blocked(threads);
        self.is_restless = self.scene.within(PATIENCE, is_still).is_none();
        job.is_done.load(Acquire)
    }

    fn run_spares(&mut self) {
        let waits = &self.scene.trial.waits;
        for _ in 0..2 * (self.stuck.len() + EXTRA_THREADS) {
            let blocked: Vec<_> = self.waiters().iter().filter_map(|it| it.op).collect();
            let Some(&patient) = blocked.first() else {
                return;
            };
            let habit = waits.habits()[patient];
            if habit.cure.is_none() && habit.failed_cures >= FAILED_CURES {
                return;
            }
            // What has blocked will again, unless it is a barrier's, so it is the last resort.
            let mut ops = Vec::from_iter(0..waits.spares.len());
            ops.retain(|op| !blocked.contains(op) || habit.cure.is_none_or(|cure| cure == *op));
            ops.sort_by_key(|op| (Some(*op) != habit.cure, blocked.contains(op)));
            let cure = ops.into_iter().find(|&op| self.releases_any(op, patient));
            let habit = &mut waits.habits()[patient];
            if cure.is_none() {
                habit.failed_cures += 1;
                return;
            }
            // Once, it may have returned by itself just then.
            habit.is_believed |= habit.cure.is_some();
            habit.cure = cure;
        }
    }

    fn still_stuck(&self) -> Vec<usize> {
        let mut stuck = self.stuck.clone();
        stuck.retain(|&index| !self.scene.log.is_released(index));
        stuck
    }

    /// Whether `step` keeps its own preconditions, and those of the `stuck` commands.
    fn allows(&self, step: &Step, stuck: &[usize]) -> bool {
        let (subject, case) = (&self.scene.trial.subject, &self.scene.trial.case);
        let stuck: Vec<_> = stuck.iter().map(|&index| &case.steps[index]).collect();
        let is_guarded = |op: usize| subject.ops[op].rules.has_precondition();
        match &self.sequel {
            Some(sequel) => sequel.allows(subject, step, &stuck),
            None => {
                !is_guarded(step.op)
                    && !self
                        .waiters()
                        .iter()
                        .any(|it| it.op.is_some_and(is_guarded))
            }
        }
    }

    /// `spare` has run, when the commands `before` were stuck.
    fn note(&mut self, spare: &Step, has_returned: bool, before: &[usize]) {
        let (steps, after) = (&self.scene.trial.case.steps, self.still_stuck());
        let released: Vec<_> = before.iter().filter(|it| !after.contains(it)).collect();
        let is_certain = has_returned
            && released.len() <= 1
            && released.iter().all(|&&it| steps[it].cancel.is_none());
        self.sequel = self.sequel.take().filter(|_| is_certain);
        if let Some(sequel) = &mut self.sequel {
            sequel.push(spare);
            released
                .iter()
                .for_each(|&&index| sequel.push(&steps[index]));
        }
    }

    /// Runs commands of `op` until a thread returns from the operation `patient`.
    fn releases_any(&mut self, op: usize, patient: usize) -> bool {
        let trial = &self.scene.trial;
        let (subject, spares) = (&trial.subject, &trial.waits.spares[op]);
        let mut patients = self.waiters();
        patients.retain(|waiter| waiter.op == Some(patient));
        for spare in spares {
            let mut step = spare.clone();
            let is_fit = |&thread: &usize| {
                let op = &subject.ops[op];
                op.role.is_none() || subject.may_run(thread, op) && self.is_idle(thread)
            };
            let has_room = self.waiters().len() < self.stuck.len() + EXTRA_THREADS;
            match (0..subject.threads.len()).find(is_fit) {
                Some(thread) if has_room => step.thread = thread,
                _ => break,
            }
            let before = self.still_stuck();
            if !self.allows(&step, &before) {
                continue;
            }
            let job = Job {
                op: Some(op),
                handle: step.handle(subject),
                ..Job::default()
            };
            // SAFETY: the handle is idle, and the job holds it from now on.
            let call = move |scene: &Scene, instance: &Instance| unsafe {
                drop(instance.call(&scene.trial.subject, &step, None));
            };
            let has_returned = self.run(job, call);
            self.note(spare, has_returned, &before);
            let waiters = self.waiters();
            if (patients.iter()).any(|old| waiters.iter().all(|new| new.thread != old.thread)) {
                return true;
            }
            if !has_returned {
                break;
            }
        }
        false
    }

    /// What nothing has released may not be blocked at all. Then the trial has been misjudged.
    fn doubt(&self) {
        let Scene { trial, watch, .. } = &**self.scene;
        let waiters = self.waiters();
        let ops: Vec<_> = waiters.iter().filter_map(|waiter| waiter.op).collect();
        // While shrinking there is no time for it, and the result is confirmed anyway.
        if trial.waits.are_believed(&ops) || !trial.is_careful {
            return;
        }
        let has_moved = || self.waiters().len() < waiters.len();
        match self.scene.within(trial.timeout.min(PATIENCE), has_moved) {
            Some(time) => {
                trial
                    .waits
                    .note_slow(&ops, time + trial.waits.patience(&ops));
                watch.start_over();
                self.scene.within(PATIENCE, || self.waiters().is_empty());
            }
            None => trial.waits.believe(&ops),
        }
    }

    /// Drops each handle as soon as it is idle, and then cleans up.
    fn close(&mut self) {
        let subject = &self.scene.trial.subject;
        let mut handles = Vec::from_iter(0..subject.threads.len());
        handles.retain(|&handle| subject.threads[handle].is_some());
        while !self.waiters().is_empty() {
            let Some(at) = handles.iter().position(|&handle| self.is_idle(handle)) else {
                if subject.cleanup.is_some() {
                    self.run(Job::default(), |scene, instance| {
                        instance.clean_up(&scene.trial.subject, &scene.watch);
                    });
                }
                return;
            };
            let handle = handles.remove(at);
            // SAFETY: it is idle, and no more commands begin.
            self.run(Job::default(), move |_, it| unsafe {
                it.drop_handle(handle)
            });
        }
    }
}

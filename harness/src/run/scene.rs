//! A system with its log, shared by the threads that run its commands and by the *director*, which
//! waits for them. Any of the former may stay blocked, and so outlive the try.

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use super::instance::Instance;
use super::sleep::{self, ThreadId};
use super::watch::STACK;
use super::{Log, Trial, Watch};
use crate::panics::Panic;
use crate::runtime::Runtime;

pub(super) struct Scene {
    pub(super) trial: Arc<Trial>,
    pub(super) watch: Arc<Watch>,
    pub(super) log: Arc<Log>,
    /// It is set before any command begins, and taken only when none can run any more. A system
    /// that threads were left in is never dropped.
    instance: UnsafeCell<ManuallyDrop<Option<Instance>>>,
    pub(super) director: Thread,
}

// SAFETY: the methods that reach the instance or a handle ask their callers to keep others away.
unsafe impl Sync for Scene {}

impl Scene {
    /// The calling thread is its director.
    pub(super) fn new(
        trial: &Arc<Trial>,
        watch: &Arc<Watch>,
        runtime: Option<Runtime>,
    ) -> Arc<Self> {
        Arc::new(Self {
            trial: trial.clone(),
            watch: watch.clone(),
            log: Arc::new(Log::new(&trial.case, runtime)),
            instance: UnsafeCell::default(),
            director: thread::current(),
        })
    }

    /// Makes the system and its handles.
    ///
    /// # Safety
    ///
    /// It is called once, before any command.
    pub(super) unsafe fn set_up(&self) {
        let subject = &self.trial.subject;
        // SAFETY: the caller's promise.
        let place = unsafe { &mut *self.instance.get() };
        (place.insert(Instance::new(subject))).deal(subject, &self.watch);
    }

    /// # Safety
    ///
    /// The scene is set up, and is not torn down while the result is in use.
    pub(super) unsafe fn instance(&self) -> &Instance {
        // SAFETY: the caller's promise.
        let instance = unsafe { &*self.instance.get() };
        instance.as_ref().expect("it is set up")
    }

    /// # Safety
    ///
    /// Nothing else uses the instance, now or later.
    pub(super) unsafe fn tear_down(&self) -> Result<(), Panic> {
        // SAFETY: the caller's promise.
        let instance = unsafe { &mut *self.instance.get() }.take();
        instance.map_or(Ok(()), |it| it.end(&self.trial.subject, &self.watch))
    }

    /// Runs `work` on a thread of its own, and then wakes the director.
    pub(super) fn spawn(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) {
        let scene = self.clone();
        let spawned = thread::Builder::new().stack_size(STACK).spawn(move || {
            work(&scene);
            scene.director.unpark();
        });
        spawned.expect("cannot start a thread");
    }

    pub(super) fn ops(&self, commands: &[usize]) -> Vec<usize> {
        let steps = &self.trial.case.steps;
        commands.iter().map(|&index| steps[index].op).collect()
    }

    /// [`sleep::within`], for a wait that is no hang.
    pub(super) fn within(
        &self,
        patience: Duration,
        happens: impl Fn() -> bool,
    ) -> Option<Duration> {
        sleep::within(patience, || {
            self.watch.beat();
            happens()
        })
    }

    /// Waits until the commands that `running` lists have returned, or have been blocked for at
    /// least `pace`, and gives those that are left. `running` gives nothing while a thread is
    /// between commands, and so does this if the watch has given up.
    pub(super) fn rest(
        &self,
        pace: Duration,
        running: impl Fn() -> Option<Vec<usize>>,
    ) -> Option<Vec<usize>> {
        let threads = |commands: &[usize]| -> Vec<ThreadId> {
            let starts = commands.iter().map(|&index| self.log.start(index));
            starts.map(|it| it.unwrap_or_default().thread).collect()
        };
        sleep::doze(sleep::MOMENT, || {
            running().is_some_and(|now| now.is_empty())
        });
        loop {
            let mut stuck = None;
            sleep::within(Duration::MAX, || {
                stuck = running().filter(|now| {
                    let still = || running().filter(|later| later == now).unwrap_or_default();
                    now.is_empty() || sleep::are_blocked(|| threads(&still()))
                });
                stuck.is_some() || self.watch.is_abandoned()
            });
            let stuck = stuck?;
            if stuck.is_empty() {
                return Some(stuck);
            }
            let (waits, ops) = (&self.trial.waits, self.ops(&stuck));
            let has_moved = || running().as_ref() != Some(&stuck);
            match self.within(waits.patience(&ops).max(pace), has_moved) {
                Some(time) => waits.note_slow(&ops, time),
                None => return Some(stuck),
            }
        }
    }
}

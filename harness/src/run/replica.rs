//! A system on which `lin` replays commands, one at a time.
//!
//! A command that blocks stays *pending*, and the next one begins. It may return during any later
//! one. That takes a thread for each command, so until one has blocked they run on the caller's,
//! and the watch starts over if that blocks.

use std::sync::Arc;
use std::time::Duration;

use super::release::release;
use super::scene::Scene;
use super::{Log, Trial, Watch};
use crate::annotate;

pub(crate) struct Replica {
    scene: Arc<Scene>,
    pending: Vec<usize>,
}

impl Replica {
    pub(crate) fn new(trial: &Arc<Trial>, watch: &Arc<Watch>) -> Self {
        let scene = Scene::new(trial, watch, None);
        // SAFETY: it is new.
        unsafe { scene.set_up() };
        let pending = Vec::new();
        Self { scene, pending }
    }

    pub(crate) fn log(&self) -> &Arc<Log> {
        &self.scene.log
    }

    pub(crate) fn pending(&self) -> &[usize] {
        &self.pending
    }

    /// The user's name for the state, unless commands are pending.
    pub(crate) fn key(&self) -> Option<u64> {
        let state = self.scene.trial.subject.state.as_ref()?;
        // SAFETY: only dropping a replica tears it down.
        let instance = unsafe { self.scene.instance() };
        (self.pending.is_empty()).then(|| state(instance.system.get()))
    }

    /// Runs a command until it and the pending ones have returned, or have been blocked for `pace`.
    /// Returns false if the watch has given up.
    pub(crate) fn run(&mut self, command: usize, will_return: bool, pace: Duration) -> bool {
        let Scene {
            trial, watch, log, ..
        } = &*self.scene;
        let handle = |index: usize| trial.case.steps[index].handle(&trial.subject);
        let is_taken = |&other: &usize| handle(other).is_some() && handle(other) == handle(command);
        assert!(!self.pending.iter().any(is_taken), "the handle is in use");
        let call = move |scene: &Scene| {
            let (subject, step) = (&scene.trial.subject, &scene.trial.case.steps[command]);
            // SAFETY: the handle is idle, and a release leaves alone what the log has let begin.
            let call = || unsafe { (scene.instance().call(subject, step, None), 0) };
            scene.log.record(command, || 0, call);
        };
        if !trial.waits.are_known() {
            watch.may_block(|| call(&self.scene));
            return true;
        }
        if self.pending.is_empty() && will_return {
            call(&self.scene);
            return true;
        }
        // A race with a command that this one wakes is for the tries to find and to show.
        (self.scene).spawn(move |scene| annotate::ignore(|| call(scene)));
        self.pending.push(command);
        let running = || {
            let running = self.pending.iter().filter(|&&it| log.get(it).is_none());
            Some(running.copied().collect())
        };
        let rest = self.scene.rest(pace, running);
        rest.map(|pending| self.pending = pending).is_some()
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.scene.log.freeze();
        // SAFETY: it is set up and frozen, and this is its end.
        unsafe { release(&self.scene, true) };
    }
}

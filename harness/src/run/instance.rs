//! One system under test, from its constructor to its clean-up.

use std::any::Any;
use std::cell::UnsafeCell;
use std::sync::Arc;

use super::{Reply, Watch};
use crate::case::Step;
use crate::panics::{self, Panic};
use crate::subject::{Object, Subject};
use crate::task::Cancel;

pub(super) struct System(Object);

// SAFETY: `Spec` asks for `S: Sync` wherever it hands out `&S`, except to the clean-up. That runs
// once, so if `S` is not `Sync`, only one thread ever looks at it.
unsafe impl Sync for System {}

impl System {
    pub(super) fn get(&self) -> &dyn Any {
        &*self.0
    }
}

pub(super) struct Instance {
    pub(super) system: Arc<System>,
    /// One for each thread.
    handles: Vec<UnsafeCell<Object>>,
    /// Whether the watch knows of the system, and may clean it up in our place.
    is_entrusted: bool,
}

impl Instance {
    /// It has no handles yet.
    pub(super) fn new(subject: &Subject) -> Self {
        Self {
            system: Arc::new(System((subject.create)())),
            handles: Vec::new(),
            is_entrusted: false,
        }
    }

    pub(super) fn deal(&mut self, subject: &Subject, watch: &Watch) {
        for role in &subject.threads {
            self.handles.push(UnsafeCell::new(match role {
                Some(role) => {
                    let system = Arc::get_mut(&mut self.system).expect("it is new");
                    (subject.roles[*role].deal)(&mut *system.0)
                }
                None => Box::new(()),
            }));
        }
        if subject.cleanup.is_some() {
            watch.entrust(self.system.clone());
            self.is_entrusted = true;
        }
    }

    /// # Safety
    ///
    /// Nothing else uses the step's [handle](Step::handle) meanwhile.
    pub(super) unsafe fn call(&self, subject: &Subject, step: &Step, cancel: Cancel) -> Reply {
        let handle: &mut dyn Any = match step.handle(subject) {
            // SAFETY: the caller's promise.
            Some(handle) => unsafe { &mut **self.handles[handle].get() },
            None => &mut (),
        };
        let run = &subject.ops[step.op].run;
        panics::catch(|| run(self.system.get(), handle, &*step.arguments, cancel))
    }

    /// # Safety
    ///
    /// Nothing else uses the handle, now or later.
    pub(super) unsafe fn drop_handle(&self, handle: usize) {
        // SAFETY: the caller's promise.
        drop(unsafe { self.handles[handle].get().replace(Box::new(())) });
    }

    /// Does nothing the second time, or once the watch has done it.
    pub(super) fn clean_up(&self, subject: &Subject, watch: &Watch) {
        let Some(cleanup) = &subject.cleanup else {
            return;
        };
        if !self.is_entrusted || watch.reclaim(&self.system) {
            cleanup(self.system.get());
        }
    }

    /// Drops the handles, cleans up, and drops the system. Each follows even after a panic.
    pub(super) fn end(mut self, subject: &Subject, watch: &Watch) -> Result<(), Panic> {
        let handles = panics::catch(|| self.handles.clear());
        let cleanup = panics::catch(|| self.clean_up(subject, watch));
        handles.and(cleanup).and(panics::catch(|| drop(self)))
    }
}

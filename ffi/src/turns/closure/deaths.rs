//! Counts the threads of a closure that a panic has ended, with nobody to hear of it.

use libc::pthread_t;

#[derive(Default)]
pub struct Deaths {
    /// Those that may yet be joined.
    joinable: Vec<pthread_t>,
    unheard: usize,
}

impl Deaths {
    pub fn add(&mut self, thread: pthread_t) {
        self.joinable.push(thread);
        self.unheard += 1;
    }

    /// A new thread has this handle, so the one that had it cannot be joined.
    pub fn reuse(&mut self, thread: pthread_t) {
        self.joinable.retain(|&other| other != thread);
    }

    pub fn join(&mut self, thread: pthread_t) {
        if self.joinable.contains(&thread) {
            self.reuse(thread);
            self.hear();
        }
    }

    /// A join or a scope has passed one on.
    pub fn hear(&mut self) {
        self.unheard = self.unheard.saturating_sub(1);
    }

    pub(super) fn has_unheard(&self) -> bool {
        self.unheard > 0
    }
}

//! The pooled threads that have not gone home, and what each is used for. To glibc all are joinable
//! and running, so joining and detaching are ours to do.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use libc::pthread_t;
use racewatch_rt::SpinLock;

use super::carrier::Carrier;
use super::rider::Rider;
use crate::runtime::context::{Inside, with_runtime};
use crate::sys::glibc::Shape;
use crate::sys::switch::Controls;

/// Past so many, new threads are ordinary ones.
const MOST_THREADS: usize = 256;

/// To us its argument and its result are only words.
pub type Routine = extern "C" fn(usize) -> usize;

/// A thread's name with its NUL, if it has been given one.
pub(super) type Name = Option<[u8; 16]>;

/// What a new thread of the program is to run, and what it inherits.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub(super) routine: Routine,
    pub(super) argument: usize,
    pub(super) carrier: NonNull<Carrier>,
    pub(super) mask: u64,
    pub(super) controls: Controls,
    pub(super) name: Name,
}

// SAFETY: the carrier is used only by code that runs on it.
unsafe impl Send for Job {}

#[derive(Clone, Copy)]
pub(super) enum Use {
    Idle,
    Hired(Job),
    Started,
    /// With its result, for the thread that joins it.
    Ended(usize),
}

pub(super) struct Entry {
    pub(super) rider: Arc<Rider>,
    pub(super) handle: pthread_t,
    pub(super) shape: Shape,
    pub(super) usage: Use,
    pub(super) is_detached: bool,
}

static ROLL: SpinLock<Vec<Entry>> = SpinLock::new(Vec::new());
/// Until there has been a pooled thread, programs do not pay for the lock.
static IS_USED: AtomicBool = AtomicBool::new(false);

pub(super) fn has_room(_: Inside<'_>) -> bool {
    ROLL.lock().len() < MOST_THREADS
}

pub(super) fn add(_: Inside<'_>, entry: Entry) {
    IS_USED.store(true, SeqCst);
    ROLL.lock().push(entry);
}

pub(super) fn remove(_: Inside<'_>, handle: pthread_t) -> Option<Entry> {
    let mut roll = ROLL.lock();
    let index = roll.iter().position(|entry| entry.handle == handle)?;
    Some(roll.remove(index))
}

/// Works on the thread's entry, if it has one.
pub(super) fn with<R>(handle: pthread_t, work: impl FnOnce(&mut Entry) -> R) -> Option<R> {
    let find = |_: Inside<'_>| Some(work(ROLL.lock().iter_mut().find(|it| it.handle == handle)?));
    IS_USED.load(SeqCst).then(|| with_runtime(find))??
}

/// Gives the job to an idle thread of that shape.
pub(super) fn hire(_: Inside<'_>, shape: Shape, job: Job) -> Option<(pthread_t, Arc<Rider>)> {
    let is_fit = |it: &&mut Entry| matches!(it.usage, Use::Idle) && it.shape == shape;
    let mut roll = ROLL.lock();
    let entry = (roll.iter_mut().filter(is_fit)).find(|it| it.rider.is_at_hand())?;
    (entry.usage, entry.is_detached) = (Use::Hired(job), false);
    Some((entry.handle, Arc::clone(&entry.rider)))
}

impl Entry {
    /// Its routine has returned `result`.
    pub(super) fn end(&mut self, result: usize) {
        self.usage = match self.is_detached {
            true => Use::Idle,
            false => Use::Ended(result),
        };
    }
}

/// Joins a thread that has ended as a rider, and gives its result. Any other is libc's to join.
pub fn collect(handle: pthread_t) -> Option<usize> {
    with(handle, |entry| {
        let Use::Ended(result) = entry.usage else {
            entry.rider.recall();
            return None;
        };
        entry.usage = Use::Idle;
        Some(result)
    })?
}

/// Returns whether it has detached the thread. Otherwise that is for libc to do.
pub fn detach(handle: pthread_t) -> bool {
    let detach = |entry: &mut Entry| {
        entry.is_detached = true;
        if let Use::Ended(result) = entry.usage {
            entry.end(result);
        }
    };
    with(handle, detach).is_some()
}

fn recall_if(_: Inside<'_>, is_wanted: impl Fn(&Entry) -> bool) {
    let roll = ROLL.lock();
    (roll.iter().filter(|it| is_wanted(it))).for_each(|it| it.rider.recall());
}

/// Sends home the threads of the carrier's schedule.
pub(super) fn recall_those_of(inside: Inside<'_>, carrier: i32) {
    let is_alive = |it: &Entry| matches!(it.usage, Use::Hired(_) | Use::Started);
    recall_if(inside, |it| {
        is_alive(it) && it.rider.carrier.load(Relaxed) == carrier
    });
}

/// Sends all home, so that none is used again.
pub fn dismiss(inside: Inside<'_>) {
    recall_if(inside, |_| true);
}

/// The child of a `fork` has none of the threads.
pub fn forget_in_child(_: Inside<'_>) {
    ROLL.lock().clear();
}

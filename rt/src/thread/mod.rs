//! A thread of the checked program. Each file adds one kind of event.

mod access;
mod atomic;
mod clues;
mod heap;
mod held;
mod ignore;
mod locks;
mod ordinary;
mod races;
mod shared;
mod stack;
mod sweep;
mod view;
mod visits;
mod weak;
mod word;

use std::ops::Range;
use std::ptr::NonNull;

use racewatch_abi::entry::ThreadState;
use racewatch_abi::shadow::stamp;
use racewatch_events::{AccessKind, ThreadNumber};

use crate::cell::Cell;
use crate::clock::Release;
use crate::depot::StackId;
use crate::detector::Detector;
use crate::epoch::{Epoch, ThreadId};
use crate::history::{self, Recorder};
use crate::registry::Record;
use crate::shadow::Shadow;
use crate::site::Site;
pub use atomic::Effect;
use atomic::Fences;
use clues::Notes;
use held::HeldLocks;
pub use ignore::Ignore;
use ignore::Ignored;
use races::Races;
use shared::OwnPlanes;
pub use shared::hits_shared;
pub use stack::SavedStack;
use stack::{CallStack, StackCache};
use sweep::Sweeps;
use view::View;
use visits::Passes;
pub use weak::Moment;

/// How many frames of a spawn are kept.
const SPAWN_FRAMES: usize = 256;

/// A thread's side of the detector.
///
/// Wherever a method takes a `pc`, it is the return address that stands for the event.
pub struct Thread<'d> {
    detector: &'d Detector,
    shadow: Shadow<'d>,
    view: View<'d>,
    stack: CallStack,
    recorder: Recorder,
    planes: OwnPlanes,
    passes: Passes,
    sweeps: Sweeps,
    fences: Fences,
    notes: Notes,
    held: HeldLocks,
    ignored: Ignored,
    stacks: StackCache,
    races: Races,
}

impl<'d> Thread<'d> {
    pub(crate) fn new(detector: &'d Detector, spawned: Option<(ThreadId, StackId)>) -> Self {
        let recorder = Recorder::new(detector.config.history_events);
        let id = detector.registry.lock().add(Record {
            spawned,
            history: Some(recorder.history()),
            ..Record::default()
        });
        let thread = Self {
            detector,
            shadow: detector.shadow(),
            view: View::new(&detector.epochs, id),
            stack: CallStack::new(),
            recorder,
            planes: OwnPlanes::default(),
            passes: Passes::default(),
            sweeps: Sweeps::default(),
            fences: Fences::default(),
            notes: Notes::new(detector.config.noted_atomics),
            held: HeldLocks::default(),
            ignored: Ignored::default(),
            stacks: StackCache::default(),
            races: Races::default(),
        };
        thread.update_stamp();
        thread
    }

    /// Keeps the stamp and the call stack in `state` from now on, where instrumented code finds
    /// them. Frames that `state` has counted before are unknown.
    ///
    /// # Safety
    ///
    /// `state` must outlive the thread, which must stay on the system thread that uses `state`.
    pub unsafe fn move_state_to(&mut self, state: NonNull<ThreadState>) {
        // SAFETY: the caller promises the same.
        unsafe { self.stack.move_to(state) };
        self.update_state();
    }

    /// Creates a thread that all this one's past happens before.
    pub fn spawn(&mut self, pc: usize) -> Self {
        let stack = self.keep_stack(pc, SPAWN_FRAMES);
        let mut child = Self::new(self.detector, Some((self.view.id, stack)));
        let mut start = Release::default();
        self.release(&mut start);
        child.acquire(&start);
        child
    }

    /// Ends the thread. Whoever joins it acquires the result.
    pub fn finish(mut self) -> Release {
        self.abandon_locks();
        let mut end = Release::default();
        self.release(&mut end);
        self.detector.registry.lock().finish(self.view.id);
        end
    }

    /// Names the thread in reports.
    pub fn set_name(&mut self, name: &str) {
        self.detector.registry.lock().record(self.view.id).name = Some(name.into());
    }

    /// Tells reports the kernel's id for the thread.
    pub fn set_system_id(&mut self, id: u32) {
        self.detector.registry.lock().record(self.view.id).system_id = id;
    }

    /// The thread's number in reports.
    pub fn number(&self) -> ThreadNumber {
        self.view.id.0
    }

    /// Tells reports where the thread's own memory is.
    pub fn set_memory(&mut self, stack: Range<usize>, thread_locals: Range<usize>) {
        let mut registry = self.detector.registry.lock();
        let record = registry.record(self.view.id);
        (record.stack, record.thread_locals) = (stack, thread_locals);
    }

    /// Makes all that was released into `release` happen before this thread's future.
    pub fn acquire(&mut self, release: &Release) {
        self.view.acquire(release);
    }

    /// Adds this thread's past to `release`.
    pub fn release(&mut self, release: &mut Release) {
        self.view.release_into(release);
        self.update_stamp();
    }

    fn update_state(&self) {
        self.stack.state().planes.set(self.planes.index());
        self.update_stamp();
    }

    #[inline(always)]
    fn update_stamp(&self) {
        self.stack.state().stamp.set(stamp(self.epoch().0));
    }

    #[inline(always)]
    fn epoch(&self) -> Epoch {
        self.view.epoch()
    }

    /// Puts an access into the history, and returns its cell. It must be there before the cell is
    /// stored, since another thread may look for it at once.
    #[inline(always)]
    fn log(&mut self, address: usize, size: usize, kind: AccessKind, pc: usize) -> Cell {
        self.log_at(Site::new(pc, kind, size), address, size)
    }

    #[inline(always)]
    fn log_at(&mut self, site: Site, address: usize, size: usize) -> Cell {
        if self.recorder.is_stale() | self.held.has_changed() || self.stack.has_changed() {
            self.log_surroundings();
        }
        let (sites, epoch) = (&self.detector.sites, self.epoch());
        let mut id = sites.intern(site);
        self.recorder.access(history::Access {
            address,
            size,
            epoch,
            site: id,
        });
        // The cell outlasts the history, so it gets the more telling of the two places.
        if let Some(pc) = self.stack.call_into_std() {
            id = sites.intern(site.in_call(pc));
        }
        Cell::new(epoch, id, site.kind())
    }

    /// [`log_at`](Self::log_at) within one word, unless that would take a call.
    #[inline(always)]
    fn log_quickly(&mut self, site: Site, address: usize, size: usize) -> Option<Cell> {
        if !self.recorder.is_ready() || self.held.has_changed() || self.stack.has_changed() {
            return None;
        }
        let (sites, epoch) = (&self.detector.sites, self.epoch());
        let id = sites.at_home(site)?;
        let telling = match self.stack.call_into_std() {
            Some(pc) => sites.at_home(site.in_call(pc))?,
            None => id,
        };
        self.recorder.short_access(history::Access {
            address,
            size,
            epoch,
            site: id,
        });
        Some(Cell::new(epoch, telling, site.kind()))
    }

    #[inline(never)]
    fn log_surroundings(&mut self) {
        let afresh = self.recorder.take_staleness();
        self.held.record(&mut self.recorder, afresh);
        self.stack.record(&mut self.recorder, afresh);
    }
}

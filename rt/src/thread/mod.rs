//! A thread of the checked program. Each file takes one kind of event through the thread's
//! [parts](crate::part).

mod access;
mod aside;
mod atomic;
mod carved;
mod group;
mod heap;
mod home;
mod lapse;
mod locks;
mod miss;
mod mixed;
mod object;
mod private;
mod stack;
mod strand;
mod sweep;
mod tally;
mod weak;

use std::ops::Range;

use racewatch_events::{self as raw, AccessKind, Report, ThreadNumber};

use crate::cell::Cell;
use crate::clock::Release;
use crate::depot::StackId;
use crate::detector::Detector;
use crate::epoch::{Epoch, Lap, ThreadId};
use crate::finding::{Findings, Later};
use crate::lock::Variants;
use crate::part::checker::Checker;
use crate::part::ignored::{Ignore, Ignored};
use crate::part::log::Log;
use crate::part::passes::Passes;
use crate::part::sweeps::Sweeps;
use crate::part::synchronize::Fences;
use crate::part::trail_writer::TrailWriter;
use crate::registry::Record;
use crate::shadow::Shadow;
use crate::site::Site;
pub use heap::FreedBlock;
pub use lapse::Regions;
pub use miss::{Leave, Size, Vptr, WholeWord};
pub use object::Origin;
pub use weak::Moment;

/// How many frames of a spawn are kept.
const SPAWN_FRAMES: usize = 256;

/// A thread's side of the detector.
///
/// Wherever a method takes a `pc`, it is the return address that stands for the event.
pub struct Thread<'d> {
    detector: &'d Detector,
    shadow: Shadow<'d>,
    /// Is dropped first, so that instrumented code no longer finds the checker's planes.
    log: Log<'d>,
    checker: Checker<'d>,
    fences: Fences,
    passes: Passes<'d>,
    sweeps: Sweeps<'d>,
    trail: TrailWriter<'d>,
    ignored: Ignored,
    /// How many of the program's own locks are running their code.
    inside_locks: u32,
    /// Whether its atomic operations race with those of other sizes.
    one_size: bool,
    /// How many calls of the program's own allocator it is in.
    allocator_depth: u32,
    stack: Range<usize>,
    findings: Findings,
    /// The lap that all its parts are in.
    lap: Lap,
    lock_variants: Variants,
}

impl Detector {
    /// Adds a thread that nothing happens before, such as the first.
    pub fn attach(&self) -> Thread<'_> {
        Thread::new(self, None)
    }
}

impl<'d> Thread<'d> {
    fn new(detector: &'d Detector, spawned: Option<(ThreadId, StackId)>) -> Self {
        let log = Log::new(detector);
        let id = detector.registry.lock().add(Record {
            spawned,
            history: Some(log.recorder.history()),
            ..Record::default()
        });
        Self {
            detector,
            shadow: detector.shadow(),
            checker: Checker::new(detector, id, log.stack.state()),
            log,
            fences: Fences::default(),
            passes: Passes::new(detector),
            sweeps: Sweeps::new(&detector.forgettings),
            trail: TrailWriter::new(detector),
            ignored: Ignored::default(),
            inside_locks: 0,
            one_size: false,
            allocator_depth: 0,
            stack: 0..0,
            findings: Findings::default(),
            lap: detector.epochs.lap(),
            lock_variants: Variants::default(),
        }
    }

    /// Creates a thread that all this one's past happens before.
    pub fn spawn(&mut self, pc: usize) -> Self {
        let stack = self.log.keep_stack(pc, SPAWN_FRAMES);
        let mut child = Self::new(self.detector, Some((self.id(), stack)));
        let mut start = Release::default();
        self.release(&mut start);
        child.acquire(&start);
        child
    }

    /// Ends the thread. Whoever joins it acquires the result.
    pub fn finish(mut self) -> Release {
        self.abandon_locks();
        let (mut end, last) = (
            Release::default(),
            (self.checker.view.alias(), self.epoch()),
        );
        self.release(&mut end);
        self.detector.registry.lock().finish(self.id(), last);
        end
    }

    /// Makes all that has finished happen before this thread's future, joined or not.
    pub fn outlive_finished(&mut self) {
        let mut all = Release::default();
        let endings = self.detector.registry.lock().endings();
        for (thread, epoch) in endings {
            all.clock.advance(thread, epoch);
        }
        self.acquire(&all);
    }

    /// Goes on in the lap that the detector has [begun](Detector::begin_lap), if it is not there yet.
    /// That comes before its next access.
    pub fn enter_lap(&mut self) {
        let lap = self.detector.epochs.lap();
        if std::mem::replace(&mut self.lap, lap) != lap {
            self.checker.view.start_block();
            self.log.aside.enter_lap();
            self.findings.enter_lap();
            self.sweeps.count_free();
        }
    }

    /// Names the thread in reports.
    pub fn set_name(&mut self, name: &str) {
        self.detector.registry.lock().record(self.id()).name = Some(name.into());
    }

    /// Tells reports the kernel's id for the thread.
    pub fn set_system_id(&mut self, id: u32) {
        self.detector.registry.lock().record(self.id()).system_id = id;
    }

    /// The thread's number in reports.
    pub fn number(&self) -> ThreadNumber {
        self.id().0
    }

    /// Tells reports where the thread's own memory is.
    pub fn set_memory(&mut self, stack: Range<usize>, thread_locals: Range<usize>) {
        self.stack = stack.clone();
        let mut registry = self.detector.registry.lock();
        let record = registry.record(self.id());
        (record.stack, record.thread_locals) = (stack, thread_locals);
    }

    /// Notes that the thread's stack is memory of the program's, and not libc's.
    pub fn set_stack_supplied(&mut self) {
        self.detector
            .registry
            .lock()
            .record(self.id())
            .is_stack_supplied = true;
    }

    /// Makes all that was released into `release` happen before this thread's future.
    pub fn acquire(&mut self, release: &Release) {
        self.checker.view.acquire(release);
    }

    /// Makes its clock cheap to copy. It is for a thread that keeps learning of threads that are over.
    pub fn compact_clock(&mut self) {
        self.checker.view.compact_clock();
    }

    /// Whether it holds one of libc's locks, or one that the program has told us of.
    pub fn holds_locks(&self) -> bool {
        !self.log.held.is_empty()
    }

    /// Adds this thread's past to `release`.
    pub fn release(&mut self, release: &mut Release) {
        self.checker.view.release_into(release);
    }

    /// Starts a region. Regions nest.
    pub fn begin_ignoring(&mut self, what: Ignore) {
        self.ignored.begin(what, &mut self.log);
    }

    /// Ends a region, if the thread is in one.
    pub fn end_ignoring(&mut self, what: Ignore) {
        self.ignored.end(what);
    }

    /// Keeps races on these bytes out of the reports, in every thread. In a heap block that lasts
    /// until the memory is allocated again.
    pub fn declare_benign(&mut self, bytes: Range<usize>) {
        self.detector.declare_benign(bytes);
    }

    /// Whether [`take_reports`](Self::take_reports) has any.
    #[inline(always)]
    pub fn has_reports(&self) -> bool {
        !self.findings.reports.is_empty()
    }

    /// What this thread's events have found since the last call.
    pub fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.findings.reports)
    }

    /// What `take_reports` would return, for a caller that knows more about it.
    pub fn reports_mut(&mut self) -> &mut [Report] {
        &mut self.findings.reports
    }

    /// These threads, and all their ancestors.
    pub fn describe_threads(&self, numbers: impl Iterator<Item = u32>) -> Vec<raw::Thread> {
        self.detector.describe_threads(numbers)
    }

    fn id(&self) -> ThreadId {
        self.checker.view.id()
    }

    #[inline(always)]
    fn epoch(&self) -> Epoch {
        self.checker.view.epoch()
    }

    /// Turns the conflicts of the current access into races. No page may be locked.
    #[inline(always)]
    fn report(&mut self, kind: AccessKind, size: usize, pc: usize) {
        if self.checker.view.has_conflicts() {
            self.report_conflicts(kind, size, pc);
        }
    }

    #[cold]
    #[inline(never)]
    fn report_conflicts(&mut self, kind: AccessKind, size: usize, pc: usize) {
        if self.is_in_allocator() {
            self.excuse_allocator(kind, size, pc);
            if !self.checker.view.has_conflicts() {
                return;
            }
        }
        let epoch = self.aside_epoch(pc).unwrap_or(self.epoch());
        let view = &mut self.checker.view;
        let later = Later {
            detector: self.detector,
            log: &self.log,
            fences: &self.fences,
            thread: view.id(),
            epoch,
        };
        (self.findings).add_races(&later, view, (kind, size, pc));
    }

    #[inline(always)]
    fn log_access(&mut self, address: usize, size: usize, kind: AccessKind, pc: usize) -> Cell {
        let site = Site::new(pc, kind, size);
        match self.aside_epoch(pc) {
            Some(epoch) => self.log_aside(epoch, site, address, size),
            None => self.log.access(self.epoch(), site, address, size),
        }
    }
}

//! From conflicting cells to races with both stacks.

use racewatch_events::{self as raw, Access, AccessKind, Clues, Race, Report};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Thread;
use super::held::REPORT_LOCKS;
use super::stack::{REPORT_FRAMES, stack_of};
use crate::cell::Cell;
use crate::epoch::ThreadId;
use crate::history::{self, Found};
use crate::shadow::{WORD, set_bits};
use crate::site::{Site, SiteId};

/// A race that recurs with the same stack on this side and the same site on the other is described
/// this often, as the other's callers may differ, and then ever more rarely.
const EVERY_TIME: u64 = 64;

#[derive(Default)]
pub(super) struct Races {
    pub(super) found: Vec<Report>,
    /// For each thread, the epoch of its access in the last race with it.
    pub(super) rivals: FxHashMap<ThreadId, crate::epoch::Epoch>,
    occurrences: FxHashMap<(u64, SiteId), u64>,
}

/// Where an access of `size` bytes starts that covers `address`. What is `logged` for a loop spans
/// many accesses, and tells no more than a history that is gone: then it is taken to be aligned.
fn first_byte(address: usize, size: Option<usize>, logged: Option<history::Access>) -> usize {
    match (logged, size) {
        (Some(logged), Some(size)) if logged.size == size => logged.address,
        (_, Some(size)) if size.is_power_of_two() && size <= 2 * WORD => address & !(size - 1),
        _ => address,
    }
}

impl Thread<'_> {
    /// Whether [`take_reports`](Self::take_reports) has any.
    #[inline(always)]
    pub fn has_reports(&self) -> bool {
        !self.races.found.is_empty()
    }

    /// What this thread's events have found since the last call.
    pub fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.races.found)
    }

    /// What `take_reports` would return, for a caller that knows more about it.
    pub fn reports_mut(&mut self) -> &mut [Report] {
        &mut self.races.found
    }

    /// Turns the conflicts of the current access into races. No page may be locked.
    #[inline(always)]
    pub(super) fn report(&mut self, kind: AccessKind, size: usize, pc: usize) {
        if !self.view.conflicts.is_empty() {
            self.report_conflicts(kind, size, pc);
        }
    }

    #[cold]
    #[inline(never)]
    fn report_conflicts(&mut self, kind: AccessKind, size: usize, pc: usize) {
        let stack = self.stack.hash(pc, REPORT_FRAMES);
        let mut seen = FxHashSet::default();
        for conflict in std::mem::take(&mut self.view.conflicts) {
            for byte in set_bits(conflict.cell.bytes()) {
                let (cell, address) = (conflict.cell, conflict.word + byte);
                if self.is_benign(address) {
                    continue;
                }
                let site = self.detector.sites.of_byte(cell.site(), byte as u32);
                // The bytes of a mixed cell may each have a line of their own.
                let mixed_byte = site.is_mixed().then_some(byte);
                if !seen.insert((cell.epoch(), site, mixed_byte)) {
                    continue;
                }
                let count = self.races.occurrences.entry((stack, site)).or_default();
                *count += 1;
                if *count > EVERY_TIME && !count.is_power_of_two() {
                    continue;
                }
                let current = Access {
                    kind,
                    address: first_byte(address, Some(size), self.own_access(address, pc)),
                    size: Some(size),
                    thread: self.view.id.0,
                    stack: self.capture_stack(pc),
                    neighbour: false,
                    locks: Some(self.held.innermost()),
                };
                let (previous, found) = self.recall(address, cell, site);
                let clues = self.clues(ThreadId(previous.thread), found.as_ref());
                (self.races.rivals).insert(ThreadId(previous.thread), cell.epoch());
                let race = self.describe(address, current, previous, clues);
                self.races.found.push(Report::Race(Box::new(race)));
            }
        }
    }

    /// The current access, which is at `pc` and covers `address`, if it is in the history.
    fn own_access(&self, address: usize, pc: usize) -> Option<history::Access> {
        let wanted = |access: &history::Access| {
            address.wrapping_sub(access.address) < access.size.next_multiple_of(WORD)
                && (self.detector.sites.get(access.site)).is_some_and(|site| site.pc() == pc)
        };
        let found = self.recorder.history().find(self.epoch(), (0, 0), wanted);
        found.map(|found| found.access)
    }

    /// The access to `address` that left `cell`, with as much of its stack as is still known.
    fn recall(&self, address: usize, cell: Cell, site: SiteId) -> (Access, Option<Found>) {
        let (detector, epoch) = (self.detector, cell.epoch());
        let owner = detector.epochs.owner(epoch);
        let history = detector.registry.lock().record(owner).history.clone();
        let wanted = |access: &history::Access| {
            let offset = address.wrapping_sub(access.address);
            let is_it = |kind| {
                // A block's last word is allocated and freed whole.
                let is_block = matches!(kind, AccessKind::Allocate | AccessKind::Free);
                (offset < access.size || is_block) && Cell::new(epoch, site, kind).is_like(cell)
            };
            offset < access.size.next_multiple_of(WORD)
                && (detector.sites.get(access.site)).is_some_and(|site| is_it(site.kind()))
        };
        let found =
            history.and_then(|history| history.find(epoch, (REPORT_FRAMES, REPORT_LOCKS), wanted));
        let known = detector
            .sites
            .get(found.as_ref().map_or(site, |found| found.access.site));
        let pc = known.map_or(0, Site::pc);
        let logged = found.as_ref().map(|found| found.access);
        let size = known.and_then(Site::size).or(logged.map(|it| it.size));
        let access = Access {
            kind: known.map_or(cell.kind(), Site::kind),
            address: first_byte(address, size, logged),
            size,
            thread: owner.0,
            locks: (found
                .as_ref()
                .map(|found| &found.locks)
                .filter(|locks| locks.is_done()))
            .map(|locks| locks.items.iter().rev().copied().collect()),
            neighbour: found.is_none() && site.is_mixed(),
            stack: match &found {
                Some(Found { callers, .. }) => {
                    stack_of(pc, callers.items.iter().copied(), !callers.is_whole())
                }
                None => stack_of(pc, [], true),
            },
        };
        (access, found)
    }

    fn describe(&self, address: usize, current: Access, previous: Access, clues: Clues) -> Race {
        let memory = self.detector.memory_at(address);
        let owner = memory.owner();
        let holds = current.locks.iter().chain(&previous.locks).flatten();
        Race {
            address,
            memory,
            external: None,
            clues,
            locks: self.describe_locks(holds),
            threads: self
                .describe_threads(owner.into_iter().chain([current.thread, previous.thread])),
            current,
            previous,
        }
    }

    /// These threads, and all their ancestors.
    pub fn describe_threads(&self, numbers: impl Iterator<Item = u32>) -> Vec<raw::Thread> {
        self.detector.describe_threads(numbers)
    }
}

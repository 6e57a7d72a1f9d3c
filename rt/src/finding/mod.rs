//! What a thread has found. Conflicting cells become races here, with both stacks.

mod clues;
mod describe;

use racewatch_events::{Access, AccessKind, Report};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::epoch::{Epoch, ThreadId};
use crate::history;
use crate::part::stack::REPORT_FRAMES;
use crate::part::view::Conflict;
use crate::shadow::{WORD, set_bits};
use crate::site::SiteId;
pub(crate) use clues::Later;
use describe::first_byte;

/// A race that recurs with the same stack on this side and the same site on the other is described
/// this often, as the other's callers may differ, and then ever more rarely.
const EVERY_TIME: u64 = 64;

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) reports: Vec<Report>,
    /// For each thread, the epoch of its access in the last race with it.
    rivals: FxHashMap<ThreadId, Epoch>,
    occurrences: FxHashMap<(u64, SiteId), u64>,
}

impl Findings {
    pub(crate) fn rival(&self, thread: ThreadId) -> Option<Epoch> {
        self.rivals.get(&thread).copied()
    }

    /// Turns the conflicts of the current access into races. No page may be locked.
    pub(crate) fn add_races(
        &mut self,
        later: &Later,
        conflicts: Vec<Conflict>,
        (kind, size, pc): (AccessKind, usize, usize),
    ) {
        let Later { detector, log, .. } = later;
        let stack = log.stack.hash(pc, REPORT_FRAMES);
        let mut seen = FxHashSet::default();
        for conflict in conflicts {
            for byte in set_bits(conflict.cell.bytes()) {
                let (cell, address) = (conflict.cell, conflict.word + byte);
                if detector.is_benign(address) {
                    continue;
                }
                let site = detector.sites.of_byte(cell.site(), byte as u32);
                // The bytes of a mixed cell may each have a line of their own.
                let mixed_byte = site.is_mixed().then_some(byte);
                if !seen.insert((cell.epoch(), site, mixed_byte)) {
                    continue;
                }
                let count = self.occurrences.entry((stack, site)).or_default();
                *count += 1;
                if *count > EVERY_TIME && !count.is_power_of_two() {
                    continue;
                }
                let logged = own_access(later, address, pc);
                let current = Access {
                    kind,
                    address: first_byte(address, Some(size), logged),
                    size: Some(size),
                    thread: later.thread.0,
                    stack: log.stack.capture(pc, REPORT_FRAMES),
                    neighbour: false,
                    locks: Some(log.held.innermost()),
                };
                let (previous, found) = detector.recall(address, cell, site);
                let clues = later.clues(ThreadId(previous.thread), found.as_ref());
                self.rivals.insert(ThreadId(previous.thread), cell.epoch());
                let race = detector.describe_race(address, current, previous, clues);
                self.reports.push(Report::Race(Box::new(race)));
            }
        }
    }
}

/// The current access, which is at `pc` and covers `address`, if it is in the history.
fn own_access(later: &Later, address: usize, pc: usize) -> Option<history::Access> {
    let wanted = |access: &history::Access| {
        address.wrapping_sub(access.address) < access.size.next_multiple_of(WORD)
            && (later.detector.sites.get(access.site)).is_some_and(|site| site.pc() == pc)
    };
    let history = later.log.recorder.history();
    Some(history.find(later.epoch, (0, 0), wanted)?.access)
}

//! What a thread has found. Conflicting cells become races here, with both stacks.

mod clues;
mod describe;
mod repeats;

use racewatch_events::{Access, AccessKind, Report};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cell::Cell;
use crate::detector::Detector;
use crate::epoch::{Epoch, ThreadId};
use crate::history;
use crate::part::stack::REPORT_FRAMES;
use crate::part::view::{Conflict, View};
use crate::screen::Class;
use crate::shadow::{WORD, set_bits};
pub(crate) use clues::Later;
use describe::first_byte;
use repeats::Repeats;

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) reports: Vec<Report>,
    /// For each thread, the alias and the epoch of its access in the last race with it.
    rivals: FxHashMap<ThreadId, (ThreadId, Epoch)>,
    repeats: Repeats,
}

impl Findings {
    pub(crate) fn rival(&self, thread: ThreadId) -> Option<(ThreadId, Epoch)> {
        self.rivals.get(&thread).copied()
    }

    /// Forgets what it knows by the numbers of epochs.
    pub(crate) fn enter_lap(&mut self) {
        self.repeats.forget_stacks();
    }

    /// Turns the conflicts of the current access into races. No page may be locked.
    pub(crate) fn add_races(
        &mut self,
        later: &Later,
        view: &mut View,
        (kind, size, pc): (AccessKind, usize, usize),
    ) {
        let Later { detector, log, .. } = later;
        let stack = log.stack.hash(pc, REPORT_FRAMES);
        let mut seen = FxHashSet::default();
        for Conflict { words, cell } in view.take_conflicts() {
            for byte in set_bits(cell.bytes()) {
                // No use after free is benign.
                let address = match cell.is_freed() {
                    true => Some(words.start + byte),
                    false => detector.first_harmful(words.start + byte..words.end),
                };
                let Some(address) = address else { continue };
                let site = detector.sites.of_byte(cell.site(), byte as u32);
                // The bytes of a mixed cell may each have a line of their own.
                let mixed_byte = site.is_mixed().then_some(byte);
                if !seen.insert((cell.epoch(), site, mixed_byte))
                    || !self.repeats.is_due(detector, stack, (address, cell, site))
                {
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
                if has_lost_its_rule(detector, cell, &previous) {
                    continue;
                }
                let mut clues = later.clues(pc, ThreadId(previous.thread), found.as_ref());
                clues.free_is_unordered = cell.is_freed() && !view.knows(cell.epoch());
                let epoch = detector.epochs.original(cell.epoch());
                let alias = detector.epochs.alias(cell.epoch());
                self.rivals
                    .insert(ThreadId(previous.thread), (alias, epoch));
                let race = detector.describe_race(address, current, previous, clues);
                self.reports.push(Report::Race(Box::new(race)));
            }
        }
    }
}

/// Whether a rule hides the races of an access by a frame that the history no longer holds.
fn has_lost_its_rule(detector: &Detector, cell: Cell, access: &Access) -> bool {
    let mut bearings = (access.stack.frames.iter()).map(|&pc| detector.screening.bearing(pc));
    detector.epochs.class(cell.epoch()) == Some(Class::HIDDEN)
        && access.stack.cut
        && bearings
            .next()
            .is_none_or(|own| !own.hides_races && !own.hides_own_races)
        && bearings.all(|caller| !caller.hides_races)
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

//! Random suppressions, baselines and benign bytes.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use racewatch_events::{AccessKind, Bearing};
use racewatch_rt::{Detector, Screen, Screened};

use crate::naive::{Access, Conflict};
use crate::trace::BLOCKS;

pub const SITES: [usize; 5] = [0x1000, 0x1010, 0x1020, 0x1030, 0x1040];

#[derive(Clone, Debug, Default)]
pub struct KeptOut {
    /// The sites whose races are suppressed.
    sites: Vec<usize>,
    /// So are the races below every caller whose address is a multiple of this.
    callers: Option<usize>,
    /// The pairs of sites whose races are known.
    pairs: Vec<[usize; 2]>,
    /// How many bytes are benign, from the first block's start.
    benign: usize,
}

pub fn any() -> impl Strategy<Value = KeptOut> {
    let pair = [select(&SITES[..]), select(&SITES[..])];
    let parts = (
        subsequence(&SITES[..], 0..4),
        prop::option::of(2..6_usize),
        prop::collection::vec(pair, 0..6),
        select(&[0, 0, 3, 8, 12][..]),
    );
    parts.prop_map(|(sites, callers, pairs, benign)| KeptOut {
        sites,
        callers,
        pairs,
        benign,
    })
}

impl KeptOut {
    pub fn has_rules(&self) -> bool {
        !self.sites.is_empty() || self.callers.is_some() || !self.pairs.is_empty()
    }

    pub fn benign(&self) -> Option<Range<usize>> {
        (self.benign > 0).then(|| BLOCKS[0].start..BLOCKS[0].start + self.benign)
    }

    pub fn install(&self, detector: &Detector) {
        let screened = Screened {
            races: self.has_rules(),
            ..Screened::default()
        };
        detector.set_screen(Box::new(self.clone()), screened);
    }

    fn hides_callees(&self, pc: usize) -> bool {
        !SITES.contains(&pc) && self.callers.is_some_and(|step| pc % step == 0)
    }

    /// Whether the race between these stacks is suppressed or known.
    pub fn hides(&self, a: &[usize], b: &[usize]) -> bool {
        let is_suppressed = |stack: &[usize]| {
            self.sites.contains(&stack[0]) || stack.iter().any(|&pc| self.hides_callees(pc))
        };
        is_suppressed(a)
            || is_suppressed(b)
            || self.pairs.contains(&[a[0], b[0]])
            || self.pairs.contains(&[b[0], a[0]])
    }

    /// The conflicts that a user wants to see, on the bytes that are not benign.
    pub fn shown(&self, access: &Access, conflicts: &[Conflict]) -> Vec<Conflict> {
        let harmful = self.benign().map_or(0, |bytes| bytes.end);
        let shown = |(old, bytes): &Conflict| {
            let start = match old.kind {
                AccessKind::Free => bytes.start,
                _ => bytes.start.max(harmful),
            };
            let is_shown = start < bytes.end && !self.hides(&access.stack, &old.stack);
            is_shown.then(|| (old.clone(), start..bytes.end))
        };
        conflicts.iter().filter_map(shown).collect()
    }
}

impl Screen for KeptOut {
    fn bearing(&self, pc: usize) -> Bearing {
        let is_known = self.pairs.iter().any(|pair| pair.contains(&pc));
        Bearing {
            hides_races: self.hides_callees(pc),
            hides_own_races: self.sites.contains(&pc),
            known_line: is_known.then_some(pc as u16),
            ..Bearing::default()
        }
    }

    fn variable_at(&self, _: usize) -> Option<usize> {
        None
    }
}

//! Spares the work of describing a race that would come to the same finding as an earlier one.
//!
//! A finding depends on this side's stack, on the other side's line, and on what is kept out. The
//! other's line is its site, unless that lies in std or is mixed. Then only its history can tell.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cell::Cell;
use crate::detector::Detector;
use crate::epoch::{Epoch, ThreadId};
use crate::history::Replay;
use crate::screen::Class;
use crate::site::SiteId;

/// A race is described this often whatever is known of it, and then ever more rarely: the other
/// thread may be another test's, or its stack may be whole only now.
const EVERY_TIME: u64 = 64;
/// How many callers of the other side tell its races apart.
const CALLERS: usize = 32;
/// How many of the accesses that start below an address may cover it.
const NEIGHBOURS: usize = 16;

/// A hash of this side's stack; the other's site and class.
type Pair = (u64, SiteId, Option<Class>);

#[derive(Default)]
pub(super) struct Repeats {
    counts: FxHashMap<Pair, u64>,
    /// Those that were described past `EVERY_TIME`, with their global and the other's stack.
    variants: FxHashSet<(Pair, Option<usize>, Option<u64>)>,
    /// The last address that was looked up, and its global.
    variable: (usize, Option<usize>),
    stacks: FxHashMap<ThreadId, Stacks>,
}

impl Repeats {
    pub(super) fn forget_stacks(&mut self) {
        self.stacks.clear();
    }

    /// Whether to describe the race at `address` between `stack` and the `site` of `cell`.
    pub(super) fn is_due(
        &mut self,
        detector: &Detector,
        stack: u64,
        (address, cell, site): (usize, Cell, SiteId),
    ) -> bool {
        let Detector {
            epochs, screening, ..
        } = detector;
        let pair = (stack, site, epochs.class(cell.epoch()));
        let count = self.counts.entry(pair).or_default();
        *count += 1;
        if *count <= EVERY_TIME || count.is_power_of_two() {
            return true;
        }
        if self.variable.0 != address {
            self.variable = (address, screening.variable_at(address));
        }
        let in_std =
            || (detector.sites.get(site)).is_some_and(|it| screening.bearing(it.pc()).is_std);
        let other = (pair.2.is_none() && (site.is_mixed() || in_std())).then(|| {
            let owner = epochs.owner(cell.epoch());
            let stacks = self.stacks.entry(owner).or_default();
            stacks.catch_up(detector, owner);
            stacks.of(address, cell)
        });
        (self.variants).insert((pair, self.variable.1, other.flatten()))
    }
}

/// A hash of the stack of each access in one thread's history. A search of the history for each
/// race would take too long where a whole array races.
#[derive(Default)]
struct Stacks {
    replay: Replay,
    /// By epoch, whether it writes, and first byte. Each has its size.
    accesses: BTreeMap<(Epoch, bool, usize), (usize, u64)>,
}

impl Stacks {
    fn catch_up(&mut self, detector: &Detector, thread: ThreadId) {
        let history = detector.registry.lock().record(thread).history.clone();
        let Some(history) = history else {
            return *self = Self::default();
        };
        if self.accesses.len() > 2 * detector.config.history_events {
            *self = Self::default();
        }
        self.replay.catch_up(&history, |access, frames| {
            let site = detector.sites.get(access.site);
            let writes = site.is_some_and(|site| !site.kind().only_reads());
            let callers = frames.iter().rev().take(CALLERS);
            let hash = callers.fold(u64::from(access.site.0), |hash, &pc| {
                (hash.rotate_left(23) ^ pc as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            });
            (self.accesses).insert((access.epoch, writes, access.address), (access.size, hash));
        });
    }

    fn of(&self, address: usize, cell: Cell) -> Option<u64> {
        let key = |address| (cell.epoch(), cell.is_write(), address);
        let mut below = self
            .accesses
            .range(key(0)..=key(address))
            .rev()
            .take(NEIGHBOURS);
        let found = below.find(|((_, _, start), (size, _))| address - start < *size);
        found.map(|(_, (_, hash))| *hash)
    }
}

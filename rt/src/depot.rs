//! The stacks of allocations and spawns, each kept once and for ever.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use racewatch_abi::shadow::SITE_BITS;
use racewatch_events::Stack;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::rank;
use crate::spin::SpinLock;

const CROWD: u32 = 1 << 17;
/// Even a small program has so many.
const FIRST_STACKS: usize = 400;

/// Fits the site field of a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct StackId(pub(crate) u32);

struct Tables {
    ids: FxHashMap<u64, StackId>,
    /// Where each lies in `frames`, and whether it is cut. Id `n` is at `n - 1`; id 0 is for stacks
    /// that found no room.
    stacks: Vec<(Range<usize>, bool)>,
    frames: Vec<usize>,
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            ids: FxHashMap::with_capacity_and_hasher(FIRST_STACKS, FxBuildHasher),
            stacks: Vec::with_capacity(FIRST_STACKS),
            frames: Vec::with_capacity(8 * FIRST_STACKS),
        }
    }
}

#[derive(Default)]
pub(crate) struct Depot {
    tables: SpinLock<Tables, rank::Depot>,
    crowded: AtomicBool,
}

impl Depot {
    /// Whether so many stacks are here, as recursion can make, that new ones should be short.
    pub(crate) fn is_crowded(&self) -> bool {
        self.crowded.load(Relaxed)
    }

    /// Stacks are told apart by a 64-bit hash alone: a collision could show a wrong place of
    /// allocation, but never changes a verdict.
    ///
    /// `append` adds the frames of a new one, and says whether it is cut.
    #[inline(never)]
    pub(crate) fn intern(
        &self,
        hash: u64,
        append: impl FnOnce(&mut Vec<usize>) -> bool,
    ) -> StackId {
        let tables = &mut *self.tables.lock();
        let vacant = match tables.ids.entry(hash) {
            Entry::Occupied(known) => return *known.get(),
            Entry::Vacant(vacant) => vacant,
        };
        let id = StackId(tables.stacks.len() as u32 + 1);
        if id.0 >> SITE_BITS != 0 {
            return StackId::default();
        }
        if id.0 == CROWD {
            self.crowded.store(true, Relaxed);
        }
        let (start, cut) = (tables.frames.len(), append(&mut tables.frames));
        let place = start..tables.frames.len();
        tables.stacks.push((place, cut));
        *vacant.insert(id)
    }

    pub(crate) fn get(&self, id: StackId) -> Stack {
        match id.0.checked_sub(1) {
            Some(index) => {
                let tables = self.tables.lock();
                let (place, cut) = tables.stacks[index as usize].clone();
                let frames = tables.frames[place].to_vec();
                Stack { frames, cut }
            }
            None => Stack {
                frames: Vec::new(),
                cut: true,
            },
        }
    }
}

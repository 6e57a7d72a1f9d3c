//! Epochs: the stretches of a thread's execution between two of its releases.
//!
//! An epoch is one number that names both the thread and the time. Threads draw blocks of numbers
//! from one counter, so a thread's epochs rise, and a table leads from a block back to its thread.
//! The bits of a cell are thus shared between many threads and long runs, whichever a program has.
//!
//! When the numbers run low, a new *lap* begins: the blocks that nothing in memory names are handed
//! out again. Each thread then goes on under a new *alias*, by which clocks know it. So the epochs of
//! an alias still rise, and no clock has to change.
//!
//! A block may also *mirror* another of the same thread. Its epochs are then other names for that
//! one's, under which one [`Class`] of accesses is recorded. No clock ever holds them.

use std::num::NonZeroU32;
use std::ops::{Deref, Range};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::part::private::PrivateEpochs;
use crate::rank;
use crate::screen::Class;
use crate::spin::SpinLock;
use crate::zeroed::Zeroed;

const BLOCK_SHIFT: u32 = 8;
/// The last block is left out, since it would seem to lie just before the first.
const BLOCKS: usize = (1 << (32 - BLOCK_SHIFT)) - 1;
/// Set in the owner of a block that is a mirror.
const MIRROR: u32 = 1 << 31;
/// A thread's first alias is its own number, which lies below those of later laps.
const FIRST_ALIAS: u32 = 1 << 30;
/// A lap is due when only this part of the blocks is left.
const RESERVE: usize = 16;

/// A thread's number, or an alias. Neither is ever reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub(crate) struct ThreadId(pub(crate) u32);

/// Only epochs of one alias compare meaningfully.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub(crate) struct Epoch(pub(crate) u32);

impl Epoch {
    /// Before everything: known to every thread, and the epoch of an empty cell.
    pub(crate) const NONE: Self = Self(0);

    #[inline(always)]
    pub(crate) fn block(self) -> usize {
        (self.0 >> BLOCK_SHIFT) as usize
    }

    #[inline(always)]
    fn offset(self) -> u32 {
        self.0 % (1 << BLOCK_SHIFT)
    }

    /// The next one, unless it is in another block.
    #[inline(always)]
    pub(crate) fn next(self) -> Option<Self> {
        Some(Self(self.0.wrapping_add(1))).filter(|next| next.offset() != 0)
    }

    pub(crate) fn last_of_block(self) -> Self {
        Self(self.0 | ((1 << BLOCK_SHIFT) - 1))
    }

    /// Whether `other` is this epoch or an earlier one of its block. It must not be of the block
    /// just before.
    #[inline(always)]
    pub(crate) fn ends_run_with(self, other: Self) -> bool {
        self.0.wrapping_sub(other.0) >> BLOCK_SHIFT == 0
    }
}

/// Counts the laps, from 1.
pub(crate) type Lap = NonZeroU32;

/// A bit for each block.
pub(crate) struct Blocks(Zeroed<[AtomicU64; BLOCKS.div_ceil(64)]>);

impl Blocks {
    #[inline(always)]
    pub(crate) fn add(&self, epoch: Epoch) {
        let bits = &self.0[epoch.block() / 64];
        bits.store(bits.load(Relaxed) | 1 << (epoch.block() % 64), Relaxed);
    }

    pub(crate) fn has(&self, block: usize) -> bool {
        self.0[block / 64].load(Relaxed) >> (block % 64) & 1 != 0
    }
}

/// Hands out epochs, and remembers whose they are.
pub(crate) struct Epochs {
    owners: Zeroed<[AtomicU32; BLOCKS + 1]>,
    /// For each block that is a mirror, its class and then the first epoch that it mirrors.
    mirrored: OnceLock<Zeroed<[AtomicU64; BLOCKS + 1]>>,
    /// All that may be handed out.
    blocks: Range<usize>,
    next_block: AtomicU32,
    /// Those that earlier laps have left in use.
    kept: Blocks,
    /// The block from which on a new lap is due.
    due_from: AtomicU32,
    on_due: fn(),
    lap: AtomicU32,
    /// The thread of each alias from `FIRST_ALIAS` on.
    aliases: SpinLock<Vec<ThreadId>, rank::Aliases>,
    pub(crate) private: PrivateEpochs,
}

impl Epochs {
    /// Hands out only the last 2^`bits` numbers. It calls `on_due` as long as a new lap is due.
    pub(crate) fn new(bits: u32, on_due: fn()) -> Self {
        // Block 0 holds `Epoch::NONE`.
        let blocks = BLOCKS + 2 - (1 << (bits - BLOCK_SHIFT))..BLOCKS;
        Self {
            owners: Zeroed::new(),
            mirrored: OnceLock::new(),
            next_block: AtomicU32::new(blocks.start as u32),
            kept: Blocks(Zeroed::new()),
            due_from: AtomicU32::new((BLOCKS - blocks.len().div_ceil(RESERVE)) as u32),
            blocks,
            on_due,
            lap: AtomicU32::new(0),
            aliases: SpinLock::default(),
            private: PrivateEpochs::default(),
        }
    }

    /// The first epoch of a fresh block.
    #[cold]
    pub(crate) fn start(&self, alias: ThreadId) -> Epoch {
        let mut drawn = std::iter::repeat_with(|| self.next_block.fetch_add(1, Relaxed) as usize);
        let Some(block @ ..BLOCKS) = drawn.find(|&it| it >= BLOCKS || !self.kept.has(it)) else {
            panic!("out of epochs: no new lap has begun in time");
        };
        if self.is_lap_due() {
            (self.on_due)();
        }
        // Whoever learns of the epoch does so through a lock, or a cell that was stored later.
        self.owners[block].store(alias.0, Relaxed);
        Epoch((block as u32) << BLOCK_SHIFT)
    }

    pub(crate) fn is_lap_due(&self) -> bool {
        self.next_block.load(Relaxed) > self.due_from.load(Relaxed)
    }

    pub(crate) fn hasten_lap(&self) -> Lap {
        (self.due_from).fetch_min(self.next_block.load(Relaxed), Relaxed);
        self.lap()
    }

    #[inline(always)]
    pub(crate) fn lap(&self) -> Lap {
        Lap::MIN.saturating_add(self.lap.load(Relaxed))
    }

    /// Begins a new lap, while no thread does anything else. `find` adds the epochs that are still in
    /// memory. The latest block of each thread that `is_alive` is kept too.
    pub(crate) fn begin_lap(
        &self,
        find: impl FnOnce(&Blocks),
        is_alive: impl Fn(ThreadId) -> bool,
    ) {
        let drawn = self.blocks.start..BLOCKS.min(self.next_block.load(Relaxed) as usize);
        let (mut latest, aliases) = (Vec::new(), self.aliases.lock().clone());
        for block in self
            .blocks
            .clone()
            .filter(|&it| it < drawn.end || self.kept.has(it))
        {
            let alias = self.owners[block].load(Relaxed);
            if alias & MIRROR == 0 {
                let thread = thread_of(ThreadId(alias), || &aliases).0 as usize;
                latest.resize(latest.len().max(thread + 1), (0, 0));
                latest[thread] = latest[thread].max((alias, block as u32));
            }
        }
        let bits = &self.kept.0[self.blocks.start / 64..];
        (bits.iter().filter(|it| it.load(Relaxed) != 0)).for_each(|it| it.store(0, Relaxed));
        for (_, (_, block)) in (0..).zip(latest).filter(|it| is_alive(ThreadId(it.0))) {
            self.kept.add(Epoch(block << BLOCK_SHIFT));
        }
        find(&self.kept);
        self.private.retain(|epoch| self.kept.has(epoch.block()));

        let reserve = self.blocks.len().div_ceil(RESERVE);
        let mut free = self.blocks.clone().rev().filter(|&it| !self.kept.has(it));
        let (Some(due_from), Some(_)) = (free.nth(reserve - 1), free.nth(reserve)) else {
            panic!(
                "out of epochs: memory holds accesses from all parts of 4 billion releases; \
                 split the run into shorter ones"
            );
        };
        self.due_from.store(due_from as u32, Relaxed);
        self.next_block.store(self.blocks.start as u32, Relaxed);
        self.lap.fetch_add(1, Relaxed);
    }

    /// The name of `thread` in the present lap.
    pub(crate) fn new_alias(&self, thread: ThreadId) -> ThreadId {
        let mut aliases = self.aliases.lock();
        aliases.push(thread);
        ThreadId(FIRST_ALIAS + aliases.len() as u32 - 1)
    }

    /// The name by which clocks know the epoch's thread.
    #[inline(always)]
    pub(crate) fn alias(&self, epoch: Epoch) -> ThreadId {
        ThreadId(self.owners[epoch.block()].load(Relaxed) & !MIRROR)
    }

    pub(crate) fn owner(&self, epoch: Epoch) -> ThreadId {
        thread_of(self.alias(epoch), || self.aliases.lock())
    }

    /// Whether `first` is `second`, or an earlier epoch of the same alias.
    pub(crate) fn is_up_to(&self, first: Epoch, second: Epoch) -> bool {
        self.alias(first) == self.alias(second) && self.original(first) <= self.original(second)
    }

    /// The mirror of `epoch` for a class, given the `last` epoch that it mirrored, and that mirror.
    pub(crate) fn mirror(&self, epoch: Epoch, class: Class, last: (Epoch, Epoch)) -> Epoch {
        if last.0.block() == epoch.block() {
            return Epoch(last.1.0 + (epoch.0 - last.0.0));
        }
        let first = self.start(ThreadId(self.alias(epoch).0 | MIRROR));
        let entry = u64::from(class.0) << 32 | u64::from(epoch.0 - epoch.offset());
        self.mirrored.get_or_init(Zeroed::new)[first.block()].store(entry, Relaxed);
        Epoch(first.0 + epoch.offset())
    }

    /// The class of a mirror, and the epoch that it stands for.
    #[inline(always)]
    fn mirrored(&self, epoch: Epoch) -> Option<(Class, Epoch)> {
        if self.owners[epoch.block()].load(Relaxed) & MIRROR == 0 {
            return None;
        }
        let entry = self.mirrored.get()?[epoch.block()].load(Relaxed);
        let class = Class((entry >> 32) as u32);
        Some((class, Epoch(entry as u32 + epoch.offset())))
    }

    /// None, unless the epoch is a mirror.
    #[inline(always)]
    pub(crate) fn class(&self, epoch: Epoch) -> Option<Class> {
        self.mirrored(epoch).map(|it| it.0)
    }

    /// The epoch that this one mirrors, or else itself.
    #[inline(always)]
    pub(crate) fn original(&self, epoch: Epoch) -> Epoch {
        self.mirrored(epoch).map_or(epoch, |it| it.1)
    }
}

fn thread_of<A: Deref<Target = Vec<ThreadId>>>(
    alias: ThreadId,
    all: impl FnOnce() -> A,
) -> ThreadId {
    let index = alias.0.checked_sub(FIRST_ALIAS);
    index.map_or(alias, |index| all()[index as usize])
}

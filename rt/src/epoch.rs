//! Epochs: the stretches of a thread's execution between two of its releases.
//!
//! An epoch is one number that names both the thread and the time. Threads draw blocks of numbers
//! from one counter, so a thread's epochs rise, and a table leads from a block back to its thread.
//! The bits of a cell are thus shared between many threads and long runs, whichever a program has.
//!
//! A block may also *mirror* another of the same thread. Its epochs are then other names for that
//! one's, under which one [`Class`] of accesses is recorded. No clock ever holds them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::part::private::PrivateEpochs;
use crate::screen::Class;
use crate::zeroed::Zeroed;

const BLOCK_SHIFT: u32 = 8;
/// The last block is left out, since it would seem to lie just before the first.
const BLOCKS: usize = (1 << (32 - BLOCK_SHIFT)) - 1;
/// Set in the owner of a block that is a mirror. There are fewer threads than blocks.
const MIRROR: u32 = 1 << 31;

/// A thread's number. Numbers are never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub(crate) struct ThreadId(pub(crate) u32);

/// Only epochs of one thread compare meaningfully.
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

/// Hands out epochs, and remembers whose they are.
pub(crate) struct Epochs {
    owners: Zeroed<[AtomicU32; BLOCKS + 1]>,
    /// For each block that is a mirror, its class and then the first epoch that it mirrors.
    mirrored: OnceLock<Zeroed<[AtomicU64; BLOCKS + 1]>>,
    next_block: AtomicU32,
    pub(crate) private: PrivateEpochs,
}

impl Epochs {
    /// Hands out only the last 2^`bits` numbers.
    pub(crate) fn new(bits: u32) -> Self {
        let first = (1 << (32 - BLOCK_SHIFT)) - (1 << (bits - BLOCK_SHIFT));
        Self {
            owners: Zeroed::new(),
            mirrored: OnceLock::new(),
            // Block 0 holds `Epoch::NONE`.
            next_block: AtomicU32::new(first + 1),
            private: PrivateEpochs::default(),
        }
    }

    /// The first epoch of a fresh block.
    #[cold]
    pub(crate) fn start(&self, thread: ThreadId) -> Epoch {
        let block = self.next_block.fetch_add(1, Relaxed);
        let Some(owner) = self.owners[..BLOCKS].get(block as usize) else {
            panic!(
                "out of epochs: a process may make 4 billion release operations, \
                 and each thread uses up at least 256; split the run into shorter ones"
            );
        };
        // Whoever learns of the epoch does so through a lock, or a cell that was stored later.
        owner.store(thread.0, Relaxed);
        Epoch(block << BLOCK_SHIFT)
    }

    /// The epoch that follows `epoch` in its thread.
    #[inline]
    pub(crate) fn after(&self, epoch: Epoch, thread: ThreadId) -> Epoch {
        let next = Epoch(epoch.0.wrapping_add(1));
        if next.block() == epoch.block() {
            next
        } else {
            self.start(thread)
        }
    }

    #[inline(always)]
    pub(crate) fn owner(&self, epoch: Epoch) -> ThreadId {
        ThreadId(self.owners[epoch.block()].load(Relaxed) & !MIRROR)
    }

    /// Whether `first` is `second`, or an earlier epoch of the same thread.
    pub(crate) fn is_up_to(&self, first: Epoch, second: Epoch) -> bool {
        self.owner(first) == self.owner(second) && self.original(first) <= self.original(second)
    }

    /// The mirror of `epoch` for a class, given the `last` epoch that it mirrored, and that mirror.
    pub(crate) fn mirror(&self, epoch: Epoch, class: Class, last: (Epoch, Epoch)) -> Epoch {
        if last.0.block() == epoch.block() {
            return Epoch(last.1.0 + (epoch.0 - last.0.0));
        }
        let first = self.start(ThreadId(self.owner(epoch).0 | MIRROR));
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

    /// The epoch that this one mirrors, or else itself. It is never the greater.
    #[inline(always)]
    pub(crate) fn original(&self, epoch: Epoch) -> Epoch {
        self.mirrored(epoch).map_or(epoch, |it| it.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_threads_get_rising_epochs_of_their_own() {
        let epochs = Epochs::new(32);
        let mut now = [1, 2].map(|id| (ThreadId(id), epochs.start(ThreadId(id))));
        for _ in 0..1000 {
            for (thread, epoch) in &mut now {
                let next = epochs.after(*epoch, *thread);
                assert!(next > *epoch);
                assert_eq!(epochs.owner(next), *thread);
                *epoch = next;
            }
        }
    }

    #[test]
    #[should_panic(expected = "out of epochs")]
    fn the_last_epoch_does_not_wrap() {
        let epochs = Epochs::new(32);
        epochs.next_block.store(BLOCKS as u32, Relaxed);
        epochs.after(Epoch(u32::MAX - (1 << BLOCK_SHIFT)), ThreadId(1));
    }
}

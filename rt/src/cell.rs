//! One remembered access to one word. `racewatch_abi::shadow` has the layout.

use std::sync::atomic::{AtomicU64, Ordering};

use racewatch_abi::shadow::{ATOMIC, BYTES, EPOCH_SHIFT, FREED, SITE_BITS, SITE_SHIFT, WRITE};
use racewatch_events::AccessKind;

use crate::depot::StackId;
use crate::epoch::Epoch;
use crate::site::{SiteId, Sites};

pub(crate) const SITE: u64 = ((1 << SITE_BITS) - 1) << SITE_SHIFT;

/// A cell with no bytes is no access: it is empty, or half of a heap block's header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cell(pub(crate) u64);

impl Cell {
    pub(crate) const EMPTY: Self = Self(0);

    /// An access to the whole word.
    #[inline(always)]
    pub(crate) fn new(epoch: Epoch, site: SiteId, kind: AccessKind) -> Self {
        let flags = match kind {
            AccessKind::Read | AccessKind::VptrRead | AccessKind::ExternalRead => 0,
            AccessKind::Write
            | AccessKind::Allocate
            | AccessKind::VptrWrite
            | AccessKind::ExternalWrite => WRITE,
            AccessKind::AtomicRead => ATOMIC,
            AccessKind::AtomicWrite => ATOMIC | WRITE,
            AccessKind::Free => FREED | WRITE,
        };
        Self(u64::from(epoch.0) << EPOCH_SHIFT | flags | u64::from(site.0) << SITE_SHIFT | BYTES)
    }

    /// A plain access in the epoch of `stamp`.
    #[inline(always)]
    pub(crate) fn stamped<const IS_WRITE: bool>(stamp: u64, site: SiteId, bytes: u8) -> Self {
        let rest = (u64::from(IS_WRITE) * WRITE) | u64::from(site.0) << SITE_SHIFT;
        Self(stamp >> EPOCH_SHIFT << EPOCH_SHIFT | rest | u64::from(bytes))
    }

    #[inline(always)]
    pub(crate) fn with_site(self, site: SiteId) -> Self {
        Self(self.0 & !SITE | u64::from(site.0) << SITE_SHIFT)
    }

    #[inline(always)]
    pub(crate) fn epoch(self) -> Epoch {
        Epoch((self.0 >> EPOCH_SHIFT) as u32)
    }

    #[inline(always)]
    pub(crate) fn site(self) -> SiteId {
        SiteId(((self.0 & SITE) >> SITE_SHIFT) as u32)
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> u8 {
        self.0 as u8
    }

    /// The kind, as far as the cell tells it: only the site tells an allocation from a write.
    pub(crate) fn kind(self) -> AccessKind {
        match (self.is_atomic(), self.is_write()) {
            _ if self.is_freed() => AccessKind::Free,
            (false, false) => AccessKind::Read,
            (false, true) => AccessKind::Write,
            (true, false) => AccessKind::AtomicRead,
            (true, true) => AccessKind::AtomicWrite,
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.bytes() == 0
    }

    #[inline(always)]
    pub(crate) fn is_write(self) -> bool {
        self.0 & WRITE != 0
    }

    #[inline(always)]
    pub(crate) fn is_atomic(self) -> bool {
        self.0 & ATOMIC != 0
    }

    #[inline(always)]
    pub(crate) fn is_plain_write(self) -> bool {
        self.0 & (WRITE | ATOMIC) == WRITE
    }

    #[inline(always)]
    pub(crate) fn is_plain_read(self) -> bool {
        self.0 & (WRITE | ATOMIC) == 0
    }

    #[inline(always)]
    pub(crate) fn is_freed(self) -> bool {
        self.0 & FREED != 0 && !self.is_empty()
    }

    /// Whether it is neither atomic, nor freed, nor a header.
    #[inline(always)]
    pub(crate) fn is_ordinary(self) -> bool {
        self.0 & (ATOMIC | FREED) == 0
    }

    /// Whether the two are of one epoch and kind, and so can share a cell.
    #[inline(always)]
    pub(crate) fn is_like(self, other: Self) -> bool {
        (self.0 ^ other.0) & !(SITE | BYTES) == 0
    }

    /// Whether `new` adds nothing to this cell.
    #[inline(always)]
    pub(crate) fn covers(self, new: Self) -> bool {
        self.is_like(new) && new.bytes() & !self.bytes() == 0
    }

    /// Whether the two kinds race when unordered: one writes, and one is plain.
    #[inline(always)]
    pub(crate) fn conflicts_with(self, other: Self) -> bool {
        (self.0 | other.0) & WRITE != 0 && self.0 & other.0 & ATOMIC == 0
    }

    /// Whether every kind that conflicts with `old` conflicts with this one too. If `old` also
    /// happens before it, whatever races with `old` races with it, and `old` can be forgotten.
    #[inline(always)]
    pub(crate) fn is_as_strong_as(self, old: Self) -> bool {
        (self.is_write() || !old.is_write()) && (!self.is_atomic() || old.is_atomic())
    }

    #[inline(always)]
    pub(crate) fn with_bytes(self, bytes: u8) -> Self {
        Self(self.0 & !BYTES | u64::from(bytes))
    }

    /// Takes the place of `old`. Returns the cell to store, which holds both if they are alike, and
    /// what must be kept elsewhere.
    #[inline(always)]
    pub(crate) fn displace(self, old: Self, sites: &Sites) -> (Self, Self) {
        if old.is_empty() || !old.is_like(self) {
            return (self, old);
        }
        (self.join(old, sites), Self::EMPTY)
    }

    /// One cell for this access and an `old` one that is like it.
    #[inline(always)]
    pub(crate) fn join(self, old: Self, sites: &Sites) -> Self {
        if self.bytes() & !old.bytes() == 0 {
            return old;
        }
        self.with_both(old, sites.blend(old.site(), self.site(), self.bytes()))
    }

    /// [`join`](Self::join), if that takes no search.
    #[inline(always)]
    pub(crate) fn join_quickly(self, old: Self, sites: &Sites) -> Option<Self> {
        if self.bytes() & !old.bytes() == 0 {
            return Some(old);
        }
        Some(self.with_both(
            old,
            sites.recent_blend(old.site(), self.site(), self.bytes())?,
        ))
    }

    #[inline(always)]
    fn with_both(self, old: Self, site: SiteId) -> Self {
        Self(self.0 | old.0).with_site(site)
    }

    /// The same plain access, in a form from which the compiler can tell its kind.
    #[inline(always)]
    pub(crate) fn plain<const IS_WRITE: bool>(self) -> Self {
        let plain = Self(self.0 & !(ATOMIC | FREED | WRITE) | (u64::from(IS_WRITE) * WRITE));
        debug_assert_eq!(plain, self);
        plain
    }

    /// The same for a cell that may be a free.
    #[inline(always)]
    pub(crate) fn plain_or_free<const IS_WRITE: bool>(self) -> Self {
        match IS_WRITE {
            true => Self(self.0 & !ATOMIC | WRITE),
            false => self.plain::<false>(),
        }
    }

    /// Gives its part in `bytes`, if it has one, to `taken`. Returns what is left.
    #[inline(always)]
    pub(crate) fn take(self, bytes: u8, taken: impl FnOnce(Self)) -> Self {
        if self.bytes() & bytes != 0 {
            taken(self.with_bytes(self.bytes() & bytes));
        }
        self.without(bytes)
    }

    /// [`without`](Self::without), which leaves the rest of a cell that becomes empty.
    #[inline(always)]
    pub(crate) fn less(self, bytes: u8) -> Self {
        Self(self.0 & !u64::from(bytes))
    }

    /// What is left once `bytes` are forgotten.
    #[inline(always)]
    pub(crate) fn without(self, bytes: u8) -> Self {
        match self.bytes() & !bytes {
            0 => Self::EMPTY,
            rest => self.with_bytes(rest),
        }
    }
}

/// What is known of a heap block. It lives in the cells of the word before the block, which
/// belongs to the allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) epoch: Epoch,
    pub(crate) stack: StackId,
    pub(crate) size: usize,
}

impl Header {
    #[inline]
    pub(crate) fn encode(self) -> [Cell; 2] {
        let half = |high: u32, low: u32| {
            Cell(u64::from(high) << EPOCH_SHIFT | ATOMIC | u64::from(low) << SITE_SHIFT & SITE)
        };
        [
            half(self.epoch.0, self.stack.0),
            half((self.size >> SITE_BITS) as u32, self.size as u32),
        ]
    }

    #[inline]
    pub(crate) fn decode([first, second]: [Cell; 2]) -> Option<Self> {
        let is_half = |cell: Cell| cell.is_empty() && cell.is_atomic();
        (is_half(first) && is_half(second)).then(|| Self {
            epoch: first.epoch(),
            stack: StackId(first.site().0),
            size: (second.epoch().0 as usize) << SITE_BITS | second.site().0 as usize,
        })
    }
}

/// A cell that is changed under a lock, and read without one.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Slot(AtomicU64);

impl Slot {
    #[inline(always)]
    pub(crate) fn get(&self) -> Cell {
        Cell(self.0.load(Ordering::Acquire))
    }

    #[inline(always)]
    pub(crate) fn set(&self, cell: Cell) {
        self.0.store(cell.0, Ordering::Release);
    }

    #[inline(always)]
    pub(crate) fn get_in_order(&self) -> Cell {
        Cell(self.0.load(Ordering::SeqCst))
    }

    /// No later load overtakes it.
    #[inline(always)]
    pub(crate) fn set_in_order(&self, cell: Cell) {
        self.0.store(cell.0, Ordering::SeqCst);
    }

    /// Stores `new` if `old` is there, and says whether it was.
    #[inline(always)]
    pub(crate) fn exchange(&self, old: Cell, new: Cell) -> bool {
        let order = Ordering::SeqCst;
        (self.0.compare_exchange(old.0, new.0, order, order)).is_ok()
    }

    #[inline(always)]
    pub(crate) fn take(&self) -> Cell {
        Cell(self.0.swap(Cell::EMPTY.0, Ordering::SeqCst))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use AccessKind::*;

    const KINDS: [AccessKind; 5] = [Read, Write, AtomicRead, AtomicWrite, Free];

    fn cell(kind: AccessKind) -> Cell {
        Cell::new(Epoch(u32::MAX), SiteId((1 << SITE_BITS) - 1), kind)
    }

    #[test]
    fn fields_round_trip() {
        for kind in KINDS {
            let cell = cell(kind).with_bytes(0x81);
            assert_eq!((cell.kind(), cell.bytes()), (kind, 0x81));
            assert_eq!(cell.epoch(), Epoch(u32::MAX));
            assert_eq!(cell.site(), SiteId((1 << SITE_BITS) - 1));
        }
    }

    #[test]
    fn strength_follows_from_conflicts() {
        for new in KINDS.map(cell) {
            for old in KINDS.map(cell) {
                let implied = |third| !old.conflicts_with(third) || new.conflicts_with(third);
                assert_eq!(
                    new.is_as_strong_as(old),
                    KINDS.map(cell).into_iter().all(implied)
                );
            }
        }
    }
}

//! The events of a ring, and the two words that hold each.

use std::mem::take;

use racewatch_abi::entry::{FRAME_ADDRESS, members};
use racewatch_abi::shadow::{ADDRESS_BITS, EPOCH_SHIFT, FREED, SITE_SHIFT};
use racewatch_events::Hold;

use crate::cell::Cell;
use crate::epoch::Epoch;
use crate::site::SiteId;

/// An access has room for depths below this.
pub(crate) const DEEP: usize = 1 << (64 - ADDRESS_BITS);
/// An event that is no access has no epoch, and a tag above its number.
const TAG_SHIFT: u32 = 29;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub(crate) address: usize,
    pub(crate) size: usize,
    pub(crate) epoch: Epoch,
    pub(crate) site: SiteId,
    /// How many frames were above it.
    pub(crate) depth: usize,
}

impl Access {
    /// Whether it fits one event.
    #[inline(always)]
    pub(crate) fn is_short(self) -> bool {
        self.size <= u8::MAX.into() && self.depth < DEEP
    }

    /// Makes it short, and gives the event that must come just before it.
    #[inline(always)]
    pub(super) fn take_extent(&mut self) -> Event {
        let (size, depth) = (take(&mut self.size), take(&mut self.depth) as u32);
        Event::Extent { size, depth }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// The frame at `level` now has the return address `pc`.
    Frame {
        level: u32,
        pc: usize,
    },
    /// The thread now holds `level + 1` locks, of which this is the innermost.
    Hold {
        level: u32,
        hold: Hold,
    },
    /// The thread now holds only its outermost `count` locks.
    KeepLocks {
        count: u32,
    },
    /// Of the next access, which has no room for one of them, and so has the size 0.
    Extent {
        size: usize,
        depth: u32,
    },
    /// The next access stands for the [`members`] that have these bits.
    Members(u64),
    Access(Access),
}

/// An access within one word, which is no free. Its cell tells the size.
#[inline(always)]
pub(super) fn encode_word(address: usize, depth: usize, cell: Cell) -> [u64; 2] {
    [(depth << ADDRESS_BITS | address) as u64, cell.0]
}

/// [`Event::Frame`], below `DEEP`.
#[inline(always)]
pub(super) fn encode_frame(level: usize, pc: usize) -> [u64; 2] {
    [pc as u64, level as u64]
}

impl Event {
    #[inline(always)]
    pub(super) fn encode(self) -> [u64; 2] {
        let (wide, tag, number) = match self {
            Self::Access(it) => {
                let low = FREED | u64::from(it.site.0 << SITE_SHIFT) | it.size as u64;
                let cell = Cell(u64::from(it.epoch.0) << EPOCH_SHIFT | low);
                return encode_word(it.address, it.depth, cell);
            }
            Self::Frame { level, pc } => (pc, 0, level),
            Self::Extent { size, depth } => (size, 1, depth),
            Self::Hold { level, hold } => (hold.lock, 2 + u32::from(hold.exclusive), level),
            Self::KeepLocks { count } => (0, 4, count),
            Self::Members(bits) => (bits as usize, 5, 0),
        };
        [
            wide as u64,
            ((tag << TAG_SHIFT) | (number % (1 << TAG_SHIFT))).into(),
        ]
    }

    pub(super) fn decode([wide, narrow]: [u64; 2]) -> Self {
        let (wide, cell) = (wide as usize, Cell(narrow));
        let number = narrow as u32 % (1 << TAG_SHIFT);
        match narrow >> TAG_SHIFT {
            0 => Self::Frame {
                level: number,
                pc: wide & FRAME_ADDRESS,
            },
            1 => Self::Extent {
                size: wide,
                depth: number,
            },
            tag @ (2 | 3) => Self::Hold {
                level: number,
                hold: Hold {
                    lock: wide,
                    exclusive: tag == 3,
                },
            },
            4 => Self::KeepLocks { count: number },
            5 => Self::Members(wide as u64),
            _ => Self::Access(Access {
                address: wide % (1 << ADDRESS_BITS),
                size: match narrow & FREED {
                    0 => cell.bytes().count_ones() as usize,
                    _ => cell.bytes().into(),
                },
                epoch: cell.epoch(),
                site: cell.site(),
                depth: wide >> ADDRESS_BITS,
            }),
        }
    }

    /// The accesses that it stands for, given the event `before` it.
    pub(super) fn accesses(self, before: Option<Self>) -> impl Iterator<Item = Access> {
        let (first, bits) = match (before, self) {
            (Some(Self::Extent { size, depth }), Self::Access(it)) => {
                let depth = depth as usize;
                (Some(Access { size, depth, ..it }), 1)
            }
            (Some(Self::Members(bits)), Self::Access(it)) => (Some(it), bits),
            (_, Self::Access(it)) => (Some(it), 1),
            _ => (None, 0),
        };
        first.into_iter().flat_map(move |first| {
            members(first.address, bits, first.size).map(move |address| Access { address, ..first })
        })
    }
}

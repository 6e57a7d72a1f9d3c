//! The events of a ring, and the two words that hold each.

use racewatch_abi::entry::FRAME_ADDRESS;
use racewatch_abi::shadow::{ADDRESS_BITS, SITE_SHIFT};
use racewatch_events::Hold;

use crate::cell::Cell;
use crate::epoch::Epoch;
use crate::site::SiteId;

/// An access has room for depths below this.
pub(crate) const DEEP: usize = 1 << (64 - ADDRESS_BITS);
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
    Access(Access),
}

/// A plain access within one word. Its cell tells the size, and leaves the tag at 0 or 1.
#[inline(always)]
pub(super) fn encode_word(address: usize, depth: usize, cell: Cell) -> [u64; 2] {
    [(depth << ADDRESS_BITS | address) as u64, cell.0]
}

impl Event {
    #[inline(always)]
    pub(super) fn encode(self) -> [u64; 2] {
        let (wide, high, tag, low) = match self {
            Self::Access(it) => {
                let low = it.site.0 << SITE_SHIFT | it.size as u32;
                (it.depth << ADDRESS_BITS | it.address, it.epoch.0, 2, low)
            }
            Self::Frame { level, pc } => (pc, level, 3, 0),
            Self::Extent { size, depth } => (size, depth, 4, 0),
            Self::Hold { level, hold } => (hold.lock, level, 5, hold.exclusive.into()),
            Self::KeepLocks { count } => (0, count, 6, 0),
        };
        let narrow = u64::from(high) << 32 | u64::from(tag << TAG_SHIFT | low);
        [wide as u64, narrow]
    }

    pub(super) fn decode([wide, narrow]: [u64; 2]) -> Self {
        let (wide, high, cell) = (wide as usize, (narrow >> 32) as u32, Cell(narrow));
        let access = |size| {
            Self::Access(Access {
                address: wide % (1 << ADDRESS_BITS),
                size,
                epoch: cell.epoch(),
                site: cell.site(),
                depth: wide >> ADDRESS_BITS,
            })
        };
        match narrow as u32 >> TAG_SHIFT {
            0 | 1 => access(cell.bytes().count_ones() as usize),
            2 => access(cell.bytes().into()),
            3 => Self::Frame {
                level: high,
                pc: wide & FRAME_ADDRESS,
            },
            4 => Self::Extent {
                size: wide,
                depth: high,
            },
            5 => Self::Hold {
                level: high,
                hold: Hold {
                    lock: wide,
                    exclusive: narrow & 1 != 0,
                },
            },
            _ => Self::KeepLocks { count: high },
        }
    }

    /// Gives an access that follows this event what that has no room for.
    pub(super) fn extend(self, access: &mut Access) {
        if let Self::Extent { size, depth } = self {
            (access.size, access.depth) = (size, depth as usize);
        }
    }
}

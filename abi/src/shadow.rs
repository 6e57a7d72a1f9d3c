//! The layout of shadow memory, as far as the inlined hit test reads it.
//!
//! Each aligned 8-byte word of the program has two 64-bit cells: a read cell and a write cell.
//! Each kind lies in a row of its own, so that reads bring only their own into the cache. A cell is
//!
//! ```text
//!  63      32   31      30      29     28    8  7    0
//! |  epoch   | atomic | freed | write |  site  | bytes |
//! ```
//!
//! An access *hits*, and needs no call, when its cell (the write cell for a write, the read cell
//! for a read) shows a plain access to all of its bytes in the thread's current epoch:
//!
//! ```text
//! cells = MAP + MAP.regions[address >> REGION_SHIFT] + (address & WORD_IN_REGION)
//! hit   = (cell ^ thread.stamp) & (HIT_BITS | bytes) == 0
//! ```

/// A bit for each byte of the word that was accessed; bit 0 is the lowest address.
pub const BYTES: u64 = 0xff;
/// Where the site starts.
pub const SITE_SHIFT: u32 = 8;
/// The width of the site.
pub const SITE_BITS: u32 = 21;
/// The access wrote. In a read cell, where none did, the runtime has another use for it.
pub const WRITE: u64 = 1 << 29;
/// The access freed the memory.
pub const FREED: u64 = 1 << 30;
/// The access was atomic.
pub const ATOMIC: u64 = 1 << 31;
/// Where the epoch starts.
pub const EPOCH_SHIFT: u32 = 32;
/// The bits that the hit test compares besides the bytes. They fit a sign-extended immediate.
pub const HIT_BITS: u64 = u64::MAX << EPOCH_SHIFT | ATOMIC | FREED;

/// The size of a region's cells of one kind.
pub const ROW_SIZE: usize = (1 << REGION_SHIFT) + REACH;
/// The offset of a word's read cell from its `cells`.
pub const READ_CELL_OFFSET: usize = 0;
/// The offset of a word's write cell from its `cells`.
pub const WRITE_CELL_OFFSET: usize = ROW_SIZE;

/// The width of a user-space address.
pub const ADDRESS_BITS: u32 = 47;
/// Shadow memory is mapped for one aligned region of `1 << REGION_SHIFT` bytes at a time.
pub const REGION_SHIFT: u32 = 24;
/// Selects the offset of an address's word in its region.
pub const WORD_IN_REGION: usize = (1 << REGION_SHIFT) - 8;
/// The number of regions.
pub const REGIONS: usize = 1 << (ADDRESS_BITS - REGION_SHIFT);

/// The cells of this many bytes past a region's end stay zero. So the cells of one lookup can serve
/// the words that follow it, and those in another region miss.
pub const REACH: usize = 2048;

/// Where the region table starts in the map.
///
/// Before it lie the cells of one region that stay zero. A table entry is the distance from the
/// map to the region's cells, so an unused entry leads to those zeros, and simply misses.
pub const MAP_TABLE_OFFSET: usize = 2 * ROW_SIZE;
/// The size of the map.
pub const MAP_SIZE: usize = MAP_TABLE_OFFSET + REGIONS * 8;

/// The stamp of a thread in `epoch`. No cell hits in epoch 0.
pub const fn stamp(epoch: u32) -> u64 {
    (epoch as u64) << EPOCH_SHIFT | BYTES
}

/// The hit test.
pub const fn hits(cell: u64, stamp: u64, bytes: u8) -> bool {
    (cell ^ stamp) & (HIT_BITS | bytes as u64) == 0
}

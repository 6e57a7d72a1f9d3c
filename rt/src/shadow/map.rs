//! The way from an address to its cells, and the hit tests. None takes a lock.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Acquire;

use bytemuck::Zeroable;
use racewatch_abi::entry::{GROUP_MEMBERS, ThreadState, members};
use racewatch_abi::shadow::{
    BYTES, HIT_BITS, MAP_SIZE, MAP_TABLE_OFFSET, REACH, READ_CELL_OFFSET, REGIONS, ROW_SIZE,
    WORD_IN_REGION, WRITE_CELL_OFFSET, hits,
};

use super::wide::{MANY, differences, few_differences, fill};
use super::{PAGE, PAGE_WORDS, REGION, ReadCell, Region, WORD, Word, bytes_of, pieces};
use crate::cell::{Cell, Slot};

/// The cells of a region. Those past its end stay zero.
#[repr(C)]
pub(super) struct Cells {
    pub(super) reads: [Slot; ROW_SIZE / WORD],
    pub(super) writes: [Slot; ROW_SIZE / WORD],
}

impl Cells {
    #[inline(always)]
    pub(super) fn word(&self, address: usize) -> Word<'_> {
        let reads = std::ptr::from_ref(self).cast::<Slot>();
        // SAFETY: the read cells come first, and there is one for each word of a region.
        unsafe { Word::new(reads.byte_add(address & WORD_IN_REGION)) }
    }

    /// Some words of the page of `address`.
    #[inline(always)]
    pub(super) fn page<'a>(
        &'a self,
        address: usize,
        words: Range<usize>,
    ) -> impl Iterator<Item = Word<'a>> + use<'a> {
        let reads = std::ptr::from_ref(self).cast::<Slot>();
        let first = address % REGION / PAGE * PAGE_WORDS;
        // SAFETY: as in `word`.
        (words.start..words.end.min(PAGE_WORDS))
            .map(move |it| unsafe { Word::new(reads.add(first + it)) })
    }

    /// The read cells and the write cells of some words of the page of `address`.
    #[inline(always)]
    pub(super) fn rows(&self, address: usize, words: Range<usize>) -> [&[Slot]; 2] {
        let first = address % REGION / PAGE * PAGE_WORDS;
        [&self.reads, &self.writes].map(|row| &row[first..first + PAGE_WORDS][words.clone()])
    }

    /// Makes `cell` the only access to some words of the page of `address`.
    #[inline(always)]
    pub(super) fn fill(&self, address: usize, words: Range<usize>, cell: Cell) {
        let echo = ReadCell::beside(cell);
        if words.len() < MANY {
            return self
                .page(address, words)
                .for_each(|word| word.set((cell, echo)));
        }
        let [reads, writes] = self.rows(address, words);
        fill(writes, cell);
        fill(reads, echo.bits());
    }

    /// The cells that an access must hit, from the word of `address` on.
    #[inline(always)]
    fn row<const WRITE: bool>(&self, address: usize) -> &[Slot] {
        &(if WRITE { &self.writes } else { &self.reads })[address % REGION / WORD..]
    }
}

/// The table of regions, laid out as the inlined hit test expects it. All zeros is an empty one.
#[repr(C)]
pub struct Map {
    zeros: Cells,
    offsets: [AtomicUsize; REGIONS],
}

// SAFETY: it consists of atomic integers.
unsafe impl Zeroable for Map {}

const _: () = {
    assert!(size_of::<Map>() == MAP_SIZE);
    assert!(std::mem::offset_of!(Map, offsets) == MAP_TABLE_OFFSET);
    assert!(std::mem::offset_of!(Cells, reads) == READ_CELL_OFFSET);
    assert!(std::mem::offset_of!(Cells, writes) == WRITE_CELL_OFFSET);
};

impl Map {
    /// The hit test, for an access that lies in one word. Any other misses.
    #[inline(always)]
    pub fn hits<const WRITE: bool>(&self, address: usize, size: usize, stamp: u64) -> bool {
        let cell = self.cells(address).row::<WRITE>(address)[0].get();
        size <= WORD - address % WORD && hits(cell.0, stamp, bytes_of(address, size))
    }

    /// Finds the region of `address`, if that has cells.
    #[inline(always)]
    pub fn spot(&self, address: usize) -> Option<Spot<'_>> {
        let offset = self.offset(address).load(Acquire);
        if offset == 0 {
            return None;
        }
        let region = self.at::<Region>(offset);
        // SAFETY: an offset leads to a live region.
        unsafe { std::hint::assert_unchecked(!region.is_null()) };
        // SAFETY: as above.
        let region = unsafe { &*region };
        Some(Spot { address, region })
    }

    /// The hit test for a range of any size.
    #[inline(always)]
    pub fn hits_all<const WRITE: bool>(&self, range: Range<usize>, stamp: u64) -> bool {
        match range.end.wrapping_sub(range.start) {
            0 => true,
            1..=SHORT => self.hits_near::<WRITE>(range, stamp, few_differences),
            _ => self.hits_long::<WRITE>(range, stamp),
        }
    }

    /// The hit test for a short range, which takes no call. Any other misses.
    #[inline(always)]
    pub fn hits_short<const WRITE: bool>(&self, range: Range<usize>, stamp: u64) -> bool {
        Self::is_short(&range) && self.hits_near::<WRITE>(range, stamp, few_differences)
    }

    /// Whether a range is for [`hits_short`](Self::hits_short).
    #[inline(always)]
    pub fn is_short(range: &Range<usize>) -> bool {
        (1..=SHORT).contains(&range.end.wrapping_sub(range.start))
    }

    #[inline(never)]
    fn hits_long<const WRITE: bool>(&self, range: Range<usize>, stamp: u64) -> bool {
        pieces(range, REACH).all(|it| self.hits_near::<WRITE>(it, stamp, differences))
    }

    /// The range is not empty, and no longer than `REACH`.
    #[inline(always)]
    fn hits_near<const WRITE: bool>(
        &self,
        range: Range<usize>,
        stamp: u64,
        differences: impl Fn(&[Slot], u64) -> u64,
    ) -> bool {
        let last_byte = range.start % WORD + (range.end.wrapping_sub(range.start) - 1);
        let row = self.cells(range.start).row::<WRITE>(range.start);
        // SAFETY: a row goes on for `REACH` bytes past the last word of its region.
        let words = unsafe { row.get_unchecked(..=last_byte / WORD) };
        let (head, tail) = (HEADS[range.start % WORD], TAILS[last_byte % WORD]);
        let test = |word: &Slot, mask| (word.get().0 ^ stamp) & mask;
        match words {
            [] => true,
            [only] => test(only, head & tail) == 0,
            [first, middle @ .., last] => {
                test(first, head) | test(last, tail) == 0
                    && differences(middle, stamp) & (HIT_BITS | BYTES) == 0
            }
        }
    }

    #[inline(always)]
    pub(super) fn offset(&self, address: usize) -> &AtomicUsize {
        &self.offsets[address / REGION % REGIONS]
    }

    #[inline(always)]
    pub(super) fn at<T>(&self, offset: usize) -> *const T {
        let map = std::ptr::from_ref(self).expose_provenance();
        std::ptr::with_exposed_provenance(map.wrapping_add(offset))
    }

    #[inline(always)]
    pub(super) fn cells(&self, address: usize) -> &Cells {
        // SAFETY: the offset leads to the map's zeros or to a live region, which starts with its
        // cells.
        unsafe { &*self.at(self.offset(address).load(Acquire)) }
    }
}

/// An address, and its region.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    /// The program's address.
    pub address: usize,
    pub(crate) region: &'a Region,
}

impl Spot<'_> {
    /// Whether the reads of the word are in its readers' planes, so that its cell never hits.
    #[inline(always)]
    pub fn is_shared(self) -> bool {
        self.region.cells.word(self.address).read_cell().is_shared()
    }

    /// [`hits_shared`](Self::hits_shared) for the members of a group that starts here.
    #[inline(always)]
    pub fn hits_shared_group(self, state: &ThreadState, bits: u64, size: usize) -> bool {
        let (plane, stamp) = (self.region.plane(state.plane.get()), state.stamp.get());
        // The plane has the words of this region only.
        let is_in_region = self.address % REGION <= REGION - GROUP_MEMBERS * size;
        plane.filter(|_| is_in_region).is_some_and(|plane| {
            let recent = plane.recents();
            let hit = |at| hits(recent(at).0, stamp, bytes_of(at, size.min(WORD)));
            members(self.address, bits, size)
                .all(|at| (0..size.div_ceil(WORD)).all(|word| hit(at + word * WORD)))
        })
    }

    /// The hit test for a read of a shared word by the thread that runs on `state`. A signal handler
    /// may interrupt it.
    #[inline(always)]
    pub fn hits_shared(self, state: &ThreadState, size: usize) -> bool {
        let plane = self.region.plane(state.plane.get());
        let bytes = bytes_of(self.address, size);
        plane.is_some_and(|it| hits(it.recent(self.address).0, state.stamp.get(), bytes))
    }
}

/// The bits that the hit test compares in the first word of a range, by its first byte.
const HEADS: [u64; WORD] = masks([0xff, 0xfe, 0xfc, 0xf8, 0xf0, 0xe0, 0xc0, 0x80]);
/// The same in its last word, by its last byte.
const TAILS: [u64; WORD] = masks([0x01, 0x03, 0x07, 0x0f, 0x1f, 0x3f, 0x7f, 0xff]);

const fn masks(mut bytes: [u64; WORD]) -> [u64; WORD] {
    let mut at = 0;
    while at < WORD {
        bytes[at] |= HIT_BITS;
        at += 1;
    }
    bytes
}

/// The longest range for which vectors do not pay.
const SHORT: usize = 96;

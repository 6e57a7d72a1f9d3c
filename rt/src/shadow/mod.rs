//! Shadow memory: where the cells are, and the locks that guard them.
//!
//! | unit | program bytes | has |
//! |---|---|---|
//! | word | 8 | a write cell and a read cell |
//! | page | 512 | a lock, and whatever does not fit its cells |
//! | chunk | 64 Ki | one cell that stands for all its untouched pages |
//! | region | 16 Mi | a mapping, made at its first touch |

mod census;
mod give_back;
mod heating;
pub(crate) mod hot;
mod lists;
mod map;
mod objects;
mod page;
mod place;
mod plane;
mod runs;
mod shapes;
mod spill;
mod tally;
mod wide;
mod word;

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use bytemuck::Zeroable;
use racewatch_abi::shadow::REGION_SHIFT;

use crate::cell::{Cell, Header};
use crate::rank;
use crate::spin::SpinLock;
use crate::zeroed::Zeroed;
pub(crate) use heating::Fate;
use map::Cells;
pub use map::{Map, Spot};
use page::PageState;
pub(crate) use page::{Extra, Page, Span, runs_of_bits, set_bits};
pub(crate) use place::Locked;
use plane::PLANES;
pub(crate) use plane::{Owner, Plane, Seen};
pub(crate) use shapes::Shape;
pub(crate) use wide::MANY;
pub(crate) use word::{ReadCell, Word};

pub(crate) const WORD: usize = 8;
pub(crate) const PAGE: usize = 512;
pub(crate) const CHUNK: usize = 1 << 16;
const REGION: usize = 1 << REGION_SHIFT;
pub(crate) const PAGE_WORDS: usize = PAGE / WORD;

/// Lets a large block be allocated, written or freed without touching its cells.
pub(crate) struct Chunk {
    /// The write cell of every word in the untouched pages, whose real cells are zero.
    fill: AtomicU64,
    touched: [AtomicU64; CHUNK / PAGE / 64],
    /// Held to change the fill, and to make pages untouched again.
    changing: SpinLock<(), rank::Chunk>,
}

impl Chunk {
    /// Sets the cell of the untouched pages. Returns their old cell, and a bit for each other page.
    ///
    /// A page that is touched meanwhile sees the new cell, or is among the bits, or both.
    pub(crate) fn refill(&self, cell: Cell) -> (Cell, u128) {
        let _lock = self.changing.lock();
        (Cell(self.fill.swap(cell.0, SeqCst)), self.touched())
    }

    pub(crate) fn fill(&self) -> Cell {
        Cell(self.fill.load(SeqCst))
    }

    pub(crate) fn touched(&self) -> u128 {
        let [low, high] = self.touched.each_ref().map(|bits| bits.load(SeqCst));
        u128::from(high) << 64 | u128::from(low)
    }

    /// Whether a page's cells are empty without anyone having touched them.
    pub(crate) fn is_blank(&self, address: usize) -> bool {
        self.fill.load(SeqCst) == 0 && self.touched() >> (address % CHUNK / PAGE) & 1 == 0
    }

    fn touch(&self, address: usize) -> Cell {
        let page = address % CHUNK / PAGE;
        self.touched[page / 64].fetch_or(1 << (page % 64), SeqCst);
        Cell(self.fill.load(SeqCst))
    }
}

#[repr(C)]
pub(crate) struct Region {
    cells: Cells,
    pages: [PageLock; REGION / PAGE],
    chunks: [Chunk; REGION / CHUNK],
    /// One more than the highest number of a plane.
    plane_count: AtomicUsize,
    planes: [AtomicPtr<Plane>; PLANES],
}

/// A cache line for each page.
#[repr(align(64))]
struct PageLock(SpinLock<PageState, rank::Page>);

// SAFETY: it consists of integers, booleans, pointers and optional boxes.
unsafe impl Zeroable for Region {}

impl Region {
    pub(crate) fn chunk(&self, address: usize) -> &Chunk {
        &self.chunks[address % REGION / CHUNK]
    }

    #[inline(always)]
    pub(crate) fn plane(&self, number: usize) -> Option<&Plane> {
        // SAFETY: it is null, or leads to a plane that is dropped with the region.
        unsafe { self.planes[number % PLANES].load(Acquire).as_ref() }
    }

    /// The planes whose numbers, modulo 64, are among `readers`.
    fn planes(&self, readers: u64) -> impl Iterator<Item = &Plane> {
        let count = self.plane_count.load(Acquire);
        let numbers = set_bits(readers).flat_map(move |first| (first..count).step_by(64));
        numbers.filter_map(|number| self.plane(number))
    }

    /// Locks the page of `address`.
    #[inline(always)]
    pub(crate) fn lock(&self, address: usize) -> Page<'_> {
        self.place(address).lock().open(address)
    }
}

/// Owns the regions of a map, and their planes.
#[derive(Default)]
pub(crate) struct Regions(SpinLock<Mappings, rank::Regions>);

#[derive(Default)]
struct Mappings {
    regions: Vec<Zeroed<Region>>,
    planes: Vec<Zeroed<Plane>>,
    /// The numbers of planes that threads have had, and the highest of all.
    returned: Vec<usize>,
    last_number: usize,
}

impl Drop for Regions {
    fn drop(&mut self) {
        for region in &self.0.get_mut().regions {
            for (index, chunk) in region.chunks.iter().enumerate() {
                for page in set_bits(chunk.touched()) {
                    region.lock(index * CHUNK + page * PAGE).drop_extra();
                }
            }
        }
    }
}

/// A map, and the regions that it leads to.
#[derive(Clone, Copy)]
pub(crate) struct Shadow<'a> {
    map: &'a Map,
    regions: &'a Regions,
}

impl<'a> Shadow<'a> {
    /// # Safety
    ///
    /// `map` must never be paired with other `regions`.
    pub(crate) unsafe fn new(map: &'a Map, regions: &'a Regions) -> Self {
        Self { map, regions }
    }

    #[inline(always)]
    pub(crate) fn map(self) -> &'a Map {
        self.map
    }

    /// The cells of a word, to look at without the lock. Those of an untouched page are empty.
    #[inline(always)]
    pub(crate) fn peek(self, address: usize) -> Word<'a> {
        self.map.cells(address).word(address)
    }

    #[inline(always)]
    pub(crate) fn existing_region(self, address: usize) -> Option<&'a Region> {
        Some(self.map.spot(address)?.region)
    }

    #[inline(always)]
    pub(crate) fn region(self, address: usize) -> &'a Region {
        self.existing_region(address)
            .unwrap_or_else(|| self.add_region(address))
    }

    #[cold]
    fn add_region(self, address: usize) -> &'a Region {
        let regions = &mut self.regions.0.lock().regions;
        if self.existing_region(address).is_none() {
            let region = Zeroed::<Region>::new();
            let start = std::ptr::from_ref::<Region>(&region).expose_provenance();
            regions.push(region);
            let map = std::ptr::from_ref(self.map).addr();
            self.map
                .offset(address)
                .store(start.wrapping_sub(map), Release);
        }
        self.region(address)
    }

    /// A number of planes that no living thread has, unless there is none.
    pub(crate) fn lend_planes(self) -> Option<usize> {
        let mut all = self.regions.0.lock();
        all.returned.pop().or_else(|| {
            all.last_number = Some(all.last_number + 1).filter(|&it| it < PLANES)?;
            Some(all.last_number)
        })
    }

    pub(crate) fn return_planes(self, number: usize) {
        self.regions.0.lock().returned.push(number);
    }

    /// The plane of the caller's `number` in one of the regions. It is made if there is none.
    pub(crate) fn plane(self, region: &Region, number: usize, first_tags: u16) -> &Plane {
        region.plane(number).unwrap_or_else(|| {
            let plane = Zeroed::<Plane>::new();
            plane.allow_tags(first_tags);
            let pointer = std::ptr::from_ref::<Plane>(&plane).cast_mut();
            self.regions.0.lock().planes.push(plane);
            region.plane_count.fetch_max(number + 1, SeqCst);
            region.planes[number].store(pointer, Release);
            self.plane(region, number, first_tags)
        })
    }

    #[inline(always)]
    pub(crate) fn lock(self, address: usize) -> Page<'a> {
        self.region(address).lock(address)
    }

    /// The header of the heap block that starts at `start`.
    #[inline]
    pub(crate) fn header(self, start: usize) -> Option<Header> {
        self.peek(start.wrapping_sub(WORD)).header()
    }

    /// The heap block, live or freed, that holds `address`, if none is larger than `largest`.
    pub(crate) fn block_at(self, address: usize, largest: usize) -> Option<(usize, Header)> {
        let lowest = address.saturating_sub(largest).max(WORD);
        let mut start = address - address % WORD;
        while start >= lowest {
            let before = start - WORD;
            if let Some(header) = self.header(start) {
                return (address < start + header.size).then_some((start, header));
            }
            start = match self.existing_region(before) {
                None => before - before % REGION,
                Some(region) if region.chunk(before).touched() == 0 => before - before % CHUNK,
                Some(_) => before,
            };
        }
        None
    }

    /// Forgets every access to a range of whole words.
    pub(crate) fn forget(self, range: Range<usize>) {
        for range in pieces(range, REGION) {
            if let Some(region) = self.existing_region(range.start) {
                region.replace(range, Cell::EMPTY);
            }
        }
    }

    /// Makes `cell` the only access to a range of whole words, unchecked.
    pub(crate) fn replace(self, range: Range<usize>, cell: Cell) {
        for range in pieces(range, REGION) {
            self.region(range.start).replace(range, cell);
        }
    }
}

impl Region {
    fn replace(&self, range: Range<usize>, cell: Cell) {
        for range in pieces(range, CHUNK) {
            let chunk = self.chunk(range.start);
            // Most of a new thread's stack is so.
            if cell == Cell::EMPTY && chunk.fill() == cell && chunk.touched() == 0 {
                continue;
            }
            if range.len() == CHUNK {
                for page in set_bits(chunk.refill(cell).1) {
                    self.lock(range.start + page * PAGE)
                        .replace(Span::ALL, cell);
                }
                continue;
            }
            for range in pieces(range, PAGE) {
                if cell != Cell::EMPTY || !chunk.is_blank(range.start) {
                    self.lock(range.start).replace(Span::new(&range), cell);
                }
            }
        }
    }
}

/// Cuts a range at the multiples of `unit`.
#[inline(always)]
pub(crate) fn pieces(mut range: Range<usize>, unit: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = range.start;
        range.start = range.end.min((start | (unit - 1)).saturating_add(1));
        (start < range.end).then_some(start..range.start)
    })
}

/// Whether `size` bytes at `address` lie in one word, and are not none.
#[inline(always)]
pub(crate) fn is_in_word(address: usize, size: usize) -> bool {
    size.wrapping_sub(1) < WORD - address % WORD
}

/// Whether `range` lies in one page, and is not empty.
#[inline(always)]
pub(crate) fn is_in_page(range: &Range<usize>) -> bool {
    range.len().wrapping_sub(1) < PAGE - range.start % PAGE
}

/// The bytes of one word that `size` bytes at `address` take up.
#[inline(always)]
pub(crate) fn bytes_of(address: usize, size: usize) -> u8 {
    debug_assert!(address % WORD + size <= WORD);
    let ones = (1_u32 << size) - 1;
    // A table or a branch would cost sizes that vary more. For a whole word the offset is 0.
    (ones as u8).rotate_left((address % WORD) as u32)
}

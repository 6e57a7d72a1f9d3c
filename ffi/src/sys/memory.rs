//! The process's own memory, as `/proc` shows it.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::kernel::PAGE;

const WORD: usize = size_of::<usize>();

pub struct Mapping {
    pub addresses: Range<usize>,
    pub may_read: bool,
    pub may_write: bool,
    pub is_private: bool,
    pub has_file: bool,
}

pub fn mappings() -> Option<Vec<Mapping>> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let mapping = |line: &str| {
        let (start, rest) = line.split_once('-')?;
        let (end, rest) = rest.split_once(' ')?;
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
        let &[read, write, _, sharing] = rest.as_bytes().first_chunk()?;
        Some(Mapping {
            addresses: start?..end?,
            may_read: read == b'r',
            may_write: write == b'w',
            is_private: sharing == b'p',
            has_file: rest.contains('/'),
        })
    };
    let maps = String::from_utf8_lossy(&maps);
    Some(maps.lines().filter_map(mapping).collect())
}

/// Whether the mapping that holds `address` is a shared one, or cannot be told.
pub fn is_shared(address: usize) -> bool {
    let is_it = |it: &Mapping| it.is_private && it.addresses.contains(&address);
    !mappings().is_some_and(|all| all.iter().any(is_it))
}

/// An entry of the kernel's page map.
#[derive(Clone, Copy)]
pub struct Page(usize);

impl Page {
    const PRESENT: usize = 1 << 63;
    const SWAPPED: usize = 1 << 62;
    const OF_FILE: usize = 1 << 61;
    const EXCLUSIVE: usize = 1 << 56;

    fn is_used(self) -> bool {
        self.0 & (Self::PRESENT | Self::SWAPPED) != 0
    }

    /// Whether it is mapped, and still the file's own.
    pub fn is_of_file(self) -> bool {
        self.0 & Self::OF_FILE != 0
    }

    /// Whether the process has written it since it was forked.
    pub fn is_own(self) -> bool {
        self.0 & (Self::OF_FILE | Self::EXCLUSIVE) == Self::EXCLUSIVE
    }
}

/// Other threads may unmap what is being read. Through the kernel that is no fault.
pub struct OwnMemory {
    bytes: File,
    pages: File,
}

impl OwnMemory {
    pub fn open() -> Option<Self> {
        let [bytes, pages] =
            ["mem", "pagemap"].map(|name| File::open(format!("/proc/self/{name}")).ok());
        Some(Self {
            bytes: bytes?,
            pages: pages?,
        })
    }

    /// Each page of `range`, with its address.
    pub fn pages(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Page)> + use<> {
        let pages = range.start / PAGE..range.end.div_ceil(PAGE);
        let entries = read(&self.pages, WORD * pages.start..WORD * pages.end);
        (pages.map(|page| page * PAGE)).zip(entries.into_iter().map(Page))
    }

    /// The words of `range` that are not 0, with their addresses.
    pub fn words(&self, range: Range<usize>) -> Vec<(usize, usize)> {
        let start = range.start.next_multiple_of(WORD);
        // Most of a stack or a table has never been touched.
        let parts = match range.len() {
            ..=PAGE => Vec::from_iter(Some(start..range.end)),
            _ => (self.pages(range.clone()).filter(|(_, page)| page.is_used()))
                .map(|(page, _)| start.max(page)..range.end.min(page + PAGE))
                .collect(),
        };
        let words = |part: Range<usize>| part.clone().step_by(WORD).zip(read(&self.bytes, part));
        let words = parts.into_iter().flat_map(words);
        words.filter(|&(_, word)| word != 0).collect()
    }
}

fn read(file: &File, range: Range<usize>) -> Vec<usize> {
    let mut bytes = vec![0; range.len()];
    let length = file.read_at(&mut bytes, range.start as u64).unwrap_or(0);
    let words = bytes[..length].chunks_exact(WORD);
    words
        .filter_map(|it| Some(usize::from_ne_bytes(it.try_into().ok()?)))
        .collect()
}

//! The two cells of a word.

use std::marker::PhantomData;

use racewatch_abi::shadow::{ATOMIC, FREED, READ_CELL_OFFSET, WRITE, WRITE_CELL_OFFSET};

use super::wide::differences;
use crate::cell::{Cell, Header, SITE, Slot};
use crate::epoch::Epoch;

/// A read cell holds no write, so this bit is free there.
const LAST: u64 = WRITE;
/// Nor does it hold a free. The bit keeps the cell from hitting.
const SHARED: u64 = FREED;
/// Beside `SHARED`, where the read is a plain one.
const UNSETTLED: u64 = ATOMIC;

/// What a word's read cell holds: its latest read, or else an *echo*. That is a copy of the write
/// cell with no site, which lets the writer's own reads hit and is no access of its own.
///
/// It may be marked in one of two ways:
///
/// - *Last*: the word is ordinary, and all its accesses happen before the end of this cell's epoch.
///   So whoever knows that epoch races with none of them.
/// - *Shared*: further plain reads go to the readers' planes. It is *settled* if all the word's
///   writes happen before that in the write cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReadCell(u64);

impl ReadCell {
    pub(crate) const EMPTY: Self = Self(0);

    #[inline(always)]
    pub(crate) fn of(read: Cell) -> Self {
        debug_assert!(!read.is_write());
        Self(read.0)
    }

    /// `write` is a plain one, and no free.
    #[inline(always)]
    pub(crate) fn echo(write: Cell) -> Self {
        debug_assert!(write.is_plain_write() && !write.is_freed());
        Self(write.0 & !(SITE | WRITE))
    }

    /// For a word whose only access is `write`, which is plain or empty.
    #[inline(always)]
    pub(crate) fn beside(write: Cell) -> Self {
        match write.0 & (WRITE | FREED) {
            WRITE => Self::echo(write).last_if(true),
            _ => Self::EMPTY,
        }
    }

    /// `first` is the plain read that was here when the word became shared, or empty.
    #[inline(always)]
    pub(crate) fn shared(first: Cell, is_settled: bool) -> Self {
        debug_assert!(first.is_plain_read());
        Self(first.0 | SHARED | (u64::from(!is_settled) * UNSETTLED))
    }

    #[inline(always)]
    pub(crate) fn last_if(self, is_last: bool) -> Self {
        Self(self.0 & !LAST | (u64::from(is_last) * LAST))
    }

    #[inline(always)]
    pub(crate) fn is_last(self) -> bool {
        self.0 & LAST != 0
    }

    /// Whether both are the last, and of one epoch.
    #[inline(always)]
    pub(crate) fn is_last_like(self, last: Self) -> bool {
        (self.0 ^ last.0) < LAST
    }

    /// Whether it is the last, and all these read cells are [like it](Self::is_last_like).
    #[inline(always)]
    pub(super) fn is_last_like_all(self, cells: &[Slot]) -> bool {
        self.is_last() && differences(cells, self.0) < LAST
    }

    /// As it is stored.
    #[inline(always)]
    pub(super) fn bits(self) -> Cell {
        Cell(self.0)
    }

    #[inline(always)]
    pub(crate) fn is_shared(self) -> bool {
        self.0 & SHARED != 0
    }

    #[inline(always)]
    pub(crate) fn is_settled(self) -> bool {
        self.0 & (SHARED | UNSETTLED) == SHARED
    }

    /// Whether it is empty, an echo or a plain read, and not shared.
    #[inline(always)]
    pub(crate) fn is_ordinary(self) -> bool {
        self.0 & (SHARED | ATOMIC) == 0
    }

    #[inline(always)]
    pub(crate) fn epoch(self) -> Epoch {
        Cell(self.0).epoch()
    }

    /// The read, if there is one.
    #[inline(always)]
    pub(crate) fn access(self) -> Cell {
        match self.is_shared() {
            true => Cell(self.0 & !(SHARED | UNSETTLED)),
            false if Cell(self.0).is_empty() => Cell::EMPTY,
            false => self.ordinary_access(),
        }
    }

    /// [`access`](Self::access) of one that [is ordinary](Self::is_ordinary).
    #[inline(always)]
    pub(crate) fn ordinary_access(self) -> Cell {
        match self.0 & SITE {
            0 => Cell::EMPTY,
            _ => Cell(self.0 & !LAST),
        }
    }
}

/// The cells of a word. They are changed only under the lock of its page.
#[derive(Clone, Copy)]
pub(crate) struct Word<'a>(*const Slot, PhantomData<&'a Slot>);

impl<'a> Word<'a> {
    /// # Safety
    ///
    /// `read` leads into the row of read cells of a region, or of the map, that lasts for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(read: *const Slot) -> Self {
        Self(read, PhantomData)
    }

    /// The latest write.
    #[inline(always)]
    pub(crate) fn write(self) -> &'a Slot {
        // SAFETY: the row of write cells lies so far from the other, and is as long.
        unsafe { &*self.0.byte_add(WRITE_CELL_OFFSET - READ_CELL_OFFSET) }
    }

    #[inline(always)]
    pub(super) fn read(self) -> &'a Slot {
        // SAFETY: it is what `new` was promised.
        unsafe { &*self.0 }
    }

    #[inline(always)]
    pub(crate) fn read_cell(&self) -> ReadCell {
        ReadCell(self.read().get().0)
    }

    #[inline(always)]
    pub(crate) fn set_read(&self, cell: ReadCell) {
        self.read().set(cell.bits());
    }

    /// The latest write and the latest read.
    #[inline(always)]
    pub(crate) fn both(&self) -> [Cell; 2] {
        [self.write().get(), self.read_cell().access()]
    }

    #[inline(always)]
    pub(crate) fn cells(&self) -> (Cell, ReadCell) {
        (self.write().get(), self.read_cell())
    }

    #[inline(always)]
    pub(crate) fn set(&self, (write, read): (Cell, ReadCell)) {
        self.write().set(write);
        self.set_read(read);
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> Option<Header> {
        Header::decode([self.write().get(), self.read().get()])
    }

    #[inline(always)]
    pub(crate) fn set_header(&self, header: Header) {
        let [first, second] = header.encode();
        self.set((first, ReadCell(second.0)));
    }
}

#[cfg(test)]
mod tests {
    use racewatch_abi::shadow::{hits, stamp};
    use racewatch_events::AccessKind;

    use super::*;
    use crate::depot::StackId;
    use crate::site::SiteId;

    fn cell(kind: AccessKind) -> Cell {
        Cell::new(Epoch(77), SiteId(5), kind).with_bytes(0x0f)
    }

    #[test]
    fn marks_keep_the_read_and_only_a_shared_one_stops_hits() {
        let read = cell(AccessKind::Read);
        for (marked, does_hit) in [
            (ReadCell::of(read), true),
            (ReadCell::of(read).last_if(true), true),
            (ReadCell::shared(read, true), false),
            (ReadCell::shared(read, false), false),
        ] {
            assert_eq!(marked.access(), read);
            assert_eq!(hits(marked.0, stamp(77), 0x0f), does_hit);
        }
    }

    #[test]
    fn an_echo_hits_and_is_no_access() {
        let echo = ReadCell::beside(cell(AccessKind::Write));
        assert!(echo.is_last() && hits(echo.0, stamp(77), 0x0f));
        assert_eq!(echo.access(), Cell::EMPTY);
        assert_eq!(ReadCell::beside(cell(AccessKind::Free)), ReadCell::EMPTY);
    }

    #[test]
    fn a_header_is_no_access_and_no_mark() {
        let header = Header {
            epoch: Epoch(77),
            stack: StackId(5),
            size: (1 << 47) - 1,
        };
        let detector = crate::Detector::new(crate::Config::default());
        let word = detector.shadow().lock(0).word(0);
        assert_eq!(word.header(), None);
        word.set_header(header);
        assert_eq!(word.header(), Some(header));
        assert!(word.both().iter().all(|cell| cell.is_empty()));
        assert!(!word.read_cell().is_shared() && !word.read_cell().is_last());
    }
}

//! Reads of words that several threads read concurrently. They store to no shared memory.

use std::ops::Range;

use racewatch_abi::shadow::hits;

use super::Checker;
use crate::cell::Cell;
use crate::prefetch;
use crate::shadow::{PAGE, Page, Plane, ReadCell, Region, Seen, Span, WORD, Word, is_in_page};

impl<'d> Checker<'d> {
    /// Records a read of bytes that the thread has read before in a word that is cleared, with no call.
    #[inline(always)]
    pub(crate) fn try_shared(&self, region: &Region, address: usize, new: Cell) -> bool {
        (self.plane_in(region)).is_some_and(|plane| plane.renew(address, self.planes.owner, new))
    }

    /// [`read_shared_word`](Self::read_shared_word) for a read that may hit, with less code in line.
    #[inline(always)]
    pub(crate) fn try_shared_member(&mut self, plane: &Plane, address: usize, new: Cell) -> bool {
        plane.renew(address, self.planes.owner, new) || self.read_shared_apart(plane, address, new)
    }

    #[inline(never)]
    fn read_shared_apart(&mut self, plane: &Plane, address: usize, new: Cell) -> bool {
        plane.recent(address).covers(new)
            || self.read_shared_word(plane, address, new.plain::<false>())
    }

    #[inline(always)]
    pub(crate) fn plane_in<'r>(&self, region: &'r Region) -> Option<&'r Plane> {
        self.planes.of(region)
    }

    /// Records a read within one word without the page's lock, if it is sure not to race.
    #[inline(always)]
    pub(crate) fn read_shared_word(&mut self, plane: &Plane, address: usize, new: Cell) -> bool {
        if !plane.is_cleared(address) {
            prefetch::to_read(self.shadow.peek(address).write());
        }
        let Some((old, now)) = self.publish(plane, address, new) else {
            return false;
        };
        plane.is_cleared(address) || self.confirm(plane, address, [old, now])
    }

    /// Makes `new` the word's latest read. Returns what was in its place, and what is now.
    #[inline(always)]
    pub(super) fn publish(&self, plane: &Plane, address: usize, new: Cell) -> Option<(Seen, Seen)> {
        let old = plane.look(address, self.planes.owner)?;
        // A read does not stand for the change of a tally.
        (old.cell.is_empty() || old.cell.is_atomic() == new.is_atomic()).then_some(())?;
        let now = match old.cell.bytes() & !new.bytes() {
            0 => plane.replace(address, old, new),
            _ if old.cell.is_like(new) => {
                plane.replace(address, old, new.join(old.cell, self.sites))
            }
            _ => plane.displace(address, old, new),
        };
        Some((old, now?))
    }

    /// Clears the word of a read that was published, or else takes the read back.
    #[inline(never)]
    fn confirm(&mut self, plane: &Plane, address: usize, [old, now]: [Seen; 2]) -> bool {
        let cells = self.shadow.peek(address);
        let is_clear =
            || cells.read_cell().is_settled() && self.view.knows(cells.write().get().epoch());
        let may_stay = plane.clear(address, is_clear);
        if !may_stay {
            plane.undo(address, now, old);
        }
        may_stay
    }

    /// The thread's plane, if it has one for the region of `address`.
    #[inline(always)]
    pub(crate) fn plane(&self, address: usize) -> Option<&'d Plane> {
        self.planes.get(address)
    }

    /// Whether `range` lies in one page, and the thread's plane shows a read of it in this epoch.
    #[inline(always)]
    pub(crate) fn has_read_shared(&self, range: &Range<usize>) -> bool {
        let has_read = |plane: &Plane| {
            let (span, page) = (Span::new(range), range.start - range.start % PAGE);
            let latest = |word| plane.recent(page + word * WORD).0;
            (span.words()).all(|word| hits(latest(word), self.view.stamp(), span.bytes(word)))
        };
        is_in_page(range) && self.plane(range.start).is_some_and(has_read)
    }

    /// Records a read within one page, without the page's lock, for as long as its words are shared
    /// and it is sure not to race. Returns the address that it got to.
    #[inline(never)]
    pub(super) fn read_shared_words(&mut self, range: Range<usize>, new: Cell) -> usize {
        let Some(plane) = self.plane(range.start) else {
            return range.start;
        };
        let (span, page) = (Span::new(&range), range.start - range.start % PAGE);
        let stop = span.words().find(|&word| {
            !self.try_shared_member(plane, page + word * WORD, new.with_bytes(span.bytes(word)))
        });
        stop.map_or(range.end, |word| range.start.max(page + word * WORD))
    }

    /// Checks and records the part of a long read that lies in one page. Its whole words that are
    /// shared, or become so, take one record together.
    pub(super) fn scan(&mut self, range: Range<usize>, new: Cell) {
        let span = Span::new(&range);
        let whole = span.whole_word_bits();
        let has_run = |plane: &Plane| plane.has_run(range.start, whole, new);
        let is_done = self.is_shared(range.start) && self.plane(range.start).is_some_and(has_run);
        if is_done && whole == span.word_bits() {
            return;
        }
        let mut page = self.shadow.lock(range.start);
        let run = match is_done {
            true => whole,
            false => self.share_run(&mut page, whole, new),
        };
        for part in span.without_words(run) {
            self.record_span(&mut page, part, new);
        }
    }

    /// Records a read of those `words` that are shared or have a concurrent reader, where it is sure
    /// not to race. Returns them.
    fn share_run(&mut self, page: &mut Page, words: u64, new: Cell) -> u64 {
        let first = words.trailing_zeros() as usize;
        if words == 0 || page.shared() & words == 0 && !self.has_rival(page.word(first)) {
            return 0;
        }
        let Some(plane) = self.join(page) else {
            return 0;
        };
        let (simple, mut run) = (!page.complex(), 0);
        for (word, cells) in (first..).zip(page.words(first..first + words.count_ones() as usize)) {
            let (write, read) = cells.cells();
            let is_new = !read.is_shared() && simple >> word & 1 != 0 && self.has_rival(cells);
            if (is_new || read.is_settled()) && self.view.knows(write.epoch()) {
                run |= 1 << word;
                if is_new {
                    cells.set_read(ReadCell::shared(read.access(), true));
                }
            }
        }
        if run != 0 {
            page.share(run);
            plane.add_run(page.start, run, new);
        }
        run
    }

    /// Whether the cells are ordinary, and have a read that the thread does not follow.
    #[inline(always)]
    fn has_rival(&mut self, cells: Word) -> bool {
        let (write, read) = cells.cells();
        write.is_ordinary()
            && read.is_ordinary()
            && !read.ordinary_access().is_empty()
            && !self.view.knows(read.epoch())
    }

    /// Records a checked read in this thread's plane, unless it can have none.
    #[inline(never)]
    pub(super) fn share(&mut self, page: &mut Page, word: usize, new: Cell) -> bool {
        let address = page.start + word * WORD;
        while let Some(plane) = self.join(page) {
            if self.view.is_aside(new) {
                plane.add_aside(address, new, |old| self.view.may_forget(old, new, true));
                return true;
            }
            // No writer can come between, so it fails only once, as the plane becomes wide.
            if self.publish(plane, address, new).is_some() {
                plane.clear(address, || self.follows_writes(page, word));
                return true;
            }
        }
        false
    }

    /// Whether all the writes of a word happen before the thread's next access.
    fn follows_writes(&mut self, page: &mut Page, word: usize) -> bool {
        let is_hot = page
            .existing_extra()
            .is_some_and(|it| it.hot.words() >> word & 1 != 0);
        !is_hot
            && self.view.knows(page.word(word).write().get().epoch())
            && page.all_spilled(word, |old| !old.is_write() || self.view.knows(old.epoch()))
    }

    /// The thread's plane, ready for reads of the page.
    pub(super) fn join<'p>(&mut self, page: &mut Page<'p>) -> Option<&'p Plane> {
        let (plane, number) =
            (self.planes).provide(page.region(), self.detector.config.first_tags)?;
        if plane.look(page.start, self.planes.owner).is_none() {
            let (detector, view) = (self.detector, &mut self.view);
            plane.join(
                (page.start, page.shared()),
                self.planes.owner,
                |old| view.knows(old.epoch()),
                |old, words| {
                    let is_witness = || detector.is_forsaken(old.epoch());
                    page.extra().orphans.add(old, words, is_witness);
                },
            );
            page.add_reader(number);
        }
        Some(plane)
    }
}

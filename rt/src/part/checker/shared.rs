//! Reads of words that several threads read concurrently. They store to no shared memory.

use std::ops::Range;

use super::Checker;
use crate::cell::Cell;
use crate::part::view::View;
use crate::shadow::{PAGE, Page, Plane, Reading, Shadow, Span, WORD};
use crate::site::Sites;

impl Checker<'_> {
    /// Records a read within one word, if that needs no search and no waiting, and it is sure not
    /// to race.
    #[inline(always)]
    pub(crate) fn try_shared(&self, address: usize, new: Cell) -> bool {
        let Some((plane, mut reading)) = self.planes.try_lock(address) else {
            return false;
        };
        let mark = self.shadow.peek(address).read.get();
        let safe = mark.is_shared() && !mark.is_write() && self.view.recalls(mark.epoch());
        if safe {
            plane.record(&mut reading, address % PAGE / WORD, new, self.sites);
        }
        safe
    }

    /// The same, with a search and a wait.
    #[inline(always)]
    pub(crate) fn read_shared_word(&mut self, address: usize, new: Cell) -> bool {
        let Some((plane, reader)) = self.planes.get(address) else {
            return false;
        };
        let (view, reading) = (&mut self.view, &mut reader.lock());
        record_in_plane(self.shadow, self.sites, view, plane, reading, address, new)
    }

    /// Whether `range` lies in one page, and the thread's plane shows a read of it in this epoch.
    #[inline(always)]
    pub(crate) fn has_read_shared(&self, range: &Range<usize>) -> bool {
        let hits = |plane: &Plane| plane.hits(range.start % PAGE, range.len(), self.view.stamp());
        (self.planes.get(range.start)).is_some_and(|(plane, _)| hits(plane))
    }

    /// Records a read within one page, without the page's lock, for as long as its words are shared
    /// and it is sure not to race. Returns the address that it got to.
    #[inline(never)]
    pub(super) fn read_shared_words(&mut self, range: Range<usize>, new: Cell) -> usize {
        let Some((plane, reader)) = self.planes.get(range.start) else {
            return range.start;
        };
        let (span, page) = (Span::new(&range), range.start - range.start % PAGE);
        let (view, reading) = (&mut self.view, &mut *reader.lock());
        let mut addresses = span
            .words()
            .map(|word| (page + word * WORD, span.bytes(word)));
        let stop = addresses.find(|&(at, bytes)| {
            let new = new.with_bytes(bytes);
            !record_in_plane(self.shadow, self.sites, view, plane, reading, at, new)
        });
        stop.map_or(range.end, |(address, _)| address.max(range.start))
    }

    /// Records a checked read in this thread's plane, and makes the word shared. The read cell,
    /// which the mark will replace, held `first`.
    #[inline(never)]
    pub(super) fn share(&mut self, page: &mut Page, word: usize, first: Cell, new: Cell) {
        let extra = page.extra();
        extra.shared |= 1 << word;
        if !first.is_empty() {
            (extra.first_reads.get_or_insert_default()).record_first(word, first);
        }
        let sites = self.sites;
        (self.planes).add_to(page, &mut self.view, |view, plane, reading| {
            if !view.is_aside(new) {
                return plane.record(reading, word, new, sites);
            }
            let supersedes = |old| view.may_forget(old, new, true);
            plane.record_aside(reading, word, new, supersedes, sites);
        });
    }
}

/// Records a read without the page's lock, if it is sure not to race.
#[inline(always)]
fn record_in_plane(
    shadow: Shadow,
    sites: &Sites,
    view: &mut View,
    plane: &Plane,
    reading: &mut Reading,
    address: usize,
    new: Cell,
) -> bool {
    // A writer clears the mark and then takes the reader's lock. If the mark is there, the writes
    // are settled, and the next writer will see this read.
    let (mark, word) = (shadow.peek(address).read.get(), address % PAGE / WORD);
    let safe = mark.is_shared()
        && (!mark.is_write() && view.knows(mark.epoch())
            || new.bytes() & !plane.bytes(reading, word, |old| view.class_of(old).is_none()) == 0);
    if safe {
        plane.record(reading, word, new, sites);
    }
    safe
}

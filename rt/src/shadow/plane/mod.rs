//! One thread's reads of the shared words of a region.
//!
//! Data that many threads read would otherwise make them fight over its cells. With a plane each,
//! they only look at the cells, and a writer visits the planes. A plane passes from a finished
//! thread to a later one, who *joins* each page before it records there. From then on all that the
//! plane has for that page happens before its owner's present.
//!
//! A read needs no check if its word is *cleared*, which says that the owner follows all its writes.
//!
//! The owner takes no lock to replace a word's latest read. It publishes first, and then looks
//! whether the word is still cleared. A writer, who holds the page, ends that first and then looks
//! at the reads. So of two simultaneous accesses one sees the other.

mod latest;
mod rest;
mod tally;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use bytemuck::Zeroable;
use smallvec::SmallVec;

use super::page::{Span, set_bits};
use super::{PAGE, REGION, WORD};
use crate::cell::Cell;
use crate::epoch::ThreadId;
use crate::prefetch;
use crate::rank;
use crate::spin::{SpinGuard, SpinLock};
use latest::Latest;
pub(crate) use latest::Seen;
use rest::Rests;

/// A region has room for so many, of which the first is none. Further readers use the spill.
pub(crate) const PLANES: usize = 1 << 14;
const PAGES: usize = REGION / PAGE;

/// A thread, as the pages that it has joined name it. The lowest bit says whether a page is wide.
#[derive(Clone, Copy)]
pub(crate) struct Owner(u32);

impl Owner {
    pub(crate) fn new(thread: ThreadId) -> Self {
        Self((thread.0 + 1) << 1)
    }
}

#[repr(C)]
pub(crate) struct Plane {
    latest: Latest,
    pages: [PageHead; PAGES],
    /// The owner holds it while it changes a tally.
    counting: SpinLock<(), rank::Hot>,
    rests: SpinLock<Rests, rank::Reader>,
}

/// What the plane has for a whole page.
#[repr(align(32))]
struct PageHead {
    /// 0 if the page has no read here. It changes under the lock of the page.
    owner: AtomicU32,
    /// That of the atomics in the words that are `counted`.
    shape: AtomicU8,
    /// A bit for each tally that the owner may change.
    counted: AtomicU64,
    /// A bit for each word that is cleared. Only a shared one is for longer than a moment.
    cleared: AtomicU64,
    /// A bit for each word that `rests` may have something for. It changes under their lock.
    with_rests: AtomicU64,
}

pub(crate) struct Renewal<'a> {
    plane: &'a Plane,
    new: Seen,
    cleared: u64,
}

impl Renewal<'_> {
    #[inline(always)]
    pub(crate) fn apply(&self, address: usize) -> bool {
        let Self { plane, new, .. } = *self;
        (plane.renewable(address, new.is_wide, self.cleared, new.cell))
            .is_some_and(|old| plane.latest.exchange(address, old, new))
    }
}

// SAFETY: it consists of integers, booleans and optional boxes.
unsafe impl Zeroable for Plane {}

#[inline(always)]
fn page_of(address: usize) -> usize {
    address % REGION / PAGE
}

#[inline(always)]
fn bit_of(address: usize) -> u64 {
    1 << (address % PAGE / WORD)
}

impl Plane {
    /// Lets a new plane have so many tags, whatever it covers.
    pub(super) fn allow_tags(&self, count: u16) {
        self.latest.allow(count);
    }

    #[inline(always)]
    fn head(&self, address: usize) -> &PageHead {
        &self.pages[page_of(address)]
    }

    /// The latest read of a word, if the owner has made it since the plane became wide.
    #[inline(always)]
    pub(crate) fn recent(&self, address: usize) -> Cell {
        self.recents()(address)
    }

    /// The same for many words.
    #[inline(always)]
    pub(crate) fn recents(&self) -> impl Fn(usize) -> Cell {
        let is_wide = self.latest.is_wide();
        move |address| self.latest.get(address, is_wide).cell
    }

    /// The latest read of a word, if `owner` has joined its page.
    #[inline(always)]
    pub(crate) fn look(&self, address: usize, owner: Owner) -> Option<Seen> {
        let is_wide = self.latest.is_wide();
        (self.head(address).owner.load(Relaxed) == owner.0 | u32::from(is_wide))
            .then(|| self.latest.get(address, is_wide))
    }

    #[inline(always)]
    pub(crate) fn is_cleared(&self, address: usize) -> bool {
        self.head(address).cleared.load(SeqCst) & bit_of(address) != 0
    }

    /// For the owner: clears a word if it `is_clear`. That is asked afterwards, as a writer ends the
    /// word's sharing before it comes here.
    pub(crate) fn clear(&self, address: usize, is_clear: impl FnOnce() -> bool) -> bool {
        let head = self.head(address);
        head.cleared.fetch_or(bit_of(address), SeqCst);
        let is_clear = is_clear() && head.owner.load(SeqCst) != 0;
        if !is_clear {
            head.cleared.fetch_and(!bit_of(address), SeqCst);
        }
        is_clear
    }

    /// For the owner: puts `cell` in the place of `old`, which it supersedes. That fails if a
    /// writer has come between, or if the page must become wide.
    #[inline(always)]
    pub(crate) fn replace(&self, address: usize, old: Seen, cell: Cell) -> Option<Seen> {
        self.latest.replace(address, old, cell)
    }

    /// [`look`](Self::look) and [`replace`](Self::replace), if the word is cleared and its latest read is
    /// of the same bytes.
    #[inline(always)]
    pub(crate) fn renew(&self, address: usize, owner: Owner, cell: Cell) -> bool {
        let renew = |is_wide| {
            let cleared = self.head(address).cleared.load(SeqCst);
            (self.renewable(address, is_wide, cleared, cell))
                .is_some_and(|old| self.latest.replace(address, old, cell).is_some())
        };
        match self.head(address).owner.load(Relaxed) ^ owner.0 {
            0 => !self.latest.is_wide() && renew(false),
            1 => renew(true),
            _ => false,
        }
    }

    /// The latest read of a word that is among the `cleared`, if it is of the bytes of `cell`. A write
    /// of those would take that read, so the word need not stay cleared.
    #[inline(always)]
    fn renewable(&self, address: usize, is_wide: bool, cleared: u64, cell: Cell) -> Option<Seen> {
        let old = self.latest.get(address, is_wide);
        (old.cell.bytes() == cell.bytes() && cleared & bit_of(address) != 0).then_some(old)
    }

    /// Prepares to [`renew`](Self::renew) many words in the page of `address` with one cell.
    #[inline(always)]
    pub(crate) fn renewal(&self, address: usize, owner: Owner, cell: Cell) -> Option<Renewal<'_>> {
        Some(Renewal {
            plane: self,
            new: self.latest.like(self.look(address, owner)?, cell)?,
            cleared: self.head(address).cleared.load(SeqCst),
        })
    }

    /// [`replace`](Self::replace), which keeps the other bytes of `old`.
    #[inline(never)]
    pub(crate) fn displace(&self, address: usize, old: Seen, cell: Cell) -> Option<Seen> {
        let mut rests = self.lock_rests(address, bit_of(address));
        rests.set_down(|address| self.any_latest(address));
        let now = self.replace(address, old, cell)?;
        rests.take_up(address, old.cell.without(cell.bytes()));
        Some(now)
    }

    /// Takes back a read that turned out to need the page's lock, unless a writer has taken it.
    pub(crate) fn undo(&self, address: usize, now: Seen, old: Seen) {
        let was_displaced = old.cell.bytes() & !now.cell.bytes() != 0;
        let before = if was_displaced { old.emptied() } else { old };
        self.latest.exchange(address, now, before);
    }

    /// Adds a read of whole `words` of a page, which is locked and joined.
    pub(crate) fn add_run(&self, start: usize, words: u64, cell: Cell) {
        self.lock_rests(start, words)
            .page(start)
            .add_run(words, cell);
    }

    /// Whether runs in the epoch of `cell` cover these `words` of a page.
    pub(crate) fn has_run(&self, start: usize, words: u64, cell: Cell) -> bool {
        let has_it = |mut rests: SpinGuard<Rests, _>| rests.page(start).has_run(words, cell);
        self.existing_rests(start, words).is_some_and(has_it)
    }

    /// Adds a read that is aside to a word of a page, which is locked and joined.
    pub(crate) fn add_aside(&self, address: usize, cell: Cell, supersedes: impl Fn(Cell) -> bool) {
        let mut rests = self.lock_rests(address, bit_of(address));
        rests.page(address).add_aside(address, cell, supersedes);
    }

    /// The bytes of a word whose reads aside `count`.
    pub(crate) fn bytes_aside(&self, address: usize, counts: impl Fn(Cell) -> bool) -> u8 {
        self.existing_rests(address, bit_of(address))
            .map_or(0, |mut it| it.page(address).bytes_aside(address, counts))
    }

    /// Lets `owner` record in the locked page at `start`, whose `shared` words these are. The reads
    /// there that it does not follow go to `orphan`, each with its words.
    pub(crate) fn join(
        &self,
        (start, shared): (usize, u64),
        owner: Owner,
        mut follows: impl FnMut(Cell) -> bool,
        mut orphan: impl FnMut(Cell, u64),
    ) {
        let (is_wide, slot) = (self.latest.is_wide(), &self.head(start).owner);
        let (before, now) = (slot.load(Relaxed), owner.0 | u32::from(is_wide));
        self.head(start).cleared.store(0, SeqCst);
        self.head(start).counted.store(0, Relaxed);
        if before == 0 {
            self.latest.count_page();
        } else {
            let mut stays = |cell, words| follows(cell) || (orphan(cell, words), false).1;
            if let Some(mut rests) = self.existing_rests(start, u64::MAX) {
                rests.set_down(|address| self.any_latest(address));
                rests.page(start).retain(&mut stays);
            }
            for word in set_bits(shared) {
                let address = start + word * WORD;
                let old = self.latest.get(address, before & 1 != 0);
                if old.cell.is_empty() {
                    continue;
                }
                if !stays(old.cell, 1 << word) {
                    self.latest.take(address, old);
                } else if is_wide {
                    self.latest.widen(address, old);
                }
            }
        }
        slot.store(now, SeqCst);
    }

    /// Asks for the lines that [`take`](Self::take) will need, so that those of many planes come together.
    #[inline(always)]
    pub(super) fn prefetch(&self, address: usize) {
        prefetch::to_read(self.head(address));
        self.latest.prefetch(address);
    }

    /// Takes out the reads of `span` in some `words` of the locked page at `start`, which are no
    /// longer marked as shared. Returns at least those of the words that still have one.
    pub(super) fn take(
        &self,
        (start, words): (usize, u64),
        span: Span,
        mut taken: impl FnMut(usize, Cell),
    ) -> u64 {
        let owner = self.head(start).owner.load(Relaxed);
        if owner == 0 {
            return 0;
        }
        let cleared = &self.head(start).cleared;
        if cleared.load(SeqCst) & words != 0 {
            cleared.fetch_and(!words, SeqCst);
        }
        self.stop_counting(start, words);
        let (mut left, mut remains) = (0, SmallVec::<[_; 2]>::new());
        for word in set_bits(words) {
            let (address, bytes) = (start + word * WORD, span.bytes(word));
            let seen = self.latest.get(address, owner & 1 != 0);
            if seen.cell.bytes() & bytes == 0 {
                left |= u64::from(!seen.cell.is_empty()) << word;
                continue;
            }
            let rest = (self.latest.take(address, seen)).take(bytes, |part| taken(word, part));
            remains.extend((!rest.is_empty()).then_some((address, rest)));
        }
        // Only now, since the owner sets its word's bit before it displaces a read.
        let with_rests = &self.head(start).with_rests;
        if !remains.is_empty() || with_rests.load(SeqCst) & words != 0 {
            let mut rests = self.rests.lock();
            rests.set_down_in(start);
            let page = rests.page(start);
            for (address, rest) in remains {
                page.add_older(address, rest);
            }
            let kept = page.take(span, taken);
            with_rests.store(kept, SeqCst);
            left |= kept;
        }
        left
    }

    /// Shows each read of the locked page at `start`, whose `shared` words these are.
    pub(super) fn show(&self, (start, shared): (usize, u64), mut show: impl FnMut(Cell)) {
        set_bits(shared).for_each(|word| show(self.any_latest(start + word * WORD)));
        if let Some(mut rests) = self.existing_rests(start, u64::MAX) {
            rests.set_down_in(start);
            rests.page(start).retain(|cell, _| (show(cell), true).1);
        }
    }

    /// Says that the locked page at `start` has no shared word any more.
    pub(super) fn leave(&self, start: usize) {
        let head = self.head(start);
        if head.owner.load(Relaxed) != 0 {
            head.owner.store(0, SeqCst);
        }
        if let Some(mut rests) = self.existing_rests(start, u64::MAX) {
            rests.set_down_in(start);
            *rests.page(start) = Default::default();
            head.with_rests.store(0, Relaxed);
        }
    }

    fn any_latest(&self, address: usize) -> Cell {
        let is_wide = self.head(address).owner.load(Relaxed) & 1 != 0;
        self.latest.get(address, is_wide).cell
    }

    /// To add to some `words` of the page of `address`.
    #[inline(always)]
    fn lock_rests(&self, address: usize, words: u64) -> SpinGuard<'_, Rests, rank::Reader> {
        let (rests, with_rests) = (self.rests.lock(), &self.head(address).with_rests);
        let before = with_rests.load(Relaxed);
        if words & !before != 0 {
            with_rests.store(before | words, SeqCst);
        }
        rests
    }

    fn existing_rests(&self, at: usize, words: u64) -> Option<SpinGuard<'_, Rests, rank::Reader>> {
        (self.head(at).with_rests.load(SeqCst) & words != 0).then(|| self.rests.lock())
    }
}

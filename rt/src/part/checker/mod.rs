//! Checks a thread's accesses against shadow memory, and records them there. What they race with
//! is left in the [`View`].

mod aside;
mod group;
mod ordinary;
mod shared;
mod tally;
mod word;

use std::ops::Range;

use racewatch_events::AccessKind;

use super::planes::OwnPlanes;
use super::state::State;
use super::view::View;
use crate::cell::Cell;
use crate::detector::Detector;
use crate::epoch::{Epoch, ThreadId};
use crate::shadow::{CHUNK, PAGE, Page, Shadow, Span, is_in_page, pieces, set_bits};
use crate::site::{SiteId, Sites};
use aside::Fill;
pub(crate) use tally::Counting;

pub(crate) struct Checker<'d> {
    detector: &'d Detector,
    shadow: Shadow<'d>,
    sites: &'d Sites,
    pub(crate) view: View<'d>,
    planes: OwnPlanes<'d>,
}

impl<'d> Checker<'d> {
    pub(crate) fn new(detector: &'d Detector, id: ThreadId, state: State) -> Self {
        Self {
            detector,
            shadow: detector.shadow(),
            sites: &detector.sites,
            view: View::new(&detector.epochs, id, state),
            planes: OwnPlanes::new(detector.shadow(), id, state),
        }
    }

    pub(crate) fn move_to(&mut self, state: State) {
        self.planes.move_to(state);
        self.view.move_to(state);
    }

    /// Whether the cells show the same access in `epoch`.
    #[inline(always)]
    pub(crate) fn repeats(&self, page: &Page, span: Span, kind: AccessKind, epoch: Epoch) -> bool {
        let new = Cell::new(epoch, SiteId(0), kind);
        span.words().all(|word| {
            let old = match new.is_write() {
                true => page.word(word).write().get(),
                false => page.word(word).read_cell().access(),
            };
            old.covers(new.with_bytes(span.bytes(word)))
        })
    }

    #[inline(always)]
    pub(crate) fn is_shared(&self, address: usize) -> bool {
        (self.shadow.map().spot(address)).is_some_and(|spot| spot.is_shared())
    }

    /// Checks and records a plain access or a free that is not aside.
    #[inline(always)]
    pub(crate) fn record_range<const WRITE: bool>(&mut self, range: Range<usize>, new: Cell) {
        let spot = self.shadow.map().spot(range.start);
        let is_short = is_in_page(&range) && range.len() < PAGE;
        match spot.filter(|spot| is_short && (WRITE || !spot.is_shared())) {
            Some(spot) => {
                let place = spot.region.place(range.start);
                place.prefetch::<WRITE>();
                let mut page = place.lock().open(range.start);
                self.record_plain_span::<WRITE>(&mut page, Span::new(&range), new);
            }
            None if WRITE => self.write_range(range, new),
            None => self.read_range(range, new),
        }
    }

    #[inline(never)]
    fn read_range(&mut self, range: Range<usize>, new: Cell) {
        let new = new.plain::<false>();
        if range.len() >= PAGE {
            return pieces(range, PAGE).for_each(|part| self.scan(part, new));
        }
        for mut range in pieces(range, PAGE) {
            if self.is_shared(range.start) {
                range.start = self.read_shared_words(range.clone(), new);
            }
            if !range.is_empty() {
                self.record_span(&mut self.shadow.lock(range.start), Span::new(&range), new);
            }
        }
    }

    /// Checks and records a write or a free. Of a whole chunk it visits only the touched pages.
    #[inline(never)]
    pub(crate) fn write_range(&mut self, range: Range<usize>, new: Cell) {
        for range in pieces(range, CHUNK) {
            let region = self.shadow.region(range.start);
            let chunk = region.chunk(range.start);
            let fill = (range.len() == CHUNK).then(|| chunk.fill());
            let fate = fill.map_or(Fill::Spread, |fill| self.fate_of_fill(fill, new));
            if fate == Fill::Spread {
                for range in pieces(range, PAGE) {
                    self.record_span(&mut region.lock(range.start), Span::new(&range), new);
                }
                continue;
            }
            let (old, touched) = match fill.filter(|_| fate == Fill::Kept) {
                Some(fill) => (fill, chunk.touched()),
                None => chunk.refill(new),
            };
            if old.is_freed() && fate == Fill::Replaced {
                // A free that has come in between stays, so that each use after it is found.
                chunk.refill(old);
            }
            if old.is_freed() || !self.view.follows(old.epoch()) {
                for start in set_bits(!touched).map(|page| range.start + page * PAGE) {
                    self.view.conflict_in(start..start + PAGE, old);
                }
            }
            for page in set_bits(touched) {
                let mut page = region.lock(range.start + page * PAGE);
                self.record_span(&mut page, Span::ALL, new);
                page.shrink();
            }
        }
    }
}

//! Where a thread is, as its frames and its locks say, and the history of where it has been.

use super::aside::Aside;
use super::held::HeldLocks;
use super::stack::{CallStack, Frames, Lack, append_stack};
use crate::cell::Cell;
use crate::depot::{Depot, StackId};
use crate::detector::Detector;
use crate::epoch::Epoch;
use crate::history::{self, Recorder};
use crate::label::Label;
use crate::shadow::bytes_of;
use crate::site::{Homes, Site, SiteId, Sites};

const CACHED_STACKS: usize = 128;

pub(crate) struct Log<'d> {
    sites: &'d Sites,
    pub(crate) homes: Homes<'d>,
    depot: &'d Depot,
    pub(crate) stack: CallStack,
    pub(crate) held: HeldLocks,
    pub(crate) recorder: Recorder,
    pub(crate) aside: Aside<'d>,
    /// Spares most allocations the lock of the depot.
    kept: [(u64, StackId); CACHED_STACKS],
}

impl<'d> Log<'d> {
    pub(crate) fn new(detector: &'d Detector) -> Self {
        Self {
            sites: &detector.sites,
            homes: detector.sites.homes(),
            depot: &detector.depot,
            stack: CallStack::new(),
            held: HeldLocks::default(),
            recorder: Recorder::new(detector.config.history_events, &detector.history_events),
            aside: Aside::new(detector),
            kept: [(0, StackId::default()); CACHED_STACKS],
        }
    }

    /// Puts an access into the history, and returns its cell. It must be there before the cell is
    /// stored, since another thread may look for it at once.
    #[inline(always)]
    pub(crate) fn access(&mut self, epoch: Epoch, site: Site, address: usize, size: usize) -> Cell {
        Cell::new(epoch, self.add(epoch, site, address, size), site.kind())
    }

    /// Returns the site for the cell. All callers share this code, which spares the processor's cache.
    #[inline(never)]
    fn add(&mut self, epoch: Epoch, site: Site, address: usize, size: usize) -> SiteId {
        self.add_quickly::<false>(epoch, site, (address, 1), size)
            .unwrap_or_else(|| self.add_slowly(epoch, site, address, size))
    }

    #[cold]
    #[inline(never)]
    fn add_slowly(&mut self, epoch: Epoch, site: Site, address: usize, size: usize) -> SiteId {
        if self.aside.is_on() && self.stack.has_changed() {
            // It must see each stack before the history does.
            self.aside.matters(&self.stack);
        }
        let (id, afresh) = (self.sites.intern(site), self.recorder.take_staleness());
        self.held.record(&mut self.recorder, afresh);
        (self.stack).record(&mut self.recorder, afresh, self.aside.is_on());
        self.recorder.access(history::Access {
            address,
            size,
            epoch,
            site: id,
            depth: self.stack.depth(),
        });
        self.recorder.make_room();
        // The cell outlasts the history, so it gets the more telling of the two places.
        let in_call = |pc| self.sites.intern(site.in_call(pc));
        self.stack.call_into_std().map_or(id, in_call)
    }

    /// [`add`](Self::add) for the members that `bits` name, if that takes no call.
    #[inline(always)]
    fn add_quickly<const SHORT: bool>(
        &mut self,
        epoch: Epoch,
        site: Site,
        (address, bits): (usize, u64),
        size: usize,
    ) -> Option<SiteId> {
        let frames = self.stack.whole()?;
        catch_up::<SHORT, true>(frames, &mut self.recorder, &self.aside)?;
        let id = self.homes.of_any(site)?;
        let telling = match frames.call_into_std() {
            Some(pc) => self.homes.of_any(site.in_call(pc))?,
            None => id,
        };
        let mut room = self.recorder.room::<SHORT>(3)?;
        // SAFETY: there is room for the locks, the members or the extent, and the access.
        unsafe {
            if self.held.has_changed() {
                self.held.record_quickly(&mut room).then_some(())?;
            }
            if bits != 1 {
                room.members(bits);
            }
            let mut access = history::Access {
                address,
                size,
                epoch,
                site: id,
                depth: frames.depth(),
            };
            // Only groups come the short way, and their members are small.
            if !SHORT && size > u8::MAX.into() {
                room.extent(&mut access);
            }
            room.access(access);
        }
        Some(telling)
    }

    /// [`access`](Self::access) for a plain one to `bytes` of a word, in the commonest case.
    #[inline(always)]
    pub(crate) fn word<const WRITE: bool>(
        &mut self,
        label: Label,
        address: usize,
        bytes: u8,
    ) -> Option<Cell> {
        let state = self.stack.state();
        let cell = |_| Some(label.cell::<WRITE>(state.stamp.get(), bytes));
        self.add_word::<true>(address, cell)
    }

    /// [`access`](Self::access) for one within a word that is not aside. The commonest case is in line.
    #[inline(always)]
    pub(crate) fn atomic(&mut self, epoch: Epoch, site: Site, address: usize, size: usize) -> Cell {
        let cell = |id| Cell::new(epoch, id, site.kind()).with_bytes(bytes_of(address, size));
        (self.add_word::<false>(address, |homes| homes.of_plain(site).map(cell)))
            .unwrap_or_else(|| cell(self.add(epoch, site, address, size)))
    }

    #[inline(always)]
    fn add_word<const SHORT: bool>(
        &mut self,
        address: usize,
        cell: impl FnOnce(Homes<'d>) -> Option<Cell>,
    ) -> Option<Cell> {
        let frames = self.stack.whole().filter(|_| !self.held.has_changed())?;
        catch_up::<SHORT, false>(frames, &mut self.recorder, &self.aside)?;
        let cell = cell(self.homes)?;
        let mut room = self.recorder.room::<SHORT>(1)?;
        // SAFETY: it was made for one event.
        unsafe { room.word_access(address, frames.depth(), cell) };
        Some(cell)
    }

    /// [`word`](Self::word) for the members of a group, also after locks and inside std. The cell is that of a
    /// whole word.
    #[inline(always)]
    pub(crate) fn group<const WRITE: bool>(
        &mut self,
        site: Site,
        address: usize,
        bits: u64,
        size: usize,
    ) -> Option<Cell> {
        let id = self.add_group(site, address, bits, size)?;
        Some(Cell::stamped::<WRITE>(
            self.stack.state().stamp.get(),
            id,
            u8::MAX,
        ))
    }

    #[inline(never)]
    fn add_group(&mut self, site: Site, address: usize, bits: u64, size: usize) -> Option<SiteId> {
        let epoch = Cell(self.stack.state().stamp.get()).epoch();
        self.add_quickly::<true>(epoch, site, (address, bits), size)
    }

    /// Opens the short way for the next accesses, unless they may belong aside.
    pub(crate) fn open_short_way(&mut self) {
        if !self.stack.has_changed() && !self.aside.matters(&self.stack) {
            self.stack.unbar();
            self.recorder.open_short_way();
        }
    }

    /// The mirror of `now` in which an access at `pc` is recorded aside, if it is.
    #[inline(never)]
    pub(crate) fn aside_epoch(&mut self, now: Epoch, pc: usize) -> Option<Epoch> {
        self.aside.epoch(&self.stack, now, pc)
    }

    pub(crate) fn set_listed(&mut self, is_listed: bool) {
        self.aside.set_listed(is_listed);
        self.recorder.close_short_way();
    }

    /// Keeps the stack of an event at `pc` for ever.
    #[inline]
    pub(crate) fn keep_stack(&mut self, pc: usize, limit: usize) -> StackId {
        let hash = self.stack.hash(pc, limit);
        let cached = &mut self.kept[(hash >> 40) as usize % CACHED_STACKS];
        if cached.0 != hash {
            let (callers, cut) = self.stack.callers(limit);
            let append = |frames: &mut _| append_stack(frames, pc, callers) || cut;
            *cached = (hash, self.depot.intern(hash, append));
        }
        cached.1
    }
}

/// Records the frames that the history lacks, if that takes no call.
#[inline(always)]
fn catch_up<const SHORT: bool, const IN_STD: bool>(
    frames: Frames,
    recorder: &mut Recorder,
    aside: &Aside,
) -> Option<()> {
    if let Lack::Innermost = frames.lack::<IN_STD>()? {
        let room = recorder.room::<SHORT>(frames.depth() + 1);
        // SAFETY: there is room for each frame.
        unsafe { frames.record_quickly(&mut room.filter(|_| !aside.is_on())?) };
    }
    Some(())
}

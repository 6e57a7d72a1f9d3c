//! Where a thread is, as its frames and its locks say, and the history of where it has been.

use super::aside::Aside;
use super::held::HeldLocks;
use super::stack::{CallStack, Frames, append_stack};
use crate::cell::Cell;
use crate::depot::{Depot, StackId};
use crate::detector::Detector;
use crate::epoch::Epoch;
use crate::history::{self, DEEP, Recorder, Room};
use crate::shadow::WORD;
use crate::site::{Homes, Site, Sites};

const CACHED_STACKS: usize = 128;

pub(crate) struct Log<'d> {
    sites: &'d Sites,
    homes: Homes<'d>,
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
            recorder: Recorder::new(detector.config.history_events, detector.allowance.clone()),
            aside: Aside::new(detector),
            kept: [(0, StackId::default()); CACHED_STACKS],
        }
    }

    /// Puts an access into the history, and returns its cell. It must be there before the cell is
    /// stored, since another thread may look for it at once.
    #[inline(always)]
    pub(crate) fn access(&mut self, epoch: Epoch, site: Site, address: usize, size: usize) -> Cell {
        let id = self.sites.intern(site);
        let access = |depth| history::Access {
            address,
            size,
            epoch,
            site: id,
            depth,
        };
        let call = match access(0)
            .is_short()
            .then(|| self.catch_up::<false>())
            .flatten()
        {
            Some((mut room, frames)) => {
                // SAFETY: it was left for one access.
                unsafe { room.access(access(frames.depth())) };
                frames.call_into_std()
            }
            None => self.record_slowly(access(self.stack.depth())),
        };
        // The cell outlasts the history, so it gets the more telling of the two places.
        let telling = call.map_or(id, |pc| self.sites.intern(site.in_call(pc)));
        Cell::new(epoch, telling, site.kind())
    }

    /// Returns the call that led into std.
    #[inline(never)]
    fn record_slowly(&mut self, access: history::Access) -> Option<usize> {
        if self.aside.is_on() && self.stack.has_changed() {
            // It must see each stack before the history does.
            self.aside.matters(&self.stack);
        }
        let afresh = self.recorder.take_staleness();
        self.held.record(&mut self.recorder, afresh);
        (self.stack).record(&mut self.recorder, afresh, self.aside.is_on());
        self.recorder.access(access);
        self.recorder.make_room();
        self.stack.call_into_std()
    }

    /// Records the frames and the locks with no call, if that leaves room for an access.
    #[inline(always)]
    fn catch_up<const SHORT: bool>(&mut self) -> Option<(Room<'_>, Frames<'_>)> {
        let frames = self.stack.whole().filter(|it| it.depth() < DEEP)?;
        let mut room = self.recorder.room::<SHORT>(frames.depth() + 2)?;
        if self.aside.is_on() && !frames.is_open() {
            return None;
        }
        // SAFETY: there is room for each frame, for the locks and for the access.
        let has_locks = unsafe {
            frames.record_quickly(&mut room);
            self.held.record_quickly(&mut room)
        };
        has_locks.then_some((room, frames))
    }

    /// [`access`](Self::access) for a plain one to `bytes` of a word, if the history has all that
    /// leads to it. It makes no call.
    #[inline(always)]
    pub(crate) fn word<const WRITE: bool>(
        &mut self,
        site: Site,
        at: usize,
        bytes: u8,
    ) -> Option<Cell> {
        let frames = self.stack.whole().filter(|it| it.is_plain())?;
        let mut room = self
            .recorder
            .room::<true>(1)
            .filter(|_| !self.held.has_changed())?;
        let stamp = self.stack.state().stamp.get();
        let cell = Cell::stamped::<WRITE>(stamp, self.homes.of_plain(site)?, bytes);
        // SAFETY: it was made for one event.
        unsafe { room.word_access(at, frames.depth(), cell) };
        Some(cell)
    }

    /// The same, also after calls and locks, and inside std.
    #[inline(always)]
    pub(crate) fn word_after_calls<const WRITE: bool>(
        &mut self,
        site: Site,
        address: usize,
        bytes: u8,
    ) -> Option<Cell> {
        self.group::<WRITE>(site)?.member(address, WORD, bytes)
    }

    /// Logs any number of plain accesses of one site, in the same cases.
    #[inline(always)]
    pub(crate) fn group<const WRITE: bool>(&mut self, site: Site) -> Option<Group<'_>> {
        let (stamp, homes) = (self.stack.state().stamp.get(), self.homes);
        let logged = Cell::stamped::<WRITE>(stamp, homes.of_either(site)?, 0);
        let (room, frames) = self.catch_up::<true>()?;
        let telling = match frames.call_into_std() {
            Some(pc) => logged.with_site(homes.of_any(site.in_call(pc))?),
            None => logged,
        };
        Some(Group {
            room,
            depth: frames.depth(),
            logged,
            telling,
        })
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

/// Logs plain accesses of one site.
pub(crate) struct Group<'a> {
    room: Room<'a>,
    depth: usize,
    /// The cells for the history and for the words, with no bytes.
    logged: Cell,
    telling: Cell,
}

impl Group<'_> {
    /// Returns the cell for each word of an access to these `bytes`. Its `size` matters only if it
    /// is more than a word. It declines once the ring needs care.
    #[inline(always)]
    pub(crate) fn member(&mut self, address: usize, size: usize, bytes: u8) -> Option<Cell> {
        self.room.has_more().then_some(())?;
        let (logged, depth) = (self.logged, self.depth);
        let with_bytes = |cell: Cell| Cell(cell.0 | u64::from(bytes));
        let access = history::Access {
            address,
            size,
            epoch: logged.epoch(),
            site: logged.site(),
            depth,
        };
        // SAFETY: it has room for one more.
        unsafe {
            match size > WORD {
                true => self.room.access(access),
                false => self.room.word_access(address, depth, with_bytes(logged)),
            }
        }
        Some(with_bytes(self.telling))
    }
}

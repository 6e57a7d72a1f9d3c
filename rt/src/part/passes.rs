//! A thread's use of [`Hot`] records.
//!
//! A *pass* says that the thread follows the plain accesses in the record's page, and what it has
//! taken from the record and left there. It can be dropped at any time, and got again.

use std::sync::Arc;

use racewatch_abi::atomic::Order;
use racewatch_events::AccessKind;

use super::log::Log;
use super::synchronize::{Effect, Fences, Location};
use super::view::View;
use crate::cell::Cell;
use crate::clock::Release;
use crate::detector::Detector;
use crate::epoch::Epoch;
use crate::shadow::hot::{Directory, Guard, Hot, Key, Poller};
use crate::shadow::{PAGE, Page, WORD, bytes_of};
use crate::site::{Site, SiteId};

const PASS_BITS: u32 = 7;
const PASSES: usize = 1 << PASS_BITS;

#[repr(align(64))]
pub(crate) struct Pass<'d> {
    key: Key,
    hot: &'d Hot,
    /// The latest version that the thread has acquired, or else the record's birth.
    acquired: u64,
    /// The latest that it has acquired, or gathered for a fence.
    gathered: u64,
    /// The epochs of its latest read and write, if the record is known to have them.
    read_in: Epoch,
    written_in: Epoch,
    poller: Option<Arc<Poller>>,
    may_write: bool,
    /// In how many more epochs it loads under the lock, before it becomes a [`Poller`].
    locked_loads: u8,
}

impl<'d> Pass<'d> {
    #[inline(always)]
    fn new(key: Key, hot: &'d Hot, born: u64) -> Self {
        Self {
            key,
            hot,
            acquired: born,
            gathered: born,
            read_in: Epoch::NONE,
            written_in: Epoch::NONE,
            poller: None,
            may_write: false,
            locked_loads: 0,
        }
    }

    #[inline(always)]
    fn seen(&self, order: Order) -> u64 {
        match order.acquires() {
            true => self.acquired,
            false => self.gathered,
        }
    }

    pub(crate) fn forget_gathered(&mut self) {
        self.gathered = self.acquired;
    }

    /// Becomes a pass for `key` through the directory, and locks its record.
    #[cold]
    #[inline(never)]
    fn look_up(
        &mut self,
        directory: &'d Directory,
        view: &mut View,
        key: Key,
        writes: bool,
    ) -> Option<Guard<'d>> {
        let hot = directory.guess(key)?;
        hot.prefetch(key);
        let mut state = hot.lock();
        if state.key != key {
            return None;
        }
        let follows = |[first, second]: [Epoch; 2]| view.knows(first) && view.knows(second);
        let may_write = state.after.is_some_and(follows) || state.writes.has(view.id());
        if !may_write && (writes || !state.reads.has(view.id())) {
            return None;
        }
        self.issue(directory, hot, &state, may_write);
        Some(state)
    }

    #[inline(always)]
    fn issue(&mut self, directory: &Directory, hot: &'d Hot, state: &Guard, may_write: bool) {
        if !std::ptr::eq(self.hot, hot) || state.born > self.gathered {
            *self = Self::new(state.key, hot, state.born);
            self.locked_loads = directory.locked_loads;
        }
        self.may_write |= may_write;
    }

    /// Runs `load` and accounts for it with no lock, if the atomic has released nothing new.
    #[inline(always)]
    pub(crate) fn load<T>(
        &mut self,
        epoch: Epoch,
        log: &mut Log,
        pc: usize,
        order: Order,
        load: impl Fn() -> T,
    ) -> Option<(T, &'d Hot)> {
        let hot = self.hot;
        if self.read_in != epoch {
            let poller = self.poller.as_ref()?;
            if hot.version() != self.seen(order) {
                return None;
            }
            poll(poller, log, epoch, self.key, pc);
            self.read_in = epoch;
        }
        let result = load();
        (hot.version() == self.seen(order)).then_some((result, hot))
    }
}

#[cold]
#[inline(never)]
fn poll(poller: &Poller, log: &mut Log, epoch: Epoch, key: Key, pc: usize) {
    (poller.read).set_in_order(log_use(log, epoch, key, AccessKind::AtomicRead, pc));
}

#[inline(always)]
fn log_use(log: &mut Log, epoch: Epoch, key: Key, kind: AccessKind, pc: usize) -> Cell {
    let (address, size) = (key.address(), key.size());
    log.atomic(epoch, Site::new(pc, kind, size), address, size)
}

pub(crate) struct Passes<'d> {
    /// By the hash of the key.
    table: Box<[Pass<'d>; PASSES]>,
    directory: &'d Directory,
}

impl<'d> Passes<'d> {
    pub(crate) fn new(detector: &'d Detector) -> Self {
        let none = |_| Pass::new(Key::default(), &detector.hot.idle, 0);
        Self {
            table: (0..PASSES)
                .map(none)
                .collect::<Box<[_]>>()
                .try_into()
                .ok()
                .expect("it has that length"),
            directory: &detector.hot,
        }
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, key: Key) -> Option<&mut Pass<'d>> {
        Some(&mut self.table[key.hash(PASS_BITS)]).filter(|pass| pass.key == key)
    }

    /// Locks the record of `key`, if the thread has a pass or can get one with no look at the page.
    #[inline(always)]
    pub(crate) fn lock(
        &mut self,
        view: &mut View,
        key: Key,
        writes: bool,
    ) -> Option<LockedHot<'_, 'd>> {
        let (pass, directory) = (&mut self.table[key.hash(PASS_BITS)], self.directory);
        if pass.key == key && (pass.may_write || !writes) {
            // In the same epoch as before, it is likely to be a relaxed one.
            if pass.written_in != view.epoch() {
                pass.hot.prefetch(key);
            }
            let state = pass.hot.lock();
            if state.born <= pass.gathered {
                return Some(LockedHot { pass, state });
            }
        }
        let state = pass.look_up(directory, view, key, writes)?;
        Some(LockedHot { pass, state })
    }

    /// `state` is what [`lock`](Self::lock) or [`admit`](Self::admit) has just given for `key`.
    #[inline(always)]
    pub(crate) fn with_pass(&mut self, key: Key, state: Guard<'d>) -> LockedHot<'_, 'd> {
        let pass = &mut self.table[key.hash(PASS_BITS)];
        LockedHot { pass, state }
    }

    /// Gets a pass by a look at the page, where `key` is hot or becomes so, unless something speaks
    /// against that. The caller then cools it.
    #[inline(always)]
    pub(crate) fn admit(
        &mut self,
        view: &mut View,
        page: &mut Page,
        key: Key,
        writes: bool,
        hot_after: u8,
    ) -> Option<Guard<'d>> {
        let (hot, mut state) = match page.extra().hot.relist(key, self.directory) {
            Some(hot) => (hot, hot.lock()),
            None if page.is_due(key, hot_after) => page.heat(key, self.directory)?,
            None => return None,
        };
        let kind = match writes {
            true => AccessKind::AtomicWrite,
            false => AccessKind::AtomicRead,
        };
        let (address, bytes) = (key.address(), bytes_of(key.address(), key.size()));
        let new = Cell::new(view.epoch(), SiteId(0), kind).with_bytes(bytes);
        state.after = check_page(view, page, address % PAGE / WORD, new)?;
        self.table[key.hash(PASS_BITS)].issue(self.directory, hot, &state, writes);
        Some(state)
    }
}

/// Gives nothing unless `new` is sure to race with nothing that the page knows of its word, and
/// otherwise the epochs of the plain accesses to its bytes, if they are no more than two.
#[inline(always)]
fn check_page(
    view: &mut View,
    page: &mut Page,
    word: usize,
    new: Cell,
) -> Option<Option<[Epoch; 2]>> {
    let cells = page.word(word).both();
    let (mut ordered, mut after) = (page.shared() >> word & 1 == 0, Some([Epoch::NONE; 2]));
    let mut check = |old: Cell| {
        ordered &= !old.is_freed();
        if old.bytes() & new.bytes() != 0 && !old.is_atomic() {
            let epoch = old.epoch();
            ordered &= !old.conflicts_with(new) || view.knows(epoch);
            after = match after {
                Some(both) if both.contains(&epoch) => after,
                Some([first, Epoch::NONE]) if first != Epoch::NONE => Some([first, epoch]),
                Some([Epoch::NONE, _]) => Some([epoch, Epoch::NONE]),
                _ => None,
            };
        }
        old
    };
    check(cells[0]);
    check(cells[1]);
    page.update_spill(word, check);
    ordered.then_some(after)
}

pub(crate) struct LockedHot<'a, 'd> {
    pass: &'a mut Pass<'d>,
    pub(crate) state: Guard<'d>,
}

impl<'d> LockedHot<'_, 'd> {
    #[inline(always)]
    pub(crate) fn hot(&self) -> &'d Hot {
        self.pass.hot
    }

    /// Records the thread's access, unless it has made the same in this epoch. It supersedes those
    /// that the thread knows by now, since whoever learns of this epoch will know them too.
    #[inline(always)]
    pub(crate) fn record(
        &mut self,
        view: &mut View,
        log: &mut Log,
        key: Key,
        kind: AccessKind,
        pc: usize,
    ) {
        let (pass, state, epoch) = (&mut *self.pass, &mut *self.state, view.epoch());
        let (latest, visits) = match kind {
            AccessKind::AtomicRead => (&mut pass.read_in, &mut state.reads),
            _ => (&mut pass.written_in, &mut state.writes),
        };
        if std::mem::replace(latest, epoch) == epoch {
            return;
        }
        let (thread, new) = (view.id(), log_use(log, epoch, key, kind, pc));
        let visit = visits.place(
            thread,
            #[inline(always)]
            |it, searches| view.recalls(it) || searches && view.knows(it),
        );
        match visit {
            // The pass was dropped meanwhile. The first access of the epoch stays.
            Some(visit) if visit.epoch() == epoch => {}
            Some(visit) => visit.set(thread, new),
            None => visits.add(thread, new, &mut |it| view.knows(it)),
        }
    }

    /// Accounts for an operation that began at `version`.
    #[inline(always)]
    pub(crate) fn account(
        mut self,
        (key, version): (Key, u64),
        (view, log, fences): (&mut View, &mut Log, &mut Fences),
        pc: usize,
        effect: Effect,
    ) {
        fences.read(view, &mut self.latest(version), effect);
        if matches!(effect, Effect::Load(_)) && self.pass.read_in != view.epoch() {
            self.count_load(view);
        }
        self.record(view, log, key, effect.kind(), pc);
        let mut latest = self.latest(version);
        fences.write(view, &mut latest, effect);
        if latest.has_changed {
            // The thread has added only what it knows.
            latest.pass.acquired += u64::from(latest.pass.acquired == version);
            latest.pass.gathered = version + 1;
        } else {
            self.hot().set_version(version);
        }
    }

    #[inline(always)]
    fn count_load(&mut self, view: &View) {
        if self.pass.locked_loads > 0 {
            self.pass.locked_loads -= 1;
        } else if self.pass.poller.is_none() {
            self.pass.poller = Some(self.state.add_poller(view.id()));
        }
    }

    #[inline(always)]
    fn latest(&mut self, version: u64) -> Latest<'_, 'd> {
        Latest {
            pass: self.pass,
            release: &mut self.state.release,
            version,
            has_changed: false,
        }
    }
}

/// A hot atomic's release, during one operation.
struct Latest<'a, 'd> {
    pass: &'a mut Pass<'d>,
    release: &'a mut Release,
    version: u64,
    has_changed: bool,
}

impl Location for Latest<'_, '_> {
    #[inline(always)]
    fn show(&mut self, order: Order, mut take: impl FnMut(&Release)) {
        if self.pass.seen(order) != self.version {
            take(self.release);
            self.pass.gathered = self.version;
            if order.acquires() {
                self.pass.acquired = self.version;
            }
        }
    }

    #[inline(always)]
    fn is_acquired(&self) -> bool {
        self.pass.acquired == self.version
    }

    #[inline(always)]
    fn clear(&mut self, comes_again: impl FnOnce(&Release) -> bool) {
        if !comes_again(self.release) {
            self.has_changed = !self.release.clock.is_empty();
            self.release.clear();
        }
        (self.pass.acquired, self.pass.gathered) = (self.version, self.version);
    }

    #[inline(always)]
    fn extend(&mut self) -> &mut Release {
        self.has_changed = true;
        self.release
    }
}

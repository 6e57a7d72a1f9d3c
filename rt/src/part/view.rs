//! What happens before a thread's present.

use std::ops::Range;

use racewatch_abi::shadow::stamp;

use super::private::PrivateCalls;
use super::state::State;
use crate::cell::Cell;
use crate::clock::{Release, Summary, VectorClock};
use crate::epoch::{Epoch, Epochs, Lap, ThreadId};
use crate::screen::Class;
use crate::shadow::WORD;

const KNOWN: usize = 256;

/// An earlier access that races with the current one.
pub(crate) struct Conflict {
    /// The addresses of the words, which all have this cell.
    pub(crate) words: Range<usize>,
    /// The earlier access, cut down to the bytes that both touch.
    pub(crate) cell: Cell,
}

pub(crate) struct View<'d> {
    id: ThreadId,
    /// The thread's name in clocks, during `lap`.
    alias: ThreadId,
    lap: Lap,
    epoch: Epoch,
    /// Shows the epoch as its stamp.
    state: State,
    epochs: &'d Epochs,
    /// Its own entry is brought up to date only when the clock is copied.
    clock: VectorClock,
    /// The epoch in which the clock last learnt of another thread.
    learnt_in: Epoch,
    /// Where the thread's entry lay in the clock that it last released into.
    place: usize,
    /// For some blocks of epochs, the last one that was found to be in the past.
    known: [Epoch; KNOWN],
    /// What the current access races with.
    conflicts: Vec<Conflict>,
    pub(crate) private: PrivateCalls,
}

impl<'d> View<'d> {
    pub(super) fn new(epochs: &'d Epochs, id: ThreadId, state: State) -> Self {
        let epoch = epochs.start(id);
        state.stamp.set(stamp(epoch.0));
        Self {
            id,
            alias: id,
            lap: epochs.lap(),
            epoch,
            state,
            learnt_in: epoch,
            place: 0,
            epochs,
            clock: VectorClock::default(),
            known: [Epoch::NONE; KNOWN],
            conflicts: Vec::new(),
            private: PrivateCalls::default(),
        }
    }

    pub(crate) fn compact_clock(&mut self) {
        self.clock.compact();
    }

    pub(super) fn move_to(&mut self, state: State) {
        self.state = state;
        state.stamp.set(self.stamp());
    }

    #[inline(always)]
    pub(crate) fn id(&self) -> ThreadId {
        self.id
    }

    #[inline(always)]
    pub(crate) fn stamp(&self) -> u64 {
        stamp(self.epoch.0)
    }

    #[inline(always)]
    pub(crate) fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Whether the accesses of `epoch` happen before the thread's next one.
    #[inline(always)]
    pub(crate) fn knows(&mut self, epoch: Epoch) -> bool {
        self.recalls(epoch) || self.look_up(epoch)
    }

    /// [`knows`](Self::knows), or else whether a private call orders the next access after `epoch`.
    #[inline(always)]
    pub(crate) fn follows(&mut self, epoch: Epoch) -> bool {
        self.knows(epoch)
            || !self.private.open.is_empty() && self.private.excuse(self.epochs, epoch)
    }

    /// Whether [`knows`](Self::knows) has lately been true of `epoch`, or of a later one nearby.
    #[inline(always)]
    pub(crate) fn recalls(&self, epoch: Epoch) -> bool {
        self.known[epoch.block() % KNOWN].ends_run_with(epoch)
    }

    #[inline(never)]
    fn look_up(&mut self, epoch: Epoch) -> bool {
        if self.is_behind() {
            // The block may be another's by now.
            return false;
        }
        let (owner, original) = (self.epochs.alias(epoch), self.epochs.original(epoch));
        let last = match owner == self.alias {
            true => original.last_of_block(),
            false => self.clock.get(owner).min(original.last_of_block()),
        };
        if original <= last {
            self.known[epoch.block() % KNOWN] = Epoch(epoch.0 + (last.0 - original.0));
        }
        original <= last
    }

    /// Checks `new` against an `old` access to the same word, and returns what must still be
    /// remembered of `old`.
    #[inline(always)]
    pub(crate) fn check(&mut self, word: usize, old: Cell, new: Cell) -> Cell {
        let common = old.bytes() & new.bytes();
        if common == 0 {
            return old;
        }
        let (conflicts, supersedes) = (old.conflicts_with(new), new.is_as_strong_as(old));
        if !conflicts && !supersedes {
            return old;
        }
        let ordered = self.follows(old.epoch());
        if conflicts && !ordered {
            self.conflict(word, old.with_bytes(common));
        }
        // A plain write replaces even what it races with: those bytes have their report.
        if supersedes
            && (ordered || conflicts)
            && (new.epoch() == self.epoch || self.may_forget(old, new, ordered))
        {
            old.without(common)
        } else {
            old
        }
    }

    /// Whether `old` may give way to `new`, which is as strong. If `new` is aside, its races may be
    /// kept out: the one with `old`, and those that it would have in place of `old`.
    #[cold]
    pub(crate) fn may_forget(&self, old: Cell, new: Cell, ordered: bool) -> bool {
        match (self.class_of(old), self.class_of(new)) {
            (_, None) | (Some(Class::HIDDEN), _) => true,
            (old, new) => ordered && old == new,
        }
    }

    /// The class of an access that is recorded aside.
    #[inline(always)]
    pub(crate) fn class_of(&self, cell: Cell) -> Option<Class> {
        self.epochs.class(cell.epoch())
    }

    /// Whether the current access, whose cell this is, is recorded aside.
    #[inline(always)]
    pub(crate) fn is_aside(&self, new: Cell) -> bool {
        new.epoch() != self.epoch && self.class_of(new).is_some()
    }

    #[cold]
    pub(crate) fn conflict(&mut self, word: usize, cell: Cell) {
        self.conflict_in(word..word + WORD, cell);
    }

    #[cold]
    pub(crate) fn conflict_in(&mut self, words: Range<usize>, cell: Cell) {
        // A range meets the same cell word after word.
        let mut latest = self.conflicts.iter_mut().rev().take(8);
        match latest.find(|it| it.cell == cell && it.words.end == words.start) {
            Some(conflict) => conflict.words.end = words.end,
            None => self.conflicts.push(Conflict { words, cell }),
        }
    }

    #[inline(always)]
    pub(crate) fn has_conflicts(&self) -> bool {
        !self.conflicts.is_empty()
    }

    /// Drops the conflicts with frees that happen before the current access, and returns their words.
    pub(crate) fn excuse_frees(&mut self) -> Vec<Range<usize>> {
        let mut words = Vec::new();
        for conflict in self.take_conflicts() {
            match conflict.cell.is_freed() && self.follows(conflict.cell.epoch()) {
                true => words.push(conflict.words),
                false => self.conflicts.push(conflict),
            }
        }
        words
    }

    pub(crate) fn take_conflicts(&mut self) -> Vec<Conflict> {
        std::mem::take(&mut self.conflicts)
    }

    /// Whether acquiring `release` is sure to teach nothing.
    #[inline(always)]
    pub(crate) fn has_seen(&mut self, release: &Release) -> bool {
        match release.summary {
            Some(Summary { epoch, lap }) => lap == self.lap && self.knows(epoch),
            None => release.clock.is_empty(),
        }
    }

    #[inline(always)]
    pub(crate) fn acquire(&mut self, release: &Release) {
        if !self.has_seen(release) {
            self.learn(release);
        }
    }

    #[cold]
    #[inline(never)]
    fn learn(&mut self, release: &Release) {
        self.clock.join(&release.clock);
        self.learnt_in = self.epoch;
        if let Some(Summary { epoch, .. }) = release.summary.filter(|it| it.lap == self.lap) {
            // What that epoch has touched is likely to come next.
            self.known[epoch.block() % KNOWN] = epoch;
        }
    }

    /// Adds the thread's past to `release`, and starts a new epoch.
    #[inline(always)]
    pub(crate) fn release_into(&mut self, release: &mut Release) {
        let covers = self.has_seen(release);
        self.release_over(release, covers);
    }

    /// The same, told whether the thread [has seen](Self::has_seen) `release`.
    #[inline(always)]
    pub(crate) fn release_over(&mut self, release: &mut Release, covers: bool) {
        // Whoever knows of an epoch knows all that its thread had learnt by then.
        let own = (self.alias, &mut self.place);
        if (release.clock).advance_from(own, self.learnt_in, self.epoch) {
            release.summary = covers.then_some(self.summary());
        } else {
            self.copy_into(release, covers);
        }
        self.start_epoch();
    }

    #[cold]
    #[inline(never)]
    fn copy_into(&mut self, release: &mut Release, covers: bool) {
        self.clock.advance(self.alias, self.epoch);
        match covers {
            true => release.assign(&self.clock, Some(self.summary())),
            false => release.join(&self.clock),
        }
    }

    #[inline(always)]
    pub(crate) fn start_epoch(&mut self) {
        match self.epoch.next() {
            Some(next) => self.enter(next),
            None => self.start_block(),
        }
    }

    #[inline(always)]
    fn enter(&mut self, epoch: Epoch) {
        self.epoch = epoch;
        self.state.stamp.set(self.stamp());
    }

    #[inline(always)]
    fn summary(&self) -> Summary {
        let (epoch, lap) = (self.epoch, self.lap);
        Summary { epoch, lap }
    }

    pub(crate) fn alias(&self) -> ThreadId {
        self.alias
    }

    /// Whether an `epoch` of any lap, made under `alias`, happens before the thread's next access.
    pub(crate) fn has_passed(&self, alias: ThreadId, epoch: Epoch) -> bool {
        alias == self.alias || epoch <= self.clock.get(alias)
    }

    /// Whether a lap has begun that the thread is not in yet.
    #[inline(always)]
    pub(crate) fn is_behind(&self) -> bool {
        self.lap != self.epochs.lap()
    }

    /// Starts an epoch in a new block, and in the present lap.
    #[cold]
    #[inline(never)]
    pub(crate) fn start_block(&mut self) {
        if !self.is_behind() {
            return self.enter(self.epochs.start(self.alias));
        }
        if self.clock.get(self.alias) < self.epoch {
            self.clock.advance(self.alias, self.epoch);
        }
        if self.private.borrows() {
            (self.epochs.private).add(self.epochs, self.private.untold, self.epoch);
        }
        (self.alias, self.lap) = (self.epochs.new_alias(self.id), self.epochs.lap());
        self.known.fill(Epoch::NONE);
        self.enter(self.epochs.start(self.alias));
        (self.learnt_in, self.private.untold) = (self.epoch, self.epoch);
    }
}

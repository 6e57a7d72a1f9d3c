//! Chooses the store that an atomic operation reads or follows, and whether it fails spuriously.

use racewatch_abi::atomic::Order;
use racewatch_rt::Thread;
use smallvec::SmallVec;

use super::history::History;
use super::horizon::Horizons;
use super::{Access, Action, Manner, order_of};
use crate::choice::{Choice, Operation};
use crate::reduction::footprint::Use;
use crate::run::Run;

pub(super) struct Offer<'a> {
    pub(super) history: &'a History,
    pub(super) horizons: &'a Horizons,
    pub(super) patience: Option<u8>,
    pub(super) access: &'a Access<'a>,
    pub(super) manner: Manner,
}

impl Offer<'_> {
    /// Gives the store's position, whether the operation fails, and whether an exhaustive search
    /// takes it for a change even if it stores nothing.
    pub(super) fn choose(&self, thread: &mut Thread, run: &mut Run) -> (usize, bool, bool) {
        let Self {
            history, access, ..
        } = *self;
        let (latest, is_ordinary) = (history.stores.len() - 1, self.manner == Manner::Ordinary);
        let (failure, is_weak) = match access.action {
            Action::CompareExchange { failure, weak, .. } => (failure, weak && is_ordinary),
            _ => (access.order, false),
        };
        let is_sc = [access.order, failure].contains(&Order::SeqCst);
        if is_sc {
            run.touch_fences(Use::Read);
        }
        let may_be_stale = is_ordinary && run.allows(Choice::Store) && thread.synchronises();
        let oldest = match may_be_stale {
            true => run.survey().map_or(0, |it| history.oldest_needed(it)),
            false => latest,
        };
        let stores_from = |first: usize| {
            let mut readable = history.stores.range(first.max(oldest)..);
            readable.any(|store| access.effect(store.value, false).1.is_some())
        };
        let mut binds = false;
        if let Some(survey) = run.survey() {
            // A `SeqCst` load binds later ones to what it has read, unless they are bound already.
            binds = is_sc && survey.orders_fences() && latest > 0 && !history.latest().is_sc();
            // It must hold for every option, since a sleeper stands for them all.
            let writes = binds || stores_from(history.seen(thread));
            let is_missable = survey.is_bounded() && !binds && !history.is_full();
            self.touch(run, writes, is_missable);
        }
        // It may fail on any store that it can read, not only on the latest.
        let fails = is_weak
            && stores_from(history.floor(thread, self.horizons, failure == Order::SeqCst))
            && run.pick(Choice::Spurious, 2) == 1;
        let places = self.places(thread, run, oldest, fails);
        let at = places[run.pick(Choice::Store, places.len())];
        if may_be_stale
            && run.survey().is_some_and(|it| it.is_bounded())
            && self.glances(thread, at)
        {
            run.glance(history.stores[at].step);
        }
        (at, fails, binds)
    }

    /// Whether it is a load that only happens-before keeps from older stores, and that could still read
    /// the one `at` after newer ones.
    fn glances(&self, thread: &mut Thread, at: usize) -> bool {
        let (history, times) = (self.history, self.patience.unwrap_or(u8::MAX));
        let seen = history.seen(thread);
        matches!(self.access.operation(), Operation::Read(_))
            && self.horizons.of(thread, false).settled == 0
            && history.floor(thread, self.horizons, false) == seen
            && history.stores[at].uses < times
            && history.stores.range(seen..).all(|it| it.stale_uses < times)
    }

    fn touch(&self, run: &mut Run, writes: bool, is_missable: bool) {
        let old = self.history.latest().value;
        let how = match (self.manner, self.access.effect(old, false).1) {
            (Manner::Own, _) => return,
            (Manner::Count, Some(1)) if old > 1 => Use::LastButOne,
            (Manner::Count, Some(1..)) | (Manner::Handle, Some(_)) => Use::Count,
            _ if writes && is_missable => Use::Store,
            _ if writes => Use::Write,
            _ => Use::Read,
        };
        run.touch(self.access.address, how);
    }

    /// The positions from `oldest` on that the operation may follow, the latest first.
    fn places(
        &self,
        thread: &mut Thread,
        run: &mut Run,
        oldest: usize,
        fails: bool,
    ) -> SmallVec<[usize; 8]> {
        let (history, latest) = (self.history, self.history.stores.len() - 1);
        let (mut places, mut floors) = (SmallVec::from_elem(latest, 1), [None; 2]);
        if oldest == latest {
            return places;
        }
        for at in (oldest.max(history.seen(thread))..latest).rev() {
            let store = &history.stores[at];
            let (effect, new) = self.access.effect(store.value, fails);
            // [atomics.order] 10: nothing comes between an update and the store that it read.
            let splits_update = new.is_some() && history.stores[at + 1].is_update;
            if splits_update || self.patience.is_some_and(|times| store.stale_uses >= times) {
                continue;
            }
            let is_sc = order_of(effect) == Order::SeqCst;
            let depends_on_fences = |thread| match is_sc {
                true => !history.latest().is_sc(),
                false => self.horizons.of(thread, false).time > 0,
            };
            if run.survey().is_some() && depends_on_fences(thread) {
                run.note_fences_matter();
            }
            let floor = *floors[usize::from(is_sc)]
                .get_or_insert_with(|| history.floor(thread, self.horizons, is_sc));
            places.extend((at >= floor).then_some(at));
        }
        places
    }
}

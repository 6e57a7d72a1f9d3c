//! Weak memory: which stores an atomic operation may read, and where its own store may go.
//!
//! The model is C++20's ([intro.races] 14 to 19, [atomics.order] 4). Operations run one after the
//! other, and each takes a place in its location's modification order that is no earlier than any
//! that it is bound to have seen. Happens-before comes from the detector.
//!
//! Every execution is allowed. These allowed ones are out of reach:
//!
//! 1. Load buffering: a load never reads a store that has not run.
//! 2. The single order of `SeqCst` operations is the order in which they run, so it never goes
//!    against program order and reads-from together. `litmus/models/search.cat` says this exactly.
//! 3. Stores, readers of a store and fences past the limits in `history` and `horizon`.
//! 4. Stale reads across accesses of different sizes to the same bytes.

mod history;
mod horizon;
mod offer;

use std::collections::BTreeMap;
use std::ops::Range;

use racewatch_abi::atomic::Order;
use racewatch_rt::{Effect, Release, Thread};
use smallvec::SmallVec;

use crate::choice::Operation;
use crate::reduction::footprint::Use;
use crate::run::Run;
use history::{History, Store, Users};
use horizon::Horizons;
use offer::Offer;

/// The widest atomic.
const WIDEST: usize = 16;

/// The bytes of an atomic. They hold the value of its latest store, so plain code finds that.
pub trait Cell {
    /// The value, zero-extended.
    fn load(&self) -> u128;
    /// Stores `new` if the value is `expected`. Returns the old value.
    fn compare_exchange(&self, expected: u128, new: u128) -> u128;
}

impl Cell for std::cell::Cell<u128> {
    fn load(&self) -> u128 {
        self.get()
    }

    fn compare_exchange(&self, expected: u128, new: u128) -> u128 {
        self.replace(if self.get() == expected {
            new
        } else {
            self.get()
        })
    }
}

/// What an atomic operation does. Values are cut to its size.
#[derive(Clone, Copy)]
pub enum Action<'a> {
    /// A load.
    Load,
    /// A store of this value.
    Store(u128),
    /// A read-modify-write, with the function from the old value to the new.
    Update(&'a dyn Fn(u128) -> u128),
    /// A compare-exchange.
    CompareExchange {
        /// The value that it must read to succeed.
        expected: u128,
        /// The value that it stores then.
        new: u128,
        /// Its order if it fails.
        failure: Order,
        /// Whether it may fail spuriously.
        weak: bool,
    },
}

/// An atomic operation.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    /// The first byte.
    pub address: usize,
    /// 1, 2, 4, 8 or 16.
    pub size: usize,
    /// The order; for a compare-exchange, on success.
    pub order: Order,
    /// What it does.
    pub action: Action<'a>,
    /// The return address that stands for it.
    pub pc: usize,
    /// The caller's name for it, by which [`Performed::source`] tells its store.
    pub tag: u64,
}

impl Access<'_> {
    /// What the operation is to a search.
    pub fn operation(&self) -> Operation {
        match self.action {
            // A `SeqCst` load binds later ones to what it has read.
            Action::Load if self.order != Order::SeqCst => Operation::Read(self.address),
            _ => Operation::Write(self.address),
        }
    }

    /// What the operation is when it follows a store of `old`, and the value that it stores.
    fn effect(&self, old: u128, fails: bool) -> (Effect, Option<u128>) {
        let cut = |value: u128| value & u128::MAX >> (128 - 8 * self.size);
        match self.action {
            Action::Load => (Effect::Load(self.order), None),
            Action::Store(new) => (Effect::Store(self.order), Some(cut(new))),
            Action::Update(update) => (Effect::Update(self.order), Some(cut(update(old)))),
            Action::CompareExchange { expected, new, .. } if cut(expected) == old && !fails => {
                (Effect::Update(self.order), Some(cut(new)))
            }
            Action::CompareExchange { failure, .. } => (Effect::Load(failure), None),
        }
    }
}

/// What an exhaustive search knows of an atomic operation, which spares it schedules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// Nothing.
    Ordinary,
    /// A stale read or a spurious failure would only make its thread try again. So it has none, and
    /// nor have those below.
    Sure,
    /// It changes a count of references, whose value matters only to the step that leaves 0.
    Count,
    /// The same, where it does not matter to that step either.
    Handle,
    /// Its order with other steps does not matter at all.
    Own,
}

/// What came of an atomic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Performed {
    /// The value of the store that it read or, for a store, follows.
    pub old: u128,
    /// The value that it stored. A compare-exchange has succeeded if there is one.
    pub new: Option<u128>,
    /// The tag of the store of `old`, unless that is the value that the location started with.
    pub source: Option<u64>,
    /// If that store is not the latest: the latest one's value and tag.
    pub missed: Option<(u128, Option<u64>)>,
    /// Whether it is a weak compare-exchange that failed for no reason.
    pub spurious: bool,
    /// Whether `new` differs from all values that the location has had lately.
    pub novel: bool,
}

/// The stores of one schedule.
#[derive(Default)]
pub struct Memory {
    /// By address. They do not overlap.
    histories: BTreeMap<usize, History>,
    horizons: Horizons,
    /// Counts operations.
    time: u64,
    /// How often a store may be read once it is stale.
    patience: Option<u8>,
}

impl Memory {
    /// A memory in which loops that poll make progress: a store that is not the latest is read at
    /// most `times` more. The default has no such limit.
    pub fn with_patience(times: u8) -> Self {
        Self {
            patience: Some(times),
            ..Self::default()
        }
    }

    /// Performs `access` on `cell`, and tells the detector.
    ///
    /// Plain accesses need no call: they go to the cell, and to the detector. One that does not race
    /// comes after all the location's stores, so those after it can only meet the latest.
    pub fn perform(
        &mut self,
        thread: &mut Thread,
        run: &mut Run,
        access: &Access,
        cell: &impl Cell,
    ) -> Performed {
        self.perform_as(Manner::Ordinary, thread, run, access, cell)
    }

    /// The same for an operation of which more is known.
    pub fn perform_as(
        &mut self,
        manner: Manner,
        thread: &mut Thread,
        run: &mut Run,
        access: &Access,
        cell: &impl Cell,
    ) -> Performed {
        self.time += 1;
        let Access { address, size, .. } = *access;
        let value = cell.load();
        let is_current = |known: &History| known.size == size && known.latest().value == value;
        if !self.histories.get(&address).is_some_and(is_current) {
            self.forget(address..address + size);
        }
        let own = Users::One(thread.number());
        let new = || History::new(size, value, own);
        let history = self.histories.entry(address).or_insert_with(new);
        if history.users != own {
            history.users = Users::Several;
        }

        let latest = history.stores.len() - 1;
        let offer = Offer {
            history,
            horizons: &self.horizons,
            patience: self.patience,
            access,
            manner,
        };
        let (mut at, fails, binds) = offer.choose(thread, run);

        history.stores[at].uses = history.stores[at].uses.saturating_add(1);

        let moment = thread.moment();
        let (effect, new, published) = if at < latest {
            let store = &mut history.stores[at];
            store.stale_uses = store.stale_uses.saturating_add(1);
            let (effect, new) = access.effect(store.value, fails);
            let read = &store.published;
            let published = thread.atomic_behind((address, size), access.pc, effect, read);
            (effect, new, published)
        } else {
            if access.effect(value, fails).1.is_some() {
                history.stores[at].published = thread.published_at(address, size);
            }
            let (old, effect, new) = match manner {
                // What a later fence acquired by it would depend on the order of steps that commute.
                Manner::Count | Manner::Handle if access.effect(value, false).1 != Some(0) => {
                    thread.without_gathering((address, size), |thread| {
                        on_latest(thread, access, cell, fails)
                    })
                }
                _ => on_latest(thread, access, cell, fails),
            };
            if old != value {
                // A thread outside the schedule has just stored, and what it published is not kept.
                (*history, at) = (History::new(size, new.unwrap_or(old), Users::Several), 0);
                return Performed {
                    old,
                    ..history.outcome(at, new, false)
                };
            }
            (effect, new, Release::default())
        };

        let spurious = fails && access.effect(history.stores[at].value, false).1.is_some();
        let performed = history.outcome(at, new, spurious);
        if let Some(value) = new {
            let is_update = matches!(effect, Effect::Update(_));
            let store = Store::new(value, Some(access.tag), self.time, is_update, published);
            at = history.insert(at + 1, store);
            history.stores[at].step = run.survey().and_then(|it| it.position());
        }
        let sc_time = (order_of(effect) == Order::SeqCst).then_some(self.time);
        history.stores[at].witness(thread, moment, sc_time);
        if let Some(survey) = run.survey().filter(|_| new.is_some() || binds) {
            history.note_change(survey.position(), at);
        }
        performed
    }

    /// Performs a fence, and tells the detector. Only a `SeqCst` one needs to be a step.
    pub fn fence(&mut self, thread: &mut Thread, run: &mut Run, order: Order) {
        let moment = thread.moment();
        thread.fence(order);
        if order == Order::SeqCst {
            run.touch_fences(Use::Write);
            self.time += 1;
            self.horizons.add(thread, moment, self.time);
        }
    }

    /// Limits what loads may read as a `SeqCst` fence does, and makes no happens-before edge.
    pub fn barrier(&mut self, thread: &mut Thread, run: &mut Run) {
        run.touch_fences(Use::Write);
        self.time += 1;
        self.horizons.add(thread, thread.moment(), self.time);
    }

    /// A [`barrier`](Self::barrier) after which all stores so far have reached the thread.
    pub fn catch_up(&mut self, thread: &mut Thread, run: &mut Run) {
        self.horizons.settle(self.time);
        self.barrier(thread, run);
    }

    /// Makes all stores so far reach all threads.
    pub fn flush(&mut self) {
        self.histories.clear();
    }

    /// Whether an atomic operation has been performed at `address`.
    pub fn knows(&self, address: usize) -> bool {
        self.histories.contains_key(&address)
    }

    /// Whether only one thread has done so.
    pub fn is_private(&self, address: usize) -> bool {
        (self.histories.get(&address)).is_some_and(|history| history.users != Users::Several)
    }

    /// Forgets the stores to memory that is reused.
    pub fn forget(&mut self, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        let near = range.start.saturating_sub(WIDEST - 1)..range.end;
        let overlapping = (self.histories.range(near))
            .filter(|(address, history)| range.start < *address + history.size);
        let addresses: SmallVec<[usize; 8]> = overlapping.map(|(address, _)| *address).collect();
        for address in addresses {
            self.histories.remove(&address);
        }
    }
}

fn order_of(effect: Effect) -> Order {
    let (Effect::Load(order) | Effect::Store(order) | Effect::Update(order)) = effect;
    order
}

/// Performs `access` as a run without a search does. Returns the old value and the new.
fn on_latest(
    thread: &mut Thread,
    access: &Access,
    cell: &impl Cell,
    fails: bool,
) -> (u128, Effect, Option<u128>) {
    thread.atomic(access.address, access.size, access.pc, || {
        loop {
            let old = cell.load();
            let (effect, new) = access.effect(old, fails);
            if new.is_none_or(|new| cell.compare_exchange(old, new) == old) {
                return ((old, effect, new), effect);
            }
        }
    })
}

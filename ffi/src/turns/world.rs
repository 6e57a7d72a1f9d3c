//! The threads of one schedule, and the list of such worlds.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use racewatch_rt::{SpinGuard, SpinLock, rank};
use racewatch_sched::Token;

use super::seat::Turn;
use super::state::{Scope, State};
use crate::runtime::context::Inside;
use crate::sys::errno::keeping_errno;
use crate::sys::kernel;

static LIST: SpinLock<Vec<Arc<World>>, rank::Worlds> = SpinLock::new(Vec::new());
/// The list's length.
static WORLDS: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub fn is_on() -> bool {
    WORLDS.load(Relaxed) != 0
}

pub struct World {
    state: SpinLock<State, rank::World>,
    /// Becomes 1 when the schedule is over.
    pub over: AtomicU32,
    /// The argument of a closure's body, by its address.
    pub argument: usize,
    /// These three are the token's, for use without the lock.
    pub sites: Vec<u32>,
    pub postpones_signals: bool,
    pub is_exhaustive: bool,
}

impl World {
    pub fn new(
        _: Inside<'_>,
        token: &Token,
        tells: bool,
        scope: Scope,
        argument: *mut c_void,
    ) -> Arc<Self> {
        let world = Arc::new(Self {
            state: SpinLock::new(State::new(token, tells, scope)),
            over: AtomicU32::new(0),
            argument: argument.expose_provenance(),
            sites: token.sites.clone(),
            postpones_signals: !token.rules.is_of_format_1,
            is_exhaustive: token.rules.is_exhaustive,
        });
        LIST.lock().push(Arc::clone(&world));
        WORLDS.fetch_add(1, SeqCst);
        world
    }

    pub fn lock(&self, _: Inside<'_>) -> SpinGuard<'_, State, rank::World> {
        self.state.lock()
    }

    /// Works on the state, unless the schedule is over.
    pub fn visit<R>(&self, inside: Inside<'_>, work: impl FnOnce(&mut State) -> R) -> Option<R> {
        let mut state = self.lock(inside);
        let result = (!state.is_over).then(|| keeping_errno(|| work(&mut state)));
        state.save();
        let unlocked = state.unlocked.take();
        drop(state);
        unlocked.map(|mutex| Self::wake_in_others(inside, Some(self), mutex));
        result
    }

    /// Ends a world whose state says that it is over. Its threads get `turn`.
    pub fn close(&self, inside: Inside<'_>, turn: Turn) {
        LIST.lock().retain(|world| !std::ptr::eq(&**world, self));
        WORLDS.fetch_sub(1, SeqCst);
        let places = std::mem::take(&mut self.lock(inside).places);
        places.values().for_each(|place| place.seat.give(turn));
        self.over.store(1, SeqCst);
        kernel::wake(&self.over);
    }

    /// Wakes all who wait for `object` in worlds other than `own`, and says how many.
    pub fn wake_in_others(inside: Inside<'_>, own: Option<&Self>, object: usize) -> usize {
        let list = LIST.lock();
        let is_other = |world: &&Arc<Self>| own.is_none_or(|own| !std::ptr::eq(own, &***world));
        let wake = |it: &Arc<Self>| (it.lock(inside).scheduler).wake(object, u32::MAX, usize::MAX);
        list.iter().filter(is_other).map(wake).sum()
    }

    /// The child of a `fork` has none of the other threads, and so no search.
    pub fn forget_all(_: Inside<'_>) {
        std::mem::forget(std::mem::take(&mut *LIST.lock()));
        WORLDS.store(0, SeqCst);
    }
}

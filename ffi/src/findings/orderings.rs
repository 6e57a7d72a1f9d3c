//! Which ordering of the source each atomic operation has, and what is to take its place.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use racewatch_abi::atomic::Order;
use racewatch_abi::reorder::{Change, NAMES_VARIABLE, REACHED_VARIABLE};
use racewatch_report::Orderings;
use racewatch_report::ordering::{Role, Site};

use super::with_reporter;
use crate::runtime::context::{Inside, Thread, with_thread_inside};
use crate::runtime::run::variable;
use crate::sys::module;

/// Enough to get through std and a few wrappers, also without inlining.
const CALLERS: usize = 7;

/// The values of the two variables, if the whole process has something to do here.
static FILES: OnceLock<[Option<&Path>; 2]> = OnceLock::new();
/// One for that, and one for each trial.
static USERS: AtomicUsize = AtomicUsize::new(0);
static KNOWN: Mutex<Known> = Mutex::new(Known {
    sites: BTreeMap::new(),
    orderings: None,
    trials: BTreeMap::new(),
});

/// A hash of the stack, the role and the program's order.
type Key = (u64, Role, u8);

struct Known {
    sites: BTreeMap<Key, Option<Site>>,
    orderings: Option<Orderings>,
    /// By the closure that each is for. The tests beside it keep their orderings.
    trials: BTreeMap<usize, Trial>,
}

struct Trial {
    changes: Vec<Change>,
    reached: BTreeSet<Key>,
}

fn known(_: Inside) -> MutexGuard<'static, Known> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says whether all atomic operations are to ask for their [`order`].
pub fn start(inside: Inside) -> bool {
    let path = |name| Some(Path::new(OsStr::from_bytes(variable(name)?.to_bytes())));
    let reached = path(REACHED_VARIABLE);
    if reached.is_some() || !inside.options.reorder.is_empty() {
        FILES.get_or_init(|| [path(NAMES_VARIABLE), reached]);
        USERS.fetch_add(1, Relaxed);
    }
    are_wanted()
}

#[inline(always)]
pub fn are_wanted() -> bool {
    USERS.load(Relaxed) != 0
}

/// Does `work` while the threads of `closure` have the `changes`. Also gives the orderings that they reach.
pub fn with_changes<R>(
    inside: Inside,
    closure: usize,
    changes: &[Change],
    work: impl FnOnce() -> R,
) -> (R, Vec<Site>) {
    let (changes, reached) = (changes.to_vec(), BTreeSet::new());
    (known(inside).trials).insert(closure, Trial { changes, reached });
    USERS.fetch_add(1, Relaxed);
    let result = work();
    USERS.fetch_sub(1, Relaxed);
    let mut known = known(inside);
    let reached = (known.trials.remove(&closure).into_iter()).flat_map(|trial| trial.reached);
    let sites = reached.filter_map(|key| known.sites.get(&key)?.clone());
    (result, Site::distinct(sites.collect()))
}

/// The order for an operation at `pc`, if it has an ordering of its own. `closure` gives the caller's.
#[cold]
#[inline(never)]
pub fn order(closure: fn() -> Option<usize>, role: Role, own: Order, pc: usize) -> Option<Order> {
    let closure = closure();
    with_thread_inside(|thread, inside| {
        let key = (thread.hash_of_stack(pc, CALLERS), role, own as u8);
        let mut all = known(inside);
        if FILES.get().is_none() && !all.trials.contains_key(&closure?) {
            return None;
        } else if !all.sites.contains_key(&key) {
            // The reporter's lock comes first.
            drop(all);
            name(thread, inside, key, own, pc);
            all = known(inside);
        }
        let Known { sites, trials, .. } = &mut *all;
        let site = sites.get(&key)?.as_ref()?;
        let trial = closure.and_then(|closure| trials.get_mut(&closure));
        Some(trial.map_or(site.order, |trial| {
            trial.reached.insert(key);
            site.order_with(&trial.changes)
        }))
    })?
}

fn name(thread: &mut Thread, inside: Inside, key: Key, own: Order, pc: usize) {
    let mut stack = thread.capture_stack(pc);
    stack.frames.truncate(1 + CALLERS);
    let offset = |&pc: &usize| module::at(pc, |module| pc - module.base).unwrap_or(pc);
    let offsets = Vec::from_iter(stack.frames.iter().map(offset));
    let [names, reached] = FILES.get().copied().unwrap_or_default();
    with_reporter(inside, |reporter| {
        let known = &mut *known(inside);
        let orderings = (known.orderings).get_or_insert_with(|| Orderings::new(names, reached));
        let site = reporter.ordering(orderings, (&stack, &offsets), key.1, own);
        known.sites.insert(key, site);
    });
}

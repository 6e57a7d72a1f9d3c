//! The kernel thread of a search, while it runs the riders of one schedule.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::rider::Rider;
use crate::runtime::context::within;
use crate::runtime::signal::has_handler;
use crate::sys::signal::swap_mask;
use crate::sys::switch::{self, Suspended};
use crate::sys::{kernel, thread_locals};

/// So many schedules get ordinary threads after one whose riders had to scatter.
const RESPITE: u32 = 64;

thread_local! {
    /// The carrier that runs the calling code, which is a rider's or the search's own.
    static CARRIER: Cell<Option<NonNull<Carrier>>> = const { Cell::new(None) };
    static SCHEDULES_TO_SKIP: Cell<u32> = const { Cell::new(0) };
}

pub(super) struct Carrier {
    /// The search's own code.
    search: Suspended,
    /// The rider that has been given the turn.
    next: Cell<Option<Arc<Rider>>>,
    pub(super) id: i32,
    /// The signals that it blocks, and so all its riders.
    pub(super) mask: u64,
    pub(super) is_scattered: Cell<bool>,
}

/// Whether the calling code runs on a carrier.
#[inline]
pub fn is_riding() -> bool {
    CARRIER.get().is_some()
}

/// The caller must not keep the carrier while it parks, as it may wake at home.
pub(super) fn current<'a>() -> Option<&'a Carrier> {
    // SAFETY: a carrier lasts until the search's own code runs again, and so while a rider does.
    CARRIER.get().map(|carrier| unsafe { carrier.as_ref() })
}

pub(super) fn set_current(carrier: Option<NonNull<Carrier>>) {
    CARRIER.set(carrier);
}

/// Lets `spawn` start the first thread of a schedule, and carries that and the threads that it
/// starts for as long as one of them can ride.
pub fn carry(spawn: impl FnOnce()) {
    static IS_POSSIBLE: OnceLock<bool> = OnceLock::new();
    let is_possible = || switch::is_possible() && thread_locals::can_be_renewed();
    let skips = SCHEDULES_TO_SKIP.replace(SCHEDULES_TO_SKIP.get().saturating_sub(1)) > 0;
    // A handler could run between two riders, and its mask would be all riders'.
    if skips || has_handler() || !*IS_POSSIBLE.get_or_init(is_possible) {
        return spawn();
    }
    let carrier = Carrier {
        search: Suspended::default(),
        next: Cell::new(None),
        id: kernel::thread_id(),
        mask: swap_mask(None),
        is_scattered: Cell::new(false),
    };
    set_current(Some(NonNull::from(&carrier)));
    spawn();
    set_current(None);
    if let Some(first) = carrier.claim_next() {
        // SAFETY: it has been claimed.
        unsafe { (carrier.search).switch_to(first.as_ref(), &AtomicU32::new(0), 0) };
    }
    if carrier.is_scattered.get() {
        SCHEDULES_TO_SKIP.set(RESPITE);
    }
}

/// Has `rider`, which has been given the turn, run: when the caller parks, or else at home.
/// The caller is inside the runtime.
pub fn pass_to(rider: &Arc<Rider>) {
    match current().filter(|carrier| carrier.id == rider.carrier.load(Relaxed)) {
        // The caller itself may get the turn back from a poll.
        Some(_) if rider.running_on().is_some() => {}
        Some(carrier) => drop(
            carrier
                .next
                .replace(Some(Arc::clone(rider)))
                .inspect(|it| it.recall()),
        ),
        None => rider.recall(),
    }
}

impl Carrier {
    /// The code of the rider that has the turn, unless that is not for us to run.
    fn claim_next(&self) -> Option<NonNull<Suspended>> {
        let next = self.next.take()?;
        if next.claim() {
            // Its thread has another count.
            return Some(NonNull::from(&next.code));
        }
        next.recall();
        within(move |_| drop(next));
        None
    }

    /// Parks `own`, whose code calls this, and runs the rider that has the turn. If there is none the
    /// search goes on, and `own` goes home unless it `is_over`.
    pub(super) fn park(&self, own: &Rider, is_over: bool) {
        let next = self.claim_next();
        if next.is_none() && !is_over {
            own.recall();
        }
        // SAFETY: the one has been claimed, and the search is suspended while a rider runs.
        unsafe { own.park(next.map_or(&self.search, |next| next.as_ref())) }
    }
}

//! Who runs a pooled thread: a carrier, nobody, or its own kernel thread.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicU32};

use crate::sys::kernel::{self, MILLISECOND};
use crate::sys::switch::Suspended;

/// A rider that stays parked from one look to the next goes home.
const LOOK_INTERVAL: u64 = 50 * MILLISECOND;
/// The first pause of a kernel thread whose rider is wanted, and has not parked yet.
const FIRST_PAUSE: u64 = MILLISECOND / 50;
/// Room for the frame of a signal that glibc keeps for itself.
const SIDE_STACK: usize = 64 << 10;

/// A rider's place is one of these, or odd while it is parked. Each time it is another odd number.
const RUNNING: u32 = 0;
const HOME: u32 = 2;

#[derive(Default)]
pub struct Rider {
    pub(super) code: Suspended,
    place: AtomicU32,
    parks: AtomicU32,
    /// Becomes 1 when it is to go home.
    is_wanted: AtomicU32,
    /// The kernel's name for the carrier of its schedule.
    pub(super) carrier: AtomicI32,
}

/// What its kernel thread runs on meanwhile.
pub(super) struct SideStack(Vec<u128>);

impl SideStack {
    pub(super) fn new() -> Self {
        Self(vec![0; SIDE_STACK / size_of::<u128>()])
    }
}

impl Rider {
    /// The kernel's name for the carrier, while that runs it.
    pub fn running_on(&self) -> Option<i32> {
        (self.place.load(SeqCst) == RUNNING).then(|| self.carrier.load(Relaxed))
    }

    pub(super) fn is_home(&self) -> bool {
        self.place.load(Acquire) == HOME
    }

    fn is_wanted(&self) -> bool {
        self.is_wanted.load(SeqCst) != 0
    }

    /// Whether it is parked, and not about to go home.
    pub(super) fn is_at_hand(&self) -> bool {
        self.place.load(Relaxed) % 2 == 1 && !self.is_wanted()
    }

    /// Has it go home, now or when it next parks.
    pub fn recall(&self) {
        if !self.is_home() && self.is_wanted.swap(1, SeqCst) == 0 {
            kernel::wake(&self.is_wanted);
        }
    }

    /// Returns whether the caller has got it, and so must resume it.
    pub(super) fn claim(&self) -> bool {
        !self.is_wanted() && self.take(self.place.load(Relaxed), RUNNING)
    }

    fn take(&self, place: u32, new: u32) -> bool {
        place % 2 == 1 && (self.place.compare_exchange(place, new, SeqCst, Relaxed)).is_ok()
    }

    /// Parks the rider, whose code calls this, and resumes `other`.
    ///
    /// # Safety
    ///
    /// `other` is suspended, and the caller's to resume.
    pub(super) unsafe fn park(&self, other: &Suspended) {
        let parks = self.parks.load(Relaxed).wrapping_add(2);
        self.parks.store(parks, Relaxed);
        // SAFETY: the caller's promise. There is no rider unless switching is possible.
        unsafe { self.code.switch_to(other, &self.place, parks | 1) }
    }

    /// Parks the calling thread for the first time. Its kernel thread stays behind.
    pub(super) fn lend(&self, side: &mut SideStack) {
        // SAFETY: it is new.
        unsafe { self.park(&Suspended::call(stay_behind, self, &mut side.0)) }
    }

    /// Returns when a new one has done that.
    pub(super) fn await_lending(&self) {
        while self.place.load(SeqCst) == RUNNING {
            kernel::sleep_on(&self.place, RUNNING, None);
        }
    }
}

/// The thread-locals are the rider's, so this must use none: not even `errno`.
extern "C" fn stay_behind(rider: &Rider) -> ! {
    kernel::wake(&rider.place);
    let mut pause = FIRST_PAUSE;
    loop {
        let place = rider.place.load(SeqCst);
        let is_due =
            rider.is_wanted() || kernel::sleep_on(&rider.is_wanted, 0, Some(LOOK_INTERVAL));
        if is_due && rider.take(place, HOME) {
            // SAFETY: it was parked, and is ours now. Nothing resumes this function.
            unsafe { Suspended::default().switch_to(&rider.code, &rider.place, HOME) };
        } else if place == RUNNING && rider.is_wanted() {
            kernel::sleep_on(&rider.place, RUNNING, Some(pause));
            pause = LOOK_INTERVAL.min(2 * pause);
        }
    }
}

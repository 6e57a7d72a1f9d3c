//! A lock for short critical sections that never allocates and makes no futex call.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};

use lock_api::{GuardNoSend, RawMutex};

use crate::kernel::sleep;
use crate::rank::{self, Rank};

/// Waits a little longer each time, and soon gives the core to the thread that is waited for.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    const SPINS: u32 = 6;
    const YIELDS: u32 = 12;
    const SHORTEST_SLEEP_NS: i64 = 50_000;
    const DOUBLINGS: u32 = 9;

    /// Waits once.
    pub fn wait(&mut self) {
        match self.0.checked_sub(Self::SPINS + Self::YIELDS) {
            None if self.0 < Self::SPINS => (0..1 << self.0).for_each(|_| std::hint::spin_loop()),
            None => std::thread::yield_now(),
            // Thousands of threads that yield would mostly yield to each other.
            Some(sleeps) => sleep(Self::SHORTEST_SLEEP_NS << sleeps.min(Self::DOUBLINGS)),
        }
        self.0 = self.0.saturating_add(1);
    }
}

/// A spin lock of the [`rank`] `R`. All zeros is a valid, unlocked one if it is a valid `T`.
pub type SpinLock<T, R = rank::Table> = lock_api::Mutex<RawSpinLock<R>, T>;

/// Holds a [`SpinLock`]. Threads can share it only if they can share a `T`:
///
/// ```
/// fn share(_: impl Sync) {}
/// share(racewatch_rt::SpinLock::<_>::new(0).lock());
/// ```
///
/// ```compile_fail,E0277
/// fn share(_: impl Sync) {}
/// share(racewatch_rt::SpinLock::<_>::new(std::cell::Cell::new(0)).lock());
/// ```
pub type SpinGuard<'a, T, R = rank::Table> = lock_api::MutexGuard<'a, RawSpinLock<R>, T>;

/// The flag of a [`SpinLock`].
pub struct RawSpinLock<R>(AtomicBool, PhantomData<R>);

// SAFETY: only the thread whose swap finds the flag clear holds the lock, until it clears the flag.
unsafe impl<R: Rank> RawMutex for RawSpinLock<R> {
    const INIT: Self = Self(AtomicBool::new(false), PhantomData);
    /// Ranks are counted for each thread.
    type GuardMarker = GuardNoSend;

    #[inline(always)]
    fn lock(&self) {
        rank::check::<R>();
        if self.0.swap(true, Ordering::Acquire) {
            contend(&self.0);
        }
        rank::count::<R>(1);
    }

    #[inline(always)]
    fn try_lock(&self) -> bool {
        let is_taken = !self.0.swap(true, Ordering::Acquire);
        rank::count::<R>(is_taken.into());
        is_taken
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        rank::count::<R>(-1);
        self.0.store(false, Ordering::Release);
    }
}

#[cold]
fn contend(locked: &AtomicBool) {
    let mut backoff = Backoff::default();
    while locked.load(Ordering::Relaxed) || locked.swap(true, Ordering::Acquire) {
        backoff.wait();
    }
}

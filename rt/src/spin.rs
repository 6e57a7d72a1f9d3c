//! A lock for short critical sections that never allocates and makes no futex call.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::kernel::sleep;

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

/// A spin lock. All zeros is a valid, unlocked one if it is a valid `T`.
#[derive(Default)]
#[repr(C)]
pub struct SpinLock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the lock gives one thread at a time access to the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    /// An unlocked lock.
    pub const fn new(value: T) -> Self {
        Self {
            locked: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    /// Takes the lock.
    #[inline(always)]
    pub fn lock(&self) -> SpinGuard<'_, T> {
        if self.locked.swap(true, Ordering::Acquire) {
            self.contend();
        }
        SpinGuard(self)
    }

    /// Takes the lock, unless it is held.
    #[inline(always)]
    pub fn try_lock(&self) -> Option<SpinGuard<'_, T>> {
        (!self.locked.swap(true, Ordering::Acquire)).then(|| SpinGuard(self))
    }

    #[cold]
    fn contend(&self) {
        let mut backoff = Backoff::default();
        while self.locked.load(Ordering::Relaxed) || self.locked.swap(true, Ordering::Acquire) {
            backoff.wait();
        }
    }
}

/// Holds a [`SpinLock`].
pub struct SpinGuard<'a, T>(&'a SpinLock<T>);

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock, and is borrowed exclusively.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for SpinGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.locked.store(false, Ordering::Release);
    }
}

//! Mutexes, spin locks and read-write locks, of POSIX and of C11.

use std::ffi::c_int;

use libc::{EINVAL, EOWNERDEAD, clockid_t, timespec};
use racewatch_events::Hold;
use racewatch_rt::LockTraits;

use super::ranges::check;
use crate::exports::libraries::shared_memory::identity;
use crate::runtime::context::with_thread;
use crate::sys::given::Given;
use crate::sys::glibc::{self, MutexKind};
use crate::turns::Limit;
use crate::turns::sync::{self, Kind, for_c11};

const THRD_ERROR: c_int = 2;

/// One of libc's locks, as an operation means to hold it.
#[derive(Clone, Copy)]
pub struct Lock {
    address: usize,
    hold: Hold,
    traits: LockTraits,
    kind: Kind,
    destroyed: bool,
    pc: usize,
}

impl Lock {
    #[inline(always)]
    fn new(address: usize, kind: Kind, pc: usize) -> Self {
        let (lock, exclusive) = (identity(address), kind != Kind::Read);
        Self {
            address,
            kind,
            hold: Hold { lock, exclusive },
            traits: LockTraits {
                native: true,
                ..LockTraits::default()
            },
            destroyed: false,
            pc,
        }
    }

    #[inline(always)]
    pub fn mutex(mutex: usize, pc: usize) -> Self {
        let mut lock = Self::new(mutex, Kind::Mutex, pc);
        let kind = MutexKind::of(Given::in_register(mutex));
        lock.destroyed = kind.is_destroyed();
        lock.traits.reentrant = kind.is_recursive();
        lock.traits.checked = kind.is_checked();
        if lock.traits.checked {
            lock.kind = Kind::CheckedMutex;
        }
        lock
    }

    /// What a search knows it by.
    pub fn identity(self) -> (Kind, usize) {
        (self.kind, self.address)
    }

    /// Takes the lock within `limit`: as a step of a search, or else by `take`.
    #[inline(always)]
    fn obtain(self, limit: Limit, take: impl FnOnce() -> c_int) -> c_int {
        sync::take(self.kind, self.address, limit, self.pc).unwrap_or_else(take)
    }

    fn until(self, time: Given<timespec>, take: impl FnOnce() -> c_int) -> c_int {
        check((), self.pc, |ranges, ()| ranges.read_value(time));
        self.tried(self.obtain(Limit::At(time), take))
    }

    fn attempt(self, take: impl FnOnce() -> c_int) -> c_int {
        sync::step(self.address, self.pc);
        self.tried(take())
    }

    fn created(self, status: c_int) -> c_int {
        if status == 0 {
            with_thread(|thread| thread.create_lock(self.hold.lock, self.traits, self.pc));
        }
        status
    }

    fn destroy(self) {
        with_thread(|thread| thread.destroy_lock(self.hold.lock, self.traits, self.pc));
    }

    /// A lock that is still held refuses to be destroyed, and lives on.
    fn destroyed(self, status: c_int) -> c_int {
        match status {
            0 => self.destroy(),
            libc::EBUSY if !self.traits.checked => {
                with_thread(|thread| {
                    thread.try_to_destroy_lock(self.hold.lock, self.traits, self.pc)
                });
            }
            _ => {}
        }
        status
    }

    /// Waits for the lock without a limit.
    #[inline(always)]
    fn wait(self, take: impl FnOnce() -> c_int) -> c_int {
        self.want();
        self.tried(self.obtain(Limit::None, take))
    }

    #[inline(always)]
    pub fn want(self) {
        with_thread(|thread| thread.want_lock(self.hold, self.traits, self.pc));
    }

    /// An attempt that gives up cannot deadlock, and so is no part of the lock order.
    #[inline(always)]
    fn tried(self, status: c_int) -> c_int {
        match status {
            0 | EOWNERDEAD => self.take(),
            _ => self.check_valid(status),
        }
        status
    }

    #[inline(always)]
    pub fn take(self) {
        with_thread(|thread| thread.take_lock(self.hold, self.traits, 1, self.pc));
    }

    #[inline(always)]
    fn check_valid(self, status: c_int) {
        if self.destroyed && (status == EINVAL || status == THRD_ERROR) {
            with_thread(|thread| thread.invalid_lock(self.hold.lock, self.pc));
        }
    }

    #[inline(always)]
    pub fn give(self) {
        with_thread(|thread| thread.give_lock(self.hold, self.traits, false, self.pc));
    }

    #[inline(always)]
    fn unlock(self, unlock: impl FnOnce() -> c_int) -> c_int {
        let status = sync::give(self.kind, self.address, self.pc, || {
            if !self.destroyed {
                self.give();
            }
            unlock()
        });
        self.check_valid(status);
        status
    }
}

intercept! {
    fn pthread_mutex_init(mutex: usize, attributes: usize) -> c_int = |real, pc| {
        let status = real(mutex, attributes);
        Lock::mutex(mutex, pc).created(status)
    };
    fn pthread_mutex_destroy(mutex: usize) -> c_int
        = |real, pc| Lock::mutex(mutex, pc).destroyed(real(mutex));
    fn pthread_mutex_lock(mutex: usize) -> c_int
        = |real, pc| Lock::mutex(mutex, pc).wait(|| real(mutex));
    fn pthread_mutex_trylock(mutex: usize) -> c_int
        = |real, pc| Lock::mutex(mutex, pc).attempt(|| real(mutex));
    fn pthread_mutex_timedlock(mutex: usize, time: Given<timespec>) -> c_int
        = |real, pc| Lock::mutex(mutex, pc).until(time, || real(mutex, time));
    fn pthread_mutex_clocklock(mutex: usize, clock: clockid_t, time: Given<timespec>) -> c_int
        = |real, pc| Lock::mutex(mutex, pc).until(time, || real(mutex, clock, time));
    fn pthread_mutex_unlock(mutex: usize) -> c_int
        = |real, pc| Lock::mutex(mutex, pc).unlock(|| real(mutex));

    fn mtx_init(mutex: usize, kind: c_int) -> c_int = |real, pc| {
        let status = real(mutex, kind);
        Lock::mutex(mutex, pc).created(status)
    };
    fn mtx_destroy(mutex: usize) = |real, pc| {
        Lock::mutex(mutex, pc).destroy();
        real(mutex)
    };
    fn mtx_lock(mutex: usize) -> c_int
        = |real, pc| for_c11(Lock::mutex(mutex, pc).wait(|| real(mutex)));
    fn mtx_trylock(mutex: usize) -> c_int
        = |real, pc| Lock::mutex(mutex, pc).attempt(|| real(mutex));
    fn mtx_timedlock(mutex: usize, time: Given<timespec>) -> c_int
        = |real, pc| for_c11(Lock::mutex(mutex, pc).until(time, || real(mutex, time)));
    fn mtx_unlock(mutex: usize) -> c_int = |real, pc| Lock::mutex(mutex, pc).unlock(|| real(mutex));

    fn pthread_spin_init(lock: usize, shared: c_int) -> c_int
        = |real, pc| Lock::new(lock, Kind::Spin, pc).created(real(lock, shared));
    fn pthread_spin_destroy(lock: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Spin, pc).destroyed(real(lock));
    fn pthread_spin_lock(lock: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Spin, pc).wait(|| real(lock));
    fn pthread_spin_trylock(lock: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Spin, pc).attempt(|| real(lock));
    fn pthread_spin_unlock(lock: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Spin, pc).unlock(|| real(lock));

    fn pthread_rwlock_init(lock: usize, attributes: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Write, pc).created(real(lock, attributes));
    fn pthread_rwlock_destroy(lock: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Write, pc).destroyed(real(lock));
    fn pthread_rwlock_rdlock(lock: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Read, pc).wait(|| real(lock));
    fn pthread_rwlock_tryrdlock(lock: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Read, pc).attempt(|| real(lock));
    fn pthread_rwlock_timedrdlock(lock: usize, time: Given<timespec>) -> c_int
        = |real, pc| Lock::new(lock, Kind::Read, pc).until(time, || real(lock, time));
    fn pthread_rwlock_clockrdlock(lock: usize, clock: clockid_t, time: Given<timespec>) -> c_int
        = |real, pc| Lock::new(lock, Kind::Read, pc).until(time, || real(lock, clock, time));
    fn pthread_rwlock_wrlock(lock: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Write, pc).wait(|| real(lock));
    fn pthread_rwlock_trywrlock(lock: usize) -> c_int
        = |real, pc| Lock::new(lock, Kind::Write, pc).attempt(|| real(lock));
    fn pthread_rwlock_timedwrlock(lock: usize, time: Given<timespec>) -> c_int
        = |real, pc| Lock::new(lock, Kind::Write, pc).until(time, || real(lock, time));
    fn pthread_rwlock_clockwrlock(lock: usize, clock: clockid_t, time: Given<timespec>) -> c_int
        = |real, pc| Lock::new(lock, Kind::Write, pc).until(time, || real(lock, clock, time));
    fn pthread_rwlock_unlock(lock: usize) -> c_int = |real, pc| {
        let has_writer = glibc::rwlock_has_writer(Given::in_register(lock));
        let kind = if has_writer { Kind::Write } else { Kind::Read };
        Lock::new(lock, kind, pc).unlock(|| real(lock))
    };
}

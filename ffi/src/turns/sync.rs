//! libc's locks, condition variables, semaphores and barriers.
//!
//! Locks and semaphores are libc's own, tried until they give way. Who waits for a condition or at
//! a barrier only the world knows. Each function is given the real call, for threads outside.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use libc::{EAGAIN, EBUSY, ETIMEDOUT};
use racewatch_events::Cause;
use racewatch_report::search::Deed;
use racewatch_sched::{Operation, Use, Wait, Woken};

use super::member::{Member, member};
use super::places::Interruption;
use super::state::State;
use super::step::{self, test_cancel, wake};
use super::time::Limit;
use super::world::is_on;
use crate::sys::errno::{self, keeping_errno};
use crate::sys::given::Given;
use crate::sys::glibc::{self, MutexKind, ONCE_DONE, ONCE_IN_PROGRESS};
use crate::sys::kernel;

const THRD_BUSY: c_int = 1;
const THRD_ERROR: c_int = 2;
const THRD_TIMEDOUT: c_int = 4;
/// The mask of a writer's wait, by which readers know it.
const WRITER: u32 = 1;

/// What a thread wants to take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Mutex,
    /// An error-checking or recursive one.
    CheckedMutex,
    Spin,
    Read,
    Write,
    Semaphore,
}

/// Calls libc's function, which takes an object and perhaps a time: one that has long passed.
macro_rules! call {
    ($name:ident, $object:expr) => {
        next!($name as fn(usize, &libc::timespec) -> c_int)($object, &kernel::to_timespec(0))
    };
}

impl Kind {
    /// Takes the object if that needs no waiting, and gives `EBUSY` if it does.
    fn attempt(self, object: usize) -> c_int {
        // Unlike the functions that only try, those with a time limit notice a thread's own lock.
        let status = match self {
            Self::Mutex => call!(pthread_mutex_trylock, object),
            Self::CheckedMutex => call!(pthread_mutex_timedlock, object),
            Self::Spin => call!(pthread_spin_trylock, object),
            Self::Read => call!(pthread_rwlock_timedrdlock, object),
            Self::Write => call!(pthread_rwlock_timedwrlock, object),
            Self::Semaphore => match call!(sem_trywait, object) {
                0 => 0,
                _ => errno::get(),
            },
        };
        match (self, status) {
            (Self::Semaphore, EAGAIN) | (_, ETIMEDOUT) => EBUSY,
            _ => status,
        }
    }

    fn cause(self) -> Cause {
        match self {
            Self::Mutex | Self::CheckedMutex => Cause::Mutex,
            Self::Spin => Cause::SpinLock,
            Self::Read | Self::Write => Cause::RwLock,
            Self::Semaphore => Cause::Semaphore,
        }
    }
}

/// An error number as C11's functions give it. One of their own results stays as it is.
pub fn for_c11(status: c_int) -> c_int {
    match status {
        0 | THRD_ERROR | THRD_TIMEDOUT => status,
        EBUSY => THRD_BUSY,
        ETIMEDOUT => THRD_TIMEDOUT,
        _ => THRD_ERROR,
    }
}

/// An error number as the functions of semaphores give it.
pub fn with_errno(status: c_int) -> c_int {
    kernel::with_errno(-status as isize) as c_int
}

/// Takes a lock or a semaphore, and gives 0 or an error number.
#[inline(always)]
pub fn take(kind: Kind, object: usize, limit: Limit, pc: usize) -> Option<c_int> {
    take_as(member()?, kind, object, limit, pc)
}

#[cold]
fn take_as(member: Member, kind: Kind, object: usize, limit: Limit, pc: usize) -> Option<c_int> {
    let is_known = kind == Kind::Mutex && member.world().is_exhaustive;
    let next = match limit {
        Limit::None if is_known => Operation::Lock(object),
        _ => Operation::Write(object),
    };
    member.step(next, pc)?;
    let mut wait = Wait::on(kind.cause(), object, limit.deadline(member)?);
    if kind == Kind::Write {
        wait.mask = WRITER;
    }
    // A wild pointer faults here, where the thread holds no lock yet.
    Given::<u8>::in_register(object).read_volatile();
    if kind.cause() == Cause::Mutex && MutexKind::of(Given::in_register(object)).has_protocol() {
        super::pool::scatter();
    }
    let (mut status, mut is_late) = (0, false);
    loop {
        if kind == Kind::Semaphore {
            test_cancel();
        }
        let woken = member.wait_if(wait, pc, |state| {
            status = match kind == Kind::Read && holds_readers_back(state, object) {
                true => EBUSY,
                false => kind.attempt(object),
            };
            if status == EBUSY && is_late && kind == Kind::Write {
                // Readers may have waited behind it.
                state.scheduler.wake(object, !WRITER, usize::MAX);
            }
            if status == 0 && is_known {
                state.scheduler.hold(object);
            }
            if status == 0 {
                state.note_taker(member.index(), object);
                state.tell(member.index(), |_| Deed::Takes(wait.cause));
            }
            status == EBUSY && !is_late
        })?;
        match woken {
            None => return Some(if status == EBUSY { ETIMEDOUT } else { status }),
            Some(_) if kind == Kind::Semaphore && member.is_interrupted(Interruption::OfAll) => {
                return Some(libc::EINTR);
            }
            Some(woken) => is_late = woken != Woken::Normally,
        }
    }
}

/// Whether a writer waits for a lock that prefers writers. libc does not see that it waits.
fn holds_readers_back(state: &State, lock: usize) -> bool {
    let is_writer = |wait: Wait| wait.object == Some(lock) && wait.mask == WRITER;
    let prefers_writers = glibc::rwlock_prefers_writers(Given::in_register(lock));
    prefers_writers && state.scheduler.waits().any(|(_, wait)| is_writer(wait))
}

/// A step before a call that does not block.
#[inline(always)]
pub fn step(object: usize, pc: usize) {
    step::step(Operation::Write(object), pc);
}

/// Runs `real`, which unlocks or posts `object`.
#[inline(always)]
pub fn give(kind: Kind, object: usize, pc: usize, real: impl FnOnce() -> c_int) -> c_int {
    step(object, pc);
    let status = real();
    if is_on() {
        tell(pc, Deed::Gives(kind.cause()));
        wake(object, u32::MAX, usize::MAX);
    }
    status
}

fn tell(pc: usize, deed: Deed) {
    if let Some(member) = member() {
        member.with(|state, _| state.tell_own(member.index(), pc, deed));
    }
}

/// Wakes up to `count` members that wait for a condition.
#[inline(always)]
pub fn signal(condition: usize, count: usize, pc: usize) {
    if is_on() {
        step(condition, pc);
        let woken = wake(condition, u32::MAX, count);
        tell(pc, Deed::Signals(woken));
    }
}

/// Waits for a condition, and gives 0 or an error number.
#[inline(always)]
pub fn wait(condition: usize, mutex: (Kind, usize), limit: Limit, pc: usize) -> Option<c_int> {
    wait_as(member()?, condition, mutex, limit, pc)
}

#[cold]
fn wait_as(
    member: Member,
    condition: usize,
    (kind, mutex): (Kind, usize),
    limit: Limit,
    pc: usize,
) -> Option<c_int> {
    member.step_as(Operation::Write(condition), pc)?;
    let wait = Wait::on(Cause::Condition, condition, limit.deadline(member)?);
    test_cancel();
    let mut unlocked = None;
    let woken = member.wait_if(wait, pc, |state| {
        unlocked = Some(call!(pthread_mutex_unlock, mutex));
        state.scheduler.run.touch(mutex, Use::Write);
        state.scheduler.wake(mutex, u32::MAX, usize::MAX);
        state.unlocked = Some(mutex);
        unlocked == Some(0) && !state.wakes_spuriously(member.index())
    });
    let refusal = unlocked?;
    if refusal != 0 {
        return Some(refusal);
    }
    let status = take_as(member, kind, mutex, Limit::None, pc)
        .unwrap_or_else(|| keeping_errno(|| call!(pthread_mutex_lock, mutex)));
    test_cancel();
    match woken.flatten() {
        Some(Woken::Late | Woken::Early) if status == 0 => Some(ETIMEDOUT),
        _ => Some(status),
    }
}

/// Waits at a barrier for as many threads as `count` says.
#[inline(always)]
pub fn meet(barrier: usize, count: impl FnOnce() -> Option<u64>, pc: usize) -> Option<c_int> {
    meet_as(member()?, barrier, count()?, pc)
}

#[cold]
fn meet_as(member: Member, barrier: usize, count: u64, pc: usize) -> Option<c_int> {
    member.step(Operation::Write(barrier), pc)?;
    let Some(round) = member.with(|state, _| state.barriers.arrive(barrier, count))? else {
        wake(barrier, u32::MAX, usize::MAX);
        return Some(libc::PTHREAD_BARRIER_SERIAL_THREAD);
    };
    let wait = Wait::on(Cause::Barrier, barrier, None);
    while (member.wait_if(wait, pc, |state| state.barriers.round(barrier) == round)?).is_some() {}
    Some(0)
}

/// Returns when `pthread_once` would not block, and says whether the routine was still to run.
#[inline(always)]
pub fn await_once(flag: usize, pc: usize) -> bool {
    let flag = Given::in_register(flag);
    let word = flag.atomic();
    let is_pending = word.load(SeqCst) & ONCE_DONE == 0;
    if is_pending {
        member().and_then(|member| await_once_as(member, word, pc));
    }
    is_pending
}

#[cold]
fn await_once_as(member: Member, word: &AtomicU32, pc: usize) -> Option<()> {
    let flag = word.as_ptr().addr();
    let is_running = || word.load(SeqCst) & ONCE_IN_PROGRESS != 0;
    member.step(Operation::Write(flag), pc)?;
    member.wait_if(Wait::on(Cause::Once, flag, None), pc, |_| is_running())?;
    // A routine that unwinds wakes its waiters before libc clears the flag.
    while is_running() {
        member.give_way(pc)?;
    }
    Some(())
}

/// The routine of `pthread_once` has returned, or is unwinding.
#[inline(always)]
pub fn end_once(flag: usize) {
    if is_on() {
        wake(flag, u32::MAX, usize::MAX);
    }
}

//! Condition variables, barriers and semaphores, of POSIX and of C11.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use libc::{clockid_t, timespec};
use racewatch_rt::{Barrier, SpinLock};

use super::lock::Lock;
use super::ranges::{Bytes, WHOLE, check};
use crate::exports::libraries::shared_memory::identity;
use crate::runtime::context::{self, with_runtime, with_thread};
use crate::sys::given::Given;
use crate::turns::Limit;
use crate::turns::sync::{self, Kind, for_c11};

unsafe extern "C" {
    // What `pthread_cleanup_push` once was. Unlike the macro it needs no `setjmp`.
    fn _pthread_cleanup_push(
        buffer: *mut [usize; 4],
        routine: unsafe extern "C" fn(*const c_void),
        argument: *const c_void,
    );
    fn _pthread_cleanup_pop(buffer: *mut [usize; 4], execute: c_int);
    fn pthread_barrierattr_getpshared(attributes: usize, shared: *mut c_int) -> c_int;
}

/// Initialising and destroying an object write it, and using it reads it.
fn touch(object: usize, pc: usize) {
    with_thread(|thread| thread.use_object(object, pc));
}

fn change<R>(object: usize, pc: usize, change: impl FnOnce() -> R) -> R {
    with_thread(|thread| thread.write(object, 1, pc));
    change()
}

fn limit_is_read(limit: Limit, pc: usize) {
    if let Limit::At(time) = limit {
        check((), pc, |ranges, ()| ranges.read_value(time));
    }
}

fn signal(condition: usize, count: usize, pc: usize, signal: impl FnOnce() -> c_int) -> c_int {
    sync::signal(condition, count, pc);
    touch(condition, pc);
    signal()
}

/// A wait gives the mutex up, and has it again even when it times out or is cancelled.
fn wait(
    condition: usize,
    mutex: usize,
    limit: Limit,
    pc: usize,
    wait: impl FnOnce() -> c_int,
) -> c_int {
    unsafe extern "C" fn cancelled(waiting: *const c_void) {
        // SAFETY: it is the pair below, whose frame is still there.
        let (mutex, depth) = unsafe { *waiting.cast::<(Lock, usize)>() };
        mutex.take();
        context::current().state.depth.set(depth.saturating_sub(1));
    }
    touch(condition, pc);
    limit_is_read(limit, pc);
    let mutex = Lock::mutex(mutex, pc);
    mutex.give();
    mutex.want();
    let waiting = (mutex, context::current().state.depth.get());
    let mut buffer = MaybeUninit::uninit();
    // SAFETY: the buffer and the argument outlive the pair of calls.
    let status = unsafe {
        _pthread_cleanup_push(buffer.as_mut_ptr(), cancelled, (&raw const waiting).cast());
        let status = sync::wait(condition, mutex.identity(), limit, pc).unwrap_or_else(wait);
        _pthread_cleanup_pop(buffer.as_mut_ptr(), 0);
        status
    };
    // A checked mutex refuses a waiter that does not hold it.
    if status != libc::EPERM && status != libc::ENOTRECOVERABLE {
        mutex.take();
    }
    status
}

/// A waiter keeps its barrier, which the first thread to leave may destroy.
static BARRIERS: SpinLock<BTreeMap<usize, Arc<SpinLock<Barrier>>>> = SpinLock::new(BTreeMap::new());

fn meet(address: usize, pc: usize, meet: impl FnOnce() -> c_int) -> c_int {
    touch(address, pc);
    let key = identity(address);
    let arrival = with_thread(|thread| {
        let shared = Arc::clone(BARRIERS.lock().entry(key).or_default());
        let round = shared.lock().arrive(thread);
        (shared, round)
    });
    let count = || arrival.as_ref()?.0.lock().count();
    let status = sync::meet(address, count, pc).unwrap_or_else(meet);
    with_thread(move |thread| {
        let (shared, round) = arrival?;
        shared.lock().leave(thread, round);
        Some(())
    });
    status
}

fn acquired(object: usize, status: c_int) -> c_int {
    if status == 0 {
        let object = identity(object);
        with_thread(|thread| thread.acquire_at(object));
    }
    status
}

fn take(semaphore: usize, limit: Limit, pc: usize, real: impl FnOnce() -> c_int) -> c_int {
    touch(semaphore, pc);
    limit_is_read(limit, pc);
    let status = sync::take(Kind::Semaphore, semaphore, limit, pc);
    acquired(semaphore, status.map_or_else(real, sync::with_errno))
}

/// How often each named semaphore is open. libc maps them unseen.
static NAMED: SpinLock<BTreeMap<usize, usize>> = SpinLock::new(BTreeMap::new());

fn release(object: usize) {
    let object = identity(object);
    with_thread(|thread| thread.release_at(object));
}

intercept! {
    fn pthread_cond_init@"GLIBC_2.3.2"(condition: usize, attributes: usize) -> c_int
        = |real, pc| change(condition, pc, || real(condition, attributes));
    fn pthread_cond_destroy@"GLIBC_2.3.2"(condition: usize) -> c_int
        = |real, pc| change(condition, pc, || real(condition));
    fn pthread_cond_signal@"GLIBC_2.3.2"(condition: usize) -> c_int
        = |real, pc| signal(condition, 1, pc, || real(condition));
    fn pthread_cond_broadcast@"GLIBC_2.3.2"(condition: usize) -> c_int
        = |real, pc| signal(condition, usize::MAX, pc, || real(condition));
    fn pthread_cond_wait@"GLIBC_2.3.2"(condition: usize, mutex: usize) -> c_int
        = |real, pc| wait(condition, mutex, Limit::None, pc, || real(condition, mutex));
    fn pthread_cond_timedwait@"GLIBC_2.3.2"(condition: usize, mutex: usize, time: Given<timespec>)
        -> c_int = |real, pc| {
        wait(condition, mutex, Limit::At(time), pc, || real(condition, mutex, time))
    };
    fn pthread_cond_clockwait(
        condition: usize,
        mutex: usize,
        clock: clockid_t,
        time: Given<timespec>,
    ) -> c_int = |real, pc| {
        wait(condition, mutex, Limit::At(time), pc, || real(condition, mutex, clock, time))
    };

    fn cnd_init(condition: usize) -> c_int = |real, pc| change(condition, pc, || real(condition));
    fn cnd_destroy(condition: usize) = |real, pc| change(condition, pc, || real(condition));
    fn cnd_signal(condition: usize) -> c_int
        = |real, pc| signal(condition, 1, pc, || real(condition));
    fn cnd_broadcast(condition: usize) -> c_int
        = |real, pc| signal(condition, usize::MAX, pc, || real(condition));
    fn cnd_wait(condition: usize, mutex: usize) -> c_int
        = |real, pc| for_c11(wait(condition, mutex, Limit::None, pc, || real(condition, mutex)));
    fn cnd_timedwait(condition: usize, mutex: usize, time: Given<timespec>) -> c_int = |real, pc| {
        for_c11(wait(condition, mutex, Limit::At(time), pc, || real(condition, mutex, time)))
    };

    fn pthread_barrier_init(barrier: usize, attributes: usize, count: c_uint) -> c_int = |real, pc| {
        let mut shared = libc::PTHREAD_PROCESS_PRIVATE;
        if attributes != 0 {
            // SAFETY: the program vouches for the attributes.
            unsafe { pthread_barrierattr_getpshared(attributes, &mut shared) };
        }
        let key = identity(barrier);
        with_runtime(|_| {
            let new = Barrier::new(count.into(), shared != libc::PTHREAD_PROCESS_PRIVATE);
            BARRIERS.lock().insert(key, Arc::new(SpinLock::new(new)));
        });
        change(barrier, pc, || real(barrier, attributes, count))
    };
    fn pthread_barrier_destroy(barrier: usize) -> c_int = |real, pc| {
        let key = identity(barrier);
        with_runtime(|_| drop(BARRIERS.lock().remove(&key)));
        change(barrier, pc, || real(barrier))
    };
    fn pthread_barrier_wait(barrier: usize) -> c_int = |real, pc| meet(barrier, pc, || real(barrier));

    fn sem_init(semaphore: usize, shared: c_int, value: c_uint) -> c_int
        = |real, pc| change(semaphore, pc, || real(semaphore, shared, value));
    fn sem_destroy(semaphore: usize) -> c_int = |real, pc| change(semaphore, pc, || real(semaphore));
    fn sem_open(name: Bytes, flags: c_int, mode: c_uint, value: c_uint) -> usize = |real, pc| {
        check((), pc, |ranges, ()| ranges.read_string(name, WHOLE));
        let semaphore = real(name, flags, mode, value);
        with_runtime(|inside| {
            let mut named = NAMED.lock();
            let count = named.entry(semaphore).or_default();
            *count += 1;
            if *count == 1 && semaphore != 0 {
                inside.detector.forget(semaphore..semaphore + size_of::<libc::sem_t>());
            }
        });
        semaphore
    };
    fn sem_close(semaphore: usize) -> c_int = |real, _| {
        with_runtime(|_| NAMED.lock().get_mut(&semaphore).map(|it| *it = it.saturating_sub(1)));
        real(semaphore)
    };
    fn sem_wait(semaphore: usize) -> c_int
        = |real, pc| take(semaphore, Limit::None, pc, || real(semaphore));
    fn sem_trywait(semaphore: usize) -> c_int = |real, pc| {
        sync::step(semaphore, pc);
        touch(semaphore, pc);
        acquired(semaphore, real(semaphore))
    };
    fn sem_timedwait(semaphore: usize, time: Given<timespec>) -> c_int
        = |real, pc| take(semaphore, Limit::At(time), pc, || real(semaphore, time));
    fn sem_clockwait(semaphore: usize, clock: clockid_t, time: Given<timespec>) -> c_int
        = |real, pc| take(semaphore, Limit::At(time), pc, || real(semaphore, clock, time));
    fn sem_getvalue(semaphore: usize, value: Given<c_int>) -> c_int = |real, pc| {
        touch(semaphore, pc);
        let status = acquired(semaphore, real(semaphore, value));
        check(status, pc, |ranges, _| ranges.write_value(value))
    };
    fn sem_post(semaphore: usize) -> c_int = |real, pc| {
        sync::give(Kind::Semaphore, semaphore, pc, || {
            touch(semaphore, pc);
            release(semaphore);
            real(semaphore)
        })
    };
}

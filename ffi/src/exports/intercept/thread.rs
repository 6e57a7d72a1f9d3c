//! The life of a thread: start, end and join.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use libc::{clockid_t, pthread_attr_t, pthread_t, timespec};
use racewatch_events::ThreadNumber;
use racewatch_rt::{Backoff, Release, SpinLock};
use rustix::process::{Resource, getrlimit};

use super::ranges::{WHOLE, check};
use super::thread_memory::{make_room_by_default, program_thread_locals, with_room};
use crate::runtime::context::{
    self, Inside, Thread, with_runtime, with_thread, with_thread_inside,
};
use crate::runtime::renewals;
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;
use crate::sys::glibc::{DESTRUCTOR_ROUNDS, Shape, has_own_stack};
use crate::sys::signal::{PROGRAM_SIGNALS, bit, swap_mask};
use crate::sys::signal_stack;
use crate::sys::stack::{self, Stack};
use crate::turns::pool::{self, Routine};
use crate::turns::{self, Limit, sync::for_c11};

/// The most of the main thread's stack that reports call so, if it has no limit.
const MAIN_STACK_LIMIT: usize = 1 << 27;

/// The threads that can be joined.
static JOINABLE: SpinLock<BTreeMap<pthread_t, Arc<Joinable>>> = SpinLock::new(BTreeMap::new());
/// Its destructor ends a thread; its value is the number of the round.
static END_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

struct Joinable {
    number: ThreadNumber,
    /// Set when the thread ends.
    past: OnceLock<Release>,
}

fn add_joinable(handle: pthread_t, number: ThreadNumber) {
    let past = OnceLock::new();
    JOINABLE
        .lock()
        .insert(handle, Arc::new(Joinable { number, past }));
}

struct Start {
    routine: Routine,
    argument: usize,
    thread: SpinLock<Option<Thread>>,
    /// The signals that the parent had blocked.
    mask: AtomicU64,
    /// Until the parent has put it in `JOINABLE`, the thread must not detach itself or end.
    released: AtomicBool,
    ticket: SpinLock<turns::thread::Ticket>,
}

unsafe extern "C" {
    safe fn pthread_attr_getdetachstate(
        attributes: Given<pthread_attr_t>,
        state: &mut c_int,
    ) -> c_int;
    pub safe fn pthread_self() -> pthread_t;
}

pub fn start_main(inside: Inside, stack_top: usize) {
    let mut key = 0;
    // SAFETY: it fills in the key.
    let status = unsafe { libc::pthread_key_create(&mut key, Some(on_end)) };
    assert_eq!(status, 0);
    let limit = getrlimit(Resource::Stack).current;
    let limit = limit.map_or(usize::MAX, |limit| limit as usize);
    END_KEY.get_or_init(|| key);
    make_room_by_default();
    let mut thread = inside.runtime().detector.attach();
    let stack = stack_top - limit.min(MAIN_STACK_LIMIT)..stack_top;
    thread.set_memory(stack, program_thread_locals());
    add_joinable(pthread_self(), thread.number());
    begin(inside, thread);
}

/// Starts to check a thread that did not come from our `pthread_create`, such as a timer's.
pub fn start_foreign(inside: Inside) {
    #[inline(never)]
    fn start(inside: Inside) {
        let mut thread = inside.runtime().detector.attach();
        super::notify::acquire_requests(&mut thread);
        start_other(inside, thread);
    }
    // glibc's own threads have the smallest of stacks.
    keeping_errno(|| Stack::new().run(|| start(inside)));
}

fn start_other(inside: Inside, mut thread: Thread) {
    // glibc reuses the stacks of finished threads, with the thread-local variables at their top.
    let Range { start, end } = pool::own_stack().unwrap_or_else(stack::own);
    inside.detector.forget(start..end);
    if !is_known_place(end) {
        super::mmap::give_back(start..end);
    }
    turns::reused_as_stack(inside, start..end);
    thread.set_memory(start..end, program_thread_locals());
    begin(inside, thread);
}

/// Whether a recent stack ended here too, so that its shadow memory is about to be used again.
fn is_known_place(end: usize) -> bool {
    static ENDS: [AtomicUsize; 251] = [const { AtomicUsize::new(0) }; 251];
    ENDS[end % ENDS.len()].swap(end, Ordering::Relaxed) == end
}

fn begin(inside: Inside, mut thread: Thread) {
    thread.set_system_id(pool::own_id() as u32);
    context::current().begin(inside, thread);
    if !pool::is_riding() {
        signal_stack::provide();
    }
    await_round(1);
}

fn await_round(round: usize) {
    if let Some(&key) = END_KEY.get() {
        // SAFETY: the key exists, and its value is never used as a pointer.
        unsafe { libc::pthread_setspecific(key, std::ptr::without_provenance(round)) };
    }
}

/// Waits for the last round, so that the program's own destructors are checked.
extern "C" fn on_end(round: *mut c_void) {
    if round.addr() < DESTRUCTOR_ROUNDS {
        return await_round(round.addr() + 1);
    }
    with_thread(Thread::check_regions);
    turns::thread::before_end();
    with_runtime(|inside| {
        signal_stack::withdraw(|addresses| inside.detector.forget(addresses));
        crate::exports::libraries::membarrier::thread_ends(inside);
        let thread = context::current().end()?;
        let (number, past) = (thread.number(), thread.finish());
        let end = JOINABLE.lock().get(&pthread_self()).cloned();
        if end.is_none() {
            inside.detector.forsake(number);
        }
        end?.past.set(past).ok()
    });
    turns::thread::end();
}

extern "C" fn run(start: usize) -> usize {
    // SAFETY: `create` passed on one count of the `Arc`.
    let start = unsafe { Arc::from_raw(std::ptr::with_exposed_provenance::<Start>(start)) };
    let (routine, argument) = (start.routine, start.argument);
    let mut backoff = Backoff::default();
    while !start.released.load(Ordering::Acquire) {
        backoff.wait();
    }
    let inherited = start.mask.load(Ordering::Relaxed);
    let ticket = std::mem::take(&mut *start.ticket.lock());
    ticket.redeem();
    with_runtime(move |inside| {
        let thread = start.thread.lock().take();
        start_other(inside, thread.expect("a thread starts once"));
    });
    // Any other mask is from the thread's attributes.
    let unblockable = bit(libc::SIGKILL) | bit(libc::SIGSTOP);
    if !pool::is_riding() && swap_mask(None) | unblockable == PROGRAM_SIGNALS {
        swap_mask(Some(&inherited));
    }
    // Nothing is left to drop if it unwinds.
    routine(argument)
}

/// The threads that have ended, and are neither joined nor detached. If the main thread is one,
/// it has left the process to the others, and nobody need join them.
pub fn leaked(_: Inside) -> Vec<ThreadNumber> {
    let joinable = JOINABLE.lock();
    let ended = joinable.values().filter(|it| it.past.get().is_some());
    let mut numbers: Vec<_> = ended.map(|it| it.number).collect();
    numbers.sort_unstable();
    if numbers.first() == Some(&0) {
        Vec::new()
    } else {
        numbers
    }
}

pub fn forget_joinable() {
    JOINABLE.lock().clear();
}

/// Runs `wait`, which joins the thread if it returns 0.
fn join(
    (handle, result): (pthread_t, Given<usize>),
    limit: Option<Limit>,
    pc: usize,
    wait: impl FnOnce() -> c_int,
) -> c_int {
    // Once it is joined, a new thread may have the same handle.
    let end = with_runtime(|_| JOINABLE.lock().get(&handle).cloned()).flatten();
    let status = turns::thread::join(handle, result, limit, pc);
    let pooled = || pool::collect(handle).map(|value| result.set(value));
    let status = (status.or_else(|| pooled().map(|()| 0))).unwrap_or_else(wait);
    if let Some(past) = end
        .as_deref()
        .and_then(|end| end.past.get())
        .filter(|_| status == 0)
    {
        with_thread(|thread| thread.acquire(past));
    }
    if status == 0 {
        check((), pc, |ranges, ()| ranges.write_value(result));
    }
    with_runtime(move |_| {
        let mut joinable = JOINABLE.lock();
        let unchanged = Option::zip(joinable.get(&handle), end.as_ref());
        if status == 0 && unchanged.is_some_and(|(now, before)| Arc::ptr_eq(now, before)) {
            joinable.remove(&handle);
        }
    });
    status
}

/// Lets `real` start a thread that runs `routine`. It returns 0 if it has. A thread that has a `shape`
/// may come from the pool instead.
fn create(
    handle: Given<pthread_t>,
    (joinable, is_stack_supplied): (bool, bool),
    shape: Option<Shape>,
    (routine, argument): (Routine, usize),
    pc: usize,
    real: impl Fn(Routine, usize) -> c_int,
) -> c_int {
    turns::thread::before_spawn(pc);
    let start = with_thread(|parent| {
        renewals::on_spawn();
        let mut child = parent.spawn(pc);
        if is_stack_supplied {
            child.set_stack_supplied();
        }
        let (number, thread, released) = (child.number(), SpinLock::new(Some(child)), false.into());
        (
            number,
            Arc::new(Start {
                routine,
                argument,
                thread,
                mask: AtomicU64::new(0),
                released,
                ticket: SpinLock::default(),
            }),
        )
    });
    let Some((number, start)) = start else {
        return real(routine, argument);
    };
    let theirs = Arc::into_raw(Arc::clone(&start));
    let spawn = |routine, argument| (real(routine, argument) == 0).then(|| handle.read());
    let shape = shape.filter(|_| turns::thread::may_be_pooled());
    let hired = shape.and_then(|shape| pool::hire(shape, (run, theirs.expose_provenance()), spawn));
    let is_hired = hired.is_some();
    let (mask, status, rider) = match hired {
        Some((pooled, rider, mask)) => {
            handle.set(pooled);
            (mask, 0, Some(rider))
        }
        None => {
            // The new thread inherits the mask: no handler may run on it before it is checked.
            let mask = swap_mask(Some(&PROGRAM_SIGNALS));
            (mask, real(run, theirs.expose_provenance()), None)
        }
    };
    with_thread_inside(move |parent, inside| {
        if status != 0 {
            // SAFETY: no thread took this count.
            unsafe { Arc::decrement_strong_count(theirs) };
            start.thread.lock().take().map(Thread::finish);
        } else {
            let handle = handle.read();
            *start.ticket.lock() = turns::thread::admit(inside, parent, number, handle, rider);
            if joinable {
                add_joinable(handle, number);
            }
        }
        start.mask.store(mask, Ordering::Relaxed);
        start.released.store(true, Ordering::Release);
    });
    if !is_hired {
        swap_mask(Some(&mask));
    }
    status
}

pub fn detach(handle: pthread_t) {
    with_runtime(|inside| {
        let detached = JOINABLE.lock().remove(&handle);
        detached.map(|it| inside.detector.forsake(it.number))
    });
}

intercept! {
    fn pthread_create(
        handle: Given<pthread_t>,
        attributes: Given<pthread_attr_t>,
        routine: Routine,
        argument: usize,
    ) -> c_int = |real, pc| {
        let mut state = libc::PTHREAD_CREATE_JOINABLE;
        if !attributes.is_null() {
            pthread_attr_getdetachstate(attributes, &mut state);
        }
        let mut roomy = attributes.get().and_then(with_room);
        let attributes = roomy.as_mut().map_or(attributes, Given::of);
        let real = |routine, argument| real(handle, attributes, routine, argument);
        let is_supplied = attributes.get().is_some_and(|it| has_own_stack(&it));
        let shape = attributes.get().map_or(Some(Shape::default()), |it| Shape::of(&it));
        create(handle, (state == libc::PTHREAD_CREATE_JOINABLE, is_supplied), shape, (routine, argument), pc, real)
    };

    // Its routine returns an `int`, in the same register.
    fn thrd_create(handle: Given<pthread_t>, routine: Routine, argument: usize) -> c_int
        = |real, pc| {
        create(handle, (true, false), None, (routine, argument), pc, |run, start| real(handle, run, start))
    };

    fn pthread_detach(handle: pthread_t) -> c_int = |real, _| {
        detach(handle);
        if pool::detach(handle) { 0 } else { real(handle) }
    };

    fn thrd_detach(handle: pthread_t) -> c_int = |real, _| {
        detach(handle);
        if pool::detach(handle) { 0 } else { real(handle) }
    };

    fn thrd_join(handle: pthread_t, result: Given<usize>) -> c_int = |real, pc| {
        // libc's own call would store a pointer where there is room for an `int`.
        let mut value = 0;
        let place = Given::of(&mut value);
        let status = join((handle, place), Some(Limit::None), pc, || real(handle, place));
        if status == 0 {
            result.cast().set(value as c_int);
        }
        for_c11(status)
    };

    fn pthread_join(handle: pthread_t, result: Given<usize>) -> c_int
        = |real, pc| join((handle, result), Some(Limit::None), pc, || real(handle, result));

    fn pthread_tryjoin_np(handle: pthread_t, result: Given<usize>) -> c_int
        = |real, pc| join((handle, result), None, pc, || real(handle, result));

    fn pthread_timedjoin_np(handle: pthread_t, result: Given<usize>, time: Given<timespec>) -> c_int
        = |real, pc| join((handle, result), Some(Limit::At(time)), pc, || real(handle, result, time));

    fn pthread_clockjoin_np(
        handle: pthread_t,
        result: Given<usize>,
        clock: clockid_t,
        time: Given<timespec>,
    ) -> c_int = |real, pc| {
        join((handle, result), Some(Limit::At(time)), pc, || real(handle, result, clock, time))
    };

    fn pthread_setname_np(handle: pthread_t, name: Given<c_char>) -> c_int = |real, pc| {
        let is_kept = handle == pthread_self() && name.text().is_some_and(pool::rename);
        let status = if is_kept { 0 } else {
            pool::scatter();
            real(handle, name)
        };
        check((), pc, |ranges, ()| ranges.read_string::<u8>(name.cast(), WHOLE));
        with_thread_inside(|thread, inside| {
            let number = match handle == pthread_self() {
                true => thread.number(),
                false => JOINABLE.lock().get(&handle)?.number,
            };
            (status == 0).then(|| inside.detector.set_short_name(number, &name.lossy()))
        });
        status
    };
}

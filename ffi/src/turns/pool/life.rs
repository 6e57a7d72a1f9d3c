//! A pooled thread's own side: it is born, runs one of the program's threads after another, and goes
//! home.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::mem;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use libc::pthread_t;

use super::carrier::{self, is_riding};
use super::rider::{Rider, SideStack};
use super::roll::{self, Entry, Job, Name, Routine, Use};
use crate::runtime::context::{self, with_runtime, within};
use crate::sys::errno::keeping_errno;
use crate::sys::glibc::Shape;
use crate::sys::signal::{PROGRAM_SIGNALS, swap_mask};
use crate::sys::switch::Controls;
use crate::sys::thread_locals::{self, ThreadLocals};
use crate::sys::{kernel, signal_stack, stack};
use crate::turns::outsiders;

thread_local! {
    /// A leaked box until the thread goes home.
    static OWN: Cell<Option<NonNull<Own>>> = const { Cell::new(None) };
    /// The destructors of its variables have run.
    static IS_ENDING: Cell<bool> = const { Cell::new(false) };
}

struct Own {
    rider: Arc<Rider>,
    handle: pthread_t,
    /// The kernel's name for its own thread.
    id: i32,
    stack: Range<usize>,
    locals: ThreadLocals,
    /// The robust mutexes that it holds, which only its real end gives up.
    robust: kernel::RobustList,
    side: SideStack,
    /// These two are for the kernel thread to take on.
    mask: Cell<u64>,
    name: Cell<Name>,
}

/// The calling thread's, while it rides. The caller must not keep it while it parks.
fn own<'a>() -> Option<&'a Own> {
    // SAFETY: only `leave_pool` frees the box, and clears the variable.
    OWN.get().map(|own| unsafe { own.as_ref() })
}

struct Birth {
    rider: Arc<Rider>,
    shape: Shape,
    job: Job,
}

/// Has a pooled thread run `routine`, if the caller rides. It first runs when it gets the turn, with
/// all signals blocked if that is at home. `spawn` starts a real thread of that shape, if one is needed.
/// Gives the thread, and the signals that the caller blocks.
pub fn hire(
    shape: Shape,
    (routine, argument): (Routine, usize),
    spawn: impl FnOnce(Routine, usize) -> Option<pthread_t>,
) -> Option<(pthread_t, Arc<Rider>, u64)> {
    let carrier = carrier::current()?;
    let job = Job {
        routine,
        argument,
        carrier: NonNull::from(carrier),
        mask: carrier.mask,
        controls: Controls::own(),
        name: own().and_then(|own| own.name.get()),
    };
    let (handle, rider) = match with_runtime(|inside| roll::hire(inside, shape, job))? {
        Some(idle) => idle,
        None => bear(shape, job, spawn)?,
    };
    rider.carrier.store(carrier.id, Relaxed);
    Some((handle, rider, job.mask))
}

#[cold]
fn bear(
    shape: Shape,
    job: Job,
    spawn: impl FnOnce(Routine, usize) -> Option<pthread_t>,
) -> Option<(pthread_t, Arc<Rider>)> {
    let birth = with_runtime(|inside| {
        let rider = roll::has_room(inside).then(Arc::default)?;
        Some(Birth { rider, shape, job })
    })??;
    swap_mask(Some(&PROGRAM_SIGNALS));
    let handle = spawn(serve, (&raw const birth).expose_provenance());
    swap_mask(Some(&job.mask));
    let Some(handle) = handle else {
        return with_runtime(move |_| drop(birth)).and(None);
    };
    birth.rider.await_lending();
    Some((handle, birth.rider))
}

/// The routine of a pooled thread. It has nothing to drop if the program's unwinds, which is at home.
extern "C" fn serve(birth: usize) -> usize {
    // SAFETY: `bear` waits until the thread is lent.
    let birth = unsafe { &*ptr::with_exposed_provenance::<Birth>(birth) };
    let mut boxed = enter_pool(birth);
    // SAFETY: it has just been leaked, and nothing else uses the stack.
    let Own { rider, side, .. } = unsafe { boxed.as_mut() };
    rider.lend(side);
    loop {
        // SAFETY: a thread that has left the pool does not get here.
        let own = unsafe { boxed.as_ref() };
        let job = match begin(own) {
            Ok(job) => job,
            Err(result) => return result,
        };
        let result = (job.routine)(job.argument);
        if is_riding() {
            thread_locals::destroy(|| IS_ENDING.set(true));
        }
        let Some(carrier) = carrier::current() else {
            return result;
        };
        if !own.robust.is_empty() {
            // The thread that joins it may count on what its end does.
            go_home();
            return result;
        }
        roll::with(own.handle, |entry| entry.end(result));
        carrier::set_current(None);
        carrier.park(&own.rider, true);
    }
}

fn enter_pool(birth: &Birth) -> NonNull<Own> {
    outsiders::set_insider(true);
    let own = with_runtime(|inside| {
        let own = Own {
            rider: Arc::clone(&birth.rider),
            // SAFETY: it has no preconditions.
            handle: unsafe { libc::pthread_self() },
            id: kernel::thread_id(),
            stack: stack::own(),
            locals: ThreadLocals::find(),
            robust: kernel::RobustList::own(),
            side: SideStack::new(),
            mask: Cell::new(0),
            name: Cell::new(None),
        };
        let entry = Entry {
            rider: Arc::clone(&own.rider),
            handle: own.handle,
            shape: birth.shape,
            usage: Use::Hired(birth.job),
            is_detached: false,
        };
        roll::add(inside, entry);
        NonNull::from(Box::leak(Box::new(own)))
    });
    own.expect("a new thread is outside the runtime")
}

/// Makes a new thread of one that has been resumed between two jobs. If that is at home, and there
/// is no job, it gives the result to end with.
fn begin(own: &Own) -> Result<Job, usize> {
    let is_home = own.rider.is_home();
    let usage = match is_home {
        true => strike_off(own),
        false => roll::with(own.handle, |entry| {
            mem::replace(&mut entry.usage, Use::Started)
        }),
    };
    let Some(Use::Hired(job)) = usage else {
        OWN.set(Some(NonNull::from(own)));
        leave_pool();
        outsiders::set_insider(false);
        return Err(match usage {
            Some(Use::Ended(result)) => result,
            _ => 0,
        });
    };
    // SAFETY: they are its own, and no function that is under way has one.
    unsafe { own.locals.renew() };
    OWN.set(Some(NonNull::from(own)));
    job.controls.adopt();
    own.mask.set(job.mask);
    own.name.set(job.name);
    // The stack is forgotten as any new thread's is.
    for block in (own.locals.addresses()).filter(|block| !own.stack.contains(&block.start)) {
        with_runtime(|inside| inside.detector.forget(block));
    }
    match is_home {
        true => leave_pool(),
        false => carrier::set_current(Some(job.carrier)),
    }
    Ok(job)
}

/// Leaves joining and detaching to libc, and gives what the thread is used for.
fn strike_off(own: &Own) -> Option<Use> {
    let entry = within(|inside| roll::remove(inside, own.handle))??;
    if entry.is_detached || matches!(entry.usage, Use::Idle) {
        next!(pthread_detach as fn(pthread_t) -> c_int)(own.handle);
    }
    Some(entry.usage)
}

/// The thread is at home, and off the roll.
fn leave_pool() {
    let Some(own) = OWN.take() else { return };
    // SAFETY: `enter_pool` leaked the box, and the kernel thread has left the side stack.
    let own = unsafe { Box::from_raw(own.as_ptr()) };
    if let Some(name) = own.name.get() {
        let _ = rustix::thread::set_name(CStr::from_bytes_until_nul(&name).unwrap_or_default());
    }
    outsiders::set_insider(true);
    within(move |_| drop(own));
}

/// Parks a rider until it has the turn, or is at home.
pub fn park() {
    let Some((own, carrier)) = own().zip(carrier::current()) else {
        return;
    };
    carrier.park(&own.rider, false);
    if own.rider.is_home() {
        keeping_errno(|| settle(own));
    }
}

#[cold]
fn settle(own: &Own) {
    let mask = own.mask.get();
    carrier::set_current(None);
    strike_off(own);
    leave_pool();
    if context::current().thread().is_null() {
        return outsiders::set_insider(false);
    }
    within(|_| signal_stack::provide());
    swap_mask(Some(&mask));
}

/// Returns on the calling thread's own kernel thread.
pub fn go_home() {
    if let Some(own) = own() {
        own.rider.recall();
        park();
    }
}

/// The calling thread is about to use or change what the kernel keeps for a thread. If it rides, all
/// threads of its schedule go home.
#[inline(always)]
pub fn scatter() {
    #[cold]
    fn scatter() {
        if let Some(carrier) = carrier::current().filter(|_| OWN.get().is_some()) {
            carrier.is_scattered.set(true);
            // The runtime's own calls are right on any thread.
            if with_runtime(|inside| roll::recall_those_of(inside, carrier.id)).is_some() {
                go_home();
            }
        }
    }
    if is_riding() {
        scatter();
    }
}

/// The kernel's name for the calling thread, as the program knows it.
pub fn own_id() -> i32 {
    own().map_or_else(kernel::thread_id, |own| own.id)
}

/// The calling thread's stack, if it rides.
pub fn own_stack() -> Option<Range<usize>> {
    own().map(|own| own.stack.clone())
}

/// Names the calling thread if it rides, and returns whether it has.
pub fn rename(name: &CStr) -> bool {
    let (mut room, bytes) = ([0; 16], name.to_bytes_with_nul());
    let Some((own, start)) = own().zip(room.get_mut(..bytes.len())) else {
        return false;
    };
    start.copy_from_slice(bytes);
    own.name.set(Some(room));
    true
}

/// Whether the calling thread is pooled, and past the destructors of its variables.
pub fn is_ending() -> bool {
    IS_ENDING.get()
}

//! Stands in for the program's signal handlers. One runs at once, unless its thread is inside the
//! runtime.

use std::ffi::c_int;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use libc::{SIG_DFL, SIG_ERR, sighandler_t, siginfo_t, ucontext_t};
use racewatch_rt::{Regions, Release, SpinLock};

use super::context::{self, Thread, with_thread};
use super::deferred::{FAULTS, interrupted_mask};
use super::process::{Notice, tell};
use super::{fatal, handler};
use crate::sys::given::Given;
use crate::sys::signal::{PROGRAM_SIGNALS, bit, swap_action};
use crate::sys::{signal_stack, unwinder};

const SIGNALS: usize = 65;
/// `SIG_HOLD`, the last of the values that are no function.
const LAST_SPECIAL: sighandler_t = 2;

/// The program's handlers. The kernel has `on_signal` in their place, with the program's flags.
static HANDLERS: [AtomicUsize; SIGNALS] = [const { AtomicUsize::new(SIG_DFL) }; SIGNALS];
/// Installing a handler happens before it runs.
static INSTALLED: SpinLock<[Option<Release>; SIGNALS]> = SpinLock::new([const { None }; SIGNALS]);

pub fn run(
    handler: sighandler_t,
    signal: c_int,
    info: Given<siginfo_t>,
    machine: Given<ucontext_t>,
) {
    type Handler = extern "C" fn(c_int, Given<siginfo_t>, Given<ucontext_t>);
    // SAFETY: it is a handler, and one with fewer parameters ignores the rest.
    let function = unsafe { mem::transmute::<usize, Handler>(handler) };
    if handler == fatal::handler() {
        return function(signal, info, machine);
    }
    // The handler has no part in what the code that it interrupts has asked us to ignore.
    let regions = with_thread(|thread| {
        INSTALLED.lock()[signal as usize]
            .as_ref()
            .inspect(|past| thread.acquire(past));
        thread.exchange_regions(Regions::default())
    });
    // `SA_RESETHAND` may have brought the default action back.
    fatal::keep_watch(signal);
    // Only a wait such as `sigsuspend` lets in a signal that is blocked around it.
    let expected = interrupted_mask(machine).read() | !PROGRAM_SIGNALS;
    let is_invited = FAULTS.contains(&signal) || expected & bit(signal) != 0;
    handler::run(signal, handler, is_invited, &mut || {
        function(signal, info, machine)
    });
    regions.and_then(|regions| with_thread(|thread| thread.exchange_regions(regions)));
    tell(Notice::Handled(signal));
    if signal == libc::SIGABRT && is_aborting() {
        fatal::die(signal, info, machine);
    }
}

/// Makes the thread's past happen before all later runs of the signal's handler.
pub fn precede_handler(thread: &mut Thread, signal: c_int) {
    if let Some(past) = INSTALLED.lock().get_mut(signal as usize) {
        thread.release(past.get_or_insert_default());
    }
}

/// `abort` brings the default action back by itself when the handler returns.
fn is_aborting() -> bool {
    unwinder::is_within(next!(abort).get().addr())
}

/// Whether the program has a handler for `signal`, which is no fault.
pub fn is_handled(signal: c_int) -> bool {
    let handler = HANDLERS
        .get(signal as usize)
        .filter(|_| !FAULTS.contains(&signal));
    handler.is_some_and(|handler| handler.load(SeqCst) > LAST_SPECIAL)
}

/// Whether it has one for any such signal.
pub fn has_handler() -> bool {
    (1..SIGNALS as c_int).any(is_handled)
}

/// On x86-64 the kernel passes all three arguments, with or without `SA_SIGINFO`.
extern "C" fn on_signal(signal: c_int, info: Given<siginfo_t>, machine: Given<ucontext_t>) {
    let handler = HANDLERS[signal as usize].load(SeqCst);
    signal_stack::enter((&raw const handler).addr());
    let context = context::current();
    if !context.hold_back(signal, handler, info, machine)
        && !(context.deferred).hold_for_turn(signal, handler, info, machine)
    {
        run(handler, signal, info, machine);
    }
}

/// Stands in for the handler of a signal that libc keeps from `sigaction`.
pub fn adopt(signal: c_int) {
    let mut action = swap_action(signal, None);
    if action.handler > LAST_SPECIAL {
        let handler = mem::replace(&mut action.handler, on_signal as *const () as usize);
        HANDLERS[signal as usize].store(handler, SeqCst);
        swap_action(signal, Some(&action));
    }
}

/// Lets `install` set the handler that stands in for `new`, if any, and return the one it replaced.
/// Returns the program's handler from before.
pub fn replace(
    signal: c_int,
    new: Option<sighandler_t>,
    install: impl FnOnce(Option<sighandler_t>) -> sighandler_t,
) -> sighandler_t {
    let ours = on_signal as *const () as sighandler_t;
    // The runtime's own handlers go to the kernel as they are.
    let slot = HANDLERS
        .get(signal as usize)
        .filter(|_| !context::current().is_busy());
    let Some(slot) = slot else {
        return install(new);
    };
    let wrapped = new.filter(|&new| new > LAST_SPECIAL && new != SIG_ERR && new != ours);
    let before = match wrapped {
        Some(new) => {
            with_thread(|thread| precede_handler(thread, signal));
            slot.swap(new, SeqCst)
        }
        None => slot.load(SeqCst),
    };
    let old = install(wrapped.map(|_| ours).or(new));
    fatal::keep_watch(signal);
    match old {
        _ if old == ours => before,
        _ if old == fatal::handler() => SIG_DFL,
        _ => old,
    }
}

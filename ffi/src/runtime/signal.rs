//! Signal handlers. One runs at once, unless its thread is inside the runtime: then it runs as soon
//! as the thread leaves, which is a matter of instructions, so that it is checked like other code.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;
use std::mem::{self, MaybeUninit};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst, compiler_fence};

use libc::{SIG_DFL, SIG_ERR, sighandler_t, siginfo_t, ucontext_t};
use racewatch_rt::{Release, SpinLock};

use super::context::{self, with_thread};
use super::process::{Notice, tell};
use crate::sys::errno::keeping_errno;
use crate::sys::signal::{bit, swap_action, swap_mask};

const SIGNALS: usize = 65;
/// These cannot wait when the thread has caused them itself.
const FAULTS: [c_int; 7] = {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS]
};
/// All but the two that glibc keeps for itself, which must never be blocked for long.
pub const PROGRAM_SIGNALS: u64 = !(0b11 << 31);
/// `SIG_HOLD`, the last of the values that are no function.
const LAST_SPECIAL: sighandler_t = 2;

/// The program's handlers. The kernel has `on_signal` in their place, with the program's flags.
static HANDLERS: [AtomicUsize; SIGNALS] = [const { AtomicUsize::new(SIG_DFL) }; SIGNALS];
/// Installing a handler happens before it runs.
static INSTALLED: SpinLock<[Option<Release>; SIGNALS]> = SpinLock::new([const { None }; SIGNALS]);

/// A signal that waits for its thread to leave the runtime. All others are blocked meanwhile.
#[repr(C)]
pub struct Deferred {
    /// 0 if none waits.
    signal: Cell<c_int>,
    handler: Cell<sighandler_t>,
    /// The kernel's masks: during the handler, and of the code that was interrupted.
    masks: Cell<[u64; 2]>,
    info: UnsafeCell<MaybeUninit<siginfo_t>>,
}

impl Deferred {
    #[inline(always)]
    pub fn is_waiting(&self) -> bool {
        self.signal.get() != 0
    }

    /// # Safety
    ///
    /// The pointers are those that the kernel gave the running handler.
    unsafe fn defer(
        &self,
        signal: c_int,
        handler: usize,
        info: *mut siginfo_t,
        to: *mut ucontext_t,
    ) {
        let others = FAULTS
            .iter()
            .fold(PROGRAM_SIGNALS, |mask, &fault| mask & !bit(fault));
        let during = swap_mask(Some(&others));
        // SAFETY: the caller's promise. The kernel restores the mask from the context.
        let interrupted = unsafe {
            self.info.get().copy_from(info.cast(), 1);
            let mask = (&raw mut (*to).uc_sigmask).cast::<u64>();
            mask.replace(*mask | others)
        };
        self.masks.set([during, interrupted]);
        self.handler.set(handler);
        compiler_fence(SeqCst);
        self.signal.set(signal);
    }

    #[cold]
    #[inline(never)]
    pub fn deliver(&self) {
        let (signal, handler, [during, interrupted]) =
            (self.signal.take(), self.handler.get(), self.masks.get());
        // SAFETY: all that could write it is blocked, and `getcontext` fills in the zeros.
        let (mut info, mut machine) = unsafe { (*self.info.get(), mem::zeroed::<ucontext_t>()) };
        keeping_errno(|| {
            // SAFETY: the context is only looked at, never resumed.
            unsafe { libc::getcontext(&mut machine) };
            swap_mask(Some(&during));
            run(handler, signal, info.as_mut_ptr(), &mut machine);
            swap_mask(Some(&interrupted));
        });
    }

    /// A forked child has no pending signals.
    pub fn discard(&self) {
        if self.signal.take() != 0 {
            swap_mask(Some(&self.masks.get()[1]));
        }
    }
}

fn run(handler: sighandler_t, signal: c_int, info: *mut siginfo_t, machine: *mut ucontext_t) {
    with_thread(|thread| {
        INSTALLED.lock()[signal as usize]
            .as_ref()
            .inspect(|past| thread.acquire(past));
    });
    type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut ucontext_t);
    // SAFETY: it is the program's handler, and one with fewer parameters ignores the rest.
    unsafe { mem::transmute::<usize, Handler>(handler)(signal, info, machine) };
    tell(Notice::Handled(signal));
}

/// Whether the program has a handler for `signal`, which is no fault.
pub fn is_handled(signal: c_int) -> bool {
    let handler = HANDLERS
        .get(signal as usize)
        .filter(|_| !FAULTS.contains(&signal));
    handler.is_some_and(|handler| handler.load(SeqCst) > LAST_SPECIAL)
}

/// On x86-64 the kernel passes all three arguments, with or without `SA_SIGINFO`.
unsafe extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, machine: *mut ucontext_t) {
    let (context, handler) = (context::current(), HANDLERS[signal as usize].load(SeqCst));
    if context.is_busy() && !FAULTS.contains(&signal) && !context.deferred.is_waiting() {
        // SAFETY: they are the kernel's.
        unsafe { context.deferred.defer(signal, handler, info, machine) };
    } else {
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
            with_thread(|thread| {
                thread.release(INSTALLED.lock()[signal as usize].get_or_insert_default());
            });
            slot.swap(new, SeqCst)
        }
        None => slot.load(SeqCst),
    };
    match install(wrapped.map(|_| ours).or(new)) {
        old if old == ours => before,
        old => old,
    }
}

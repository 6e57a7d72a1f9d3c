//! Signal handlers. One runs at once, unless its thread is inside the runtime: then it runs as soon
//! as the thread leaves, which is a matter of instructions, so that it is checked like other code.

use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst, compiler_fence};

use libc::{SIG_DFL, SIG_ERR, SIG_IGN, sighandler_t, siginfo_t, ucontext_t};
use racewatch_rt::{Release, SpinLock};

use crate::runtime::context::{self, with_thread};
use crate::runtime::process::keeping_errno;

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

/// Sets the thread's mask, if there is a new one, and returns the old.
pub fn swap_mask(new: Option<&u64>) -> u64 {
    let (new, mut old) = (new.map_or(ptr::null(), ptr::from_ref), 0_u64);
    // SAFETY: the kernel's sets have 8 bytes.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            libc::SIG_SETMASK,
            new,
            &mut old,
            8,
        )
    };
    old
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
            .fold(PROGRAM_SIGNALS, |mask, fault| mask & !(1 << (fault - 1)));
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
    crate::turns::signal::handled(signal);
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
    // The kernel's action starts with the handler.
    let (mut action, none) = ([0_usize; 4], ptr::null_mut::<c_void>());
    // SAFETY: each pointer is null where it may be, or leads to such an action.
    unsafe {
        libc::syscall(libc::SYS_rt_sigaction, signal, none, &mut action, 8);
        if action[0] > LAST_SPECIAL {
            let handler = mem::replace(&mut action[0], on_signal as *const () as usize);
            HANDLERS[signal as usize].store(handler, SeqCst);
            libc::syscall(libc::SYS_rt_sigaction, signal, &action, none, 8);
        }
    }
}

/// Lets `install` set the handler that stands in for `new`, if any, and return the one it replaced.
/// Returns the program's handler from before.
fn replace(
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

fn set_handler(
    signal: c_int,
    handler: sighandler_t,
    real: impl FnOnce(c_int, sighandler_t) -> sighandler_t,
) -> sighandler_t {
    replace(signal, Some(handler), |new| {
        real(signal, new.unwrap_or(SIG_IGN))
    })
}

intercept! {
    fn sigaction(signal: c_int, new: *const libc::sigaction, old: *mut c_void) -> c_int = |real, _| {
        // SAFETY: the program vouches for the action.
        let mut action = unsafe { new.as_ref() }.copied();
        let (old, mut status) = (old.cast::<libc::sigaction>(), 0);
        let before = replace(signal, action.map(|action| action.sa_sigaction), |handler| {
            if let Some((action, handler)) = action.as_mut().zip(handler) {
                action.sa_sigaction = handler;
            }
            status = real(signal, action.as_ref().map_or(ptr::null(), ptr::from_ref), old.cast());
            // SAFETY: libc has just filled it in.
            let old = unsafe { old.as_ref() }.filter(|_| status == 0);
            old.map_or(SIG_ERR, |old| old.sa_sigaction)
        });
        if before != SIG_ERR {
            // SAFETY: as above.
            unsafe { (*old).sa_sigaction = before };
        }
        status
    };

    fn signal(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
    fn bsd_signal(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
    fn sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
    fn __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
    fn sigset(number: c_int, handler: sighandler_t) -> sighandler_t
        = |real, _| set_handler(number, handler, real);
}

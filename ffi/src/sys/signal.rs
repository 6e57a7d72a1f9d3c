//! Signals as the kernel has them, past libc and our interceptors.

use std::ffi::c_int;
use std::ptr;

use libc::SIGABRT;

use super::kernel;

/// All but the two that glibc keeps for itself, which must never be blocked for long.
pub const PROGRAM_SIGNALS: u64 = !(0b11 << 31);

/// The kernel's `sigaction`, which differs from libc's.
#[derive(Default)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    pub flags: usize,
    restorer: usize,
    mask: u64,
}

impl Action {
    /// That of a `handler`, which returns to `restorer`.
    pub fn calling<A, B>(handler: extern "C" fn(c_int, A, B), restorer: usize) -> Self {
        Self {
            handler: handler as usize,
            flags: (libc::SA_SIGINFO as u32 | linux_raw_sys::general::SA_RESTORER) as usize,
            restorer,
            mask: 0,
        }
    }
}

const _: () = assert!(size_of::<Action>() == size_of::<linux_raw_sys::general::kernel_sigaction>());

/// The signal's place in a mask.
pub const fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// Makes a call that sets a value, if there is a new one, and returns the old.
///
/// # Safety
///
/// `T` must be the kernel's type for the call.
unsafe fn swap<T: Default>(call: libc::c_long, which: c_int, new: Option<&T>) -> T {
    let (new, mut old) = (new.map_or(ptr::null(), ptr::from_ref), T::default());
    let [new, place] = [new, &raw mut old].map(<*const T>::expose_provenance);
    // SAFETY: it reads `new`, unless that is null, and fills in `old`.
    unsafe { kernel::call(call, [which as usize, new, place, size_of::<u64>(), 0, 0]) };
    old
}

/// Sets the thread's mask, if there is a new one, and returns the old.
pub fn swap_mask(new: Option<&u64>) -> u64 {
    // SAFETY: the kernel's sets have 64 bits.
    unsafe { swap(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, new) }
}

/// The same for the signal's action.
pub fn swap_action(signal: c_int, new: Option<&Action>) -> Action {
    // SAFETY: that is the kernel's layout.
    unsafe { swap(libc::SYS_rt_sigaction, signal, new) }
}

/// libc's form of the action that a signal starts with.
pub fn default_action() -> libc::sigaction {
    // SAFETY: zeros are `SIG_DFL`, with no flags and an empty mask.
    unsafe { std::mem::zeroed() }
}

/// Raises a signal past the program's handler and our own. It waits if it is blocked.
pub fn raise_unhandled(signal: c_int) {
    swap_action(signal, Some(&Action::default()));
    let ids = [std::process::id() as c_int, kernel::thread_id(), signal];
    let [process, thread, signal] = ids.map(|id| id as usize);
    // SAFETY: it takes no pointers.
    unsafe { kernel::call(libc::SYS_tgkill, [process, thread, signal, 0, 0, 0]) };
}

pub fn abort() {
    raise_unhandled(SIGABRT);
    swap_mask(Some(&!bit(SIGABRT)));
}

/// Runs `work`, which may call libc's cancellation points, and leaves any request pending.
pub fn postponing_cancellation<R>(work: impl FnOnce() -> R) -> R {
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, old: &mut c_int) -> c_int;
    }
    const DISABLE: c_int = 1;
    let mut state = 0;
    pthread_setcancelstate(DISABLE, &mut state);
    let result = work();
    pthread_setcancelstate(state, &mut state);
    result
}

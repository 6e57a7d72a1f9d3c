//! Signals as the kernel has them, past libc and our interceptors.

use std::ffi::c_int;
use std::ptr;

use libc::{SIG_DFL, SIGABRT};

use super::kernel;

/// The kernel's `sigaction`, which differs from libc's.
#[derive(Default)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    pub flags: usize,
    restorer: usize,
    mask: u64,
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

/// Raises SIGABRT past the program's handler and our own.
pub fn abort() {
    let default = Action {
        handler: SIG_DFL,
        ..Action::default()
    };
    swap_action(SIGABRT, Some(&default));
    swap_mask(Some(&!bit(SIGABRT)));
    let ids = [std::process::id() as c_int, kernel::thread_id(), SIGABRT];
    let [process, thread, signal] = ids.map(|id| id as usize);
    // SAFETY: it takes no pointers.
    unsafe { kernel::call(libc::SYS_tgkill, [process, thread, signal, 0, 0, 0]) };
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

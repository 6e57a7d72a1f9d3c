//! A second stack for each thread, on which a handler can run when the first has overflowed.

use std::cell::Cell;
use std::ops::Range;
use std::ptr;

use libc::{SS_DISABLE, stack_t};

use super::kernel;

/// The program's handlers that ask for such a stack get it too, so it is roomy. Little is touched.
const SIZE: usize = 256 << 10;

type Room = std::mem::MaybeUninit<[u8; SIZE]>;

thread_local! {
    static OWN: Cell<*mut Room> = const { Cell::new(ptr::null_mut()) };
    static WAS_USED: Cell<bool> = const { Cell::new(false) };
}

/// Sets the thread's, if there is a new one, and gives the old unless the kernel refuses.
fn swap(new: Option<stack_t>) -> Option<stack_t> {
    let mut old = DISABLED;
    let new = new.as_ref().map_or(ptr::null(), ptr::from_ref);
    let [new, place] = [new, &raw mut old].map(<*const stack_t>::expose_provenance);
    // SAFETY: it reads `new`, unless that is null, and fills in `old`.
    (unsafe { kernel::call(libc::SYS_sigaltstack, [new, place, 0, 0, 0, 0]) } == 0).then_some(old)
}

const DISABLED: stack_t = stack_t {
    ss_sp: ptr::null_mut(),
    ss_flags: SS_DISABLE,
    ss_size: 0,
};

fn addresses() -> Range<usize> {
    OWN.get().addr()..OWN.get().addr() + SIZE
}

/// Gives the calling thread one, unless it has its own. The thread must be busy.
pub fn provide() {
    if swap(None).is_some_and(|old| old.ss_flags & SS_DISABLE != 0) {
        OWN.set(Box::into_raw(Box::new_uninit()));
        swap(Some(stack_t {
            ss_sp: OWN.get().cast(),
            ss_flags: 0,
            ss_size: SIZE,
        }));
    }
}

/// A handler calls it with the address of a local.
pub fn enter(local: usize) {
    WAS_USED.set(WAS_USED.get() || addresses().contains(&local));
}

/// Takes it back from a busy thread, and first lets `forget` have it if the program has used it.
pub fn withdraw(forget: impl FnOnce(Range<usize>)) {
    // The kernel refuses if the thread is running on it.
    if !OWN.get().is_null() && swap(Some(DISABLED)).is_some() {
        if WAS_USED.get() {
            forget(addresses());
        }
        // SAFETY: `provide` leaked the box, and the kernel has forgotten it.
        drop(unsafe { Box::from_raw(OWN.replace(ptr::null_mut())) });
    }
}

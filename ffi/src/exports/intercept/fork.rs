//! `fork`: the child goes on being checked, as a process with one thread.

use std::cell::Cell;
use std::ffi::c_int;

use crate::findings;
use crate::runtime::context::{self, with_thread};
use crate::runtime::gate;
use crate::sys::errno::keeping_errno;

thread_local! {
    /// False if a signal handler forks while its thread is inside the runtime.
    static CLOSED_GATE: Cell<bool> = const { Cell::new(false) };
    /// The same for a fork that the program announces, which may be libc's as well.
    static ANNOUNCED: Cell<bool> = const { Cell::new(false) };
}

/// Registered before all other handlers, ours run nearest to the `fork`.
pub fn watch() {
    // SAFETY: the handlers are functions of the right type.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

extern "C" fn before() {
    crate::turns::pool::scatter();
    CLOSED_GATE.set(!context::current().is_busy());
    if CLOSED_GATE.get() {
        keeping_errno(gate::close);
    }
}

extern "C" fn in_parent() {
    if CLOSED_GATE.get() {
        gate::open();
    }
}

extern "C" fn in_child() {
    if !CLOSED_GATE.get() {
        return;
    }
    // The child's memory is a snapshot: all that the other threads did lies in its past.
    let others = gate::others().into_iter();
    let mut pasts: Vec<_> = others
        .filter_map(|other| Some(other.end()?.finish()))
        .collect();
    super::thread::forget_joinable();
    context::within(crate::turns::process::leave_in_child);
    context::within(findings::reset);
    gate::open_in_child();
    with_thread(move |thread| {
        pasts.drain(..).for_each(|past| thread.acquire(&past));
        thread.outlive_finished();
    });
}

/// The program is about to fork past libc. What it does until [`announced`] is not checked.
pub fn announce() {
    before();
    ANNOUNCED.set(CLOSED_GATE.get());
}

pub fn announced(is_child: bool) {
    CLOSED_GATE.set(ANNOUNCED.take());
    if is_child { in_child() } else { in_parent() }
}

intercept! {
    // Its child would run on the parent's records of this very thread. POSIX allows it to be `fork`.
    // SAFETY: it has no preconditions.
    fn vfork() -> libc::pid_t = |_, _| unsafe { libc::fork() };

    // Its parent would leave by an `_exit` that we do not see, and with status 0.
    fn daemon(keeps_folder: c_int, keeps_streams: c_int) -> c_int = |real, _| {
        // SAFETY: it has no preconditions.
        if findings::has_own_finding() && unsafe { libc::fork() } > 0 {
            crate::exports::start::exit_now(0);
        }
        real(keeps_folder, keeps_streams)
    };
}

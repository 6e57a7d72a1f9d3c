//! All cancellables may share one lock. It orders only the calls on the same one.

use std::cell::Cell;
use std::ffi::c_int;

use super::super::hook::{acquire, release};
use crate::sys::unwinder::finally;

thread_local! {
    /// The cancellable that the thread is in a call on, or 0.
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

/// Comes after one of GIO's global locks is taken, and before it is given back.
pub fn set_held(is_held: bool) {
    match (CURRENT.get(), is_held) {
        (0, _) => {}
        (cancellable, true) => acquire(cancellable),
        (cancellable, false) => release(cancellable),
    }
}

fn on<R>(cancellable: usize, call: impl FnOnce() -> R) -> R {
    let outer = CURRENT.replace(cancellable);
    finally(call, || CURRENT.set(outer))
}

/// Stands for its flag.
fn flag(cancellable: usize) -> usize {
    cancellable + 1
}

hooks! { HOOKS:
    fn g_cancellable_cancel(cancellable: usize) = |real, _| {
        if cancellable != 0 {
            release(flag(cancellable));
        }
        on(cancellable, || real(cancellable))
    };
    fn g_cancellable_is_cancelled as "g_cancellable_is_cancelled" "g_cancellable_set_error_if_cancelled"
        (cancellable: usize, error: usize) -> c_int = |real, _| {
        let is_cancelled = real(cancellable, error);
        if is_cancelled != 0 {
            acquire(flag(cancellable));
        }
        is_cancelled
    };
    // If it is cancelled already, the handler runs at once.
    fn g_cancellable_connect as "g_cancellable_connect" "g_cancellable_disconnect" "g_cancellable_reset"
        (cancellable: usize, b: usize, c: usize, d: usize) -> usize = |real, _| {
        acquire(flag(cancellable));
        on(cancellable, || real(cancellable, b, c, d))
    };
}

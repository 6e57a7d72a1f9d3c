//! One-time initialisation. An attempt that throws or is cancelled happens before the next.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::OnceLock;

use crate::runtime::context::with_thread;
use crate::sys::module;
use crate::sys::unwinder::finally;
use crate::turns::sync::{await_once, end_once};

type Initialiser = extern "C" fn();

/// The addresses of libgcc's unwinder. It sets itself up at the first panic or throw, which must not
/// come before every later one.
static UNWINDER: OnceLock<Range<usize>> = OnceLock::new();

pub fn start() {
    UNWINDER.get_or_init(|| module::defining(c"_Unwind_RaiseException"));
}

thread_local! {
    /// The flag and the routine of the innermost call: a routine takes no argument.
    static INNERMOST: Cell<Option<(usize, Initialiser)>> = const { Cell::new(None) };
}

extern "C" fn attempt() {
    let (flag, routine) = INNERMOST.get().expect("it runs inside `once`");
    with_thread(|thread| thread.acquire_at(flag));
    let is_unwinders = (UNWINDER.get()).is_some_and(|it| it.contains(&(routine as usize)));
    finally(
        || routine(),
        || {
            if !is_unwinders {
                with_thread(|thread| thread.release_at(flag));
            }
        },
    );
}

fn once(flag: usize, routine: Initialiser, real: impl FnOnce(Initialiser)) {
    let was_pending = await_once(flag, 0);
    let outer = INNERMOST.replace(Some((flag, routine)));
    finally(
        || real(attempt),
        || {
            INNERMOST.set(outer);
            if was_pending {
                end_once(flag);
            }
        },
    );
    with_thread(|thread| thread.acquire_at(flag));
}

intercept! {
    // glibc's cannot fail.
    fn pthread_once(flag: usize, routine: Initialiser) -> c_int = |real, _| {
        once(flag, routine, |routine| _ = real(flag, routine));
        0
    };
    fn call_once(flag: usize, routine: Initialiser)
        = |real, _| once(flag, routine, |routine| real(flag, routine));
}

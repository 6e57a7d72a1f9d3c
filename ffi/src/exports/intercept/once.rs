//! One-time initialisation. An attempt that throws or is cancelled happens before the next.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;

use crate::runtime::context::with_thread;
use crate::sys::module;
use crate::turns::sync::{await_once, end_once};

type Initialiser = extern "C" fn();

/// The unwinder's flag for its second pass, and the answer that lets it go on.
const CLEANUP_PHASE: c_int = 2;
const CONTINUE_UNWIND: c_int = 8;

/// The addresses of libgcc's unwinder. It sets itself up at the first panic or throw, which must not
/// come before every later one.
static UNWINDER: OnceLock<Range<usize>> = OnceLock::new();

pub fn start() {
    UNWINDER.get_or_init(|| module::defining(c"_Unwind_RaiseException"));
}

/// The arguments of a call, whose routine takes none.
#[derive(Clone, Copy)]
struct Call {
    flag: usize,
    routine: Initialiser,
    outer: *const Call,
}

thread_local! {
    static INNERMOST: Cell<*const Call> = const { Cell::new(ptr::null()) };
}

fn innermost() -> Call {
    // SAFETY: it is only asked for inside `once`, which holds the record.
    unsafe { *INNERMOST.get() }
}

// The runtime has no landing pads, so this frame's personality routine learns of the unwinding.
symbol!("globl", "racewatch_once_attempt", [
    ".cfi_personality 0x1b, {1}",
    "sub rsp, 8",
    ".cfi_adjust_cfa_offset 8",
    "call {0}",
    "add rsp, 8",
    ".cfi_adjust_cfa_offset -8",
    "ret",
], sym attempt, sym on_unwind);

unsafe extern "C" {
    safe fn racewatch_once_attempt();
}

extern "C" fn attempt() {
    let Call { flag, routine, .. } = innermost();
    with_thread(|thread| thread.acquire_at(flag));
    routine();
    if !UNWINDER
        .get()
        .is_some_and(|it| it.contains(&(routine as usize)))
    {
        with_thread(|thread| thread.release_at(flag));
    }
}

extern "C" fn on_unwind(_version: c_int, actions: c_int) -> c_int {
    if actions & CLEANUP_PHASE != 0 {
        let Call { flag, outer, .. } = innermost();
        with_thread(|thread| thread.release_at(flag));
        INNERMOST.set(outer);
        end_once(flag);
    }
    CONTINUE_UNWIND
}

fn once(flag: usize, routine: Initialiser, real: impl FnOnce(Initialiser)) {
    let was_pending = await_once(flag, 0);
    let outer = INNERMOST.get();
    let call = Call {
        flag,
        routine,
        outer,
    };
    INNERMOST.set(&call);
    real(racewatch_once_attempt);
    INNERMOST.set(outer);
    if was_pending {
        end_once(flag);
    }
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

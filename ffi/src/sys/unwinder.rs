//! The walk of the machine's stack that libgcc's unwinder offers.

use std::ffi::c_int;

use super::given::Given;

/// An `_Unwind_Context`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frame(Given);

type Visit<'walk> = &'walk mut dyn FnMut(Frame) -> bool;

// The visitor is opaque to C.
#[allow(improper_ctypes)]
unsafe extern "C" {
    safe fn _Unwind_Backtrace(
        step: extern "C" fn(Frame, &mut Visit) -> c_int,
        visit: &mut Visit,
    ) -> c_int;
    #[link_name = "_Unwind_FindEnclosingFunction"]
    pub safe fn function_at(address: usize) -> usize;
    safe fn _Unwind_GetCFA(frame: Frame) -> usize;
    safe fn _Unwind_GetIP(frame: Frame) -> usize;
    safe fn _Unwind_GetRegionStart(frame: Frame) -> usize;
}

impl Frame {
    /// Where its call returns to.
    pub fn pc(self) -> usize {
        _Unwind_GetIP(self)
    }

    pub fn function(self) -> usize {
        _Unwind_GetRegionStart(self)
    }

    /// Its address on the stack.
    pub fn place(self) -> usize {
        _Unwind_GetCFA(self)
    }
}

/// Visits the frames from the innermost on, for as long as `visit` returns true.
pub fn walk(mut visit: impl FnMut(Frame) -> bool) {
    const STOP: c_int = 4;
    extern "C" fn step(frame: Frame, visit: &mut Visit) -> c_int {
        if visit(frame) { 0 } else { STOP }
    }
    _Unwind_Backtrace(step, &mut (&mut visit as Visit));
}

/// Whether the thread is inside a call of the function at this address.
pub fn is_within(function: usize) -> bool {
    let mut is_found = false;
    walk(|frame| {
        is_found = frame.function() == function;
        !is_found
    });
    is_found
}

type Step<'call> = &'call mut dyn FnMut();

// The runtime has no landing pads, so this frame's personality routine learns of the unwinding.
symbol!("globl", "racewatch_finally", [
    ".cfi_personality 0x1b, {1}",
    "push rsi",
    ".cfi_adjust_cfa_offset 8",
    "call {0}",
    "pop rsi",
    ".cfi_adjust_cfa_offset -8",
    "ret",
], sym take_step, sym on_unwind);

// The steps are opaque to the assembly.
#[allow(improper_ctypes)]
unsafe extern "C" {
    safe fn racewatch_finally(body: &mut Step, cleanup: &mut Step);
}

extern "C" fn take_step(step: &mut Step) {
    step();
}

extern "C" fn on_unwind(_version: c_int, actions: c_int, _: u64, _: Given, frame: Frame) -> c_int {
    const CLEANUP_PHASE: c_int = 2;
    const CONTINUE_UNWIND: c_int = 8;
    if actions & CLEANUP_PHASE != 0 {
        // SAFETY: the frame is that of `racewatch_finally`, which has pushed the reference.
        take_step(unsafe { &mut **std::ptr::with_exposed_provenance::<*mut Step>(frame.place()) });
    }
    CONTINUE_UNWIND
}

/// Runs `body` and then `cleanup`, also if an exception or a cancellation leaves `body`.
///
/// `cleanup` runs out of line, so it finds its thread afresh if a fiber has moved to another.
pub fn finally<R>(body: impl FnOnce() -> R, mut cleanup: impl FnMut()) -> R {
    let (mut body, mut result) = (Some(body), None);
    let mut cleanup: Step = std::hint::black_box(&mut cleanup);
    let mut run = || result = body.take().map(|body| body());
    racewatch_finally(&mut (&mut run as Step), &mut cleanup);
    cleanup();
    result.expect("the body has returned")
}

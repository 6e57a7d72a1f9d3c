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

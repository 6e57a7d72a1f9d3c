//! `setjmp` and `longjmp`: the frames that a jump leaves are taken off the call stack.
//!
//! The depth travels in the buffer itself, so it needs no table and survives a copy of the buffer.

use std::ffi::{c_int, c_void};

use crate::runtime::context;
use crate::sys::given::Given;
use crate::sys::glibc::spare_in_jump_buffer;

/// libc must see the caller's own stack and registers, so each symbol ends in a jump to it.
macro_rules! saving {
    ($($name:ident)+) => {$(
        symbol!("weak", concat!("__racewatch_libc_", stringify!($name)), [
            "sub rsp, 24",
            ".cfi_adjust_cfa_offset 24",
            "mov [rsp], rdi", "mov [rsp + 8], rsi",
            "call {0}",
            "mov rdi, [rsp]", "mov rsi, [rsp + 8]",
            "add rsp, 24",
            ".cfi_adjust_cfa_offset -24",
            "jmp rax",
        ], sym $name);

        extern "C" fn $name(buffer: Given) -> *mut c_void {
            let depth = context::current().state.depth.get();
            spare_in_jump_buffer(buffer).set(depth as u32);
            next!($name).get()
        }
    )+};
}

saving!(setjmp _setjmp __sigsetjmp);

fn restore(buffer: Given) {
    let state = &context::current().state;
    let depth = spare_in_jump_buffer(buffer).read() as usize;
    // It is rubbish if the buffer was filled past us. Coroutines do jump to greater depths.
    if depth <= state.capacity.get() {
        state.depth.set(depth);
    }
}

macro_rules! jumping {
    ($($name:ident)+) => { intercept! {$(
        fn $name(buffer: Given, value: c_int) = |real, _| {
            restore(buffer);
            real(buffer, value)
        };
    )+} };
}

jumping!(longjmp _longjmp siglongjmp __longjmp_chk);

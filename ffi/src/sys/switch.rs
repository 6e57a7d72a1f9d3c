//! Moves a thread's registers, stack and thread pointer from one kernel thread to another.

use std::arch::asm;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// Where a thread's stack ends while no kernel thread runs it. Its registers lie there.
#[derive(Default)]
#[repr(transparent)]
pub struct Suspended(AtomicUsize);

/// What `racewatch_switch` leaves on a stack.
#[repr(C)]
struct Frame {
    /// The control words of SSE and of the x87.
    controls: [u32; 2],
    thread_pointer: usize,
    rbx: usize,
    r12: usize,
    others: [usize; 4],
    resumes_at: usize,
}

symbol!(
    "globl",
    "racewatch_switch",
    [
        ".irp register, rbp, r15, r14, r13, r12, rbx",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset \\register, 0",
        ".endr",
        "push qword ptr fs:0",
        "push rax",
        ".cfi_adjust_cfa_offset 16",
        "stmxcsr [rsp]",
        "fnstcw [rsp + 4]",
        "mov [rdi], rsp",
        "mov rsp, rsi",
        "mov rax, [rsp + 8]",
        "wrfsbase rax",
        "mov [rdx], ecx",
        "ldmxcsr [rsp]",
        "fldcw [rsp + 4]",
        "add rsp, 16",
        ".cfi_adjust_cfa_offset -16",
        ".irp register, rbx, r12, r13, r14, r15, rbp",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "ret",
    ],
);

symbol!(
    "globl",
    "racewatch_first_frame",
    [".cfi_undefined rip", "mov rdi, rbx", "call r12", "ud2",],
);

unsafe extern "C" {
    fn racewatch_switch(own: &Suspended, stack: usize, word: &AtomicU32, value: u32);
    fn racewatch_first_frame();
}

/// Whether the kernel lets us write the thread pointer, and keeps no shadow stack of returns.
pub fn is_possible() -> bool {
    const HWCAP2_FSGSBASE: u64 = 2;
    let mut shadow_stack = 0_usize;
    // SAFETY: the call only reads. Without a shadow stack the instruction does nothing.
    unsafe {
        asm!("rdsspq {}", inout(reg) shadow_stack, options(nomem, nostack));
        libc::getauxval(libc::AT_HWCAP2) & HWCAP2_FSGSBASE != 0 && shadow_stack == 0
    }
}

impl Suspended {
    /// A call of `start` on `stack`, with the calling thread's thread pointer.
    pub fn call<T>(start: extern "C" fn(&T) -> !, argument: &T, stack: &mut [u128]) -> Self {
        let thread_pointer;
        // SAFETY: the ABI keeps the thread pointer there.
        unsafe { asm!("mov {}, fs:0", out(reg) thread_pointer, options(nostack, readonly)) };
        let frame = Frame {
            controls: Controls::DEFAULT.0,
            thread_pointer,
            rbx: std::ptr::from_ref(argument).expose_provenance(),
            r12: start as usize,
            others: [0; 4],
            resumes_at: racewatch_first_frame as *const () as usize,
        };
        assert!(size_of_val(stack) > size_of::<Frame>());
        let place = stack.as_mut_ptr_range().end.cast::<Frame>().wrapping_sub(1);
        // SAFETY: it lies in the stack.
        unsafe { place.write(frame) };
        Self(place.expose_provenance().into())
    }

    /// Suspends the caller here, and resumes `other`. Once nothing of the caller's is in use, `word`
    /// gets `value`. The call returns on whichever kernel thread resumes the caller.
    ///
    /// # Safety
    ///
    /// Switching [is possible](is_possible), `other` is suspended, and nobody else resumes it.
    pub unsafe fn switch_to(&self, other: &Self, word: &AtomicU32, value: u32) {
        // SAFETY: the caller's promise. It keeps all that a function must keep.
        unsafe { racewatch_switch(self, other.0.load(Relaxed), word, value) }
    }
}

/// How floating-point arithmetic rounds and traps, which a new thread inherits.
#[derive(Clone, Copy)]
pub struct Controls([u32; 2]);

impl Controls {
    const DEFAULT: Self = Self([0x1f80, 0x37f]);

    pub fn own() -> Self {
        let mut words = [0; 2];
        // SAFETY: they fill in the words.
        unsafe { asm!("stmxcsr [{0}]", "fnstcw [{0} + 4]", in(reg) &mut words, options(nostack)) };
        Self(words)
    }

    pub fn adopt(self) {
        // SAFETY: the words are those of another of the program's threads.
        unsafe { asm!("ldmxcsr [{0}]", "fldcw [{0} + 4]", in(reg) &self.0, options(nostack)) };
    }
}

//! The way from the middle of a library's function into ours, and back with nothing changed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use iced_x86::{Instruction, OpKind, Register};

/// What an observer keeps while its instruction runs.
pub type Note = [usize; 2];

/// Is told of each run of one instruction.
pub trait Observer: Sync {
    fn before(&self, registers: &Registers) -> Note;
    fn after(&self, note: Note, flags: Flags);
}

/// The general registers, by their numbers.
#[repr(C)]
pub struct Registers([u64; 16]);

impl Registers {
    /// The whole register that `part` lies in. The stack pointer is not the program's.
    pub fn get(&self, part: Register) -> u64 {
        match part.is_gpr() {
            true => self.0[part.full_register().number()],
            // The base of a segment.
            false => 0,
        }
    }

    /// Changes the whole register for the code that has called.
    pub fn set(&mut self, register: Register, value: u64) {
        self.0[register.number()] = value;
        if register == Register::RAX {
            self.0[Register::RSP.number()] = value;
        }
    }

    /// Where the instruction's memory operand lies.
    pub fn address(&self, instruction: &Instruction) -> usize {
        let operand = u32::from(instruction.op0_kind() != OpKind::Memory);
        let value = |register, _, _| Some(self.get(register));
        instruction.virtual_address(operand, 0, value).unwrap_or(0) as usize
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Flags(u64);

impl Flags {
    pub fn is_zero(self) -> bool {
        self.0 & 1 << 6 != 0
    }

    pub fn is_negative(self) -> bool {
        self.0 & 1 << 7 != 0
    }
}

/// What a stub keeps on the stack, below the red zone.
#[repr(C)]
pub(super) struct Kept {
    observer: &'static &'static dyn Observer,
    note: Note,
}

/// The state of the code that has called a function of [`saving_all`].
#[repr(C)]
pub struct Frame<T> {
    pub registers: Registers,
    flags: Flags,
    pub pc: usize,
    /// What it has at the top of its stack.
    pub kept: T,
}

/// Without it there are no vector registers beyond those that `fxsave` saves.
pub static HAS_XSAVE: AtomicBool = AtomicBool::new(false);

pub fn start() {
    HAS_XSAVE.store(is_x86_feature_detected!("xsave"), Relaxed);
}

/// Defines a function that calls `$handler` with a [`Frame`]. The mask stands for the SSE, AVX and
/// AVX-512 registers, which take up to 2,688 bytes with the header at 512.
macro_rules! saving_all {
    ($symbol:literal, $handler:path) => {
        symbol!("globl", $symbol, [
            ".cfi_undefined rip",
            "pushfq",
            ".irp r, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rax, rbx, rdx, rcx, rax",
            "push \\r", ".endr",
            "mov rbx, rsp", "sub rsp, 2688", "and rsp, -64", "cld",
            "xor edx, edx", "mov eax, 0xe6",
            "movzx ebp, byte ptr [rip + {1}]", "test ebp, ebp", "jz 2f",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "mov [rsp + 512 + 8 * \\n], rdx", ".endr",
            "xsave [rsp]", "jmp 3f",
            "2:", "fxsave [rsp]",
            "3:", "mov rdi, rbx", "call {0}",
            "xor edx, edx", "mov eax, 0xe6",
            "test ebp, ebp", "jz 4f",
            "xrstor [rsp]", "jmp 5f",
            "4:", "fxrstor [rsp]",
            "5:", "mov rsp, rbx",
            // The stack pointer's place holds a second copy of `rax`.
            ".irp r, rax, rcx, rdx, rbx, rax, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
            "pop \\r", ".endr",
            "popfq",
            "ret",
        ], sym $handler, sym crate::sys::code::HAS_XSAVE);
    };
}

saving_all!("racewatch_probe_before", before);
saving_all!("racewatch_probe_after", after);

unsafe extern "C" {
    fn racewatch_probe_before();
    fn racewatch_probe_after();
}

extern "C" fn before(frame: &mut Frame<Kept>) {
    frame.kept.note = frame.kept.observer.before(&frame.registers);
}

extern "C" fn after(frame: &mut Frame<Kept>) {
    frame.kept.observer.after(frame.kept.note, frame.flags);
}

/// What a stub calls before its instruction, and after it.
pub(super) fn entries() -> [usize; 2] {
    [racewatch_probe_before, racewatch_probe_after].map(|entry| entry as *const () as usize)
}

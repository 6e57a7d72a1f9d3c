//! Variadic functions, which stable Rust cannot define.

use super::ranges::Bytes;
use crate::exports::detour::Saved;
use crate::sys::given::Given;

/// The bytes of the integer registers in a register save area, and of those and the vector ones.
const INTEGERS_END: u32 = 48;
const VECTORS_END: u32 = 176;

/// The `va_list` of x86-64. A copy goes through the arguments on its own.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments {
    integer_offset: u32,
    vector_offset: u32,
    stack: Given<Bytes>,
    registers: Given,
}

impl Arguments {
    /// Those of a call that follow its first `named` words.
    pub fn after(saved: Given<Saved>, named: usize) -> Self {
        Self {
            integer_offset: 8 * named as u32,
            vector_offset: INTEGERS_END,
            stack: saved.at(1).cast(),
            registers: saved.cast(),
        }
    }

    /// The next integer or pointer.
    pub fn word(&mut self) -> Bytes {
        let place = if self.integer_offset < INTEGERS_END {
            self.integer_offset += 8;
            self.registers.field(self.integer_offset as usize - 8)
        } else {
            let place = self.stack;
            self.stack = place.at(1);
            place
        };
        place.read()
    }

    pub fn skip_double(&mut self) {
        match self.vector_offset < VECTORS_END {
            true => self.vector_offset += 16,
            false => self.stack = self.stack.at(1),
        }
    }

    pub fn skip_long_double(&mut self) {
        self.stack = self.stack.field(self.stack.addr() % 16 + 16);
    }
}

/// Defines libc's `$name` by the interceptor `$listed`, which takes a `va_list` after the `$named`
/// arguments, and so in `$register`.
macro_rules! variadic {
    ($($named:literal $register:literal: $($name:ident = $listed:ident),+;)+) => {$($(
        symbol!("weak", concat!("__racewatch_libc_", stringify!($name)), [
            "sub rsp, 200",
            ".cfi_adjust_cfa_offset 200",
            "mov [rsp + 8], rsi", "mov [rsp + 16], rdx", "mov [rsp + 24], rcx",
            "mov [rsp + 32], r8", "mov [rsp + 40], r9",
            "movups [rsp + 48], xmm0", "movups [rsp + 64], xmm1", "movups [rsp + 80], xmm2",
            "movups [rsp + 96], xmm3", "movups [rsp + 112], xmm4", "movups [rsp + 128], xmm5",
            "movups [rsp + 144], xmm6", "movups [rsp + 160], xmm7",
            concat!("mov dword ptr [rsp + 176], 8 * ", $named),
            "mov dword ptr [rsp + 180], 48",
            "lea rax, [rsp + 208]", "mov [rsp + 184], rax",
            "mov [rsp + 192], rsp",
            concat!("lea ", $register, ", [rsp + 176]"),
            "movq xmm0, [rsp + 200]",
            "call {0}",
            "add rsp, 200",
            ".cfi_adjust_cfa_offset -200",
            "ret",
        ], sym $listed);
    )+)+};
}

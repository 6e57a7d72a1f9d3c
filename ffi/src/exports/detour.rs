//! Runs a function of ours ahead of another, whose arguments we need not know.

/// What a call came with, as it lies on the stack during a detour. It starts as the register save
/// area of a `va_list` does, and the arguments that are on the stack follow it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Saved {
    pub words: [usize; 6],
    vectors: [[u8; 16]; 8],
    rax: usize,
    pub caller: usize,
}

// Gives the function in `r11` the `Saved` and `r10`, and jumps to its result.
symbol!(
    "globl",
    "racewatch_detour",
    [
        "sub rsp, {size}",
        ".cfi_adjust_cfa_offset {size}",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + 48 + 16 * \\n], xmm\\n",
        ".endr",
        "mov [rsp + 176], rax",
        "mov rdi, rsp",
        "mov rsi, r10",
        "call r11",
        "mov r10, rax",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "mov rdx, [rsp + 16]",
        "mov rcx, [rsp + 24]",
        "mov r8, [rsp + 32]",
        "mov r9, [rsp + 40]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups xmm\\n, [rsp + 48 + 16 * \\n]",
        ".endr",
        "mov rax, [rsp + 176]",
        "add rsp, {size}",
        ".cfi_adjust_cfa_offset -{size}",
        "jmp r10",
    ],
    size = const std::mem::offset_of!(Saved, caller),
);

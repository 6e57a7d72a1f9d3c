//! Start-up, calls and plain accesses.

use std::mem::offset_of;

use racewatch_abi::entry::{RENEWAL_SLOTS, ThreadState};
use racewatch_abi::shadow::{
    HIT_BITS, MAP_TABLE_OFFSET, READ_CELL_OFFSET, REGION_SHIFT, REGIONS, WORD_IN_REGION,
    WRITE_CELL_OFFSET,
};
use racewatch_events::AccessKind;
use racewatch_rt::{NoSlot, Vptr};

use crate::exports::entry::{self, check};
use crate::runtime::context::{self, with_thread};
use crate::runtime::renewals;
use crate::sys::given::Given;
use crate::sys::symbol::Caller;

/// Every object file calls it from a constructor.
#[unsafe(no_mangle)]
extern "C" fn __tsan_init() {
    crate::exports::start::start();
    crate::exports::intercept::loader::on_constructor();
}

// In assembly, since its rare way needs the caller's stack pointer.
symbol!(
    "globl",
    "__tsan_func_entry",
    [
        "movzx eax, di",
        "add rax, [rip + __racewatch_renewals@GOTPCREL]",
        "cmp byte ptr [rax], 0", "jne 3f",
        "mov rcx, [rip + __racewatch_thread@GOTTPOFF]",
        "mov rax, fs:[rcx + {depth}]",
        "cmp rax, fs:[rcx + {capacity}]", "jae 2f",
        "inc qword ptr fs:[rcx + {depth}]",
        "mov rcx, fs:[rcx + {frames}]",
        "mov [rcx + 8 * rax], rdi",
        "ret",
        "2:", "jmp {enter}",
        "3:", "lea rsi, [rsp + 8]", "jmp {renew}",
    ],
    depth = const offset_of!(ThreadState, depth),
    capacity = const offset_of!(ThreadState, capacity),
    frames = const offset_of!(ThreadState, frames),
    enter = sym entry::__racewatch_enter,
    renew = sym enter_anew,
);
const _: () = assert!(RENEWAL_SLOTS == 1 << u16::BITS);

extern "C" fn enter_anew(pc: usize, bottom: Given<usize>) {
    entry::enter(pc);
    renewals::renew_frame(pc, bottom);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_func_exit() {
    let depth = &context::current().state.depth;
    // A function may return on another fiber than it was entered on.
    depth.set(depth.get().saturating_sub(1));
}

extern "C" fn sized<const WRITE: bool, const SIZE: usize>(address: usize, pc: usize) {
    check::<WRITE>(address, SIZE, pc);
}

/// Defines `$symbol` as the hit test for `$size` bytes in one word. Most calls end here, and in
/// assembly they need no second jump to learn their return address.
macro_rules! tested {
    ($symbol:expr, 16, $write:literal) => {
        symbol!("globl", $symbol, ["mov rsi, [rsp]", "jmp {0}"], sym sized::<$write, 16>);
    };
    ($symbol:expr, $size:literal, $write:literal) => {
        symbol!(
            "globl",
            $symbol,
            [
                ".if {size} > 1", "test dil, {size} - 1", "jnz 3f", ".endif",
                "mov rsi, [rip + __racewatch_map@GOTPCREL]",
                "mov rax, rdi", "shr rax, {shift}", "and eax, {regions} - 1",
                "mov edx, edi", "and edx, {word}",
                "add rdx, [rsi + 8 * rax + {table}]",
                "mov rax, [rip + __racewatch_thread@GOTTPOFF]",
                "mov rax, fs:[rax + {stamp}]",
                "xor rax, [rsi + rdx + {row}]",
                ".if {size} == 8", "test rax, {bits} | 0xff", ".else",
                "mov ecx, edi", "and ecx, 7", "shr al, cl", "test rax, {bits} | ((1 << {size}) - 1)",
                ".endif",
                "jnz 2f",
                "ret",
                "2:", "mov rsi, [rsp]", "jmp {miss}",
                "3:", "mov rsi, [rsp]", "jmp {check}",
            ],
            size = const $size,
            shift = const REGION_SHIFT,
            regions = const REGIONS,
            word = const WORD_IN_REGION,
            table = const MAP_TABLE_OFFSET,
            stamp = const offset_of!(ThreadState, stamp),
            row = const if $write { WRITE_CELL_OFFSET } else { READ_CELL_OFFSET },
            bits = const HIT_BITS as i64,
            miss = sym entry::miss_sized::<$write, $size>,
            check = sym sized::<$write, $size>,
        );
    };
}

/// Defines the accesses of each size. A volatile one is plain, and a read and write is a write.
macro_rules! accesses {
    (@ $size:tt, $write:literal, $($name:literal)+) => {$(
        tested!(concat!("__tsan_", $name, $size), $size, $write);
    )+};
    ($($size:tt)+) => {$(
        accesses!(@ $size, false, "read" "unaligned_read" "volatile_read" "unaligned_volatile_read");
        accesses!(@ $size, true, "write" "unaligned_write" "volatile_write" "unaligned_volatile_write");
        accesses!(@ $size, true, "read_write" "unaligned_read_write");
        symbol!("globl", concat!("__tsan_read", $size, "_pc"), ["jmp {0}"], sym sized::<false, $size>);
        symbol!("globl", concat!("__tsan_write", $size, "_pc"), ["jmp {0}"], sym sized::<true, $size>);
    )+};
}

accesses!(1 2 4 8 16);

symbol!("globl", "__tsan_read_range", ["mov rdx, [rsp]", "jmp {0}"], sym check::<false>);
symbol!("globl", "__tsan_write_range", ["mov rdx, [rsp]", "jmp {0}"], sym check::<true>);
symbol!("globl", "__tsan_read_range_pc", ["jmp {0}"], sym check::<false>);
symbol!("globl", "__tsan_write_range_pc", ["jmp {0}"], sym check::<true>);

export!("globl", "__tsan_vptr_read", vptr_read);
export!("globl", "__tsan_vptr_update", vptr_update);

extern "C" fn vptr_read(slot: usize, caller: Caller) {
    if slot % 8 != 0 {
        with_thread(|thread| thread.touch(slot, 8, AccessKind::VptrRead, caller.pc()));
    } else if !entry::hits::<false>(slot, 8) {
        entry::miss_word::<false>(slot, NoSlot, caller.pc(), Vptr);
    }
}

/// Every destructor stores its class's table again. That changes nothing in the most derived one,
/// which may therefore wait for the threads that still call the object.
extern "C" fn vptr_update(slot: Given<usize>, table: usize, caller: Caller) {
    if slot.read_volatile() == table || entry::hits::<true>(slot.addr(), 8) {
    } else if slot.addr() % 8 == 0 {
        entry::miss_word::<true>(slot.addr(), NoSlot, caller.pc(), Vptr);
    } else {
        with_thread(|thread| thread.touch(slot.addr(), 8, AccessKind::VptrWrite, caller.pc()));
    }
}

macro_rules! unaligned {
    ($($bits:literal $type:ident),+) => {$(
        mod $type {
            use super::{Caller, Given, check};

            export!("globl", concat!("__sanitizer_unaligned_load", $bits), load);
            export!("globl", concat!("__sanitizer_unaligned_store", $bits), store);

            extern "C" fn load(from: Given<$type>, caller: Caller) -> $type {
                check::<false>(from.addr(), $bits / 8, caller.pc());
                from.read()
            }

            extern "C" fn store(to: Given<$type>, value: $type, caller: Caller) {
                check::<true>(to.addr(), $bits / 8, caller.pc());
                to.set(value)
            }
        }
    )+};
}

unaligned!(16 u16, 32 u32, 64 u64);

//! The entry points for accesses and calls. `racewatch_abi::entry` describes them.

use std::ops::Range;

use racewatch_abi::entry::{Pattern, Pieces};
use racewatch_rt::{Map, hits_shared, prefetch};

use crate::runtime::context::{self, Thread, with_thread, with_thread_or};
use crate::runtime::renewals;
use crate::sys::given::Given;

/// Defines `$symbol`, which passes its return address to `$function` in the register `$last`, in the
/// `preserve_most` convention: of the integer registers only `r11` is lost.
macro_rules! preserving {
    ($symbol:literal, $last:literal, $function:path) => {
        symbol!("globl", $symbol, [
            "sub rsp, 72",
            ".cfi_adjust_cfa_offset 72",
            "mov [rsp], rax", "mov [rsp + 8], rcx", "mov [rsp + 16], rdx", "mov [rsp + 24], rsi",
            "mov [rsp + 32], rdi", "mov [rsp + 40], r8", "mov [rsp + 48], r9", "mov [rsp + 56], r10",
            concat!("mov ", $last, ", [rsp + 72]"),
            "call {0}",
            "mov rax, [rsp]", "mov rcx, [rsp + 8]", "mov rdx, [rsp + 16]", "mov rsi, [rsp + 24]",
            "mov rdi, [rsp + 32]", "mov r8, [rsp + 40]", "mov r9, [rsp + 48]", "mov r10, [rsp + 56]",
            "add rsp, 72",
            ".cfi_adjust_cfa_offset -72",
            "ret",
        ], sym $function);
    };
}

symbol!("globl", "__racewatch_read", ["mov rdx, [rsp]", "jmp {0}"], sym check::<false>);
symbol!("globl", "__racewatch_write", ["mov rdx, [rsp]", "jmp {0}"], sym check::<true>);
symbol!("globl", "__racewatch_read_sweep", ["mov rcx, [rsp]", "jmp {0}"], sym sweep::<false>);
symbol!("globl", "__racewatch_write_sweep", ["mov rcx, [rsp]", "jmp {0}"], sym sweep::<true>);
preserving!("__racewatch_read_miss", "rdx", miss::<false>);
preserving!("__racewatch_write_miss", "rdx", record::<true>);
preserving!("__racewatch_enter_miss", "rdx", __racewatch_enter);
preserving!("__racewatch_read_piece", "rcx", sweep::<false>);
preserving!("__racewatch_write_piece", "rcx", sweep::<true>);
preserving!("__racewatch_renew", "rcx", renewals::renew);

/// The hit test that our own pass inlines.
#[inline(always)]
pub fn hits<const WRITE: bool>(address: usize, size: usize) -> bool {
    let stamp = context::current().state.stamp.get();
    crate::runtime::process::map().hits::<WRITE>(address, size, stamp)
}

/// Checks a plain access.
#[inline(always)]
pub extern "C" fn check<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    if size > 8 - address % 8 {
        check_range::<WRITE>(address, size, pc);
    } else if !hits::<WRITE>(address, size) {
        miss::<WRITE>(address, size, pc);
    }
}

#[inline(always)]
fn hits_short<const WRITE: bool>(range: Range<usize>) -> bool {
    let stamp = context::current().state.stamp.get();
    crate::runtime::process::map().hits_short::<WRITE>(range, stamp)
}

/// The hit test for a range that has failed [`hits_short`].
#[inline(always)]
fn hits_long<const WRITE: bool>(range: Range<usize>) -> bool {
    let stamp = context::current().state.stamp.get();
    !Map::is_short(&range) && crate::runtime::process::map().hits_all::<WRITE>(range, stamp)
}

#[inline(never)]
extern "C" fn check_range<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    if !hits_short::<WRITE>(address..address.wrapping_add(size)) {
        check_range_slowly::<WRITE>(address, size, pc);
    }
}

#[inline(never)]
extern "C" fn check_range_slowly<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    if !hits_long::<WRITE>(address..address.saturating_add(size)) {
        miss::<WRITE>(address, size, pc);
    }
}

/// Checks a plain access that has failed the hit test.
#[inline(always)]
pub extern "C" fn miss<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    // SAFETY: only threads of the detector set the state's planes.
    let has_read = || unsafe { hits_shared(&context::current().state, address, size) };
    if WRITE || !crate::runtime::process::map().is_shared(address) {
        record::<WRITE>(address, size, pc);
        return;
    }
    prefetch::to_read(std::ptr::without_provenance::<u8>(address));
    if !has_read() {
        record_shared(address, size, pc);
    }
}

#[inline(never)]
extern "C" fn record_shared(address: usize, size: usize, pc: usize) {
    let event = |thread: &mut Thread| thread.miss_shared(address, size, pc);
    with_thread_or(event, || record_slowly::<false>(address, size, pc));
}

#[inline(never)]
extern "C" fn record<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    let event = |thread: &mut Thread| thread.miss::<WRITE>(address, size, pc);
    with_thread_or(event, || record_slowly::<WRITE>(address, size, pc));
}

#[cold]
#[inline(never)]
extern "C" fn record_slowly<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    with_thread(|thread| thread.miss::<WRITE>(address, size, pc));
}

extern "C" fn sweep<const WRITE: bool>(start: usize, end: usize, pattern: u64, pc: usize) {
    // If the gaps of a pattern hit too, so much the better.
    if end.wrapping_sub(start) >= Thread::LONG_SWEEP {
        sweep_slowly::<WRITE>(start, end, pattern, pc);
    } else if !hits_short::<WRITE>(start..end) {
        sweep_medium::<WRITE>(start, end, pattern, pc);
    }
}

#[inline(never)]
extern "C" fn sweep_medium<const WRITE: bool>(start: usize, end: usize, pattern: u64, pc: usize) {
    if !hits_long::<WRITE>(start..end) {
        sweep_slowly::<WRITE>(start, end, pattern, pc);
    }
}

#[inline(never)]
extern "C" fn sweep_slowly<const WRITE: bool>(start: usize, end: usize, pattern: u64, pc: usize) {
    let range = Pieces::unchecked(pattern, start..end);
    with_thread(|thread| thread.sweep::<WRITE>(range, Pattern::decode(pattern), pc));
}

#[unsafe(no_mangle)]
pub extern "C" fn __racewatch_enter(pc: usize) -> usize {
    enter(pc)
}

/// Pushes a frame, and returns the depth from before.
#[inline(always)]
pub fn enter(pc: usize) -> usize {
    let state = &context::current().state;
    let depth = state.depth.get();
    if depth >= state.capacity.get() {
        return enter_slowly(pc, depth);
    }
    state.depth.set(depth + 1);
    // SAFETY: `frames` has room for `capacity` frames.
    unsafe { state.frames.get().add(depth).write_volatile(pc) };
    depth
}

#[cold]
#[inline(never)]
fn enter_slowly(pc: usize, depth: usize) -> usize {
    with_thread(|thread| thread.enter(pc));
    context::current().state.depth.set(depth + 1);
    depth
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_listed(is_on: usize) {
    with_thread(|thread| thread.set_listed(is_on != 0));
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_name_thread(name: Given<u8>, length: usize) {
    // It goes on until `length` or a NUL.
    let bytes = name.each(length).take_while(|byte| byte.read() != 0);
    let name = name.slice(bytes.count());
    with_thread(|thread| thread.set_name(&String::from_utf8_lossy(name)));
}

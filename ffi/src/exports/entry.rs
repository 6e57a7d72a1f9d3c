//! The entry points for accesses and calls. `racewatch_abi::entry` describes them.

use std::ops::Range;

use racewatch_abi::entry::{Pattern, Pieces, members};
use racewatch_rt::hint::rare;
use racewatch_rt::{Map, MaybeSlot, NoSlot, SiteSlot, Size, Spot, WholeWord};

use crate::runtime::context::{self, Thread, leave, with_thread, with_thread_or};
use crate::runtime::process::map;
use crate::runtime::renewals;
use crate::sys::given::Given;
use crate::turns::racing;

/// Defines `$symbol`, which passes its return address to `$function` in the register `$last`, in the
/// `preserve_most` convention: of the integer registers only `r11` is lost.
macro_rules! preserving {
    ($symbol:expr, $last:literal, $function:path) => {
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
preserving!("__racewatch_write_miss", "rdx", miss::<true>);
preserving!("__racewatch_enter_miss", "rdx", __racewatch_enter);
preserving!("__racewatch_read_piece", "rcx", sweep::<false>);
preserving!("__racewatch_write_piece", "rcx", sweep::<true>);
preserving!("__racewatch_renew", "rcx", renewals::renew);

/// Defines an entry point for each size, kind and convention.
macro_rules! sized {
    ($name:literal, $last:literal, $function:ident, $($size:literal)+) => {$(
        sized!(@ concat!("__racewatch_read_", $name, $size), $last, $function::<false, $size>);
        sized!(@ concat!("__racewatch_write_", $name, $size), $last, $function::<true, $size>);
    )+};
    (@ $symbol:expr, $last:literal, $function:path) => {
        preserving!($symbol, $last, $function);
        symbol!("globl", concat!($symbol, "_c"), [concat!("mov ", $last, ", [rsp]"), "jmp {0}"], sym $function);
    };
}

sized!("miss", "rdx", miss_with_slot, 1 2 4 8);
sized!("group", "rdx", miss_group, 1 2 4 8 16);

/// The hit test that our own pass inlines.
#[inline(always)]
pub fn hits<const WRITE: bool>(address: usize, size: usize) -> bool {
    let stamp = context::current().state.stamp.get();
    map().hits::<WRITE>(address, size, stamp)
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
    map().hits_short::<WRITE>(range, stamp)
}

/// The hit test for a range that has failed [`hits_short`].
#[inline(always)]
fn hits_long<const WRITE: bool>(range: Range<usize>) -> bool {
    let stamp = context::current().state.stamp.get();
    !Map::is_short(&range) && map().hits_all::<WRITE>(range, stamp)
}

#[inline(never)]
extern "C" fn check_range<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    let range = address..address.wrapping_add(size);
    if Map::is_short(&range) {
        if !hits_short::<WRITE>(range) {
            miss_range::<WRITE>(address, size, pc);
        }
    } else if hits::<WRITE>(address, 1) {
        check_range_slowly::<WRITE>(address, size, pc);
    } else {
        miss_range::<WRITE>(address, size, pc);
    }
}

#[inline(never)]
extern "C" fn check_range_slowly<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    if !hits_long::<WRITE>(address..address.saturating_add(size)) {
        miss_range::<WRITE>(address, size, pc);
    }
}

/// Checks a plain access that has failed the hit test.
#[inline(never)]
pub extern "C" fn miss<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    match size.wrapping_sub(1) < 8 - address % 8 {
        true => miss_in_word::<WRITE>(address, NoSlot, pc, size),
        false => miss_range::<WRITE>(address, size, pc),
    }
}

/// [`miss`] for the common sizes, from the ABI.
pub extern "C" fn miss_sized<const WRITE: bool, const SIZE: usize>(address: usize, pc: usize) {
    miss_by_size::<WRITE, SIZE>(address, NoSlot, pc);
}

extern "C" fn miss_with_slot<const WRITE: bool, const SIZE: usize>(
    address: usize,
    slot: &SiteSlot,
    pc: usize,
) {
    miss_by_size::<WRITE, SIZE>(address, slot, pc);
}

#[inline(always)]
fn miss_by_size<const WRITE: bool, const SIZE: usize>(
    address: usize,
    slot: impl MaybeSlot,
    pc: usize,
) {
    match address % SIZE {
        0 if SIZE == 8 => miss_word::<WRITE>(address, slot, pc, WholeWord),
        0 => miss_in_word::<WRITE>(address, slot, pc, SIZE),
        _ => {
            rare();
            miss::<WRITE>(address, SIZE, pc)
        }
    }
}

/// The other sizes share this code, which spares the processor's cache.
#[inline(never)]
extern "C" fn miss_in_word<const WRITE: bool>(
    address: usize,
    slot: impl MaybeSlot,
    pc: usize,
    size: usize,
) {
    miss_word::<WRITE>(address, slot, pc, size);
}

/// [`miss`] for each of the [`members`] of a group.
extern "C" fn miss_group<const WRITE: bool, const SIZE: usize>(
    address: usize,
    bits: u64,
    pc: usize,
) {
    let has_read = |spot: Spot| {
        spot.is_shared() && spot.hits_shared_group(&context::current().state, bits, SIZE)
    };
    if address % SIZE.min(8) != 0 {
        check_each::<WRITE>(address, bits, pc, SIZE);
    } else if WRITE || !map().spot(address).is_some_and(has_read) {
        record_group::<WRITE, SIZE>(address, bits, pc);
    }
}

#[inline(never)]
fn record_group<const WRITE: bool, const SIZE: usize>(address: usize, bits: u64, pc: usize) {
    racing::check::<WRITE>(
        address,
        pc,
        #[inline(always)]
        |thread| thread.miss_group::<WRITE, SIZE>(address, bits, pc),
    );
}

#[cold]
#[inline(never)]
fn check_each<const WRITE: bool>(address: usize, bits: u64, pc: usize, size: usize) {
    members(address, bits, size).for_each(|member| check::<WRITE>(member, size, pc));
}

/// [`miss`] within one word.
#[inline(always)]
pub fn miss_word<const WRITE: bool>(
    address: usize,
    slot: impl MaybeSlot,
    pc: usize,
    size: impl Size,
) {
    let Some(spot) = map().spot(address) else {
        return record_slowly::<WRITE>(address, size, pc);
    };
    if WRITE {
        record::<true, false>(spot, pc, size, slot);
    } else if !spot.is_shared() {
        record_read::<false>(spot, pc, size, slot);
    } else if !spot.hits_shared(&context::current().state, size.get()) {
        record_read::<true>(spot, pc, size, slot);
    }
}

/// Apart, so that a read that hits in its plane saves no register.
#[inline(never)]
fn record_read<const SHARED: bool>(
    spot: Spot<'static>,
    pc: usize,
    size: impl Size,
    slot: impl MaybeSlot,
) {
    record::<false, SHARED>(spot, pc, size, slot);
}

#[inline(always)]
fn record<const WRITE: bool, const SHARED: bool>(
    spot: Spot<'static>,
    pc: usize,
    size: impl Size,
    slot: impl MaybeSlot,
) {
    let event =
        |thread: &mut Thread| thread.miss_word::<WRITE, SHARED, _>(spot, pc, size, slot, leave);
    with_thread_or(event, || record_slowly::<WRITE>(spot.address, size, pc));
}

#[inline(never)]
extern "C" fn miss_range<const WRITE: bool>(address: usize, size: usize, pc: usize) {
    if size == 16 && address % 8 == 0 {
        return miss_group::<WRITE, 16>(address, 1, pc);
    }
    // Other sizes are seldom an instruction's own, and would take a site each.
    racing::check::<WRITE>(address, pc, |thread| match size % 8 {
        0 => thread.miss::<WRITE>(address, size, pc),
        _ => thread.miss_bytes::<WRITE>(address, size, pc),
    });
}

#[cold]
#[inline(never)]
fn record_slowly<const WRITE: bool>(address: usize, size: impl Size, pc: usize) {
    racing::check::<WRITE>(address, pc, |thread| {
        thread.touch(address, size.get(), size.kind::<WRITE>(), pc)
    });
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

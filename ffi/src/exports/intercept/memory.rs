//! The functions that copy, fill, compare and search arrays.

use std::ffi::c_int;

use super::ranges::{Bytes, Character, Wide, check};
use crate::sys::given::Given;
use crate::sys::plain;

const WIDE: usize = size_of::<Wide>();

#[inline(always)]
fn copied(result: Bytes, to: Bytes, from: Bytes, size: usize, pc: usize) -> Bytes {
    check(result, pc, |ranges, _| {
        ranges.read(from, size);
        ranges.write(to, size);
    })
}

#[inline(always)]
fn filled<R: Copy>(result: R, to: Bytes, size: usize, pc: usize) -> R {
    check(result, pc, |ranges, _| ranges.write(to, size))
}

fn zeroed(to: Bytes, size: usize, pc: usize, zero: impl FnOnce()) {
    zero();
    filled((), to, size, pc);
}

/// A comparison ends with the first character that differs.
#[inline(always)]
fn compared<C: Character>(order: c_int, arrays: [Given<C>; 2], count: usize, pc: usize) -> c_int {
    check(order, pc, |ranges, _| {
        let mut size = count * size_of::<C>();
        if order != 0 {
            let alike = common_prefix(arrays.map(Given::cast), size);
            size = size.min((alike / size_of::<C>() + 1) * size_of::<C>());
        }
        arrays.into_iter().for_each(|it| ranges.read(it, size));
    })
}

#[inline(always)]
fn common_prefix([left, right]: [Bytes; 2], size: usize) -> usize {
    let word = |array: Bytes, at| array.at(at).cast::<u64>().read();
    let mut at = 0;
    while size - at >= size_of::<u64>() {
        match word(left, at) ^ word(right, at) {
            0 => at += size_of::<u64>(),
            differing => return at + (differing.trailing_zeros() / u8::BITS) as usize,
        }
    }
    let differs = |&at: &usize| left.at(at).read() != right.at(at).read();
    (at..size).find(differs).unwrap_or(size)
}

/// A search ends with its match of `length` bytes, or else after `size`.
fn searched(found: Bytes, start: Bytes, size: usize, length: usize, pc: usize) -> Bytes {
    let size = if found.is_null() {
        size
    } else {
        found.addr() + length - start.addr()
    };
    check(found, pc, |ranges, _| ranges.read(start, size))
}

/// Defines functions that copy or fill `count` units of `$unit` bytes, and their fortified twins.
macro_rules! with_twins {
    (copy $unit:expr, $($name:ident)*, $($twin:ident)+) => {
        intercept! {
            $(fn $name(to: Bytes, from: Bytes, count: usize) -> Bytes
                = |real, pc| copied(real(to, from, count), to, from, count * $unit, pc);)*
            $(fn $twin(to: Bytes, from: Bytes, count: usize, room: usize) -> Bytes
                = |real, pc| copied(real(to, from, count, room), to, from, count * $unit, pc);)+
        }
    };
    (fill $unit:expr, $($name:ident)*, $twin:ident) => {
        intercept! {
            $(fn $name(to: Bytes, value: c_int, count: usize) -> Bytes
                = |real, pc| filled(real(to, value, count), to, count * $unit, pc);)*
            fn $twin(to: Bytes, value: c_int, count: usize, room: usize) -> Bytes
                = |real, pc| filled(real(to, value, count, room), to, count * $unit, pc);
        }
    };
}

with_twins!(copy size_of::<u8>(), mempcpy __mempcpy, __memcpy_chk __memmove_chk __mempcpy_chk);
with_twins!(copy WIDE, wmemcpy wmemmove wmempcpy, __wmemcpy_chk __wmemmove_chk __wmempcpy_chk);
with_twins!(fill size_of::<u8>(), , __memset_chk);
with_twins!(fill WIDE, wmemset, __wmemset_chk);

// The compilers' names for three of the functions below.
export!("globl", "__tsan_memcpy", memcpy);
export!("globl", "__tsan_memmove", memmove);
export!("globl", "__tsan_memset", memset);

intercept! {
    fn memcpy(to: Bytes, from: Bytes, size: usize) -> Bytes
        = |_, pc| copied(plain::memcpy()(to, from, size), to, from, size, pc);
    fn memmove(to: Bytes, from: Bytes, size: usize) -> Bytes
        = |_, pc| copied(plain::memmove()(to, from, size), to, from, size, pc);
    fn memset(to: Bytes, byte: c_int, size: usize) -> Bytes
        = |_, pc| filled(plain::memset()(to, byte, size), to, size, pc);
    fn memcmp(left: Bytes, right: Bytes, size: usize) -> c_int
        = |_, pc| compared(plain::memcmp()(left, right, size), [left, right], size, pc);
    fn bcmp(left: Bytes, right: Bytes, size: usize) -> c_int
        = |_, pc| compared(plain::bcmp()(left, right, size), [left, right], size, pc);
    fn wmemcmp(left: Given<Wide>, right: Given<Wide>, count: usize) -> c_int
        = |real, pc| compared(real(left, right, count), [left, right], count, pc);

    fn memccpy(to: Bytes, from: Bytes, last: c_int, size: usize) -> Bytes = |real, pc| {
        let end = real(to, from, last, size);
        copied(end, to, from, if end.is_null() { size } else { end.addr() - to.addr() }, pc)
    };
    fn bcopy(from: Bytes, to: Bytes, size: usize) = |real, pc| {
        real(from, to, size);
        copied(to, to, from, size, pc);
    };
    fn bzero(to: Bytes, size: usize) = |real, pc| zeroed(to, size, pc, || real(to, size));
    fn explicit_bzero(to: Bytes, size: usize) = |real, pc| zeroed(to, size, pc, || real(to, size));
    fn __explicit_bzero_chk(to: Bytes, size: usize, room: usize)
        = |real, pc| zeroed(to, size, pc, || real(to, size, room));

    fn memchr(start: Bytes, byte: c_int, size: usize) -> Bytes
        = |real, pc| searched(real(start, byte, size), start, size, 1, pc);
    fn rawmemchr(start: Bytes, byte: c_int) -> Bytes
        = |real, pc| searched(real(start, byte), start, 0, 1, pc);
    fn wmemchr(start: Bytes, wanted: Wide, count: usize) -> Bytes
        = |real, pc| searched(real(start, wanted, count), start, count.wrapping_mul(WIDE), WIDE, pc);
    fn memrchr(start: Bytes, byte: c_int, size: usize) -> Bytes = |real, pc| {
        check(real(start, byte, size), pc, |ranges, found| {
            let first = if found.is_null() { start } else { found };
            ranges.read(first, start.addr() + size - first.addr());
        })
    };
    fn memmem(start: Bytes, size: usize, needle: Bytes, length: usize) -> Bytes = |real, pc| {
        let found = real(start, size, needle, length);
        if length > size {
            return found;
        }
        check((), pc, |ranges, ()| ranges.read(needle, length));
        searched(found, start, size, length, pc)
    };
}

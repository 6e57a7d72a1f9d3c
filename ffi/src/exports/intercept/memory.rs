//! The functions that copy, fill, compare and search arrays.

use std::ffi::c_int;

use super::ranges::{Character, Wide, check};
use crate::sys::plain;

const WIDE: usize = size_of::<Wide>();

#[inline(always)]
fn copied(result: usize, to: usize, from: usize, size: usize, pc: usize) -> usize {
    check(result, pc, |ranges, _| ranges.copy(to, from, size))
}

#[inline(always)]
fn filled<R: Copy>(result: R, to: usize, size: usize, pc: usize) -> R {
    check(result, pc, |ranges, _| ranges.write(to, size))
}

fn zeroed(to: usize, size: usize, pc: usize, zero: impl FnOnce()) {
    zero();
    filled((), to, size, pc);
}

fn compared<C: Character>(order: c_int, arrays: [usize; 2], count: usize, pc: usize) -> c_int {
    check(order, pc, |ranges, _| match order {
        0 => arrays
            .into_iter()
            .for_each(|array| ranges.read(array, count * size_of::<C>())),
        _ => ranges.compare::<C>(arrays, count, |left, right| left != right),
    })
}

/// A search ends with its match of `length` bytes, or else after `size`.
fn searched(found: usize, start: usize, size: usize, length: usize, pc: usize) -> usize {
    let size = if found == 0 {
        size
    } else {
        found + length - start
    };
    check(found, pc, |ranges, _| ranges.read(start, size))
}

/// Defines functions that copy or fill `count` units of `$unit` bytes, and their fortified twins.
macro_rules! with_twins {
    (copy $unit:expr, $($name:ident)*, $($twin:ident)+) => {
        intercept! {
            $(fn $name(to: usize, from: usize, count: usize) -> usize
                = |real, pc| copied(real(to, from, count), to, from, count * $unit, pc);)*
            $(fn $twin(to: usize, from: usize, count: usize, room: usize) -> usize
                = |real, pc| copied(real(to, from, count, room), to, from, count * $unit, pc);)+
        }
    };
    (fill $unit:expr, $($name:ident)*, $twin:ident) => {
        intercept! {
            $(fn $name(to: usize, value: c_int, count: usize) -> usize
                = |real, pc| filled(real(to, value, count), to, count * $unit, pc);)*
            fn $twin(to: usize, value: c_int, count: usize, room: usize) -> usize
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
    fn memcpy(to: usize, from: usize, size: usize) -> usize = |_, pc| {
        // SAFETY: the program vouches for the ranges.
        copied(unsafe { plain::memcpy()(to, from, size) }, to, from, size, pc)
    };
    fn memmove(to: usize, from: usize, size: usize) -> usize = |_, pc| {
        // SAFETY: the program vouches for the ranges.
        copied(unsafe { plain::memmove()(to, from, size) }, to, from, size, pc)
    };
    fn memset(to: usize, byte: c_int, size: usize) -> usize = |_, pc| {
        // SAFETY: the program vouches for the range.
        filled(unsafe { plain::memset()(to, byte, size) }, to, size, pc)
    };
    fn memcmp(left: usize, right: usize, size: usize) -> c_int = |_, pc| {
        // SAFETY: the program vouches for the ranges.
        compared::<u8>(unsafe { plain::memcmp()(left, right, size) }, [left, right], size, pc)
    };
    fn bcmp(left: usize, right: usize, size: usize) -> c_int = |_, pc| {
        // SAFETY: the program vouches for the ranges.
        compared::<u8>(unsafe { plain::bcmp()(left, right, size) }, [left, right], size, pc)
    };
    fn wmemcmp(left: usize, right: usize, count: usize) -> c_int
        = |real, pc| compared::<Wide>(real(left, right, count), [left, right], count, pc);

    fn memccpy(to: usize, from: usize, last: c_int, size: usize) -> usize = |real, pc| {
        let end = real(to, from, last, size);
        copied(end, to, from, if end == 0 { size } else { end - to }, pc)
    };
    fn bcopy(from: usize, to: usize, size: usize) = |real, pc| {
        real(from, to, size);
        copied(to, to, from, size, pc);
    };
    fn bzero(to: usize, size: usize) = |real, pc| zeroed(to, size, pc, || real(to, size));
    fn explicit_bzero(to: usize, size: usize) = |real, pc| zeroed(to, size, pc, || real(to, size));
    fn __explicit_bzero_chk(to: usize, size: usize, room: usize)
        = |real, pc| zeroed(to, size, pc, || real(to, size, room));

    fn memchr(start: usize, byte: c_int, size: usize) -> usize
        = |real, pc| searched(real(start, byte, size), start, size, 1, pc);
    fn rawmemchr(start: usize, byte: c_int) -> usize
        = |real, pc| searched(real(start, byte), start, 0, 1, pc);
    fn wmemchr(start: usize, wanted: Wide, count: usize) -> usize
        = |real, pc| searched(real(start, wanted, count), start, count.wrapping_mul(WIDE), WIDE, pc);
    fn memrchr(start: usize, byte: c_int, size: usize) -> usize = |real, pc| {
        check(real(start, byte, size), pc, |ranges, found| {
            let first = found.max(start);
            ranges.read(first, start + size - first);
        })
    };
    fn memmem(start: usize, size: usize, needle: usize, length: usize) -> usize = |real, pc| {
        let found = real(start, size, needle, length);
        if length > size {
            return found;
        }
        check((), pc, |ranges, ()| ranges.read(needle, length));
        searched(found, start, size, length, pc)
    };
}

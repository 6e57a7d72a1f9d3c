//! The functions on strings that end with a NUL, narrow and wide.

use std::ffi::{c_int, c_long};

use super::ranges::{Character, Ranges, WHOLE, Wide, check, element, extent};
use crate::sys::plain;

fn measured<C: Character>(length: usize, text: usize, limit: usize, pc: usize) -> usize {
    check(length, pc, |ranges, _| {
        ranges.read(text, (length + 1).min(limit) * size_of::<C>())
    })
}

/// With a limit, the rest of it is filled with NULs.
fn copied<C: Character>(result: usize, to: usize, from: usize, limit: usize, pc: usize) -> usize {
    check(result, pc, |ranges, _| {
        let size = extent::<C>(from, limit);
        ranges.read(from, size);
        ranges.write(
            to,
            if limit == WHOLE {
                size
            } else {
                limit * size_of::<C>()
            },
        );
    })
}

fn appended<C: Character>(to: usize, from: usize, limit: usize, pc: usize) -> usize {
    check(to, pc, |ranges, _| {
        let added = C::length(from, limit) * size_of::<C>();
        let kept = (C::length(to, WHOLE) * size_of::<C>()).saturating_sub(added);
        ranges.read_string::<C>(from, limit);
        ranges.read(to, kept);
        ranges.write(to + kept, added + size_of::<C>());
    })
}

fn duplicated<C: Character>(copy: usize, from: usize, limit: usize, pc: usize) -> usize {
    check(copy, pc, |ranges, _| {
        ranges.read_string::<C>(from, limit);
        if copy != 0 {
            ranges.write(copy, extent::<C>(copy, WHOLE));
        }
    })
}

fn compared<C: Character>(order: c_int, texts: [usize; 2], limit: usize, pc: usize) -> c_int {
    let ends = |left: C, right| left != right || left == C::NUL;
    check(order, pc, |ranges, _| ranges.compare(texts, limit, ends))
}

fn compared_folded(order: c_int, texts: [usize; 2], limit: usize, pc: usize) -> c_int {
    // SAFETY: it takes any unsigned char.
    let fold = |byte: u8| unsafe { libc::tolower(byte.into()) };
    let ends = |left, right| fold(left) != fold(right) || left == 0;
    check(order, pc, |ranges, _| ranges.compare(texts, limit, ends))
}

/// A search ends with its match of `size` bytes, or else with the string.
fn search<C: Character>(ranges: &mut Ranges, text: usize, found: usize, size: usize) {
    match found {
        0 => ranges.read_string::<C>(text, WHOLE),
        _ => ranges.read(text, found + size - text),
    }
}

/// Reads what it takes to find the next token, and writes the NUL that ends it.
fn tokenised(ranges: &mut Ranges, start: usize, delimiters: usize, end: usize, was_cut: bool) {
    ranges.read_string::<u8>(delimiters, WHOLE);
    ranges.read(start, end + 1 - start);
    if was_cut {
        ranges.write(end, 1);
    }
}

/// Defines each function of a kind: for `$type` characters, the names after it.
macro_rules! strings {
    ($($kind:ident $type:ty: $($name:ident)+;)+) => { $($(strings!(@$kind $type, $name);)+)+ };
    (@length $c:ty, $name:ident) => { intercept! {
        fn $name(text: usize) -> usize = |real, pc| measured::<$c>(real(text), text, WHOLE, pc);
    } };
    (@length_n $c:ty, $name:ident) => { intercept! {
        fn $name(text: usize, limit: usize) -> usize
            = |real, pc| measured::<$c>(real(text, limit), text, limit, pc);
    } };
    // A fortified twin takes one more argument. The others ignore that register.
    (@copy $c:ty, $name:ident) => { intercept! {
        fn $name(to: usize, from: usize, room: usize) -> usize
            = |real, pc| copied::<$c>(real(to, from, room), to, from, WHOLE, pc);
    } };
    (@copy_n $c:ty, $name:ident) => { intercept! {
        fn $name(to: usize, from: usize, limit: usize, room: usize) -> usize
            = |real, pc| copied::<$c>(real(to, from, limit, room), to, from, limit, pc);
    } };
    (@append $c:ty, $name:ident) => { intercept! {
        fn $name(to: usize, from: usize, room: usize) -> usize
            = |real, pc| appended::<$c>(real(to, from, room), from, WHOLE, pc);
    } };
    (@append_n $c:ty, $name:ident) => { intercept! {
        fn $name(to: usize, from: usize, limit: usize, room: usize) -> usize
            = |real, pc| appended::<$c>(real(to, from, limit, room), from, limit, pc);
    } };
    (@duplicate $c:ty, $name:ident) => { intercept! {
        fn $name(from: usize) -> usize = |real, pc| duplicated::<$c>(real(from), from, WHOLE, pc);
    } };
    (@compare $c:ty, $name:ident) => { intercept! {
        fn $name(left: usize, right: usize) -> c_int
            = |real, pc| compared::<$c>(real(left, right), [left, right], WHOLE, pc);
    } };
    (@compare_n $c:ty, $name:ident) => { intercept! {
        fn $name(left: usize, right: usize, limit: usize) -> c_int
            = |real, pc| compared::<$c>(real(left, right, limit), [left, right], limit, pc);
    } };
    (@first $c:ty, $name:ident) => { intercept! {
        fn $name(text: usize, wanted: c_int) -> usize = |real, pc| {
            let size = size_of::<$c>();
            check(real(text, wanted), pc, |ranges, found| search::<$c>(ranges, text, found, size))
        };
    } };
    (@last $c:ty, $name:ident) => { intercept! {
        fn $name(text: usize, wanted: c_int) -> usize = |real, pc| {
            check(real(text, wanted), pc, |ranges, _| ranges.read_string::<$c>(text, WHOLE))
        };
    } };
    (@part $c:ty, $name:ident) => { intercept! {
        fn $name(text: usize, part: usize) -> usize = |real, pc| {
            check(real(text, part), pc, |ranges, found| {
                let size = extent::<$c>(part, WHOLE);
                ranges.read(part, size);
                search::<$c>(ranges, text, found, size - size_of::<$c>());
            })
        };
    } };
    (@any $c:ty, $name:ident) => { intercept! {
        fn $name(text: usize, set: usize) -> usize = |real, pc| {
            check(real(text, set), pc, |ranges, found| {
                ranges.read_string::<$c>(set, WHOLE);
                search::<$c>(ranges, text, found, size_of::<$c>());
            })
        };
    } };
    (@span $c:ty, $name:ident) => { intercept! {
        fn $name(text: usize, set: usize) -> usize = |real, pc| {
            check((), pc, |ranges, ()| ranges.read_string::<$c>(set, WHOLE));
            measured::<$c>(real(text, set), text, WHOLE, pc)
        };
    } };
}

strings! {
    length Wide: wcslen;
    length_n u8: strnlen;
    length_n Wide: wcsnlen;
    copy u8: strcpy stpcpy __strcpy_chk __stpcpy_chk;
    copy Wide: wcscpy wcpcpy __wcscpy_chk __wcpcpy_chk;
    copy_n u8: strncpy stpncpy __strncpy_chk __stpncpy_chk;
    copy_n Wide: wcsncpy wcpncpy __wcsncpy_chk __wcpncpy_chk;
    append u8: strcat __strcat_chk;
    append Wide: wcscat __wcscat_chk;
    append_n u8: strncat __strncat_chk;
    append_n Wide: wcsncat __wcsncat_chk;
    duplicate u8: strdup __strdup;
    duplicate Wide: wcsdup;
    compare u8: strcmp strcoll;
    compare Wide: wcscmp;
    compare_n u8: strncmp;
    compare_n Wide: wcsncmp;
    first u8: strchr strchrnul index;
    first Wide: wcschr;
    last u8: strrchr rindex;
    last Wide: wcsrchr;
    part u8: strstr strcasestr;
    part Wide: wcsstr;
    any u8: strpbrk;
    any Wide: wcspbrk;
    span u8: strspn strcspn;
    span Wide: wcsspn wcscspn;
}

/// Reads a number with the character that ends it, and tells the caller where that is.
fn parsed<R: Copy>(text: usize, end: *mut usize, pc: usize, parse: impl Fn(*mut usize) -> R) -> R {
    // A call that refuses its base leaves the end alone.
    let mut stop = 0;
    let number = parse(&raw mut stop);
    if stop == 0 {
        return number;
    }
    if !end.is_null() {
        // SAFETY: the program vouches for the pointer.
        unsafe { end.write(stop) };
    }
    check(number, pc, |ranges, _| {
        ranges.read(text, stop + 1 - text);
        ranges.write_optional(end.addr(), size_of::<usize>());
    })
}

macro_rules! numbers {
    ($($integer:ident)+, $($float:ident: $type:ty),+) => { intercept! {
        $(fn $integer(text: usize, end: *mut usize, base: c_int) -> c_long
            = |real, pc| parsed(text, end, pc, |end| real(text, end, base));)+
        $(fn $float(text: usize, end: *mut usize) -> $type
            = |real, pc| parsed(text, end, pc, |end| real(text, end));)+
    } };
}

numbers!(
    strtol strtoll strtoul strtoull strtoimax strtoumax
    __isoc23_strtol __isoc23_strtoll __isoc23_strtoul __isoc23_strtoull
    __isoc23_strtoimax __isoc23_strtoumax,
    strtod: f64, strtof: f32
);

/// What `atoi` and its kin are defined as.
fn decimal(text: usize, pc: usize) -> c_long {
    type Strtol = unsafe extern "C" fn(usize, *mut usize, c_int) -> c_long;
    // SAFETY: that is its type, and the program vouches for the string.
    parsed(text, std::ptr::null_mut(), pc, |end| unsafe {
        std::mem::transmute::<*mut libc::c_void, Strtol>(next!(strtol).get())(text, end, 10)
    })
}

intercept! {
    fn strlen(text: usize) -> usize = |_, pc| {
        // SAFETY: the program vouches for the string.
        measured::<u8>(unsafe { plain::strlen()(text) }, text, WHOLE, pc)
    };
    fn strndup(from: usize, limit: usize) -> usize
        = |real, pc| duplicated::<u8>(real(from, limit), from, limit, pc);
    fn strcasecmp(left: usize, right: usize) -> c_int
        = |real, pc| compared_folded(real(left, right), [left, right], WHOLE, pc);
    fn strncasecmp(left: usize, right: usize, limit: usize) -> c_int
        = |real, pc| compared_folded(real(left, right, limit), [left, right], limit, pc);

    fn atoi(text: usize) -> c_int = |_, pc| decimal(text, pc) as c_int;
    fn atol(text: usize) -> c_long = |_, pc| decimal(text, pc);
    fn atoll(text: usize) -> c_long = |_, pc| decimal(text, pc);

    fn strtok_r(text: usize, delimiters: usize, rest: usize) -> usize = |real, pc| {
        let start = if text == 0 { element(rest, 0) } else { text };
        check(real(text, delimiters, rest), pc, |ranges, token| {
            let next: usize = element(rest, 0);
            let end = if token == 0 { next } else { token + u8::length(token, WHOLE) };
            tokenised(ranges, start, delimiters, end, end != next);
            ranges.write(rest, size_of::<usize>());
        })
    };
    fn strsep(rest: usize, delimiters: usize) -> usize = |real, pc| {
        check(real(rest, delimiters), pc, |ranges, token| {
            ranges.read(rest, size_of::<usize>());
            if token != 0 {
                let end = token + u8::length(token, WHOLE);
                tokenised(ranges, token, delimiters, end, element::<usize>(rest, 0) != 0);
                ranges.write(rest, size_of::<usize>());
            }
        })
    };
}

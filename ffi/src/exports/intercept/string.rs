//! The functions on strings that end with a NUL, narrow and wide.

use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::ranges::{Bytes, Character, Ranges, WHOLE, Wide, check, extent};
use super::state::TOKEN;
use crate::sys::given::Given;
use crate::sys::plain;

fn measured<C: Character>(length: usize, text: Given<C>, limit: usize, pc: usize) -> usize {
    check(length, pc, |ranges, _| {
        ranges.read(text, (length + 1).min(limit) * size_of::<C>())
    })
}

/// With a limit, the rest of it is filled with NULs.
fn copied<C: Character>(
    result: Given<C>,
    to: Given<C>,
    from: Given<C>,
    limit: usize,
    pc: usize,
) -> Given<C> {
    check(result, pc, |ranges, _| {
        let size = extent(from, limit);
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

fn appended<C: Character>(to: Given<C>, from: Given<C>, limit: usize, pc: usize) -> Given<C> {
    check(to, pc, |ranges, _| {
        let added = C::length(from, limit) * size_of::<C>();
        let kept = (C::length(to, WHOLE) * size_of::<C>()).saturating_sub(added);
        ranges.read_string(from, limit);
        ranges.read(to, kept);
        ranges.write(to.field::<C>(kept), added + size_of::<C>());
    })
}

/// What `strlcpy` does. Before glibc 2.38 another library has it, which the linker may drop.
fn copy_within<C: Character>(to: Given<C>, from: Given<C>, room: usize, pc: usize) -> usize {
    let length = C::length(from, WHOLE);
    let copied = length.min(room.saturating_sub(1));
    if room > 0 {
        plain::memmove()(to.cast(), from.cast(), copied * size_of::<C>());
        to.at(copied).set(C::NUL);
    }
    check(length, pc, |ranges, _| {
        ranges.read(from, (length + 1) * size_of::<C>());
        ranges.write(to, room.min(copied + 1) * size_of::<C>());
    })
}

/// What `strlcat` does.
fn append_within<C: Character>(to: Given<C>, from: Given<C>, room: usize, pc: usize) -> usize {
    let kept = C::length(to, room);
    check((), pc, |ranges, ()| ranges.read(to, kept * size_of::<C>()));
    kept + copy_within(to.at(kept), from, room - kept, pc)
}

fn duplicated<C: Character>(copy: Given<C>, from: Given<C>, limit: usize, pc: usize) -> Given<C> {
    check(copy, pc, |ranges, _| {
        ranges.read_string(from, limit);
        ranges.write_string(copy);
    })
}

fn compared<C: Character>(order: c_int, texts: [Given<C>; 2], limit: usize, pc: usize) -> c_int {
    let ends = |left: C, right| left != right || left == C::NUL;
    check(order, pc, |ranges, _| ranges.compare(texts, limit, ends))
}

fn compared_folded(order: c_int, texts: [Bytes; 2], limit: usize, pc: usize) -> c_int {
    // SAFETY: it takes any unsigned char.
    let fold = |byte: u8| unsafe { libc::tolower(byte.into()) };
    let ends = |left, right| fold(left) != fold(right) || left == 0;
    check(order, pc, |ranges, _| ranges.compare(texts, limit, ends))
}

/// A search ends with its match of `size` bytes, or else with the string.
fn search<C: Character>(ranges: &mut Ranges, text: Given<C>, found: Given<C>, size: usize) {
    match found.is_null() {
        true => ranges.read_string(text, WHOLE),
        false => ranges.read(text, found.addr() + size - text.addr()),
    }
}

/// Reads what it takes to find the next token, and writes the NUL that ends it.
fn tokenised(ranges: &mut Ranges, start: Bytes, delimiters: Bytes, end: Bytes, was_cut: bool) {
    ranges.read_string(delimiters, WHOLE);
    ranges.read(start, end.addr() + 1 - start.addr());
    if was_cut {
        ranges.write(end, 1);
    }
}

/// Defines each function of a kind: for `$type` characters, the names after it.
macro_rules! strings {
    ($($kind:ident $type:ty: $($name:ident)+;)+) => { $($(strings!(@$kind $type, $name);)+)+ };
    (@length $c:ty, $name:ident) => { intercept! {
        fn $name(text: Given<$c>) -> usize = |real, pc| measured(real(text), text, WHOLE, pc);
    } };
    (@length_n $c:ty, $name:ident) => { intercept! {
        fn $name(text: Given<$c>, limit: usize) -> usize
            = |real, pc| measured(real(text, limit), text, limit, pc);
    } };
    // A fortified twin takes one more argument. The others ignore that register.
    (@copy $c:ty, $name:ident) => { intercept! {
        fn $name(to: Given<$c>, from: Given<$c>, room: usize) -> Given<$c>
            = |real, pc| copied(real(to, from, room), to, from, WHOLE, pc);
    } };
    (@copy_n $c:ty, $name:ident) => { intercept! {
        fn $name(to: Given<$c>, from: Given<$c>, limit: usize, room: usize) -> Given<$c>
            = |real, pc| copied(real(to, from, limit, room), to, from, limit, pc);
    } };
    (@append $c:ty, $name:ident) => { intercept! {
        fn $name(to: Given<$c>, from: Given<$c>, room: usize) -> Given<$c>
            = |real, pc| appended(real(to, from, room), from, WHOLE, pc);
    } };
    (@append_n $c:ty, $name:ident) => { intercept! {
        fn $name(to: Given<$c>, from: Given<$c>, limit: usize, room: usize) -> Given<$c>
            = |real, pc| appended(real(to, from, limit, room), from, limit, pc);
    } };
    // A fortified twin leaves it to libc's to end the program.
    (@within $c:ty, $name:ident, $twin:ident, $work:ident) => { intercept! {
        fn $name(to: Given<$c>, from: Given<$c>, room: usize) -> usize = |_, pc| $work(to, from, room, pc);
        fn $twin(to: Given<$c>, from: Given<$c>, room: usize, size: usize) -> usize
            = |real, pc| if room > size { real(to, from, room, size) } else { $work(to, from, room, pc) };
    } };
    (@duplicate $c:ty, $name:ident) => { intercept! {
        fn $name@"GLIBC_2.2.5"(from: Given<$c>) -> Given<$c>
            = |real, pc| duplicated(real(from), from, WHOLE, pc);
    } };
    (@compare $c:ty, $name:ident) => { intercept! {
        fn $name(left: Given<$c>, right: Given<$c>) -> c_int
            = |real, pc| compared(real(left, right), [left, right], WHOLE, pc);
    } };
    (@collate $c:ty, $name:ident) => { intercept! {
        fn $name(left: Given<$c>, right: Given<$c>, locale: usize) -> c_int
            = |real, pc| compared(real(left, right, locale), [left, right], WHOLE, pc);
    } };
    (@compare_n $c:ty, $name:ident) => { intercept! {
        fn $name(left: Given<$c>, right: Given<$c>, limit: usize) -> c_int
            = |real, pc| compared(real(left, right, limit), [left, right], limit, pc);
    } };
    (@first $c:ty, $name:ident) => { intercept! {
        fn $name(text: Given<$c>, wanted: c_int) -> Given<$c> = |real, pc| {
            let size = size_of::<$c>();
            check(real(text, wanted), pc, |ranges, found| search(ranges, text, found, size))
        };
    } };
    (@last $c:ty, $name:ident) => { intercept! {
        fn $name(text: Given<$c>, wanted: c_int) -> Given<$c> = |real, pc| {
            check(real(text, wanted), pc, |ranges, _| ranges.read_string(text, WHOLE))
        };
    } };
    (@part $c:ty, $name:ident) => { intercept! {
        fn $name(text: Given<$c>, part: Given<$c>) -> Given<$c> = |real, pc| {
            check(real(text, part), pc, |ranges, found| {
                let size = extent(part, WHOLE);
                ranges.read(part, size);
                search(ranges, text, found, size - size_of::<$c>());
            })
        };
    } };
    (@any $c:ty, $name:ident) => { intercept! {
        fn $name(text: Given<$c>, set: Given<$c>) -> Given<$c> = |real, pc| {
            check(real(text, set), pc, |ranges, found| {
                ranges.read_string(set, WHOLE);
                search(ranges, text, found, size_of::<$c>());
            })
        };
    } };
    (@span $c:ty, $name:ident) => { intercept! {
        fn $name(text: Given<$c>, set: Given<$c>) -> usize = |real, pc| {
            check((), pc, |ranges, ()| ranges.read_string(set, WHOLE));
            measured(real(text, set), text, WHOLE, pc)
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
    compare u8: strcmp strcoll strverscmp;
    compare Wide: wcscmp wcscoll;
    collate u8: strcoll_l;
    collate Wide: wcscoll_l;
    compare_n u8: strncmp;
    compare_n Wide: wcsncmp;
    first u8: strchr strchrnul index;
    first Wide: wcschr wcschrnul;
    last u8: strrchr rindex;
    last Wide: wcsrchr;
    part u8: strstr strcasestr;
    part Wide: wcsstr;
    any u8: strpbrk;
    any Wide: wcspbrk;
    span u8: strspn strcspn;
    span Wide: wcsspn wcscspn;
}

strings!(@within u8, strlcpy, __strlcpy_chk, copy_within);
strings!(@within u8, strlcat, __strlcat_chk, append_within);
strings!(@within Wide, wcslcpy, __wcslcpy_chk, copy_within);
strings!(@within Wide, wcslcat, __wcslcat_chk, append_within);

/// Reads a number with the character that ends it, and tells the caller where that is.
fn parsed<C, R: Copy>(
    text: Given<C>,
    end: Given<Given<C>>,
    pc: usize,
    parse: impl Fn(Given<Given<C>>) -> R,
) -> R {
    // A call that refuses its base leaves the end alone.
    let mut stop = Given::NULL;
    let number = parse(Given::of(&mut stop));
    if stop.is_null() {
        return number;
    }
    end.set(stop);
    check(number, pc, |ranges, _| {
        ranges.read(text, stop.at(1).addr() - text.addr());
        ranges.write_value(end);
    })
}

/// A name with `_l` takes a locale last. The others ignore that register.
macro_rules! numbers {
    ($c:ty: $($integer:ident)+, $($float:ident: $type:ty),+) => { intercept! {
        $(fn $integer(text: Given<$c>, end: Given<Given<$c>>, base: c_int, locale: usize) -> c_long
            = |real, pc| parsed(text, end, pc, |end| real(text, end, base, locale));)+
        $(fn $float(text: Given<$c>, end: Given<Given<$c>>, locale: usize) -> $type
            = |real, pc| parsed(text, end, pc, |end| real(text, end, locale));)+
    } };
}

numbers!(u8:
    strtol strtoll strtoul strtoull strtoimax strtoumax strtoq strtouq
    strtol_l strtoll_l strtoul_l strtoull_l
    __isoc23_strtol __isoc23_strtoll __isoc23_strtoul __isoc23_strtoull
    __isoc23_strtoimax __isoc23_strtoumax
    __isoc23_strtol_l __isoc23_strtoll_l __isoc23_strtoul_l __isoc23_strtoull_l,
    strtod: f64, strtof: f32, strtod_l: f64, strtof_l: f32, strtof64: f64, strtof32: f32
);
numbers!(Wide:
    wcstol wcstoll wcstoul wcstoull wcstoimax wcstoumax
    __isoc23_wcstol __isoc23_wcstoll __isoc23_wcstoul __isoc23_wcstoull
    __isoc23_wcstoimax __isoc23_wcstoumax wcstol_l wcstoll_l wcstoul_l wcstoull_l
    __isoc23_wcstol_l __isoc23_wcstoll_l __isoc23_wcstoul_l __isoc23_wcstoull_l,
    wcstod: f64, wcstof: f32, wcstod_l: f64, wcstof_l: f32
);

/// What `strtok_r` does.
fn next_token(text: Bytes, delimiters: Bytes, rest: Given<Bytes>, pc: usize) -> Bytes {
    let strtok_r = next!(strtok_r as fn(Bytes, Bytes, Given<Bytes>) -> Bytes);
    let start = if text.is_null() { rest.read() } else { text };
    check(strtok_r(text, delimiters, rest), pc, |ranges, token| {
        let next = rest.read();
        let end = if token.is_null() {
            next
        } else {
            token.at(u8::length(token, WHOLE))
        };
        tokenised(ranges, start, delimiters, end, end.addr() != next.addr());
    })
}

/// Reads up to the first pair of characters that differ even when folded.
fn compared_wide(order: c_int, texts: [Given<Wide>; 2], limit: usize, pc: usize) -> c_int {
    // Beyond ASCII we would need the locale, so there we stop early.
    let fold = |wide: Wide| u8::try_from(wide).map_or(wide, |it| it.to_ascii_lowercase().into());
    let ends = |left, right| fold(left) != fold(right) || left == 0;
    check(order, pc, |ranges, _| ranges.compare(texts, limit, ends))
}

/// What `atoi` and its kin are defined as.
fn decimal(text: Bytes, pc: usize) -> c_long {
    let strtol = next!(strtol as fn(Bytes, Given<Bytes>, c_int) -> c_long);
    parsed(text, Given::NULL, pc, |end| strtol(text, end, 10))
}

intercept! {
    fn strlen(text: Bytes) -> usize = |_, pc| measured(plain::strlen()(text), text, WHOLE, pc);
    fn strndup@"GLIBC_2.2.5"(from: Bytes, limit: usize) -> Bytes
        = |real, pc| duplicated(real(from, limit), from, limit, pc);
    fn strcasecmp(left: Bytes, right: Bytes) -> c_int
        = |real, pc| compared_folded(real(left, right), [left, right], WHOLE, pc);
    fn strncasecmp(left: Bytes, right: Bytes, limit: usize) -> c_int
        = |real, pc| compared_folded(real(left, right, limit), [left, right], limit, pc);

    fn atoi(text: Bytes) -> c_int = |_, pc| decimal(text, pc) as c_int;
    fn atol(text: Bytes) -> c_long = |_, pc| decimal(text, pc);
    fn atoll(text: Bytes) -> c_long = |_, pc| decimal(text, pc);
    fn atof(text: Bytes) -> f64 = |_, pc| {
        let strtod = next!(strtod as fn(Bytes, Given<Bytes>) -> f64);
        parsed(text, Given::NULL, pc, |end| strtod(text, end))
    };
    fn wcscasecmp(left: Given<Wide>, right: Given<Wide>) -> c_int
        = |real, pc| compared_wide(real(left, right), [left, right], WHOLE, pc);
    fn wcsncasecmp(left: Given<Wide>, right: Given<Wide>, limit: usize) -> c_int
        = |real, pc| compared_wide(real(left, right, limit), [left, right], limit, pc);

    fn strtok_r(text: Bytes, delimiters: Bytes, rest: Given<Bytes>) -> Bytes = |_, pc| {
        check(next_token(text, delimiters, rest, pc), pc, |ranges, _| ranges.write_value(rest))
    };
    // As glibc's is made, but with a place that we can see.
    fn strtok(text: Bytes, delimiters: Bytes) -> Bytes = |_, pc| {
        static REST: AtomicUsize = AtomicUsize::new(0);
        TOKEN.touch(true, pc);
        let mut rest = Bytes::in_register(REST.load(Relaxed));
        let token = next_token(text, delimiters, Given::of(&mut rest), pc);
        REST.store(rest.addr(), Relaxed);
        token
    };
    fn wcstok(text: Given<Wide>, delimiters: Given<Wide>, rest: Given<Given<Wide>>) -> Given<Wide>
        = |real, pc| check(real(text, delimiters, rest), pc, |ranges, token| {
        ranges.write_value(rest);
        if !token.is_null() {
            ranges.read_string(delimiters, WHOLE);
            ranges.read_string(token, WHOLE);
            if !rest.read().is_null() {
                ranges.write_value(token.at(Wide::length(token, WHOLE)));
            }
        }
    });
    fn iconv(state: usize, from: Given<Bytes>, left: Given<usize>, to: Given<Bytes>, room: Given<usize>)
        -> isize = |real, pc| {
        let starts = [from, to].map(|cursor| cursor.get().filter(|start| !start.is_null()));
        check(real(state, from, left, to, room), pc, |ranges, _| {
            if let Some(start) = starts[0] {
                ranges.read(start, from.read().addr() - start.addr());
                ranges.write_value(from);
                ranges.write_value(left);
            }
            if let Some(start) = starts[1] {
                ranges.write(start, to.read().addr() - start.addr());
                ranges.write_value(to);
                ranges.write_value(room);
            }
        })
    };
    fn strsep(rest: Given<Bytes>, delimiters: Bytes) -> Bytes = |real, pc| {
        check(real(rest, delimiters), pc, |ranges, token| {
            ranges.read(rest, size_of::<Bytes>());
            if !token.is_null() {
                let end = token.at(u8::length(token, WHOLE));
                tokenised(ranges, token, delimiters, end, !rest.read().is_null());
                ranges.write_value(rest);
            }
        })
    };
}

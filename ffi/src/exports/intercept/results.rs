//! Other functions that leave their results in the caller's memory.

use std::ffi::c_int;

use super::ranges::check;

const STATUS: usize = size_of::<libc::stat>();

/// Defines functions that fill `$size` bytes at `$to` unless they return a negative `$result`.
///
/// An `int` travels as a word here, whose upper half libc ignores.
macro_rules! filling {
    ($($name:ident($($argument:ident),+) -> $result:ident: $type:ty => $to:ident[$size:expr];)+) => {
        intercept! {$(
            fn $name($($argument: usize),+) -> $type = |real, pc| {
                check(real($($argument),+), pc, |ranges, $result| if $result >= 0 {
                    ranges.write_optional($to, $size);
                })
            };
        )+}
    };
}

filling! {
    stat(path, to) -> status: c_int => to[STATUS];
    stat64(path, to) -> status: c_int => to[STATUS];
    lstat(path, to) -> status: c_int => to[STATUS];
    lstat64(path, to) -> status: c_int => to[STATUS];
    fstat(fd, to) -> status: c_int => to[STATUS];
    fstat64(fd, to) -> status: c_int => to[STATUS];
    fstatat(fd, path, to, flags) -> status: c_int => to[STATUS];
    fstatat64(fd, path, to, flags) -> status: c_int => to[STATUS];
    statx(fd, path, flags, mask, to) -> status: c_int => to[size_of::<libc::statx>()];
    readlink(path, to, size) -> length: isize => to[length as usize];
    readlinkat(fd, path, to, size) -> length: isize => to[length as usize];
    __readlink_chk(path, to, size, room) -> length: isize => to[length as usize];
    __readlinkat_chk(fd, path, to, size, room) -> length: isize => to[length as usize];
    statfs(path, to) -> status: c_int => to[size_of::<libc::statfs>()];
    fstatfs(fd, to) -> status: c_int => to[size_of::<libc::statfs>()];
    statvfs(path, to) -> status: c_int => to[size_of::<libc::statvfs>()];
    fstatvfs(fd, to) -> status: c_int => to[size_of::<libc::statvfs>()];
    uname(to) -> status: c_int => to[size_of::<libc::utsname>()];
    getrusage(who, to) -> status: c_int => to[size_of::<libc::rusage>()];
    rand_r(seed) -> number: c_int => seed[size_of::<c_int>()];
    pipe(to) -> status: c_int => to[size_of::<[c_int; 2]>()];
    pipe2(to, flags) -> status: c_int => to[size_of::<[c_int; 2]>()];
}

/// Checked first, since the comparison may synchronise or never return.
fn sorting(array: usize, count: usize, size: usize, pc: usize) {
    if count > 1 {
        check((), pc, |ranges, ()| ranges.write(array, count * size));
    }
}

intercept! {
    fn getcwd(to: usize, size: usize) -> usize
        = |real, pc| check(real(to, size), pc, |ranges, path| ranges.write_string(path));
    fn __getcwd_chk(to: usize, size: usize, room: usize) -> usize
        = |real, pc| check(real(to, size, room), pc, |ranges, path| ranges.write_string(path));

    fn realpath@"GLIBC_2.3"(path: usize, to: usize) -> usize
        = |real, pc| check(real(path, to), pc, |ranges, path| ranges.write_string(path));
    fn inet_ntop(family: c_int, address: usize, to: usize, size: u32) -> usize = |real, pc| {
        check(real(family, address, to, size), pc, |ranges, text| ranges.write_string(text))
    };

    fn qsort(array: usize, count: usize, size: usize, compare: usize) = |real, pc| {
        sorting(array, count, size, pc);
        real(array, count, size, compare)
    };
    fn qsort_r(array: usize, count: usize, size: usize, compare: usize, state: usize) = |real, pc| {
        sorting(array, count, size, pc);
        real(array, count, size, compare, state)
    };
}

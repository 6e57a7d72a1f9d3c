//! Streams. The lock that each call takes inside libc makes no edge, or any two threads that print
//! would be ordered. A lock that the program takes itself does.

use std::ffi::c_int;

use super::ranges::{WHOLE, check, element};
use crate::runtime::context::with_thread;

fn got_line(length: isize, line: usize, size: usize, pc: usize) -> isize {
    check(length, pc, |ranges, _| {
        ranges.read(line, size_of::<usize>());
        ranges.read(size, size_of::<usize>());
        if let Ok(length) = usize::try_from(length) {
            ranges.write(element(line, 0), length + 1);
        }
    })
}

fn locked(file: usize) {
    with_thread(|thread| thread.acquire_at(file));
}

/// Each of these has a twin that does not lock.
macro_rules! transfers {
    ($($read:ident $read_chk:ident $write:ident $get:ident $get_chk:ident $put:ident;)+) => {
        intercept! {$(
            fn $read(to: usize, size: usize, count: usize, file: usize) -> usize = |real, pc| {
                check(real(to, size, count, file), pc, |ranges, got| ranges.write(to, got * size))
            };
            fn $read_chk(to: usize, room: usize, size: usize, count: usize, file: usize) -> usize
                = |real, pc| {
                let got = real(to, room, size, count, file);
                check(got, pc, |ranges, _| ranges.write(to, got * size))
            };
            fn $write(from: usize, size: usize, count: usize, file: usize) -> usize = |real, pc| {
                check(real(from, size, count, file), pc, |ranges, put| ranges.read(from, put * size))
            };
            fn $get(to: usize, size: c_int, file: usize) -> usize = |real, pc| {
                check(real(to, size, file), pc, |ranges, line| ranges.write_string(line))
            };
            fn $get_chk(to: usize, room: usize, size: c_int, file: usize) -> usize = |real, pc| {
                check(real(to, room, size, file), pc, |ranges, line| ranges.write_string(line))
            };
            fn $put(text: usize, file: usize) -> c_int = |real, pc| {
                check(real(text, file), pc, |ranges, _| ranges.read_string::<u8>(text, WHOLE))
            };
        )+}
    };
}

transfers! {
    fread __fread_chk fwrite fgets __fgets_chk fputs;
    fread_unlocked __fread_unlocked_chk fwrite_unlocked
        fgets_unlocked __fgets_unlocked_chk fputs_unlocked;
}

intercept! {
    fn puts(text: usize) -> c_int
        = |real, pc| check(real(text), pc, |ranges, _| ranges.read_string::<u8>(text, WHOLE));

    fn getline(line: usize, size: usize, file: usize) -> isize
        = |real, pc| got_line(real(line, size, file), line, size, pc);
    fn getdelim(line: usize, size: usize, end: c_int, file: usize) -> isize
        = |real, pc| got_line(real(line, size, end, file), line, size, pc);
    // What the headers turn `getline` into.
    fn __getdelim(line: usize, size: usize, end: c_int, file: usize) -> isize
        = |real, pc| got_line(real(line, size, end, file), line, size, pc);

    fn flockfile(file: usize) = |real, _| {
        real(file);
        locked(file);
    };
    fn ftrylockfile(file: usize) -> c_int = |real, _| {
        let status = real(file);
        if status == 0 {
            locked(file);
        }
        status
    };
    fn funlockfile(file: usize) = |real, _| {
        with_thread(|thread| thread.release_at(file));
        real(file)
    };
}

//! Dates. Without `_r`, a function keeps one result for all threads, which is a classic race.

use super::ranges::{WHOLE, check};

const DATE: usize = size_of::<libc::tm>();
const TIME: usize = size_of::<libc::time_t>();

/// Defines functions that read `$size` bytes, and return a date or a text unless they fail.
/// A twin with `_r` takes a second argument. The others ignore that register.
macro_rules! conversions {
    ($($($name:ident)+: $size:ident => |$ranges:ident, $result:ident| $write:expr;)+) => {
        intercept! {$($(
            fn $name(from: usize, to: usize) -> usize = |real, pc| {
                check(real(from, to), pc, |$ranges, $result| if $result != 0 {
                    $ranges.read(from, $size);
                    $write;
                })
            };
        )+)+}
    };
}

/// The fields of a date that `asctime` looks at: those before the day of the year.
const PRINTED: usize = std::mem::offset_of!(libc::tm, tm_yday);

conversions! {
    gmtime gmtime_r localtime localtime_r: TIME => |ranges, date| ranges.write(date, DATE);
    ctime ctime_r: TIME => |ranges, text| ranges.write_string(text);
    asctime asctime_r: PRINTED => |ranges, text| ranges.write_string(text);
}

/// These bring the date's fields into their ranges.
fn normalised(time: libc::time_t, date: usize, pc: usize) -> libc::time_t {
    check(time, pc, |ranges, _| {
        if time != -1 {
            ranges.write(date, DATE);
        }
    })
}

intercept! {
    fn mktime(date: usize) -> libc::time_t = |real, pc| normalised(real(date), date, pc);
    fn timegm(date: usize) -> libc::time_t = |real, pc| normalised(real(date), date, pc);

    // Which fields of the date it reads depends on the format.
    fn strftime(to: usize, size: usize, format: usize, date: usize) -> usize = |real, pc| {
        check(real(to, size, format, date), pc, |ranges, length| {
            ranges.read_string::<u8>(format, WHOLE);
            if length > 0 {
                ranges.write(to, length + 1);
            }
        })
    };
}

//! The printf and scanf families.
//!
//! A format is followed up to the first thing in it that is not understood, such as a numbered
//! argument or a conversion that the program has registered.

use std::ffi::c_int;

use super::ranges::{Bytes, Ranges, WHOLE, Wide, check, extent};
use super::variadic::Arguments;
use crate::sys::given::Given;

/// What is left of a format.
struct Format(Bytes);

impl Format {
    fn take_if(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let byte = Some(self.0.read()).filter(|&byte| byte != 0 && wanted(byte))?;
        self.0 = self.0.at(1);
        Some(byte)
    }

    fn take(&mut self, wanted: &[u8]) -> bool {
        self.take_if(|byte| wanted.contains(&byte)).is_some()
    }

    /// Goes past the next `end`, if there is one.
    fn pass(&mut self, end: u8) -> bool {
        while self.take_if(|byte| byte != end).is_some() {}
        self.take(&[end])
    }

    fn number(&mut self) -> Option<usize> {
        let digits = std::iter::from_fn(|| self.take_if(|byte| byte.is_ascii_digit()));
        let digits = digits.map(|digit| usize::from(digit - b'0'));
        digits.reduce(|number, digit| number.saturating_mul(10).saturating_add(digit))
    }

    /// The length modifier as the size of an integer, or 16 for that of `long double`.
    fn size(&mut self) -> usize {
        match self.take_if(|byte| b"hlLqjzZt".contains(&byte)) {
            None => 4,
            Some(b'h') if self.take(b"h") => 1,
            Some(b'h') => 2,
            Some(b'l') if self.take(b"l") => 16,
            Some(b'L' | b'q') => 16,
            Some(_) => 8,
        }
    }
}

fn print_arguments(ranges: &mut Ranges, format: Bytes, mut arguments: Arguments) {
    ranges.read_string(format, WHOLE);
    let mut format = Format(format);
    while format.pass(b'%') {
        while format.take(b"-+ #0'I") {}
        let mut number = |format: &mut Format| match format.take(b"*") {
            true => usize::try_from(arguments.word().addr() as c_int).ok(),
            false => format.number().or(Some(0)),
        };
        number(&mut format);
        let precision = format.take(b".").then(|| number(&mut format)).flatten();
        let size = format.size();
        match format.take_if(|_| true).unwrap_or(0) {
            b'%' | b'm' => {}
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' | b'c' | b'C' | b'p' => {
                arguments.word();
            }
            b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G' if size == 16 => arguments.skip_long_double(),
            b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G' => arguments.skip_double(),
            b'n' => ranges.write(arguments.word(), size.min(8)),
            kind @ (b's' | b'S') => match (arguments.word(), kind == b'S' || size > 4) {
                (text, _) if text.is_null() => {}
                (text, false) => ranges.read_string(text, precision.unwrap_or(WHOLE)),
                // A precision counts bytes of output, which says too little about the input.
                (_, true) if precision.is_some() => {}
                (text, true) => ranges.read_string(text.cast::<Wide>(), WHOLE),
            },
            _ => return,
        }
    }
}

/// Where the text goes.
#[derive(Clone, Copy)]
enum Output {
    Stream,
    /// With its size.
    Buffer(Bytes, usize),
    /// A new block, whose address is stored here.
    Block(Given<Bytes>),
}

fn print(
    to: Output,
    format: Bytes,
    list: Given<Arguments>,
    pc: usize,
    call: impl Fn() -> c_int,
) -> c_int {
    // Copied before libc uses it up.
    let arguments = list.read();
    check(call(), pc, |ranges, length| {
        let Ok(length) = usize::try_from(length) else {
            return;
        };
        print_arguments(ranges, format, arguments);
        match to {
            Output::Stream => {}
            Output::Buffer(start, size) => ranges.write(start, size.min(length + 1)),
            Output::Block(place) => {
                ranges.write_value(place);
                ranges.write(place.read(), length + 1);
            }
        }
    })
}

/// Writes the first `count` results.
fn scan_arguments(ranges: &mut Ranges, format: Bytes, mut arguments: Arguments, mut count: c_int) {
    ranges.read_string(format, WHOLE);
    let mut format = Format(format);
    while count > 0 && format.pass(b'%') {
        let is_skipped = format.take(b"*");
        let (width, allocates, size) = (format.number(), format.take(b"m"), format.size());
        let kind = format.take_if(|_| true).unwrap_or(0);
        if kind == b'[' {
            format.take(b"^");
            format.take(b"]");
            format.pass(b']');
        }
        if is_skipped || kind == b'%' {
            continue;
        }
        if !b"diouxXnpaefgAEFGcs[".contains(&kind) {
            return;
        }
        let to = arguments.word();
        ranges.write(
            to,
            match kind {
                _ if allocates || kind == b'p' => size_of::<usize>(),
                b'c' if size == 4 => width.unwrap_or(1),
                b'c' => size_of::<Wide>(),
                b's' | b'[' if size == 4 => extent(to, WHOLE),
                b's' | b'[' => extent(to.cast::<Wide>(), WHOLE),
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'n' => size.min(8),
                _ => size.min(10),
            },
        );
        count -= c_int::from(kind != b'n');
    }
}

/// `text` is the input, or null if that is a stream.
fn scan(
    text: Bytes,
    format: Bytes,
    list: Given<Arguments>,
    pc: usize,
    call: impl Fn() -> c_int,
) -> c_int {
    // Copied before libc uses it up.
    let arguments = list.read();
    check(call(), pc, |ranges, count| {
        // glibc measures all of it first.
        if !text.is_null() {
            ranges.read_string(text, WHOLE);
        }
        scan_arguments(ranges, format, arguments, count);
    })
}

/// Defines functions that take the given words, then a format and a `va_list`.
macro_rules! formatted {
    ($how:ident: $($name:ident($($argument:ident),*) => $subject:expr;)+) => { intercept! {$(
        fn $name($($argument: Bytes,)* format: Bytes, list: Given<Arguments>) -> c_int
            = |real, pc| $how($subject, format, list, pc, || real($($argument,)* format, list));
    )+} };
}

formatted! { print:
    vprintf() => Output::Stream;
    vfprintf(file) => Output::Stream;
    vdprintf(fd) => Output::Stream;
    vsprintf(to) => Output::Buffer(to, WHOLE);
    vsnprintf(to, size) => Output::Buffer(to, size.addr());
    vasprintf(place) => Output::Block(place.cast());
    __vprintf_chk(level) => Output::Stream;
    __vfprintf_chk(file, level) => Output::Stream;
    __vdprintf_chk(fd, level) => Output::Stream;
    __vsprintf_chk(to, level, room) => Output::Buffer(to, WHOLE);
    __vsnprintf_chk(to, size, level, room) => Output::Buffer(to, size.addr());
    __vasprintf_chk(place, level) => Output::Block(place.cast());
}

formatted! { scan:
    vscanf() => Bytes::NULL;
    vfscanf(file) => Bytes::NULL;
    vsscanf(text) => text;
    __isoc99_vscanf() => Bytes::NULL;
    __isoc99_vfscanf(file) => Bytes::NULL;
    __isoc99_vsscanf(text) => text;
    __isoc23_vscanf() => Bytes::NULL;
    __isoc23_vfscanf(file) => Bytes::NULL;
    __isoc23_vsscanf(text) => text;
}

variadic! {
    1 "rsi": printf = vprintf,
        scanf = vscanf, __isoc99_scanf = __isoc99_vscanf, __isoc23_scanf = __isoc23_vscanf;
    2 "rdx": fprintf = vfprintf, dprintf = vdprintf, sprintf = vsprintf, asprintf = vasprintf,
        __printf_chk = __vprintf_chk,
        fscanf = vfscanf, __isoc99_fscanf = __isoc99_vfscanf, __isoc23_fscanf = __isoc23_vfscanf,
        sscanf = vsscanf, __isoc99_sscanf = __isoc99_vsscanf, __isoc23_sscanf = __isoc23_vsscanf;
    3 "rcx": snprintf = vsnprintf, __fprintf_chk = __vfprintf_chk, __dprintf_chk = __vdprintf_chk,
        __asprintf_chk = __vasprintf_chk;
    4 "r8": __sprintf_chk = __vsprintf_chk;
    5 "r9": __snprintf_chk = __vsnprintf_chk;
}

//! The printf and scanf families.
//!
//! A format is followed up to the first thing in it that is not understood, such as a conversion
//! that the program has registered.

use std::ffi::c_int;

use super::channel::{self, Way};
use super::ranges::{Bytes, Character, Ranges, WHOLE, Wide, check, extent};
use super::stdio::{self, stdin, stdout};
use super::variadic::Arguments;
use crate::sys::given::Given;

/// What is left of a format.
struct Format<C>(Given<C>);

impl<C: Character> Format<C> {
    fn take_if(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let byte = u8::try_from(self.0.read().into()).unwrap_or(u8::MAX);
        let byte = Some(byte).filter(|&byte| byte != 0 && wanted(byte))?;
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

    /// The `1$` that numbers an argument, counted from 0.
    fn place(&mut self) -> Option<usize> {
        /// glibc's `NL_ARGMAX`.
        const MOST: usize = 4096;
        let start = self.0;
        let number = self
            .number()
            .filter(|it| (1..=MOST).contains(it) && self.take(b"$"));
        if number.is_none() {
            self.0 = start;
        }
        Some(number? - 1)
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

/// How an argument is passed.
#[derive(Clone, Copy)]
enum Class {
    Word,
    Double,
    LongDouble,
}

impl Class {
    /// Gives null for a float.
    fn take(self, arguments: &mut Arguments) -> Bytes {
        match self {
            Self::Word => return arguments.word(),
            Self::Double => arguments.skip_double(),
            Self::LongDouble => arguments.skip_long_double(),
        }
        Bytes::NULL
    }
}

/// Accounts for the format, and for what its arguments point to.
pub fn print_arguments<C: Character>(
    ranges: &mut Ranges,
    format: Given<C>,
    mut arguments: Arguments,
) {
    ranges.read_string(format, WHOLE);
    // Where a numbered argument lies depends on the classes of all before it.
    let mut classes = Vec::new();
    follow(ranges, format, |place, class| match place {
        Some(place) => {
            classes.resize(classes.len().max(place + 1), None);
            classes[place] = Some(class);
            Bytes::NULL
        }
        None if classes.is_empty() => class.take(&mut arguments),
        None => Bytes::NULL,
    });
    if !classes.is_empty() {
        let known = classes.into_iter().map_while(|class| class);
        let values: Vec<_> = known.map(|class| class.take(&mut arguments)).collect();
        let value = |place: Option<usize>| values.get(place?).copied();
        follow(ranges, format, |place, _| {
            value(place).unwrap_or(Bytes::NULL)
        });
    }
}

/// Goes through the conversions. `argument` gives that of a number, or else the next.
fn follow<C: Character>(
    ranges: &mut Ranges,
    format: Given<C>,
    mut argument: impl FnMut(Option<usize>, Class) -> Bytes,
) {
    let mut format = Format(format);
    while format.pass(b'%') {
        let place = format.place();
        while format.take(b"-+ #0'I") {}
        let mut number = |format: &mut Format<C>| match format.take(b"*") {
            true => usize::try_from(argument(format.place(), Class::Word).addr() as c_int).ok(),
            false => format.number().or(Some(0)),
        };
        number(&mut format);
        let precision = format.take(b".").then(|| number(&mut format)).flatten();
        let (size, kind) = (format.size(), format.take_if(|_| true).unwrap_or(0));
        let class = match kind {
            b'%' | b'm' => continue,
            _ if b"diouxXbBcCpnsS".contains(&kind) => Class::Word,
            b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G' if size == 16 => Class::LongDouble,
            b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G' => Class::Double,
            _ => return,
        };
        let pointer = argument(place, class);
        match kind {
            _ if pointer.is_null() => {}
            b'n' => ranges.write(pointer, size.min(8)),
            b's' if size <= 4 => ranges.read_string(pointer, precision.unwrap_or(WHOLE)),
            // A precision counts bytes of output, which says too little about the input.
            b's' | b'S' if precision.is_none() => ranges.read_string(pointer.cast::<Wide>(), WHOLE),
            _ => {}
        }
    }
}

/// Where the text goes.
#[derive(Clone, Copy)]
enum Output {
    /// Null for the system's log.
    Stream(usize),
    Descriptor(c_int),
    /// With its size in characters.
    Buffer(Bytes, usize),
    /// A new block, whose address is stored here.
    Block(Given<Bytes>),
}

fn print<C: Character>(
    to: Output,
    format: Given<C>,
    list: Given<Arguments>,
    pc: usize,
    call: impl Fn() -> c_int,
) -> c_int {
    match to {
        Output::Stream(stream) => {
            stdio::uses(stream, pc);
            stdio::puts_out(stream, pc);
        }
        Output::Descriptor(fd) => {
            channel::with(Way::Out, None, pc, &mut |it, act| {
                it.uses(act, fd);
                it.writes_unseen(act, fd);
            });
        }
        _ => {}
    }
    // Copied before libc uses it up.
    let arguments = list.read();
    check(call(), pc, |ranges, length| {
        let Ok(length) = usize::try_from(length) else {
            return;
        };
        print_arguments(ranges, format, arguments);
        match to {
            Output::Stream(_) | Output::Descriptor(_) => {}
            Output::Buffer(start, size) => {
                ranges.write(start, size.min(length + 1) * size_of::<C>())
            }
            Output::Block(place) => {
                ranges.write_value(place);
                ranges.write(place.read(), length + 1);
            }
        }
    })
}

/// Writes the first `count` results.
fn scan_arguments<C: Character>(
    ranges: &mut Ranges,
    format: Given<C>,
    mut arguments: Arguments,
    mut count: c_int,
) {
    ranges.read_string(format, WHOLE);
    let mut format = Format(format);
    while count > 0 && format.pass(b'%') {
        let (place, is_skipped) = (format.place(), format.take(b"*"));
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
        let to = match place {
            Some(place) => {
                let mut all = arguments;
                (0..=place).fold(Bytes::NULL, |_, _| all.word())
            }
            None => arguments.word(),
        };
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

/// Where the text comes from.
#[derive(Clone, Copy)]
enum Input {
    Stream(usize),
    Text(Bytes),
}

fn scan<C: Character>(
    from: Input,
    format: Given<C>,
    list: Given<Arguments>,
    pc: usize,
    call: impl Fn() -> c_int,
) -> c_int {
    if let Input::Stream(stream) = from {
        stdio::uses(stream, pc);
    }
    // Copied before libc uses it up.
    let arguments = list.read();
    let count = call();
    if let Input::Stream(stream) = from {
        stdio::has_taken_in(stream, pc);
    }
    check(count, pc, |ranges, count| {
        // glibc measures all of it first.
        if let Input::Text(text) = from {
            ranges.read_string(text.cast::<C>(), WHOLE);
        }
        scan_arguments(ranges, format, arguments, count);
    })
}

/// Defines functions that take the given words, then a format and a `va_list`.
macro_rules! formatted {
    ($how:ident $c:ty: $($name:ident($($argument:ident),*) => $subject:expr;)+) => { intercept! {$(
        fn $name($($argument: Bytes,)* format: Given<$c>, list: Given<Arguments>) -> c_int
            = |real, pc| $how($subject, format, list, pc, || real($($argument,)* format, list));
    )+} };
}

formatted! { print u8:
    vprintf() => Output::Stream(stdout);
    vfprintf(file) => Output::Stream(file.addr());
    vdprintf(fd) => Output::Descriptor(fd.addr() as c_int);
    vsprintf(to) => Output::Buffer(to, WHOLE);
    vsnprintf(to, size) => Output::Buffer(to, size.addr());
    vasprintf(place) => Output::Block(place.cast());
    __vprintf_chk(level) => Output::Stream(stdout);
    __vfprintf_chk(file, level) => Output::Stream(file.addr());
    __vdprintf_chk(fd, level) => Output::Descriptor(fd.addr() as c_int);
    __vsprintf_chk(to, level, room) => Output::Buffer(to, WHOLE);
    __vsnprintf_chk(to, size, level, room) => Output::Buffer(to, size.addr());
    __vasprintf_chk(place, level) => Output::Block(place.cast());
}

formatted! { scan u8:
    vscanf() => Input::Stream(stdin);
    vfscanf(file) => Input::Stream(file.addr());
    vsscanf(text) => Input::Text(text);
    __isoc99_vscanf() => Input::Stream(stdin);
    __isoc99_vfscanf(file) => Input::Stream(file.addr());
    __isoc99_vsscanf(text) => Input::Text(text);
    __isoc23_vscanf() => Input::Stream(stdin);
    __isoc23_vfscanf(file) => Input::Stream(file.addr());
    __isoc23_vsscanf(text) => Input::Text(text);
}

formatted! { print Wide:
    vwprintf() => Output::Stream(stdout);
    vfwprintf(file) => Output::Stream(file.addr());
    vswprintf(to, size) => Output::Buffer(to, size.addr());
    __vwprintf_chk(level) => Output::Stream(stdout);
    __vfwprintf_chk(file, level) => Output::Stream(file.addr());
    __vswprintf_chk(to, size, level, room) => Output::Buffer(to, size.addr());
}

formatted! { scan Wide:
    vwscanf() => Input::Stream(stdin);
    __isoc99_vwscanf() => Input::Stream(stdin);
    __isoc23_vwscanf() => Input::Stream(stdin);
    vfwscanf(file) => Input::Stream(file.addr());
    vswscanf(text) => Input::Text(text);
    __isoc99_vfwscanf(file) => Input::Stream(file.addr());
    __isoc99_vswscanf(text) => Input::Text(text);
    __isoc23_vfwscanf(file) => Input::Stream(file.addr());
    __isoc23_vswscanf(text) => Input::Text(text);
}

fn log(format: Bytes, list: Given<Arguments>, pc: usize, call: impl Fn()) {
    print(Output::Stream(0), format, list, pc, || {
        call();
        0
    });
}

intercept! {
    fn vsyslog(priority: c_int, format: Bytes, list: Given<Arguments>)
        = |real, pc| log(format, list, pc, || real(priority, format, list));
    fn __vsyslog_chk(priority: c_int, level: c_int, format: Bytes, list: Given<Arguments>)
        = |real, pc| log(format, list, pc, || real(priority, level, format, list));
}

variadic! {
    1 "rsi": wprintf = vwprintf,
        wscanf = vwscanf, __isoc99_wscanf = __isoc99_vwscanf, __isoc23_wscanf = __isoc23_vwscanf;
    2 "rdx": fwprintf = vfwprintf, __wprintf_chk = __vwprintf_chk, syslog = vsyslog,
        fwscanf = vfwscanf, __isoc99_fwscanf = __isoc99_vfwscanf, __isoc23_fwscanf = __isoc23_vfwscanf,
        swscanf = vswscanf, __isoc99_swscanf = __isoc99_vswscanf, __isoc23_swscanf = __isoc23_vswscanf;
    3 "rcx": swprintf = vswprintf, __fwprintf_chk = __vfwprintf_chk, __syslog_chk = __vsyslog_chk;
    5 "r9": __swprintf_chk = __vswprintf_chk;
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

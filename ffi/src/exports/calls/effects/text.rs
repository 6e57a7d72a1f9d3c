//! Functions whose accesses depend on the text that they are given.

use std::mem::offset_of;

use libc::{regmatch_t, tm};

use crate::exports::calls::call::{Call, Phase, Word};
use crate::exports::intercept::format::print_arguments;
use crate::exports::intercept::ranges::{Bytes, Ranges, WHOLE};
use crate::exports::intercept::state::ENVIRONMENT;
use crate::exports::intercept::variadic::Arguments;
use crate::sys::given::Given;

/// Each field of a date, with the conversions that must touch it.
const FIELDS: [(usize, &[u8]); 6] = [
    (offset_of!(tm, tm_sec), b"STXcr"),
    (offset_of!(tm, tm_min), b"MRTXcr"),
    (offset_of!(tm, tm_hour), b"HIRTXcklr"),
    (offset_of!(tm, tm_mday), b"DFcdex"),
    (offset_of!(tm, tm_mon), b"BDFbchmx"),
    (offset_of!(tm, tm_year), b"DFYcxy"),
];

fn each_field(format: Word, date: Word, mut touch: impl FnMut(Given<u32>)) {
    let format = format.pointer();
    let mut bytes = format.text().unwrap_or_default().to_bytes().iter();
    while bytes.any(|&byte| byte == b'%') {
        let kind = bytes.find(|byte| !byte.is_ascii_digit() && !b"_-^#EO".contains(byte));
        let is_touched = |field: &&(_, &[u8])| kind.is_some_and(|kind| field.1.contains(kind));
        for (offset, _) in FIELDS.iter().filter(is_touched) {
            touch(date.pointer::<tm>().field(*offset));
        }
    }
}

impl Call {
    /// Formats the arguments that follow `format`.
    pub fn prints(&self, format: Word) {
        self.print(format, || Arguments::after(self.saved, format.place + 1));
    }

    /// Formats those of a `va_list`.
    pub fn prints_list(&self, format: Word, list: Word) {
        self.print(format, || list.pointer().read());
    }

    fn print(&self, format: Word, arguments: impl Fn() -> Arguments) {
        self.offer(format, |ranges| {
            print_arguments::<u8>(ranges, format.pointer(), arguments())
        });
    }

    pub fn formats_date(&self, format: Word, date: Word) {
        self.finish(date, |ranges, _| {
            each_field(format, date, |field| ranges.read(field, size_of::<u32>()))
        });
    }

    pub fn parses_date(&self, format: Word, date: Word) {
        self.finish(date, |ranges, _| {
            each_field(format, date, |field| ranges.write_value(field))
        });
    }

    /// What `regexec` does. Whether it fills in the matches is the pattern's secret, so it may.
    pub fn matches(&self, text: Word, count: Word, to: Word, flags: Word) {
        if flags.int() & libc::REG_STARTEND == 0 {
            self.own_text(text);
        }
        self.updates(to, count * size_of::<regmatch_t>());
    }

    /// Writes `size` bytes that it has made from the text that `cursor` leads to, and moves that on.
    pub fn converts(&mut self, to: Word, cursor: Word, size: usize) {
        let start = || cursor.pointer::<Bytes>().read();
        self.offer(cursor, |ranges: &mut Ranges| ranges.read(start(), 1));
        match to.value {
            0 => self.reads(cursor, size_of::<Bytes>()),
            _ => self.takes(cursor, size_of::<Bytes>()),
        }
        self.writes(to, size);
    }

    /// Fills in an entry, whose strings go anywhere in `buffer`, and says whether it has `found` one.
    #[inline(always)]
    pub fn looks_up(
        &self,
        entry: Word,
        size: usize,
        buffer: Word,
        room: impl Into<usize>,
        found: Word,
    ) {
        self.takes(entry, size);
        self.takes(buffer, room);
        self.takes(found, size_of::<usize>());
    }

    /// Asks the resolver, unless `host` is an address already.
    pub fn resolves(&self, host: Word) {
        let is_name = |host: Bytes| {
            let bytes = || host.each(WHOLE).map(Given::read).take_while(|&it| it != 0);
            bytes().any(|byte| byte.is_ascii_alphabetic()) && !bytes().any(|byte| byte == b':')
        };
        if self.phase == Phase::Offer && is_name(host.pointer()) {
            self.consults(ENVIRONMENT);
        }
    }
}

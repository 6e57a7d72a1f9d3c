//! The kinds of value that options take.

use super::{Color, Format, Log, OptionError};
use crate::reorder::Change;

pub(super) const MAX_HISTORY_SIZE: u8 = 7;

/// A kind of value.
pub(super) struct Kind<T> {
    pub values: &'static str,
    pub parse: fn(&str) -> Option<T>,
}

/// A decimal number, or one in hexadecimal with `0x`, as TSan's `help=1` shows some.
pub(super) fn number<T: TryFrom<i64>>(value: &str) -> Option<T> {
    let number = match value.strip_prefix("0x").or(value.strip_prefix("0X")) {
        Some(digits) if digits.starts_with(['+', '-']) => return None,
        Some(digits) => i64::from_str_radix(digits, 16),
        None => value.parse(),
    };
    number.ok()?.try_into().ok()
}

pub(super) const SWITCH: Kind<bool> = Kind {
    values: "0 or 1",
    parse: |value| match value {
        "0" | "false" | "no" | "off" => Some(false),
        "1" | "true" | "yes" | "on" => Some(true),
        _ => None,
    },
};

pub(super) const CHANGES: Kind<Vec<Change>> = Kind {
    values: "FILE:LINE:COLUMN=ORDER;...",
    parse: Change::parse_all,
};

pub(super) const COLOR: Kind<Color> = Kind {
    values: "auto, always or never",
    parse: |value| match value {
        "auto" => Some(Color::Auto),
        "always" => Some(Color::Always),
        "never" => Some(Color::Never),
        _ => None,
    },
};

pub(super) const HISTORY_SIZE: Kind<u8> = Kind {
    values: "0 to 7",
    parse: |value| number(value).filter(|size| *size <= MAX_HISTORY_SIZE),
};

pub(super) const IO_SYNC: Kind<u8> = Kind {
    values: "0, 1 or 2",
    parse: |value| number(value).filter(|level| *level <= 2),
};

pub(super) const FORMAT: Kind<Format> = Kind {
    values: "racewatch or tsan",
    parse: |value| match value {
        "racewatch" => Some(Format::Racewatch),
        "tsan" => Some(Format::Tsan),
        _ => None,
    },
};

pub(super) const STATUS: Kind<u8> = Kind {
    values: "0 to 255",
    parse: number,
};

pub(super) const MILLISECONDS: Kind<u32> = Kind {
    values: "milliseconds",
    parse: number,
};

pub(super) const LOG: Kind<Log> = Kind {
    values: "stderr, stdout or a path",
    parse: |value| match value {
        // What a script leaves whose variable is not set.
        "stderr" | "" => Some(Log::Stderr),
        "stdout" => Some(Log::Stdout),
        path => Some(Log::Files(path.to_owned())),
    },
};

pub(super) const TEXT: Kind<String> = Kind {
    values: "a path",
    parse: |value| Some(value.to_owned()),
};

impl<T> Kind<T> {
    pub fn read(&self, name: &str, value: &str) -> Result<T, OptionError> {
        (self.parse)(value).ok_or_else(|| OptionError::BadValue {
            name: name.to_owned(),
            value: value.to_owned(),
            expected: self.values,
        })
    }
}

//! The options of ThreadSanitizer that racewatch does not have.
//!
//! A setting that asks for what racewatch does anyway passes in silence. Any other is warned of.

use std::num::IntErrorKind;

use super::OptionError;
use super::kind::{Kind, MAX_HISTORY_SIZE, SWITCH, number};
use Behaviour::{Either, Number, Other, Switch};

/// One of TSan's options, and the value of it that describes racewatch.
pub(super) struct Foreign(&'static str, Behaviour);

enum Behaviour {
    Switch(bool),
    Number(i64),
    /// A switch whose two values make no difference here.
    Either,
    /// Only an empty value asks for nothing.
    Other,
}

const NUMBER: Kind<i64> = Kind {
    values: "a number",
    parse: lenient_number,
};

const OPTIONS: &[Foreign] = &[
    Foreign("allocator_may_return_null", Switch(true)),
    Foreign("allow_addr2line", Either),
    Foreign("demangle", Switch(true)),
    Foreign("detect_leaks", Switch(false)),
    Foreign("die_after_fork", Switch(false)),
    Foreign("disable_coredump", Switch(false)),
    Foreign("enable_annotations", Switch(true)),
    Foreign("external_symbolizer_path", Other),
    Foreign("flush_memory_ms", Number(0)),
    Foreign("flush_symbolizer_ms", Number(0)),
    Foreign("force_seq_cst_atomics", Switch(false)),
    Foreign("ignore_interceptors_accesses", Switch(false)),
    Foreign("include", Other),
    Foreign("include_if_exists", Other),
    Foreign("log_exe_name", Switch(false)),
    Foreign("log_to_syslog", Switch(false)),
    Foreign("memory_limit_mb", Number(0)),
    Foreign("print_full_thread_history", Switch(false)),
    Foreign("stop_on_start", Switch(false)),
    Foreign("suppress_equal_addresses", Switch(false)),
    Foreign("suppress_equal_stacks", Switch(true)),
    Foreign("symbolize", Switch(true)),
    Foreign("symbolize_inline_frames", Switch(true)),
    Foreign("verbosity", Number(0)),
];

/// TSan skips white space, takes nothing as 0, and stops at the largest number.
fn lenient_number(value: &str) -> Option<i64> {
    let digits = value.trim_ascii_start();
    match digits.parse::<i64>().as_ref().map_err(|error| error.kind()) {
        Err(IntErrorKind::PosOverflow) => Some(i64::MAX),
        Err(IntErrorKind::NegOverflow) => Some(i64::MIN),
        _ if value.is_empty() => Some(0),
        _ => number(digits),
    }
}

/// What TSan makes of a value that one of our own options refuses, and the warning that it deserves.
pub(super) fn respell(name: &str, value: &str) -> Option<(String, Option<String>)> {
    if name == "color" {
        return Some(("never".to_owned(), None));
    }
    if name.starts_with("handle_") && ["2", "exclusive"].contains(&value) {
        return Some(("1".to_owned(), None));
    }
    let number = lenient_number(value)?;
    let largest = MAX_HISTORY_SIZE.into();
    let (number, warning) = match name {
        "history_size" if (0..=largest).contains(&number) => (number, None),
        "history_size" => {
            let warning = format!("history_size={value} is taken as {largest}, the largest");
            (largest, Some(warning))
        }
        "exitcode" => (number & 0xff, None),
        "atexit_sleep_ms" => (number.clamp(0, u32::MAX.into()), None),
        _ => return None,
    };
    Some((number.to_string(), warning))
}

pub(super) fn find(name: &str) -> Option<&'static Foreign> {
    OPTIONS.iter().find(|option| option.0 == name)
}

impl Foreign {
    /// The warning that a value deserves.
    pub fn warning(&self, value: &str) -> Result<Option<String>, OptionError> {
        let Self(name, behaviour) = self;
        let satisfied = match behaviour {
            Switch(ours) => SWITCH.read(name, value)? == *ours,
            // Several numbers were switches once, and still take their words.
            Number(ours) => match (SWITCH.parse)(value) {
                Some(switch) => i64::from(switch) == *ours,
                None => NUMBER.read(name, value)? == *ours,
            },
            Either => SWITCH.read(name, value).map(|_| true)?,
            Other => value.is_empty(),
        };
        Ok((!satisfied).then(|| format!("{name}={value} is not supported, and is ignored")))
    }
}

//! Run-time options: `name=value` settings, separated by colons, commas or white space.
//!
//! A value may stand in single or double quotes. The last setting of a name wins.

mod error;
mod kind;
mod sources;
mod syntax;
#[cfg(test)]
mod tests;
mod tsan;

use crate::reorder::Change;
pub use error::{OptionError, SourceError};
use kind::{
    CHANGES, COLOR, FORMAT, HISTORY_SIZE, IO_SYNC, LOG, MILLISECONDS, STATUS, SWITCH, TEXT,
};
pub use sources::{Loaded, Source};
pub use syntax::setting;

/// The environment variable that holds the options.
pub const VARIABLE: &str = "RACEWATCH_OPTIONS";
/// ThreadSanitizer's variable. It takes the same options, and [`VARIABLE`] overrides it.
pub const TSAN_VARIABLE: &str = "TSAN_OPTIONS";
/// The environment variable that names a file to append findings to, in place of printing them.
pub const FINDINGS_VARIABLE: &str = "RACEWATCH_FINDINGS_FILE";
/// The name of the command's own. Beside it lies a file for each variable of options, with its value.
pub const FINDINGS_FILE: &str = "findings";

/// Declares each option once: its help, name, default, and the kind of value that it takes.
macro_rules! options {
    ($($(#[doc = $help:literal])+ $name:ident: $type:ty = $default:literal, $kind:ident;)+) => {
        /// The options of a run.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Options {
            $($(#[doc = $help])+ pub $name: $type,)+
        }

        impl Default for Options {
            fn default() -> Self {
                Self {
                    $($name: ($kind.parse)($default).expect("a default is a valid value"),)+
                }
            }
        }

        impl Options {
            /// Describes every option.
            pub const HELP: &[Help] = &[$(Help {
                name: stringify!($name),
                values: $kind.values,
                default: $default,
                text: concat!($($help),+).trim_ascii(),
            }),+];

            /// Sets one option.
            pub fn set(&mut self, name: &str, value: &str) -> Result<(), OptionError> {
                match name {
                    $(stringify!($name) => self.$name = $kind.read(name, value)?,)+
                    _ => return Err(OptionError::Unknown { name: name.to_owned() }),
                }
                Ok(())
            }
        }
    };
}

options! {
    /// After a finding, end with SIGABRT in place of `exitcode`.
    abort_on_error: bool = "0", SWITCH;
    /// The longest that an exit waits for the threads that can still run, so that their races are seen.
    atexit_sleep_ms: u32 = "1000", MILLISECONDS;
    /// A JSON report or baseline, whose findings are known and are kept out.
    baseline: String = "", TEXT;
    /// Keep out the races that a few popular crates make on purpose.
    builtin_suppressions: bool = "1", SWITCH;
    /// When to colour reports. `auto` colours on a terminal, unless `NO_COLOR` is set.
    color: Color = "auto", COLOR;
    /// Report locks that are taken in orders that can deadlock.
    detect_deadlocks: bool = "1", SWITCH;
    /// The exit status after a finding. With 0 the program keeps its own.
    exitcode: u8 = "66", STATUS;
    /// Say why accesses are unordered also after a thread's first 8,192 to 65,536 atomic operations. Slower.
    explain_all: bool = "0", SWITCH;
    /// The layout of reports. Under the name `libtsan.so.2` the default is `tsan`.
    format: Format = "racewatch", FORMAT;
    /// Show every frame with its whole name and path: fold and shorten nothing.
    full_stacks: bool = "0", SWITCH;
    /// End the program at the first finding.
    halt_on_error: bool = "0", SWITCH;
    /// Print the stack of a crash with SIGABRT.
    handle_abort: bool = "0", SWITCH;
    /// Print the stack of a crash with SIGSEGV.
    handle_segv: bool = "1", SWITCH;
    /// Print the stack of a crash with SIGBUS.
    handle_sigbus: bool = "1", SWITCH;
    /// Print the stack of a crash with SIGFPE.
    handle_sigfpe: bool = "1", SWITCH;
    /// Print the stack of a crash with SIGILL.
    handle_sigill: bool = "0", SWITCH;
    /// Print the stack of a crash with SIGTRAP.
    handle_sigtrap: bool = "0", SWITCH;
    /// List the options when the program starts.
    help: bool = "0", SWITCH;
    /// Each step doubles the history that a thread keeps, from which earlier stacks are rebuilt.
    history_size: u8 = "0", HISTORY_SIZE;
    /// Drop a race in which libc made an access for a library that is not instrumented.
    ignore_noninstrumented_modules: bool = "0", SWITCH;
    /// Input follows: with 0 no output; with 1 that whose data it gets; with 2 all earlier output.
    io_sync: u8 = "1", IO_SYNC;
    /// Where reports go. A path gets `.PID` added.
    log_path: Log = "stderr", LOG;
    /// Print the summary; with `format=tsan`, the `SUMMARY` line of each report.
    print_summary: bool = "1", SWITCH;
    /// At the end, list the suppressions that matched.
    print_suppressions: bool = "0", SWITCH;
    /// Run as if the source had other orderings at these places.
    reorder: Vec<Change> = "", CHANGES;
    /// Report races between an atomic and a plain access, or in Rust an atomic of another size.
    report_atomic_races: bool = "1", SWITCH;
    /// Report findings at all.
    report_bugs: bool = "1", SWITCH;
    /// Report the destruction of a lock that is held.
    report_destroy_locked: bool = "1", SWITCH;
    /// Report races on descriptors and streams, such as a close beside a use.
    report_fd_races: bool = "1", SWITCH;
    /// Report races on what libc keeps for all threads, such as the environment.
    report_libc_state_races: bool = "1", SWITCH;
    /// Report other wrong uses of a lock, such as unlocking one that is not held.
    report_mutex_bugs: bool = "1", SWITCH;
    /// Report signal handlers that use the allocator or spoil `errno`.
    report_signal_unsafe: bool = "1", SWITCH;
    /// Report threads that have ended, and were neither joined nor detached.
    report_thread_leaks: bool = "1", SWITCH;
    /// With `format=tsan`, also show where each held lock of an inversion was taken.
    second_deadlock_stack: bool = "0", SWITCH;
    /// Leave out of each path in a report all up to the end of this text.
    strip_path_prefix: String = "", TEXT;
    /// A file of suppressions, in ThreadSanitizer's format.
    suppressions: String = "", TEXT;
}

/// The layout of reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Our own, for people.
    Racewatch,
    /// ThreadSanitizer's, for the scripts that read it.
    Tsan,
}

/// Where reports go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Log {
    /// To standard error.
    Stderr,
    /// To standard output.
    Stdout,
    /// To a file for each process: this path, a dot and the process's id.
    Files(String),
    /// To a descriptor that the program has named.
    Descriptor(i32),
}

/// When to colour text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    /// On a terminal, unless `NO_COLOR` is set.
    Auto,
    /// Always.
    Always,
    /// Never.
    Never,
}

/// The description of one option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Help {
    /// Its name.
    pub name: &'static str,
    /// The values that it takes, in words.
    pub values: &'static str,
    /// Its default, as a user would write it.
    pub default: &'static str,
    /// What it does.
    pub text: &'static str,
}

impl Options {
    /// The defaults, changed by the settings in `text`, which is read as [`VARIABLE`] is.
    pub fn parse(text: &str) -> Result<Self, OptionError> {
        let mut loaded = Loaded::default();
        let outcome = loaded.apply(Source::Variable, text);
        outcome.map(|()| loaded.options).map_err(|bad| bad.error)
    }

    /// The exit status of a run with a finding, given the status that it would have without.
    pub fn status_after_finding(&self, own: i32) -> i32 {
        match self.exitcode {
            0 => own,
            status => status.into(),
        }
    }

    /// The text that `help=1` prints.
    pub fn help_text() -> String {
        let mut text = format!("racewatch: the options of {VARIABLE} and {TSAN_VARIABLE}\n");
        for help in Self::HELP {
            let (name, default, values) = (help.name, help.default, help.values);
            text += &format!("  {name}={default} ({values})\n      {}\n", help.text);
        }
        text
    }
}

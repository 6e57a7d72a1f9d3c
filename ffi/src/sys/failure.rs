//! Ends the process for a failure of our own, without allocating or locking.

use std::ffi::{CString, c_int};
use std::fmt::Arguments;
use std::io::Write;
use std::panic::PanicHookInfo;
use std::sync::OnceLock;

use racewatch_abi::EXIT_FAILURE;
use racewatch_report::FAILURE_LINE;
use rustix::fs::{Mode, OFlags};

use super::kernel;

/// Where the command that started the process collects its findings.
pub static FINDINGS_FILE: OnceLock<CString> = OnceLock::new();

/// Ends the process at once, past our own `_exit`.
pub fn exit(status: c_int) -> ! {
    loop {
        // SAFETY: it takes any status, and does not return.
        unsafe { kernel::call(libc::SYS_exit_group, [status as usize, 0, 0, 0, 0, 0]) };
    }
}

pub fn last_words(message: Arguments) {
    let mut line = std::io::Cursor::new([0; 1024]);
    // A message that does not fit is cut, and one that cannot be written is lost.
    let _ = writeln!(line, "{message}");
    let text = &line.get_ref()[..line.position() as usize];
    let _ = rustix::io::write(rustix::stdio::stderr(), text);
}

#[cold]
pub fn fail(message: Arguments) -> ! {
    last_words(format_args!("racewatch: error: {message}"));
    // A test runner turns our status into its own, so the command that started it must be told.
    if let Some(path) = FINDINGS_FILE.get() {
        let file = rustix::fs::open(
            path.as_c_str(),
            OFlags::WRONLY | OFlags::APPEND,
            Mode::empty(),
        );
        let _ = file.and_then(|file| rustix::io::write(file, FAILURE_LINE.as_bytes()));
    }
    exit(EXIT_FAILURE)
}

pub fn on_panic(panic: &PanicHookInfo) {
    let payload = panic.payload();
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(payload.downcast_ref().copied());
    match (message, panic.location()) {
        (Some(message), Some(place)) => fail(format_args!("{message} ({place})")),
        _ => fail(format_args!("{panic}")),
    }
}

//! Where a checked process writes. It may have forked, so nothing here takes std's locks.
//!
//! A file is opened for each write, since the program may close or reuse any descriptor.

use std::fs::OpenOptions;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use racewatch_abi::options::Log;

use crate::event::Event;

pub(crate) fn is_terminal(log: &Log) -> bool {
    match log {
        Log::Stderr => io::stderr().is_terminal(),
        // SAFETY: it takes any descriptor.
        Log::Stdout => unsafe { libc::isatty(libc::STDOUT_FILENO) == 1 },
        Log::Files(_) | Log::Descriptor(_) => false,
    }
}

/// Where this process's reports are, unless on standard error.
pub(crate) fn name(log: &Log) -> Option<String> {
    match log {
        Log::Stderr => None,
        Log::Stdout => Some("standard output".to_owned()),
        Log::Files(path) => Some(file(path)),
        Log::Descriptor(fd) => Some(format!("descriptor {fd}")),
    }
}

fn file(path: &str) -> String {
    format!("{path}.{}", std::process::id())
}

/// Writes the text in one piece, unless the descriptor takes less.
pub(crate) fn print(log: &Log, text: &str) {
    // There is nowhere left to report a failure.
    let _ = match log {
        Log::Stderr => Descriptor(libc::STDERR_FILENO).write_all(text.as_bytes()),
        Log::Stdout => Descriptor(libc::STDOUT_FILENO).write_all(text.as_bytes()),
        Log::Descriptor(fd) => Descriptor(*fd).write_all(text.as_bytes()),
        Log::Files(path) => {
            let path = file(path);
            write_log(Path::new(&path), text).or_else(|error| {
                let text = format!("racewatch: warning: cannot write to {path:?}: {error}\n{text}");
                Descriptor(libc::STDERR_FILENO).write_all(text.as_bytes())
            })
        }
    };
}

fn write_log(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let mut file = OpenOptions::new().append(true).create(true).open(path)?;
    file.write_all(text.as_bytes())
}

/// Adds a line to a findings file.
pub(crate) fn append(path: &Path, event: &Event) -> io::Result<()> {
    let line = event.to_line()?;
    let mut file = OpenOptions::new().append(true).create(true).open(path)?;
    if file.write(line.as_bytes())? < line.len() {
        // End the torn line, or it takes the next process's line with it.
        file.write_all(b"\n")?;
        return Err(io::ErrorKind::WriteZero.into());
    }
    Ok(())
}

struct Descriptor(libc::c_int);

impl Write for Descriptor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the pointer and the length are those of a live slice.
        let written = unsafe { libc::write(self.0, bytes.as_ptr().cast(), bytes.len()) };
        usize::try_from(written).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Fails a test that has a finding, in its harness's own output.

use racewatch_report::Blame;

use super::reporter::with_reporter;
use super::verdict::has_own_finding;
use crate::runtime::context::with_thread_inside;

/// `core::panic::Location`, as every rustc that we support lays it out.
#[repr(C)]
pub struct Location {
    /// A NUL follows it.
    file: *const u8,
    length: usize,
    line: u32,
    column: u32,
}

/// One of the program's own std, whose panics its libtest catches.
pub type Panic = extern "C" fn(text: *const u8, length: usize, &'static Location);

/// Panics if the calling thread is named after a test that has a finding.
pub fn end_test(panic: Panic) {
    if !has_own_finding() {
        return;
    }
    let found = with_thread_inside(|thread, inside| {
        let own = [thread.number()].into_iter();
        let name = thread.describe_threads(own).pop()?.name;
        let name = name.filter(|_| inside.options.exitcode != 0)?;
        with_reporter(inside, |reporter| reporter.take_blame(&name)).map(leak)
    });
    if let Some((text, location)) = found.flatten() {
        panic(text.as_ptr(), text.len(), location);
    }
}

fn leak(Blame { message, location }: Blame) -> (&'static str, &'static Location) {
    let (file, line, column) = location.map_or_else(Default::default, |it| {
        (it.file, it.line.unwrap_or(0), it.column.unwrap_or(0))
    });
    let location = Location {
        length: file.len(),
        file: (file + "\0").leak().as_ptr(),
        line,
        column,
    };
    (message.leak(), Box::leak(Box::new(location)))
}

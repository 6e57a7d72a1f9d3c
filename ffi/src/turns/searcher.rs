//! Under a test runner, a program becomes the command as it starts, which then searches it.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;

use racewatch_sched::journal::{self, SEARCHER, SEARCHER_VARIABLE};

use crate::runtime::context::Inside;
use crate::runtime::run;
use crate::sys::failure::fail;
use crate::sys::{host, kernel};

/// Becomes the command at `path`, if one is named. A host does not: what it starts is searched.
///
/// If the environment has been cleared, the nearest command's open files say what it is doing. One
/// that runs a test runner has the lost variables in a file, and one that runs a schedule its journal.
pub fn answer(_: Inside<'_>, path: Option<&CStr>) {
    let files = run::files_of_nearest_command();
    if path.is_none() && files.is_empty() || host::is_one() {
        return;
    }
    let named = |name| files.iter().filter(move |file| file.ends_with(name));
    let lost = named(SEARCHER_VARIABLE).find_map(|file| fs::read(file).ok());
    let lost = lost.unwrap_or_default();
    let value = |entry: &'_ [u8]| {
        let value = entry.strip_prefix(SEARCHER_VARIABLE.as_bytes())?.get(1..)?;
        Some(CStr::from_bytes_with_nul(value).ok()?.to_owned())
    };
    let found = lost.split_inclusive(|&byte| byte == 0).find_map(value);
    if let Some(path) = path.or(found.as_deref()) {
        let error = execute(path, &lost).unwrap_or_else(|error| error);
        fail(format_args!("cannot run {path:?} for the search: {error}"))
    }
    for journal in named(journal::FILE).flat_map(|file| File::options().write(true).open(file)) {
        // The program is checked all the same.
        _ = journal.write_at(&[1], journal::COMPANY as u64);
    }
}

/// libc has not set its own lists up yet, so these are the kernel's.
fn execute(path: &CStr, lost: &[u8]) -> io::Result<io::Error> {
    let program = fs::read_link("/proc/self/exe")?.into_os_string().into_vec();
    let own = fs::read("/proc/self/cmdline")?;
    let words = [SEARCHER.as_bytes(), &program, &own].join(&0);
    let variables = [&fs::read("/proc/self/environ")?, lost].concat();
    let lists = [&words, &variables].map(|bytes| {
        let strings = bytes.split_inclusive(|&byte| byte == 0);
        let pointers = strings.map(|string| string.as_ptr().expose_provenance());
        Vec::from_iter(pointers.chain([0]))
    });
    let [words, variables] = (lists.each_ref()).map(|list| list.as_ptr().expose_provenance());
    let arguments = [path.as_ptr().expose_provenance(), words, variables, 0, 0, 0];
    // SAFETY: each list holds C strings that are alive, and ends with a null.
    let status = unsafe { kernel::call(libc::SYS_execve, arguments) };
    Ok(io::Error::from_raw_os_error(-status as i32))
}

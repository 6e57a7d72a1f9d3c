//! Under a test runner, a program becomes the command as it starts, which then searches it.

use std::ffi::CStr;
use std::os::unix::ffi::OsStringExt;
use std::{fs, io};

use racewatch_sched::journal::SEARCHER;

use crate::runtime::context::Inside;
use crate::sys::failure::fail;
use crate::sys::kernel;

pub fn become_searcher(_: Inside<'_>, path: &CStr) -> ! {
    let error = execute(path).unwrap_or_else(|error| error);
    fail(format_args!("cannot run {path:?} for the search: {error}"))
}

/// libc has not set its own lists up yet, so these are the kernel's.
fn execute(path: &CStr) -> io::Result<io::Error> {
    let program = fs::read_link("/proc/self/exe")?.into_os_string().into_vec();
    let own = fs::read("/proc/self/cmdline")?;
    let words = [SEARCHER.as_bytes(), &program, &own].join(&0);
    let variables = fs::read("/proc/self/environ")?;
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

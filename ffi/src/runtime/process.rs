//! The process's one detector, and its start.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::fmt::Arguments;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use racewatch_abi::EXIT_FAILURE;
use racewatch_abi::options::{FINDINGS_VARIABLE, Options};
use racewatch_abi::shadow::MAP_SIZE;
use racewatch_report::FAILURE_LINE;
use racewatch_rt::{Config, Detector, Map};

use crate::exports::intercept;
use crate::findings;
use crate::runtime::context;
use crate::runtime::settings;

pub struct Runtime {
    pub detector: Detector,
    pub options: Options,
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();
static FINDINGS_FILE: OnceLock<CString> = OnceLock::new();

pub fn findings_file() -> Option<PathBuf> {
    Some(OsStr::from_bytes(FINDINGS_FILE.get()?.as_bytes()).into())
}

/// The runtime, once it has started. The dynamic loader allocates before that.
#[inline]
pub fn runtime() -> Option<&'static Runtime> {
    RUNTIME.get()
}

std::arch::global_asm!(
    ".pushsection .bss.__racewatch_map,\"aw\",@nobits",
    ".p2align 12",
    ".globl __racewatch_map",
    ".type __racewatch_map,@object",
    "__racewatch_map:",
    ".zero {size}",
    ".size __racewatch_map, {size}",
    ".popsection",
    // Before every constructor: std has one, and it is instrumented.
    ".pushsection .preinit_array,\"aw\",@preinit_array",
    ".p2align 3",
    ".quad {start}",
    ".popsection",
    size = const MAP_SIZE,
    start = sym start,
);

// The type is opaque to C.
#[allow(improper_ctypes)]
unsafe extern "C" {
    static __racewatch_map: Map;
    static __libc_stack_end: *const usize;
    static mut environ: *const *const c_char;
}

#[inline(always)]
pub fn map() -> &'static Map {
    // SAFETY: it is defined above, as zeros, and changes only through atomics.
    unsafe { &__racewatch_map }
}

/// The environment. Before libc's constructors have run, only the first stack has it.
fn environment() -> *const *const c_char {
    // SAFETY: there is one thread. The stack starts with the number of arguments, the arguments,
    // and a null.
    unsafe {
        match environ.is_null() {
            true => __libc_stack_end.add(*__libc_stack_end + 2).cast(),
            false => environ,
        }
    }
}

/// # Safety
///
/// `environment` must be a null-terminated array of C strings that live for ever.
unsafe fn variable(environment: *const *const c_char, name: &str) -> Option<&'static CStr> {
    (0..)
        // SAFETY: the search stops at the null entry.
        .map(|index| unsafe { *environment.add(index) })
        .take_while(|entry| !entry.is_null())
        // SAFETY: the caller promises it.
        .map(|entry| unsafe { CStr::from_ptr(entry) }.to_bytes_with_nul())
        .find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
        .and_then(|value| CStr::from_bytes_with_nul(value).ok())
}

/// Starts the runtime, unless it runs. The first call comes before there is a second thread.
pub extern "C" fn start() {
    if runtime().is_some() || context::current().is_busy() {
        return;
    }
    context::alone(|| {
        std::panic::set_hook(Box::new(|panic| {
            let payload = panic.payload();
            let formatted = payload.downcast_ref::<String>().map(String::as_str);
            let message = formatted.or(payload.downcast_ref().copied());
            match (message, panic.location()) {
                (Some(message), Some(place)) => fail(format_args!("{message} ({place})")),
                _ => fail(format_args!("{panic}")),
            }
        }));
        // SAFETY: it is the process's environment.
        let variable = |name: &str| unsafe { variable(environment(), name) };
        if let Some(file) = variable(FINDINGS_VARIABLE) {
            FINDINGS_FILE.get_or_init(|| file.to_owned());
        }
        intercept::start();
        let options = settings::load(variable);
        let mut config = Config::with_history_size(options.history_size.into());
        config.lock_order = options.detect_deadlocks;
        if options.explain_all {
            config.noted_atomics = u64::MAX;
        }
        let runtime = RUNTIME.get_or_init(|| Runtime {
            // SAFETY: the map is in `.bss`, and this runs once.
            detector: unsafe { Detector::with_map(config, map()) },
            options,
        });
        findings::watch_exit();
        intercept::fork::watch();
        // SAFETY: the loader has set it, for good.
        intercept::thread::start_main(runtime, unsafe { __libc_stack_end }.addr());
        crate::turns::process::start(variable);
    });
    findings::hooks::on_initialize();
}

/// Ends the process at once, past our own `_exit`.
pub fn exit(status: c_int) -> ! {
    loop {
        // SAFETY: it takes any status, and does not return.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

/// Prints a line without allocating or locking.
pub fn last_words(message: Arguments) {
    let mut line = std::io::Cursor::new([0; 1024]);
    // A message that does not fit is cut.
    let _ = writeln!(line, "{message}");
    let (text, length) = (line.get_ref().as_ptr(), line.position());
    // SAFETY: `length` bytes of `text` were written.
    unsafe { libc::syscall(libc::SYS_write, libc::STDERR_FILENO, text, length) };
}

/// Ends the process for a failure of our own.
#[cold]
pub fn fail(message: Arguments) -> ! {
    last_words(format_args!("racewatch: error: {message}"));
    // A test runner turns our status into its own, so the command that started it must be told.
    if let Some(file) = FINDINGS_FILE.get() {
        let flags = libc::O_WRONLY | libc::O_APPEND;
        // SAFETY: the path is a C string, and the line is as long as it says.
        unsafe {
            let fd = libc::syscall(libc::SYS_open, file.as_ptr(), flags);
            libc::syscall(
                libc::SYS_write,
                fd,
                FAILURE_LINE.as_ptr(),
                FAILURE_LINE.len(),
            );
        }
    }
    exit(EXIT_FAILURE)
}

#[inline]
pub fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: it has no preconditions.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: the location is this thread's, and valid while the thread lives.
    let saved = unsafe { *errno };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}

//! The runtime's start and end, where the layers are joined.

use std::ffi::c_int;
use std::ptr;

use racewatch_abi::options::FINDINGS_VARIABLE;
use racewatch_sched::journal;

use super::intercept;
use super::libraries::{openmp, patched, rebind};
use crate::findings::{self, ending};
use crate::runtime::context::{self, with_runtime, with_thread};
use crate::runtime::process::{Notice, runtime};
use crate::runtime::{run, settings, signal};
use crate::sys::environment::{stack_top, variable};
use crate::sys::errno::keeping_errno;
use crate::sys::failure::{FINDINGS_FILE, exit, on_panic};
use crate::sys::symbol;
use crate::turns;

// Before every constructor: std has one, and it is instrumented.
std::arch::global_asm!(
    ".pushsection .preinit_array,\"aw\",@preinit_array",
    ".p2align 3",
    ".quad {start}",
    ".popsection",
    start = sym start,
);

/// Starts the runtime, unless it runs. The first call comes before there is a second thread.
pub extern "C" fn start() {
    if runtime().is_some() || symbol::is_hidden_copy() {
        return;
    }
    let prepare = || {
        std::panic::set_hook(Box::new(on_panic));
        if let Some(file) = run::variable(FINDINGS_VARIABLE) {
            FINDINGS_FILE.get_or_init(|| file.to_owned());
        }
        intercept::start();
        let loaded = settings::load(findings::hooks::default_options());
        findings::start(&loaded);
        loaded.options
    };
    let has_started = context::start(prepare, on_notice, |inside| {
        watch_exit();
        intercept::fork::watch();
        patched::adopt(inside, |_| true);
        findings::install_screen(inside);
        if let Some(journal) = variable(journal::VARIABLE) {
            turns::snapshot::consider(inside, journal, start as *const () as usize);
        }
        super::reorder::start(inside);
        intercept::thread::start_main(inside, stack_top());
        turns::process::start(inside, variable);
        rebind::adopt(inside, false);
        turns::snapshot::set_out(inside);
    });
    if has_started {
        findings::hooks::on_initialize();
    }
}

fn on_notice(notice: Notice) {
    match notice {
        Notice::Reports(thread, inside) => {
            let mut reports = findings::sift(inside, thread.take_reports());
            openmp::excuse(inside, thread, &mut reports);
            turns::take_reports(inside, thread, &mut reports);
            findings::submit(inside, reports);
        }
        Notice::ForeignThread(inside) => intercept::thread::start_foreign(inside),
        Notice::Handled(signal) => turns::signal::handled(signal),
        Notice::Postponed(signal) => turns::signal::postponed(signal),
        Notice::Delivery(handler, number, info, machine) => {
            signal::run(handler, number, info, machine)
        }
        Notice::Interrupted => intercept::malloc_hooks::take_part(),
        Notice::Crash(crash) => {
            turns::signal::crashed(crash.signal, crash.pc);
            findings::crash::end(&crash, turns::is_on());
        }
    }
}

unsafe extern "C" {
    pub safe fn __cxa_atexit(
        handler: extern "C" fn(usize),
        argument: usize,
        module: usize,
    ) -> c_int;
    safe fn __cxa_at_quick_exit(handler: extern "C" fn(), module: usize) -> c_int;
}

/// Registered before all other exit handlers, ours runs after them.
fn watch_exit() {
    extern "C" fn at_quick_exit() {
        ending::decided().inspect(|options| ending::die(options));
    }
    extern "C" fn at_exit(_: usize) {
        // To call `exit` inside a region is no fault, but to return from `main` is.
        with_thread(|thread| thread.caller().is_none().then(|| thread.check_regions()));
        // In a search the threads run as the schedule says.
        if !turns::process::before_exit() {
            with_runtime(turns::pool::dismiss);
            keeping_errno(ending::linger);
            with_runtime(|inside| {
                findings::leaks::report(inside, intercept::thread::leaked(inside))
            });
        }
        if let Some(options) = ending::decided() {
            // SAFETY: a null stream means all streams.
            unsafe { libc::fflush(ptr::null_mut()) };
            ending::die(options);
        }
    }
    // With no module it runs after every module's destructors, where `atexit` would run it among
    // the program's.
    __cxa_atexit(at_exit, 0, 0);
    __cxa_at_quick_exit(at_quick_exit, 0);
}

intercept! {
    fn _exit(status: c_int) = |_, _| exit_now(status);
    fn _Exit(status: c_int) = |_, _| exit_now(status);
}

pub fn exit_now(status: c_int) {
    ending::decided().inspect(|options| ending::die(options));
    exit(status)
}

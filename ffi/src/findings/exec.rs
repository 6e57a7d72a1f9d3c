//! `exec` after a finding.
//!
//! The new program would decide the status. So a child becomes that program, while this process
//! stands still, passes signals on, and ends with it.

use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

use libc::siginfo_t;

use super::ending;
use super::verdict::{has_own_finding, sum_up};
use crate::runtime::context::with_runtime;
use crate::runtime::deferred::FAULTS;
use crate::runtime::process::runtime;
use crate::runtime::{fatal, gate};
use crate::sys::failure::exit;
use crate::sys::given::Given;
use crate::sys::{kernel, signal};

static CHILD: AtomicI32 = AtomicI32::new(0);
static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Makes a call that takes no pointer.
fn call(number: c_long, [a, b, c]: [c_int; 3]) -> isize {
    // SAFETY: each caller passes numbers, or null. After its `clone` both sides have all memory.
    unsafe { kernel::call(number, [a as usize, b as usize, c as usize, 0, 0, 0]) }
}

/// Returns in the process that is to make the call. That is this one too, if the child's has failed.
pub fn before() {
    let Some(runtime) = runtime().filter(|_| has_own_finding()) else {
        return;
    };
    if runtime.options.exitcode == 0 && !runtime.options.abort_on_error {
        with_runtime(sum_up);
        return;
    }
    // Until there is somebody to pass them on to.
    let mask = signal::swap_mask(Some(&signal::PROGRAM_SIGNALS));
    // We go on when the child has ended or become the program. Only then does it get a signal to end
    // with, and until then it is what `__WCLONE` waits for.
    match call(libc::SYS_clone, [libc::CLONE_VFORK, 0, 0]) as c_int {
        0 => {
            IS_CHILD.store(true, SeqCst);
            call(libc::SYS_prctl, [libc::PR_SET_PDEATHSIG, libc::SIGKILL, 0]);
        }
        child @ 1.. if wait(child, libc::__WCLONE).is_none() => stand_in(child),
        _ => {}
    }
    signal::swap_mask(Some(&mask));
}

/// Follows a call that has returned.
pub fn failed() {
    if IS_CHILD.load(SeqCst) {
        exit(0);
    }
}

/// Gives the status with which it has ended.
fn wait(child: c_int, flags: c_int) -> Option<c_int> {
    let mut status = 0;
    let place = (&raw mut status).expose_provenance();
    loop {
        let arguments = [child as usize, place, flags as usize, 0, 0, 0];
        // SAFETY: it fills in the status.
        match unsafe { kernel::call(libc::SYS_wait4, arguments) } as c_int {
            error if error == -libc::EINTR => {}
            result => return (result == child).then_some(status),
        }
    }
}

fn stand_in(child: c_int) -> ! {
    CHILD.store(child, SeqCst);
    let mut action = signal::default_action();
    (action.sa_sigaction, action.sa_flags) = (pass_on as *const () as usize, libc::SA_SIGINFO);
    let install = next!(sigaction as fn(c_int, &libc::sigaction, Given) -> c_int);
    for number in fatal::signals().filter(|number| !FAULTS.contains(number)) {
        install(number, &action, Given::NULL);
    }
    let decided = ending::decided();
    // `exec` would have ended the other threads. They stop at their next event.
    gate::close();
    signal::swap_mask(Some(&0));
    // Others may wait until the program closes a descriptor.
    call(libc::SYS_close_range, [0, libc::STDOUT_FILENO, 0]);
    call(
        libc::SYS_close_range,
        [libc::STDERR_FILENO + 1, c_int::MAX, 0],
    );
    let status = wait(child, 0).unwrap_or(0);
    decided.inspect(|options| ending::die(options));
    exit(match libc::WIFSIGNALED(status) {
        true => 128 + libc::WTERMSIG(status),
        false => libc::WEXITSTATUS(status),
    })
}

/// What the terminal sends, the child has got too.
extern "C" fn pass_on(number: c_int, info: Given<siginfo_t>) {
    if info.read().si_code != libc::SI_KERNEL || number == libc::SIGALRM {
        call(libc::SYS_kill, [CHILD.load(SeqCst), number, 0]);
    }
}

//! Calls that use or change what the kernel keeps for each thread. A pooled thread makes them on its
//! own kernel thread. Those that have a row say so there.

use std::ffi::{c_int, c_long, c_void};

use crate::exports::detour::Saved;
use crate::exports::libraries::openmp;
use crate::sys::symbol::Next;
use crate::turns::pool;

/// Defines functions that have no frame, and take any arguments.
macro_rules! at_home {
    ($($name:ident)+) => {$(
        #[allow(non_upper_case_globals)]
        #[unsafe(link_section = "racewatch_next")]
        static $name: Next = next!(@ $name);
        symbol!("weak", concat!("__racewatch_libc_", stringify!($name)),
            ["lea r10, [rip + {0}]", "lea r11, [rip + {1}]", "jmp racewatch_detour"],
            sym $name, sym scatter);
    )+};
}

extern "C" fn scatter(_: &Saved, next: &Next) -> *mut c_void {
    pool::scatter();
    next.get()
}

at_home! {
    pthread_exit thrd_exit pthread_setschedprio sched_setscheduler setpriority unshare setns
    setuid seteuid setreuid setresuid setfsuid setgid setegid setregid setresgid setfsgid setgroups
}

intercept! {
    fn gettid() -> c_int = |_, _| {
        openmp::tie();
        pool::own_id()
    };

    // libc never runs a destructor that comes so late, and must not keep it for the thread's next use.
    fn __cxa_thread_atexit_impl(destructor: usize, object: usize, module: usize) -> c_int
        = |real, _| if pool::is_ending() { 0 } else { real(destructor, object, module) };
}

/// The program is about to make this system call without libc's function for it.
#[inline(always)]
pub fn before_system_call(number: c_long) {
    if pool::is_riding() && is_for_thread(number) {
        pool::scatter();
    }
}

#[rustfmt::skip]
#[allow(non_upper_case_globals)]
fn is_for_thread(number: c_long) -> bool {
    use libc::*;
    matches!(
        number,
        SYS_gettid | SYS_exit | SYS_clone | SYS_clone3 | SYS_arch_prctl | SYS_set_tid_address
            | SYS_set_robust_list | SYS_get_robust_list | SYS_rseq | SYS_rt_sigaction
            | SYS_rt_sigpending | SYS_rt_sigsuspend | SYS_sched_setscheduler | SYS_sched_setattr
            | SYS_setpriority | SYS_ioprio_set | SYS_set_mempolicy | SYS_unshare | SYS_setns
            | SYS_seccomp | SYS_landlock_restrict_self | SYS_perf_event_open | SYS_timer_create
            | SYS_setuid | SYS_setreuid | SYS_setresuid | SYS_setfsuid | SYS_setgid | SYS_setregid
            | SYS_setresgid | SYS_setfsgid | SYS_setgroups
    )
}

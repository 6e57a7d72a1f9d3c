//! System calls that the program makes by itself, and tells us of: our pass does that around inline
//! assembly, and a program can with the hooks of `<sanitizer/linux_syscall_hooks.h>`.
//!
//! We can neither change such a call nor answer it, so a search does not wait in its place. It waits
//! before those of smol's reactor.

use std::ffi::{c_int, c_long};

use iced_x86::Register::{R8, R9, R10, RAX, RDI, RDX, RSI};

use super::call::Call;
use super::table;
use crate::exports::intercept::kernel_thread;
use crate::sys::code::Frame;
use crate::sys::given::Given;
use crate::sys::symbol::Caller;
use crate::turns::{self, tasks::reactor, timers};

fn before(number: c_long, mut call: Call) {
    if turns::is_on() {
        reactor::before(number, call.arguments, call.pc);
    }
    kernel_thread::before_system_call(number);
    table::find(number).inspect(|row| row.before(&mut call));
}

/// A failure is the kernel's negated error, or libc's -1.
fn after(number: c_long, result: isize, mut call: Call) {
    call.outcome = match result {
        -4095..0 => Err(-result as c_int),
        _ => Ok(result as usize),
    };
    if number == libc::SYS_timerfd_settime && call.outcome.is_ok() && turns::is_on() {
        let [timer, flags, setting, ..] = call.arguments;
        let (timer, flags, setting) = (timer as c_int, flags as c_int, Given::in_register(setting));
        if !reactor::takes_timer(timer, flags, setting) {
            timers::has_set(timer, flags, setting);
        }
    }
    table::find(number).inspect(|row| row.after(&mut call));
}

/// Defines functions that take the given arguments, and then those of a call.
macro_rules! announcements {
    ($($name:ident($($own:ident: $type:ty),+) = |$call:ident| $body:expr;)+) => {$(
        #[allow(clippy::too_many_arguments)]
        extern "C" fn $name(
            $($own: $type,)+ a: usize, b: usize, c: usize, d: usize, e: usize, f: usize,
            caller: Caller,
        ) {
            let $call = Call::new([a, b, c, d, e, f], caller.pc());
            $body
        }
    )+};
}

announcements! {
    begin(number: c_long) = |call| before(number, call);
    end(number: c_long, result: isize) = |call| after(number, result, call);
    pre(number: f64) = |call| before(number.to_bits() as c_long, Call { is_hook: true, ..call });
    post(number: f64, result: isize)
        = |call| after(number.to_bits() as c_long, result, Call { is_hook: true, ..call });
}

export!("globl", "__racewatch_system_call_begin", begin);
export!("globl", "__racewatch_system_call_end", end);
saving_all!("__racewatch_system_call_begin_in_place", begin_in_place);
saving_all!("__racewatch_system_call_end_in_place", end_in_place);

fn call_in(frame: &Frame<c_long>) -> Call {
    let arguments = [RDI, RSI, RDX, R10, R8, R9].map(|it| frame.registers.get(it) as usize);
    Call::new(arguments, frame.pc)
}

extern "C" fn begin_in_place(frame: &Frame<c_long>) {
    before(frame.kept, call_in(frame));
}

extern "C" fn end_in_place(frame: &Frame<c_long>) {
    after(
        frame.kept,
        frame.registers.get(RAX) as isize,
        call_in(frame),
    );
}

// A hook comes here with its number in `rax`. That travels as a float, like the caller.
symbol!("globl", "racewatch_pre_hook", ["movq xmm0, rax", "movq xmm1, [rsp]", "jmp {0}"], sym pre);
symbol!("globl", "racewatch_post_hook", ["movq xmm0, rax", "movq xmm1, [rsp]", "jmp {0}"], sym post);

// The header's other names for calls that have a row.
hooks! {
    chown16 = chown, fstat64 = fstat, fstatat64 = newfstatat, lchown16 = lchown, lstat64 = lstat,
    mmap_pgoff = mmap, newfstat = fstat, newlstat = lstat, newstat = stat, newuname = uname,
    oldumount = umount2, recv = read, send = write, sendfile64 = sendfile, stat64 = stat,
    umount = umount2,
}

macro_rules! inert_hooks {
    ($($name:ident)+) => {$(
        symbol!("globl", concat!("__sanitizer_syscall_pre_impl_", stringify!($name)), ["ret"],);
        symbol!("globl", concat!("__sanitizer_syscall_post_impl_", stringify!($name)), ["ret"],);
    )+};
}

// The header's calls that have none. A futex orders nothing: the atomic operations around it do.
inert_hooks! {
    adjtimex alarm bdflush brk clock_adjtime exit fanotify_mark fchown16 fcntl64
    fstatfs64 futex get_mempolicy get_robust_list getcpu getegid getegid16 geteuid geteuid16 getgid
    getgid16 getgroups16 gethostname getpgid getpgrp getpid getppid getpriority getresgid16
    getresuid16 getsid gettid getuid getuid16 inotify_rm_watch io_destroy ioperm ioprio_get
    ioprio_set ipc kexec_load keyctl llseek lookup_dcookie madvise mbind migrate_pages mlock
    mlockall move_pages mprotect msgctl msgget msync munlock munlockall ni_syscall nice
    old_getrlimit old_mmap old_readdir old_select olduname pause pciconfig_iobase pciconfig_read
    pciconfig_write personality reboot remap_file_pages restart_syscall rt_sigpending
    sched_get_priority_max sched_get_priority_min
    sched_getscheduler sched_setscheduler sched_yield semget set_mempolicy
    set_robust_list set_tid_address setfsgid setfsgid16 setfsuid setfsuid16 setgid setgid16
    setgroups setgroups16 setns setpgid setpriority setregid setregid16 setresgid setresgid16
    setresuid setresuid16 setreuid setreuid16 setsid settimeofday setuid setuid16 sgetmask shmat
    shmctl shmdt shmget sigaction signal sigpending sigprocmask socketcall spu_create spu_run
    ssetmask statfs64 stime sync syncfs sysctl sysfs syslog timer_create timer_delete
    timer_getoverrun umask unshare ustat vhangup vmsplice waitpid
}

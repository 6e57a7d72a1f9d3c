//! The functions that TSan intercepts and we do not.
//!
//! A program may call them as `__interceptor_NAME`. And one that gcc has linked with `libtsan.so.2`
//! asks for them without a version, which would get it libc's oldest, so our stand-in defines them.

use std::ffi::{c_int, c_void};

use crate::exports::detour::Saved;
use crate::sys::symbol::{self, Next};

/// Defines symbols that jump to the next definition.
macro_rules! forwarded {
    ($($name:ident $(@ $version:literal)?)+) => {$(
        #[allow(non_upper_case_globals)]
        #[unsafe(link_section = "racewatch_forwarded")]
        static $name: Next = next!(@ $name $($version)?);
        symbol!("weak", concat!("__racewatch_forward_", stringify!($name)),
            ["lea r10, [rip + {0}]", "jmp racewatch_forward"], sym $name);
    )+};
}

// Jumps to the function of the `Next` in `r10`, with all arguments as they were.
symbol!("globl", "racewatch_forward", [
    "mov r11, [r10]", "test r11, r11", "jz 2f", "jmp r11",
    "2:", "lea r11, [rip + {0}]", "jmp racewatch_detour",
], sym look_up);

extern "C" fn look_up(_: &Saved, next: &Next) -> *mut c_void {
    next.get()
}

/// The stand-in starts with this. Elsewhere so few are called that each is looked up at its first use.
#[unsafe(no_mangle)]
extern "C" fn __racewatch_look_up_forwarded() {
    crate::exports::start::start();
    crate::runtime::context::with_runtime(|_| symbol::look_up(section!(racewatch_forwarded)));
}

// Elsewhere the linker puts it into each module.
symbol!("weak", "__racewatch_forward_atexit", ["jmp {0}"], sym at_exit);

extern "C" fn at_exit(handler: extern "C" fn(usize)) -> c_int {
    crate::exports::start::__cxa_atexit(handler, 0, 0)
}

/// Defines other names for our interceptors. Any further arguments are of no use to us.
macro_rules! aliases {
    ($($($name:ident)+ = $target:ident;)+) => {$($(
        symbol!("weak", concat!("__racewatch_libc_", stringify!($name)),
            [concat!("jmp ", stringify!($target), "@PLT")],);
    )+)+};
}

aliases! {
    cfree free_sized free_aligned_sized = free;
    __libc_memalign = memalign;
    __close = close;
    __bzero = bzero;
    __strndup = strndup;
    sigsetjmp = __sigsetjmp;
    __pthread_mutex_lock = pthread_mutex_lock;
    __pthread_mutex_unlock = pthread_mutex_unlock;
    __isoc99_fprintf = fprintf;
    __isoc99_printf = printf;
    __isoc99_snprintf = snprintf;
    __isoc99_sprintf = sprintf;
    __isoc99_vfprintf = vfprintf;
    __isoc99_vprintf = vprintf;
    __isoc99_vsnprintf = vsnprintf;
    __isoc99_vsprintf = vsprintf;
}

// Before glibc 2.36, `RTLD_NEXT` finds the oldest version.
forwarded! {
    timer_delete@"GLIBC_2.3.3" pthread_mutexattr_getrobust_np@"GLIBC_2.4"
}

forwarded! {
    __res_iclose __tls_get_addr __woverflow __wuflow __wunderflow bsearch clone dl_iterate_phdr
    fork mcheck mcheck_pedantic mlock mlockall mprobe mprotect munlock munlockall pause
    sigblock sigsetmask strerror xdr_destroy
}

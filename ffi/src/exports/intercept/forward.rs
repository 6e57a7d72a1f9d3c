//! The functions that TSan intercepts and we do not.
//!
//! A program may call them as `__interceptor_NAME`. And one that gcc has linked with `libtsan.so.2`
//! asks for them without a version, which would get it libc's oldest, so our stand-in defines them.

use std::ffi::{c_int, c_void};

use crate::sys::symbol::{self, Next};

/// Defines symbols that jump to the next definition.
macro_rules! forwarded {
    ($($name:ident $(@ $version:literal)?)+) => {$(
        #[allow(non_upper_case_globals)]
        #[unsafe(link_section = "racewatch_forwarded")]
        static $name: Next = next!(@ $name $($version)?);
        symbol!("weak", concat!("__racewatch_forward_", stringify!($name)),
            ["lea r11, [rip + {0}]", "jmp racewatch_forward"], sym $name);
    )+};
}

// Jumps to the function of the `Next` in `r11`, with all arguments as they were.
symbol!("globl", "racewatch_forward", [
    "mov r10, [r11]", "test r10, r10", "jnz 2f",
    "sub rsp, 184",
    ".cfi_adjust_cfa_offset 184",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups [rsp + 16 * \\n], xmm\\n", ".endr",
    "mov [rsp + 128], rdi", "mov [rsp + 136], rsi", "mov [rsp + 144], rdx", "mov [rsp + 152], rcx",
    "mov [rsp + 160], r8", "mov [rsp + 168], r9", "mov [rsp + 176], rax",
    "mov rdi, r11", "call {0}", "mov r10, rax",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups xmm\\n, [rsp + 16 * \\n]", ".endr",
    "mov rdi, [rsp + 128]", "mov rsi, [rsp + 136]", "mov rdx, [rsp + 144]", "mov rcx, [rsp + 152]",
    "mov r8, [rsp + 160]", "mov r9, [rsp + 168]", "mov rax, [rsp + 176]",
    "add rsp, 184",
    ".cfi_adjust_cfa_offset -184",
    "2:", "jmp r10",
], sym look_up);

extern "C" fn look_up(next: &Next) -> *mut c_void {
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
    __b64_ntop __b64_pton __res_iclose __tls_get_addr __woverflow __wuflow __wunderflow
    _obstack_begin _obstack_begin_1 _obstack_newchunk abort argp_parse bsearch clone dl_iterate_phdr
    fork mcheck mcheck_pedantic mlock mlockall mprobe mprotect munlock munlockall pause
    pthread_exit ptrace sigblock sigsetmask strerror xdr_bool xdr_bytes xdr_char xdr_destroy
    xdr_double xdr_enum xdr_float xdr_hyper xdr_int xdr_int16_t xdr_int32_t xdr_int64_t xdr_int8_t
    xdr_long xdr_longlong_t xdr_quad_t xdr_short xdr_string xdr_u_char xdr_u_hyper xdr_u_int
    xdr_u_long xdr_u_longlong_t xdr_u_quad_t xdr_u_short xdr_uint16_t xdr_uint32_t xdr_uint64_t
    xdr_uint8_t xdrmem_create xdrrec_create xdrstdio_create
}

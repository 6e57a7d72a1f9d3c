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
    fmemopen@"GLIBC_2.22" glob@"GLIBC_2.27" glob64@"GLIBC_2.27" posix_spawn@"GLIBC_2.15"
    posix_spawnp@"GLIBC_2.15" pthread_attr_getaffinity_np@"GLIBC_2.3.4"
    pthread_getaffinity_np@"GLIBC_2.3.4" regexec@"GLIBC_2.3.4" sched_getaffinity@"GLIBC_2.3.4"
    timer_create@"GLIBC_2.3.3" timer_delete@"GLIBC_2.3.3" timer_gettime@"GLIBC_2.3.3"
    pthread_mutexattr_getrobust_np@"GLIBC_2.4"
}

forwarded! {
    __b64_ntop __b64_pton __dn_comp __dn_expand __fxstat __fxstat64 __lxstat __lxstat64 __overflow
    __res_iclose __strxfrm_l __tls_get_addr __uflow __underflow __wcsxfrm_l __woverflow __wuflow
    __wunderflow __xpg_strerror_r __xstat __xstat64 _obstack_begin _obstack_begin_1
    _obstack_newchunk abort argp_parse backtrace backtrace_symbols bsearch canonicalize_file_name
    capget capset clock_getcpuclockid clock_getres clock_settime clone closedir confstr crypt
    crypt_r ctermid dl_iterate_phdr dn_comp dn_expand drand48_r dup endgrent endpwent epoll_create
    epoll_create1 ether_aton ether_aton_r ether_hostton ether_line ether_ntoa ether_ntoa_r
    ether_ntohost fclose fdopen fflush fgetgrent fgetgrent_r fgetpos fgetpwent fgetpwent_r fopen
    fopen64 fopencookie fork freopen freopen64 frexp frexpf frexpl fseek fseeko fsetpos ftell ftello
    ftime get_current_dir_name getaddrinfo getgrent getgrent_r getgrgid getgrgid_r getgrnam
    getgrnam_r getgrouplist getgroups gethostbyaddr gethostbyaddr_r gethostbyname gethostbyname2
    gethostbyname2_r gethostbyname_r gethostent gethostent_r getifaddrs getloadavg getmntent
    getmntent_r getnameinfo getnetbyaddr getnetbyname getnetent getpass getpeername getprotobyname
    getprotobyname_r getprotobynumber getprotobynumber_r getprotoent getprotoent_r getpwent
    getpwent_r getpwnam getpwnam_r getpwuid getpwuid_r getresgid getresuid getservbyname_r
    getservbyport_r getservent_r getsockname getsockopt getusershell getutent getutid getutline
    getutxent getutxid getutxline iconv if_indextoname if_nametoindex inet_aton inet_pton initgroups
    inotify_init inotify_init1 ioctl lgamma lgamma_r lgammaf lgammaf_r lgammal lgammal_r listen
    lrand48_r mbsnrtowcs mbsrtowcs mbstowcs mcheck mcheck_pedantic mincore mlock mlockall modf modff
    modfl mprobe mprotect msgrcv msgsnd munlock munlockall name_to_handle_at open_by_handle_at
    open_memstream open_wmemstream opendir pause pclose popen prctl process_vm_readv
    process_vm_writev pthread_attr_getdetachstate pthread_attr_getguardsize
    pthread_attr_getinheritsched pthread_attr_getschedparam pthread_attr_getschedpolicy
    pthread_attr_getscope pthread_attr_getstack pthread_attr_getstacksize
    pthread_barrierattr_getpshared pthread_condattr_getclock pthread_condattr_getpshared
    pthread_exit pthread_getcpuclockid pthread_getname_np pthread_getschedparam
    pthread_mutexattr_getprioceiling pthread_mutexattr_getprotocol pthread_mutexattr_getpshared
    pthread_mutexattr_getrobust pthread_mutexattr_gettype pthread_rwlockattr_getkind_np
    pthread_rwlockattr_getpshared pthread_setcancelstate pthread_sigmask ptrace ptsname ptsname_r
    pututxline random_r readdir readdir64 readdir64_r readdir_r regcomp regerror regfree
    remquo remquof remquol rewind scandir scandir64 sched_getparam sem_destroy sem_init sem_open
    sem_unlink setbuf setbuffer setgrent setlinebuf setlocale setpwent setvbuf shmctl sigaltstack
    sigandset sigblock sigemptyset sigfillset signalfd sigorset sigpending sigprocmask sigsetmask
    sigsuspend sigtimedwait sigwait sigwaitinfo sincos sincosf sincosl socket strerror strerror_r
    strptime strtok strxfrm strxfrm_l tcgetattr tempnam textdomain times tmpfile tmpfile64 tmpnam
    tmpnam_r tsearch ttyname ttyname_r wait wait3 wait4 waitid waitpid wcrtomb wcsnrtombs wcsrtombs
    wcstombs wcsxfrm wcsxfrm_l wctomb wordexp xdr_bool xdr_bytes xdr_char xdr_destroy xdr_double
    xdr_enum xdr_float xdr_hyper xdr_int xdr_int16_t xdr_int32_t xdr_int64_t xdr_int8_t xdr_long
    xdr_longlong_t xdr_quad_t xdr_short xdr_string xdr_u_char xdr_u_hyper xdr_u_int xdr_u_long
    xdr_u_longlong_t xdr_u_quad_t xdr_u_short xdr_uint16_t xdr_uint32_t xdr_uint64_t xdr_uint8_t
    xdrmem_create xdrrec_create xdrstdio_create
}

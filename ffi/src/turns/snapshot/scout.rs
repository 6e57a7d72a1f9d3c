//! Ends the process before any system call whose effect or answer a copy would not share.
//!
//! The kernel's syscall user dispatch turns each call into a signal, whoever makes it. A call that is
//! allowed is then made from the one place that is exempt. There is one thread.

use std::ffi::{c_char, c_int, c_long};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use libc::{REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, SIGSYS, siginfo_t, ucontext_t};
use racewatch_rt::SpinLock;

use crate::runtime::context;
use crate::sys::failure::exit;
use crate::sys::given::Given;
use crate::sys::kernel;
use crate::sys::signal::{Action, bit, swap_action, swap_mask};

const PR_SET_SYSCALL_USER_DISPATCH: usize = 59;
/// The size of the code that is exempt.
const EXEMPT: usize = 32;
/// What lies under these, no schedule is taken to change.
const SYSTEM_FILES: [&[u8]; 7] = [
    b"/usr/",
    b"/lib/",
    b"/lib64/",
    b"/etc/",
    b"/sys/",
    b"/proc/self/maps",
    b"/proc/self/cgroup",
];

/// Where the call that is being made returns to.
static RETURN: AtomicUsize = AtomicUsize::new(0);
/// A bit for each descriptor that the process has started with.
static INHERITED: AtomicU64 = AtomicU64::new(0);
static OLD_ACTION: SpinLock<Option<Action>> = SpinLock::new(None);

symbol!("globl", "racewatch_exempt", [
    "syscall", "jmp [rip + {0}]",
    ".p2align 4",
    "mov eax, {1}", "syscall",
    ".p2align 4",
], sym RETURN, const libc::SYS_rt_sigreturn);

unsafe extern "C" {
    fn racewatch_exempt();
}

fn exempt() -> usize {
    racewatch_exempt as *const () as usize
}

fn dispatch(arguments: [usize; 3]) -> bool {
    let [is_on, start, size] = arguments;
    let arguments = [PR_SET_SYSCALL_USER_DISPATCH, is_on, start, size, 0, 0];
    // SAFETY: it takes no pointer to data.
    unsafe { kernel::call(libc::SYS_prctl, arguments) == 0 }
}

/// A bit for each of the first descriptors that is open.
fn open_descriptors() -> u64 {
    let entry = |fd| libc::pollfd {
        fd: fd as c_int,
        events: 0,
        revents: 0,
    };
    let mut all: [_; u64::BITS as usize] = std::array::from_fn(entry);
    kernel::poll(&mut all, 0);
    let open = all.iter().filter(|it| it.revents & libc::POLLNVAL == 0);
    open.fold(0, |bits, it| bits | 1 << it.fd)
}

/// Ends the process if the kernel cannot do it, as before Linux 5.11.
pub fn begin() {
    INHERITED.store(open_descriptors(), SeqCst);
    let action = Action::calling(on_call, exempt() + EXEMPT / 2);
    *OLD_ACTION.lock() = Some(swap_action(SIGSYS, Some(&action)));
    if swap_mask(None) & bit(SIGSYS) != 0 || !dispatch([1, exempt(), EXEMPT]) {
        exit(0);
    }
}

/// Returns whether the process has closed all that it has opened. The thread is busy.
pub fn end() -> bool {
    let is_off = dispatch([0; 3]);
    swap_action(SIGSYS, OLD_ACTION.lock().take().as_ref());
    is_off && open_descriptors() == INHERITED.load(SeqCst)
}

extern "C" fn on_call(_: c_int, _: Given<siginfo_t>, machine: Given<ucontext_t>) {
    // SAFETY: the kernel has made it for this handler.
    let registers = unsafe { &mut (*machine.raw()).uc_mcontext.gregs };
    let [number, back] = [REG_RAX, REG_RIP].map(|it| registers[it as usize]);
    let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10].map(|it| registers[it as usize] as usize);
    if !is_allowed(number, arguments) {
        // The status is for a developer who wonders which call it was.
        registers[REG_RDI as usize] = number;
        registers[REG_RAX as usize] = libc::SYS_exit_group;
    }
    RETURN.store(back as usize, SeqCst);
    registers[REG_RIP as usize] = exempt() as i64;
}

#[allow(non_upper_case_globals)]
fn is_allowed(number: c_long, [first, second, third, fourth]: [usize; 4]) -> bool {
    use libc::*;
    const MADV_POPULATE_WRITE: c_int = 23;
    let is_own =
        |fd: usize| (fd as u32) < u64::BITS && INHERITED.load(SeqCst) >> fd as u32 & 1 == 0;
    let only_reads = |flags: usize| flags as c_int & (O_ACCMODE | O_CREAT | O_TRUNC) == O_RDONLY;
    let is_runtime = context::current().is_busy();
    match number {
        SYS_brk | SYS_munmap | SYS_mprotect | SYS_mremap | SYS_msync | SYS_sigaltstack => true,
        SYS_mmap => fourth as c_int & (MAP_SHARED | MAP_LOCKED) == 0,
        SYS_madvise => {
            matches!(
                third as c_int,
                MADV_DONTNEED | MADV_NOHUGEPAGE | MADV_POPULATE_WRITE
            )
        }
        // The snapshot must hear of its copies' ends, and the scout of each call.
        SYS_rt_sigaction => second == 0 || !matches!(first as c_int, SIGCHLD | SIGSYS),
        SYS_rt_sigprocmask => second == 0,
        SYS_futex => second as c_int & !FUTEX_PRIVATE_FLAG == FUTEX_WAKE,
        SYS_getcwd | SYS_uname | SYS_fstat | SYS_sched_getaffinity | SYS_getrlimit => true,
        SYS_getuid | SYS_geteuid | SYS_getgid | SYS_getegid | SYS_getsockopt => true,
        SYS_prlimit64 => third == 0,
        // The program's come from the schedule. These seed libc's checks of its heap.
        SYS_getrandom => second <= size_of::<usize>(),
        SYS_clock_gettime | SYS_getpid | SYS_gettid => is_runtime,
        SYS_prctl => is_runtime && first == PR_SET_SYSCALL_USER_DISPATCH,
        SYS_poll => third as c_int == 0,
        SYS_ppoll => {
            Given::in_register(third)
                .get()
                .and_then(kernel::to_nanoseconds)
                == Some(0)
        }
        SYS_ioctl => matches!(second as u32 as _, TCGETS | TCGETS2 | TIOCGWINSZ),
        SYS_fcntl => matches!(second as c_int, F_GETFD | F_GETFL),
        SYS_write | SYS_writev => matches!(first as c_int, STDOUT_FILENO | STDERR_FILENO),
        SYS_read | SYS_pread64 | SYS_lseek | SYS_close => is_own(first),
        SYS_open => only_reads(second) && is_constant(first),
        SYS_openat => only_reads(third) && is_constant(second),
        SYS_stat | SYS_lstat | SYS_access | SYS_readlink => is_constant(first),
        SYS_newfstatat | SYS_statx => is_constant(second),
        _ => false,
    }
}

/// Whether the path is empty, or of a file of the system's.
fn is_constant(path: usize) -> bool {
    let path = Given::<c_char>::in_register(path);
    let path = path.text().map_or(&[][..], |path| path.to_bytes());
    let has = |part: &[u8]| memchr::memmem::find(path, part).is_some();
    // libtest looks for the terminal's description in the user's home too.
    path.is_empty()
        || has(b"/.terminfo")
        || SYSTEM_FILES.iter().any(|start| path.starts_with(start))
            && !path.starts_with(b"/usr/src/")
            && !has(b"/..")
}

//! System calls that pass by the interceptors, and leave `errno` alone.

use std::ffi::{c_int, c_long};
use std::sync::atomic::AtomicU32;

use libc::{clockid_t, pollfd, timespec};
use rustix::io::Errno;
use rustix::process::{WaitId, WaitIdOptions, waitid};
use rustix::thread::{Timespec, futex};

use super::{errno, signal};

pub use racewatch_sched::{MILLISECOND, SECOND};

pub const PAGE: usize = 4096;

/// Returns the result, or an error number negated.
///
/// # Safety
///
/// The arguments must be what the call takes.
#[inline]
pub unsafe fn call(number: c_long, arguments: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller's promise. The kernel changes no other register.
    unsafe {
        std::arch::asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2],
            in("r10") arguments[3], in("r8") arguments[4], in("r9") arguments[5],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// Turns a result of [`call`] into libc's.
pub fn with_errno(result: isize) -> isize {
    if !(-4095..0).contains(&result) {
        return result;
    }
    errno::set(-result as c_int);
    -1
}

fn address<T: ?Sized>(value: *const T) -> usize {
    value.cast::<u8>().expose_provenance()
}

pub fn to_timespec(nanoseconds: u64) -> timespec {
    timespec {
        tv_sec: (nanoseconds / SECOND) as i64,
        tv_nsec: (nanoseconds % SECOND) as i64,
    }
}

/// Gives nothing for a time that the kernel would refuse.
pub fn to_nanoseconds(time: timespec) -> Option<u64> {
    let fraction = u64::try_from(time.tv_nsec).ok().filter(|&n| n < SECOND)?;
    let whole = u64::try_from(time.tv_sec).ok()?.saturating_mul(SECOND);
    Some(whole.saturating_add(fraction))
}

pub fn now(clock: clockid_t) -> u64 {
    let mut time = to_timespec(0);
    let arguments = [clock as usize, address(&raw mut time), 0, 0, 0, 0];
    // SAFETY: it fills in the time.
    unsafe { call(libc::SYS_clock_gettime, arguments) };
    to_nanoseconds(time).unwrap_or(0)
}

/// Sleeps while `word` is `value`. Returns whether the time ran out.
pub fn sleep_on(word: &AtomicU32, value: u32, limit: Option<u64>) -> bool {
    let limit = limit
        .map(to_timespec)
        .map(|timespec { tv_sec, tv_nsec }| Timespec { tv_sec, tv_nsec });
    futex::wait(word, futex::Flags::PRIVATE, value, limit.as_ref()) == Err(Errno::TIMEDOUT)
}

pub fn wake(word: &AtomicU32) {
    // It fails only for a bad address.
    let _ = futex::wake(word, futex::Flags::PRIVATE, 1);
}

/// Whether a descriptor is ready within `limit`, or the kernel has an error for the real call.
pub fn poll(descriptors: &mut [pollfd], limit: u64) -> bool {
    let (mut limit, count) = (to_timespec(limit), descriptors.len());
    let (array, limit) = (address(&raw mut *descriptors), address(&raw mut limit));
    // SAFETY: it writes to the array and the limit.
    let result = unsafe { call(libc::SYS_ppoll, [array, count, limit, 0, 0, 0]) };
    result != 0 && result != -libc::EINTR as isize
}

pub use rustix::thread::sched_yield as yield_now;

pub fn thread_id() -> i32 {
    rustix::thread::gettid().as_raw_nonzero().get()
}

/// How many bytes have gone to standard output, if that is a file.
pub fn output_so_far() -> u64 {
    let arguments = [
        libc::STDOUT_FILENO as usize,
        0,
        libc::SEEK_CUR as usize,
        0,
        0,
        0,
    ];
    // SAFETY: the call takes no pointer.
    unsafe { call(libc::SYS_lseek, arguments) }.max(0) as u64
}

/// Whether the process has children, and none of them has ended unnoticed.
pub fn has_running_child() -> bool {
    let reaping_none = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    matches!(waitid(WaitId::All, reaping_none), Ok(None))
}

/// Whether the handler of the signal has `SA_RESTART`.
pub fn restarts(number: c_int) -> bool {
    signal::swap_action(number, None).flags & libc::SA_RESTART as usize != 0
}

/// How long it is until `alarm` or `setitimer` sends a signal.
pub fn alarm() -> Option<u64> {
    let mut timer = [0_i64; 4];
    let arguments = [
        libc::ITIMER_REAL as usize,
        address(&raw mut timer),
        0,
        0,
        0,
        0,
    ];
    // SAFETY: it fills in four words.
    unsafe { call(libc::SYS_getitimer, arguments) };
    let [.., seconds, micros] = timer.map(|part| part as u64);
    (timer != [0; 4]).then(|| seconds.saturating_mul(SECOND).saturating_add(micros * 1000))
}

/// The same for one of `timer_create`'s timers.
pub fn timer(id: usize) -> Option<u64> {
    time_left(libc::SYS_timer_gettime, id)
}

/// How long it is until a timerfd runs out, if it is one and is set.
pub fn timerfd(descriptor: c_int) -> Option<u64> {
    time_left(libc::SYS_timerfd_gettime, descriptor as usize)
}

/// Gives a timerfd an interval, and a time from now.
pub fn set_timerfd(descriptor: c_int, setting: &[libc::timespec; 2]) {
    let setting = setting.as_ptr().expose_provenance();
    // SAFETY: the call only reads the setting, which is an `itimerspec`.
    unsafe {
        call(
            libc::SYS_timerfd_settime,
            [descriptor as usize, 0, setting, 0, 0, 0],
        )
    };
}

fn time_left(number: libc::c_long, timer: usize) -> Option<u64> {
    let mut times = [to_timespec(0); 2];
    // SAFETY: both calls fill in the interval and the time that is left.
    unsafe { call(number, [timer, address(&raw mut times), 0, 0, 0, 0]) };
    to_nanoseconds(times[1]).filter(|&left| left > 0)
}

/// The head of a thread's list of robust mutexes, which leads to itself while there are none.
pub struct RobustList(*const usize);

impl RobustList {
    pub fn own() -> Self {
        let (mut head, mut size) = (std::ptr::null(), 0_usize);
        let arguments = [0, address(&raw mut head), address(&raw mut size), 0, 0, 0];
        // SAFETY: it fills in the two.
        unsafe { call(libc::SYS_get_robust_list, arguments) };
        Self(head)
    }

    pub fn is_empty(&self) -> bool {
        // SAFETY: it lies in the record of the thread, which cannot pass this on.
        self.0.is_null() || unsafe { self.0.read_volatile() } == self.0.addr()
    }
}

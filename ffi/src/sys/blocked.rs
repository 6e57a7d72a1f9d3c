//! Whether the process's other threads can still run, as `/proc` tells it.

use std::cell::LazyCell;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use super::kernel::{self, MILLISECOND};

/// The calls that wait for input.
const INPUTS: [libc::c_long; 14] = {
    use libc::*;
    [
        SYS_read,
        SYS_readv,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_accept,
        SYS_accept4,
        SYS_poll,
        SYS_ppoll,
        SYS_select,
        SYS_pselect6,
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_epoll_pwait2,
    ]
};

/// If all of them are blocked for more than `within` nanoseconds: a text that stays the same until
/// one has run. The caller must be busy.
pub fn if_all(within: u64) -> Option<String> {
    let (own, mut all) = (kernel::thread_id().to_string(), String::new());
    let may_get_input = LazyCell::new(|| kernel::has_running_child() || has_due_timerfd(within));
    // Without `/proc` we know of no other thread.
    let tasks = fs::read_dir("/proc/self/task")
        .into_iter()
        .flatten()
        .flatten();
    for task in tasks.filter(|task| task.file_name() != *own) {
        let read = |name| fs::read(task.path().join(name)).ok();
        let status = String::from_utf8_lossy(&read("status")?).into_owned();
        let state = status
            .lines()
            .find_map(|line| line.strip_prefix("State:"))?;
        match state.trim_start().chars().next()? {
            'Z' => {}
            'S' if !wakes(&String::from_utf8_lossy(&read("syscall")?), within, || {
                *may_get_input
            }) => {}
            _ => return None,
        }
        let is_mark = |line: &&str| line.starts_with("Pid:") || line.contains("ctxt_switches:");
        all.extend(status.lines().filter(is_mark));
    }
    (all.is_empty() || !has_due_signal(within)).then_some(all)
}

/// Whether a timer sends one in time.
pub fn has_due_signal(within: u64) -> bool {
    let timers = fs::read_to_string("/proc/self/timers").unwrap_or_default();
    let ids = timers
        .lines()
        .filter_map(|line| line.strip_prefix("ID: ")?.parse().ok());
    let mut times = ids.filter_map(kernel::timer).chain(kernel::alarm());
    times.any(|left| left <= within)
}

fn has_due_timerfd(within: u64) -> bool {
    let left = |entry: fs::DirEntry| {
        let text = fs::read_to_string(entry.path()).ok()?;
        let time = text
            .lines()
            .find_map(|line| line.strip_prefix("it_value: ("))?;
        let (seconds, fraction) = time.strip_suffix(')')?.split_once(", ")?;
        let (tv_sec, tv_nsec) = (seconds.parse().ok()?, fraction.parse().ok()?);
        kernel::to_nanoseconds(libc::timespec { tv_sec, tv_nsec })
    };
    let entries = fs::read_dir("/proc/thread-self/fdinfo")
        .into_iter()
        .flatten();
    (entries.flatten().filter_map(left)).any(|left| (1..=within).contains(&left))
}

/// Whether a thread may wake in time with no other's help, given its call's number and arguments.
pub fn wakes(call: &str, within: u64, may_get_input: impl Fn() -> bool) -> bool {
    let mut words = call.split_whitespace();
    let Some(number) = words.next().and_then(|word| word.parse().ok()) else {
        return true;
    };
    let arguments = words.map(|word| u64::from_str_radix(word.trim_start_matches("0x"), 16));
    let arguments: Vec<_> = arguments.flatten().chain([0; 6]).collect();
    // When a wait began is not known, so one of up to twice the time may end within it.
    let is_short = |time: u64| time <= within.saturating_mul(2);
    let millis =
        |at: usize| u64::try_from(arguments[at] as i32).is_ok_and(|it| is_short(it * MILLISECOND));
    let after = |at: usize| time_at(arguments[at], 1).is_some_and(is_short);
    let until = |at: usize, clock| {
        time_at(arguments[at], 1)
            .is_some_and(|end| end <= kernel::now(clock).saturating_add(within))
    };
    let flags = arguments[1] as i32;
    match number {
        _ if INPUTS.contains(&number) && may_get_input() => true,
        libc::SYS_wait4 | libc::SYS_waitid => true,
        libc::SYS_futex => match flags & libc::FUTEX_CMD_MASK {
            libc::FUTEX_WAIT => after(3),
            libc::FUTEX_LOCK_PI => until(3, libc::CLOCK_REALTIME),
            _ if flags & libc::FUTEX_CLOCK_REALTIME != 0 => until(3, libc::CLOCK_REALTIME),
            _ => until(3, libc::CLOCK_MONOTONIC),
        },
        libc::SYS_clock_nanosleep if flags & libc::TIMER_ABSTIME != 0 => {
            until(2, arguments[0] as i32)
        }
        libc::SYS_nanosleep => after(0),
        libc::SYS_clock_nanosleep | libc::SYS_ppoll | libc::SYS_rt_sigtimedwait => after(2),
        libc::SYS_epoll_pwait2 | libc::SYS_semtimedop => after(3),
        libc::SYS_pselect6 => after(4),
        libc::SYS_select => time_at(arguments[4], 1000).is_some_and(is_short),
        libc::SYS_poll => millis(2),
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => millis(3),
        libc::SYS_mq_timedsend | libc::SYS_mq_timedreceive => until(4, libc::CLOCK_REALTIME),
        // A sleep that a signal has interrupted.
        libc::SYS_restart_syscall => true,
        _ => false,
    }
}

/// The seconds and fractions of `unit` nanoseconds at `address`, which may be null or gone by now.
fn time_at(address: u64, unit: i64) -> Option<u64> {
    let mut words = [[0; 8]; 2];
    let memory = File::open("/proc/thread-self/mem").ok()?;
    memory
        .read_exact_at(words.as_flattened_mut(), address)
        .ok()?;
    let [tv_sec, fraction] = words.map(i64::from_ne_bytes);
    let tv_nsec = fraction.saturating_mul(unit);
    kernel::to_nanoseconds(libc::timespec { tv_sec, tv_nsec })
}

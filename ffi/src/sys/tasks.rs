//! Whether the process's other threads can still run, as `/proc` tells it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use super::kernel::{self, MILLISECOND};

/// If all of them are blocked for more than `within` nanoseconds: a text that stays the same until
/// one has run. The caller must be busy.
pub fn if_all_blocked(within: u64) -> Option<String> {
    let (own, mut all) = (kernel::thread_id().to_string(), String::new());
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
            'S' if !wakes(&String::from_utf8_lossy(&read("syscall")?), within) => {}
            _ => return None,
        }
        let is_mark = |line: &&str| line.starts_with("Pid:") || line.contains("ctxt_switches:");
        all.extend(status.lines().filter(is_mark));
    }
    Some(all)
}

/// Whether a thread may wake by itself in time, given its call's number and arguments.
fn wakes(call: &str, within: u64) -> bool {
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

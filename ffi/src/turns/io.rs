//! Descriptors. A member waits in the world until one is ready, and then makes the real call.

use std::ffi::c_int;

use libc::{POLLIN, POLLOUT, POLLPRI, pollfd, timespec, timeval};
use racewatch_events::Cause;
use racewatch_sched::{Operation, Wait, Woken};

use super::member::Member;
use super::places::Interruption;
use super::step::test_cancel;
use super::{Limit, member};
use crate::runtime::process::keeping_errno;
use crate::sys::kernel::{self, MILLISECOND};

static NO_TIME: timespec = timespec {
    tv_sec: 0,
    tv_nsec: 0,
};

fn entry(fd: c_int, events: i16) -> pollfd {
    pollfd {
        fd,
        events,
        revents: 0,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Ready,
    Late,
    /// `errno` says so.
    Interrupted,
}

/// Waits until one of the descriptors is ready, or an interruption of at least that kind.
#[cold]
fn await_ready(
    member: Member,
    wanted: &[pollfd],
    (limit, least): (Limit, Interruption),
    pc: usize,
) -> Option<End> {
    member.step(Operation::Any, pc)?;
    let wait = Wait::on(
        Cause::Input,
        member.seat().address() + 1,
        limit.deadline(member)?,
    );
    let (index, mut is_late, mut is_ready) = (member.index(), false, false);
    loop {
        test_cancel();
        let woken = member.wait_if(wait, pc, |state| {
            let now = state.scheduler.time.now();
            let descriptors = &mut state.place(index).descriptors;
            wanted.clone_into(descriptors);
            is_ready = kernel::poll(descriptors, 0);
            let waits = !is_ready && !is_late && wait.deadline.is_none_or(|time| time > now);
            if !waits {
                descriptors.clear();
            }
            if !is_ready && !is_late {
                state.scheduler.yielded(index);
            }
            waits
        })?;
        match woken {
            None => return Some(if is_ready { End::Ready } else { End::Late }),
            Some(_) if member.is_interrupted(least) => {
                member.with(|state, _| state.place(index).descriptors.clear());
                kernel::with_errno(-libc::EINTR as isize);
                return Some(End::Interrupted);
            }
            Some(woken) => is_late = woken != Woken::Normally,
        }
    }
}

/// Comes before a call that reads from `fd`, with `flags` as `recv` takes them. Gives the call's
/// result if a socket's time limit has run out, or a signal has come.
#[inline(always)]
pub fn await_input(fd: c_int, flags: usize, pc: usize) -> Option<isize> {
    #[cold]
    fn wait(member: Member, fd: c_int, flags: c_int, pc: usize) -> Option<isize> {
        let (mut time, mut size) = ([0_u64; 2], size_of::<timeval>() as u32);
        // SAFETY: the first call takes no pointer, and the second fills in a `timeval`.
        let status = keeping_errno(|| unsafe {
            let to = time.as_mut_ptr().cast();
            libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_RCVTIMEO, to, &mut size);
            libc::fcntl(fd, libc::F_GETFL)
        });
        let never_waits = libc::MSG_DONTWAIT | libc::MSG_ERRQUEUE | libc::MSG_OOB;
        let is_for_output = status & libc::O_ACCMODE == libc::O_WRONLY;
        if status & libc::O_NONBLOCK != 0 || is_for_output || flags & never_waits != 0 {
            member.step(Operation::Any, pc);
            return None;
        }
        let limit = match time[0]
            .saturating_mul(kernel::SECOND)
            .saturating_add(time[1] * 1000)
        {
            0 => Limit::None,
            time => Limit::Nanoseconds(time),
        };
        match await_ready(
            member,
            &[entry(fd, POLLIN)],
            (limit, Interruption::OfAll),
            pc,
        )? {
            End::Ready => None,
            End::Late => Some(kernel::with_errno(-libc::EAGAIN as isize)),
            End::Interrupted => Some(-1),
        }
    }
    wait(member()?, fd, flags as c_int, pc)
}

/// Comes before a call that writes to `fd` or closes it.
#[inline(always)]
pub fn before_output(fd: c_int) {
    #[cold]
    fn step(member: Member, fd: c_int) {
        // Whether a program prints should not change its schedules.
        if fd > libc::STDERR_FILENO {
            member.step(Operation::Any, 0);
        }
        member.with(|state, _| state.dispatcher.note_output());
    }
    if let Some(member) = member() {
        step(member, fd);
    }
}

/// Comes before a call that connects a socket, whose other end may be anywhere.
#[inline(always)]
pub fn before_connecting() {
    if let Some(member) = member() {
        member.with(|state, _| state.dispatcher.note_talk());
    }
}

/// # Safety
///
/// `array` holds `count` entries.
unsafe fn entries<'a>(array: usize, count: usize) -> &'a [pollfd] {
    match array {
        0 => &[],
        // SAFETY: the caller's promise.
        _ => unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(array), count) },
    }
}

fn in_milliseconds(time: c_int) -> Limit {
    u64::try_from(time).map_or(Limit::None, |time| Limit::Nanoseconds(time * MILLISECOND))
}

/// Waits for `wanted`, and then calls `real` with `no_time`. A thread that is no member calls it
/// with `time`, and so does one that waits with a signal `mask`.
#[inline(always)]
fn then<'a, T>(
    wanted: impl FnOnce() -> &'a [pollfd],
    (limit, mask, pc): (Limit, usize, usize),
    [time, no_time]: [T; 2],
    real: impl FnOnce(T) -> c_int,
) -> c_int {
    let wait = |member| await_ready(member, wanted(), (limit, Interruption::OfPolls), pc);
    match member().filter(|_| mask == 0).and_then(wait) {
        None => real(time),
        Some(End::Interrupted) => -1,
        Some(_) => real(no_time),
    }
}

/// `real` is `poll`, given its time limit.
#[inline(always)]
pub fn poll(
    array: usize,
    count: usize,
    time: c_int,
    pc: usize,
    real: impl FnOnce(c_int) -> c_int,
) -> c_int {
    // SAFETY: the program vouches for the array.
    let wanted = || unsafe { entries(array, count) };
    then(wanted, (in_milliseconds(time), 0, pc), [time, 0], real)
}

/// `real` is `ppoll`, given its time limit.
#[inline(always)]
pub fn ppoll(
    [array, count, time, mask]: [usize; 4],
    pc: usize,
    real: impl FnOnce(usize) -> c_int,
) -> c_int {
    let limit = Limit::After(std::ptr::with_exposed_provenance(time));
    // SAFETY: the program vouches for the array.
    let wanted = || unsafe { entries(array, count) };
    let no_time = (&raw const NO_TIME).expose_provenance();
    then(wanted, (limit, mask, pc), [time, no_time], real)
}

/// `real` is `epoll_pwait`, given its time limit.
#[inline(always)]
pub fn epoll(
    fd: c_int,
    time: c_int,
    mask: usize,
    pc: usize,
    real: impl FnOnce(c_int) -> c_int,
) -> c_int {
    let wanted = [entry(fd, POLLIN)];
    then(
        || &wanted,
        (in_milliseconds(time), mask, pc),
        [time, 0],
        real,
    )
}

/// `real` is `select`, for which the wait leaves no time.
#[inline(always)]
pub fn select(
    limit: c_int,
    sets: [usize; 3],
    time: usize,
    pc: usize,
    real: impl FnOnce() -> c_int,
) -> c_int {
    #[cold]
    fn wait(member: Member, limit: c_int, sets: [usize; 3], time: usize, pc: usize) -> Option<End> {
        let (mut wanted, mut count) = ([entry(-1, 0); 64], 0);
        for fd in 0..limit.min(libc::FD_SETSIZE as c_int) {
            // SAFETY: the program vouches for the sets.
            let has = |set: usize| unsafe {
                set != 0 && libc::FD_ISSET(fd, std::ptr::with_exposed_provenance(set))
            };
            let kinds = sets.into_iter().zip([POLLIN, POLLOUT, POLLPRI]);
            let events = kinds.fold(0, |all, (set, one)| if has(set) { all | one } else { all });
            if events != 0 {
                *wanted.get_mut(count)? = entry(fd, events);
                count += 1;
            }
        }
        // SAFETY: the program vouches for the time, which `select` may change.
        let time = unsafe { std::ptr::with_exposed_provenance_mut::<timeval>(time).as_mut() };
        let span = time.as_ref().map(|time| timespec {
            tv_sec: time.tv_sec,
            tv_nsec: time.tv_usec.saturating_mul(1000),
        });
        let limit = span.as_ref().map_or(Limit::None, |span| Limit::After(span));
        let end = await_ready(member, &wanted[..count], (limit, Interruption::OfPolls), pc)?;
        if let Some(time) = time.filter(|_| end == End::Late) {
            (time.tv_sec, time.tv_usec) = (0, 0);
        }
        Some(end)
    }
    match member().and_then(|member| wait(member, limit, sets, time, pc)) {
        Some(End::Interrupted) => -1,
        _ => real(),
    }
}

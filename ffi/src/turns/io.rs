//! Descriptors. A member waits in the world until one is ready, and then makes the real call.

use std::ffi::c_int;
use std::ops::Range;

use libc::{POLLIN, POLLOUT, POLLPRI, pollfd, timeval};
use racewatch_events::Cause;
use racewatch_sched::journal::Note;
use racewatch_sched::{Operation, Wait, Woken};

use super::member::Member;
use super::places::Interruption;
use super::step::test_cancel;
use super::{Limit, member};
use crate::sys::errno::keeping_errno;
use crate::sys::given::Given;
use crate::sys::kernel;

pub fn entry(fd: c_int, events: i16) -> pollfd {
    pollfd {
        fd,
        events,
        revents: 0,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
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
pub fn await_input(fd: c_int, flags: c_int, pc: usize) -> Option<isize> {
    #[cold]
    fn wait(member: Member, fd: c_int, flags: c_int, pc: usize) -> Option<isize> {
        if fd == libc::STDIN_FILENO {
            member.with(|state, _| {
                state.note(&Note::ReadsInput);
                // Whoever writes it may take any time.
                state.dispatcher.note_talk();
            });
        }
        let (mut time, mut size) = ([0_u64; 2], size_of::<timeval>() as u32);
        // SAFETY: the first call takes no pointer, and the second fills in a `timeval`.
        let status = keeping_errno(|| unsafe {
            let (level, name) = (libc::SOL_SOCKET, libc::SO_RCVTIMEO);
            libc::syscall(
                libc::SYS_getsockopt,
                fd,
                level,
                name,
                &raw mut time,
                &raw mut size,
            );
            libc::syscall(libc::SYS_fcntl, fd, libc::F_GETFL) as c_int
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
    wait(member()?, fd, flags, pc)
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

/// Waits as `poll` does.
pub fn await_any(wanted: &[pollfd], limit: Limit, pc: usize) -> Option<End> {
    await_ready(member()?, wanted, (limit, Interruption::OfPolls), pc)
}

/// Whether `fd` is in an `fd_set`, which may be null.
pub fn is_in(set: Given<u8>, fd: c_int) -> bool {
    !set.is_null() && set.at(fd as usize / 8).read() >> (fd % 8) & 1 != 0
}

/// Waits as `select` does.
pub fn await_sets(fds: Range<c_int>, sets: [Given<u8>; 3], limit: Limit, pc: usize) -> Option<End> {
    let (mut wanted, mut count) = ([entry(-1, 0); 64], 0);
    for fd in fds {
        let kinds = sets.into_iter().zip([POLLIN, POLLOUT, POLLPRI]);
        let kinds = kinds.filter(|&(set, _)| is_in(set, fd));
        let events = kinds.fold(0, |all, (_, one)| all | one);
        if events != 0 {
            *wanted.get_mut(count)? = entry(fd, events);
            count += 1;
        }
    }
    await_any(&wanted[..count], limit, pc)
}

//! Forks a copy of the process for each schedule.

use std::ffi::{CStr, c_int};
use std::fs;
use std::os::fd::{BorrowedFd, OwnedFd};

use racewatch_sched::snapshot::{COPIES, Message};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, read, retry_on_intr, write};
use rustix::net::{SendFlags, send};
use rustix::process::{Signal, WaitOptions, set_parent_process_death_signal, wait};
use rustix::stdio;

use super::warming;
use crate::runtime::context::Inside;
use crate::sys::errno::keeping_errno;
use crate::sys::failure::{exit, fail};

/// Returns in each copy that the command has a schedule for.
pub fn serve(_: Inside<'_>, socket: OwnedFd) {
    keeping_errno(|| {
        let [Ok(output), Ok(errors)] = ["/proc/self/fd/1", "/proc/self/fd/2"].map(fs::read) else {
            exit(0)
        };
        tell(&socket, Message::Ready);
        fork_copies(&socket);
        let reopened = await_schedule(&socket);
        let printed = reopened
            .and_then(|()| write_all(stdio::stdout(), &output))
            .and_then(|()| write_all(stdio::stderr(), &errors));
        if let Err(error) = printed {
            let number = error.raw_os_error();
            fail(format_args!(
                "cannot set up the schedule's input and output (error {number})"
            ));
        }
        drop(socket);
    });
}

/// Returns in each copy.
fn fork_copies(socket: &OwnedFd) {
    // The program's handlers of a `fork` are not for this.
    let (fork, mut copies) = (next!(_Fork as fn() -> c_int), 0);
    loop {
        while copies < COPIES {
            match fork() {
                0 => return,
                1.. => copies += 1,
                _ if copies > 0 => break,
                _ => exit(0),
            }
        }
        copies -= 1;
        if !reap().is_some_and(|ended| tell(socket, ended)) {
            while reap().is_some() {}
            exit(0);
        }
    }
}

fn reap() -> Option<Message> {
    let (process, status) = retry_on_intr(|| wait(WaitOptions::empty())).ok()??;
    Some(Message::Ended(
        process.as_raw_nonzero().get(),
        status.as_raw(),
    ))
}

/// Returns whether the command still listens.
fn tell(socket: &OwnedFd, message: Message) -> bool {
    retry_on_intr(|| send(socket, &message.to_bytes(), SendFlags::NOSIGNAL)).is_ok()
}

/// Returns when the command has a schedule for this copy, and says whether it has its files.
fn await_schedule(socket: &OwnedFd) -> Result<(), Errno> {
    // Without the snapshot, the command must find the socket closed.
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    // Copies would share their places in the files.
    let open = |path: &CStr, access| rustix::fs::open(path, access, Mode::empty());
    let reopened = (open(c"/proc/self/fd/0", OFlags::RDONLY).and_then(stdio::dup2_stdin))
        .and_then(|()| open(c"/proc/self/fd/1", OFlags::WRONLY).and_then(stdio::dup2_stdout))
        .and_then(|()| open(c"/proc/self/fd/2", OFlags::WRONLY).and_then(stdio::dup2_stderr));
    warming::warm();
    let begun = Message::Begun(std::process::id() as i32);
    if retry_on_intr(|| read(socket, &mut [0])) != Ok(1) || !tell(socket, begun) {
        exit(0);
    }
    set_parent_process_death_signal(None).and(reopened)
}

fn write_all(file: BorrowedFd<'_>, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        bytes = &bytes[retry_on_intr(|| write(file, bytes))?..];
    }
    Ok(())
}

//! Makes the process a snapshot, from which the command starts one schedule after another.
//!
//! That comes before all code of the program and of its libraries, so a copy differs from a fresh
//! process only in its parent. `racewatch_sched::snapshot` has the messages.

use std::ffi::{CStr, OsStr, c_int};
use std::fs;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use racewatch_sched::snapshot::{COPIES, Message, OFFER};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, read, retry_on_intr};
use rustix::net::{SendFlags, send};
use rustix::process::{Signal, WaitOptions, set_parent_process_death_signal, wait};
use rustix::stdio;

use crate::runtime::context::Inside;
use crate::sys::failure::{exit, fail};
use crate::sys::module;

/// Returns in each copy, or at once unless an offer lies beside the `journal`. `start` is the
/// runtime's first function.
pub fn serve(_: Inside<'_>, journal: &CStr, start: usize) {
    let offer = Path::new(OsStr::from_bytes(journal.to_bytes())).with_file_name(OFFER);
    let number = fs::read_to_string(&offer)
        .ok()
        .and_then(|it| it.parse().ok());
    let Some(number) = number.filter(|_| fs::remove_file(&offer).is_ok()) else {
        return;
    };
    // SAFETY: the command has left it open for the first process that finds the offer.
    let socket = unsafe { OwnedFd::from_raw_fd(number) };
    // What has run before us may have had effects, or started threads.
    if module::first_initialiser() != Some(start) {
        return;
    }
    // The handlers of a `fork` are for a process that has begun.
    let (fork, mut copies) = (next!(_Fork as fn() -> c_int), 0);
    loop {
        while copies < COPIES {
            match fork() {
                0 => return await_schedule(&socket),
                1.. => copies += 1,
                _ if copies > 0 => break,
                _ => fail(format_args!("cannot fork for the next schedule")),
            }
        }
        copies -= 1;
        if !reap().is_some_and(|ended| tell(&socket, ended)) {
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

/// Returns when the command has a schedule for this copy. It allocates nothing.
fn await_schedule(socket: &OwnedFd) {
    // Without the snapshot, the command must find the socket closed.
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    // Copies would share their places in the files.
    let reopened = reopen(c"/proc/self/fd/0", OFlags::RDONLY, |it| {
        stdio::dup2_stdin(it)
    })
    .and_then(|()| {
        reopen(c"/proc/self/fd/1", OFlags::WRONLY, |it| {
            stdio::dup2_stdout(it)
        })
    })
    .and_then(|()| {
        reopen(c"/proc/self/fd/2", OFlags::WRONLY, |it| {
            stdio::dup2_stderr(it)
        })
    });
    let begun = Message::Begun(std::process::id() as i32);
    if retry_on_intr(|| read(socket, &mut [0])) != Ok(1) || !tell(socket, begun) {
        exit(0);
    }
    let _ = set_parent_process_death_signal(None);
    if let Err(error) = reopened {
        let number = error.raw_os_error();
        fail(format_args!(
            "cannot open the schedule's input and output (error {number})"
        ));
    }
}

fn reopen(
    path: &CStr,
    access: OFlags,
    put: impl FnOnce(&OwnedFd) -> Result<(), Errno>,
) -> Result<(), Errno> {
    put(&rustix::fs::open(path, access, Mode::empty())?)
}

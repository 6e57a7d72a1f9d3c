//! Makes the process a snapshot, from which the command starts one schedule after another.
//! `racewatch_sched::snapshot` has the messages.
//!
//! At the start, before all code of the program and of its libraries, a copy differs from a fresh
//! process only in its parent. All schedules are alike up to the first spawn, so a snapshot may also be
//! taken there, if the process has done nothing until then that a copy would not have done too. The
//! [`scout`] sees to that. A process that cannot be a snapshot ends, and has had no effect.

mod copies;
mod scout;
pub mod warming;

use std::ffi::{CStr, OsStr};
use std::fs;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use racewatch_rt::SpinLock;
use racewatch_sched::snapshot::{OFFER, Offer, Point};

use super::member::Member;
use super::outsiders;
use super::state::Scope;
use crate::runtime::context::{Inside, Thread, with_thread_inside};
use crate::sys::failure::{exit, fail};
use crate::sys::{kernel, module};

/// The file beside the journal in which copies list their pages.
const PAGES: &str = "pages";

/// The socket, while the process is on its way to the first spawn.
static SCOUTING: SpinLock<Option<OwnedFd>> = SpinLock::new(None);
static IS_SCOUTING: AtomicBool = AtomicBool::new(false);

/// Takes the offer that lies beside the `journal`, if there is one. For a snapshot at the start, it
/// returns in each copy. `start` is the runtime's first function.
pub fn consider(inside: Inside<'_>, journal: &CStr, start: usize) {
    warming::make_room(inside);
    let file = Path::new(OsStr::from_bytes(journal.to_bytes())).with_file_name(OFFER);
    let offer = fs::read(&file).ok().and_then(|it| Offer::from_bytes(&it));
    let Some(offer) = offer.filter(|_| fs::remove_file(&file).is_ok()) else {
        return;
    };
    // SAFETY: the command has left it open for the first process that finds the offer.
    let socket = unsafe { OwnedFd::from_raw_fd(offer.socket) };
    // What has run before us may have had effects, or started threads.
    if module::first_initialiser() != Some(start) {
        exit(0);
    }
    warming::begin(inside, file.with_file_name(PAGES));
    match offer.point {
        Point::Start => copies::serve(inside, socket),
        Point::FirstSpawn => *SCOUTING.lock() = Some(socket),
    }
}

/// The runtime has started, and the program's code comes next.
pub fn set_out(_: Inside<'_>) {
    if SCOUTING.lock().is_some() {
        IS_SCOUTING.store(true, SeqCst);
        scout::begin();
    }
}

/// The calling thread is about to spawn another. It may return in a copy.
#[inline(always)]
pub fn before_spawn() {
    if IS_SCOUTING.load(SeqCst) {
        with_thread_inside(stop)
            .flatten()
            .unwrap_or_else(|| exit(0));
    }
}

/// Gives nothing if a copy would differ from a fresh process.
#[cold]
fn stop(thread: &mut Thread, inside: Inside<'_>) -> Option<()> {
    IS_SCOUTING.store(false, SeqCst);
    let (socket, member) = (SCOUTING.lock().take()?, Member::own()?);
    // libc knows the owner of a lock by the kernel's name for it.
    (scout::end() && !thread.holds_locks()).then_some(())?;
    // Each schedule has other random bytes. libtest's own hash maps are nothing to its test.
    let is_alike = member.world().visit(inside, |state| {
        let is_random = state.draws > 0 && !state.scheduler.expects_test_thread();
        // Tasks are chosen among before there is a second thread.
        !is_random && !state.scheduler.has_started()
    });
    is_alike?.then_some(())?;

    // The thread has another name in a copy.
    outsiders::set_insider(false);
    copies::serve(inside, socket);
    outsiders::set_insider(true);
    member.seat().take();
    thread.set_system_id(kernel::thread_id() as u32);
    let mut state = member.world().lock(inside);
    let Scope::Process(journal) = &mut state.scope else {
        return None;
    };
    let Some((writer, job)) = journal.take()?.join_again() else {
        fail(format_args!("the record of the schedule is damaged"));
    };
    *journal = Some(writer);
    state.follow(job.token);
    Some(())
}

//! A search in which each schedule is a run of the whole process.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use memmap2::MmapMut;
use racewatch_abi::harness::REPLAY_VARIABLE;
use racewatch_sched::journal::{self, Job, Note, Wishes, Writer};
use racewatch_sched::{Operation, Token};

use super::member::{Member, member};
use super::searcher;
use super::seat::{Seat, Turn};
use super::state::Scope;
use super::thread::admit_first;
use super::world::{World, is_on};
use crate::runtime::context::{Inside, with_runtime};
use crate::sys::failure::{fail, last_words};
use crate::sys::host;

/// What the environment asks of the searches of closures.
#[derive(Default)]
pub struct Asked {
    pub wishes: Wishes,
    pub rules: racewatch_sched::Rules,
    pub replay: Option<&'static CStr>,
}

static ASKED: OnceLock<Asked> = OnceLock::new();
static WORLD: OnceLock<Arc<World>> = OnceLock::new();
static IS_CHILD: AtomicBool = AtomicBool::new(false);

pub(super) fn asked() -> &'static Asked {
    ASKED.get_or_init(Asked::default)
}

fn open_journal(path: &CStr) -> Option<(Writer<MmapMut>, Job)> {
    let path = OsStr::from_bytes(path.to_bytes());
    let file = File::options().read(true).write(true).open(path).ok()?;
    // SAFETY: the command leaves the file alone while we run.
    Writer::join(unsafe { MmapMut::map_mut(&file) }.ok()?, !host::is_one())
}

/// Puts the main thread under the schedule that the environment names, if any.
pub fn start(inside: Inside<'_>, variable: impl Fn(&str) -> Option<&'static CStr>) {
    searcher::answer(inside, variable(journal::SEARCHER_VARIABLE));
    let text = variable(REPLAY_VARIABLE).filter(|text| !text.is_empty());
    let token = text.map(|text| {
        let token = text.to_string_lossy().parse::<Token>();
        token.unwrap_or_else(|error| fail(format_args!("{REPLAY_VARIABLE}: {error}")))
    });
    let (journal, job) = variable(journal::VARIABLE).and_then(open_journal).unzip();
    ASKED.get_or_init(|| Asked {
        wishes: job
            .as_ref()
            .map(|job| job.wishes.clone())
            .unwrap_or_default(),
        rules: job.as_ref().map(|job| job.token.rules).unwrap_or_default(),
        replay: text.filter(|_| token.as_ref().is_some_and(|token| token.rules.in_process)),
    });
    let notes_behaviour = job.as_ref().is_some_and(|job| job.notes_behaviour);
    let is_hasty = job.as_ref().is_some_and(|job| job.is_hasty);
    let (token, tells) = match (job, token) {
        (Some(job), _) => (job.token, job.tells),
        (None, Some(token)) if !token.rules.in_process => (token, false),
        _ => return,
    };
    let new = || {
        World::new(
            inside,
            &token,
            tells,
            Scope::Process(journal),
            std::ptr::null_mut(),
        )
    };
    // SAFETY: it has no preconditions.
    let seat = Seat::new(0, unsafe { libc::pthread_self() }, None);
    let world = WORLD.get_or_init(new);
    if notes_behaviour {
        world.lock(inside).scheduler.note_behaviour();
    }
    if is_hasty {
        world.lock(inside).dispatcher.expect_deadlock();
    }
    admit_first(inside, world, seat).redeem();
}

/// stdio reads past our interceptors, and makes its buffer when it first does.
fn has_stdio_read_input() -> bool {
    unsafe extern "C" {
        static stdin: *mut libc::FILE;
        fn __fbufsize(stream: *mut libc::FILE) -> usize;
    }
    // SAFETY: libc's own stream is never freed, and the call only reads it.
    unsafe { __fbufsize(stdin) != 0 }
}

/// The step before the process ends. Returns whether the thread is a member.
#[inline(always)]
pub fn before_exit() -> bool {
    let Some(member) = member() else { return false };
    member.step(Operation::Any, 0);
    with_runtime(|inside| {
        super::snapshot::warming::before_exit(inside);
        member.world().visit(inside, |state| {
            state.end_story(inside);
            has_stdio_read_input().then(|| state.note(&Note::ReadsInput));
            let is_direct = matches!(state.scope, Scope::Process(None));
            if is_direct && !state.token.fits(&state.scheduler.run.finish()) {
                last_words(format_args!(
                    "racewatch: warning: the token in {REPLAY_VARIABLE} does not fit this program"
                ));
            }
        })
    });
    true
}

/// Lets all threads run freely, since the program has begun a search of its own.
pub fn give_up() {
    with_runtime(|inside| {
        let world = WORLD.get()?;
        world.visit(inside, |state| {
            state.note(&Note::SearchesItself);
            state.is_over = true;
        })?;
        world.close(inside, Turn::Free);
        Some(())
    });
}

/// Tells the command how far such a search has got.
pub fn note_coverage(inside: Inside<'_>, is_whole: bool) {
    let note = if is_whole {
        Note::Covers
    } else {
        Note::FallsShort
    };
    if let Some(world) = WORLD.get().filter(|_| !IS_CHILD.load(SeqCst)) {
        world.lock(inside).note(&note);
    }
}

/// The calling thread is about to spawn another. In a forked child, the command must hear of that.
#[inline(always)]
pub(super) fn note_spawn() {
    if IS_CHILD.load(SeqCst) && !host::is_one() {
        with_runtime(|inside| {
            if let Scope::Process(Some(journal)) = &mut WORLD.get()?.lock(inside).scope {
                journal.note_company();
            }
            Some(())
        });
    }
}

/// The child of a `fork` runs freely.
pub fn leave_in_child(inside: Inside<'_>) {
    IS_CHILD.store(true, SeqCst);
    super::pool::forget_in_child(inside);
    if is_on() {
        Member::own().inspect(|member| member.world().over.store(1, SeqCst));
        // SAFETY: no step is under way in a `fork`, and only a step keeps its member.
        unsafe { Member::withdraw(inside) };
        World::forget_all(inside);
    }
}

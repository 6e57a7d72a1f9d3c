//! A search in which each schedule is a run of the whole process.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use memmap2::MmapMut;
use racewatch_abi::harness::REPLAY_VARIABLE;
use racewatch_events::{RawStuck, Stall};
use racewatch_sched::journal::{self, Job, Note, Wishes, Writer};
use racewatch_sched::{Operation, Token};

use super::member::{Member, Membership, Seat, Turn};
use super::world::{Scope, World};
use super::{is_on, member};
use crate::findings;
use crate::runtime::context::with_runtime;
use crate::runtime::process::{self, fail, last_words};

/// What the environment asks of the searches of closures.
#[derive(Default)]
pub struct Asked {
    pub wishes: Wishes,
    pub rules: racewatch_sched::Rules,
    pub replay: Option<&'static CStr>,
}

static ASKED: OnceLock<Asked> = OnceLock::new();
static WORLD: OnceLock<Arc<World>> = OnceLock::new();

pub(super) fn asked() -> &'static Asked {
    ASKED.get_or_init(Asked::default)
}

fn open_journal(path: &CStr) -> Option<(Writer<MmapMut>, Job)> {
    let path = OsStr::from_bytes(path.to_bytes());
    let file = File::options().read(true).write(true).open(path).ok()?;
    // SAFETY: the command leaves the file alone while we run.
    Writer::join(unsafe { MmapMut::map_mut(&file) }.ok()?)
}

/// Puts the main thread under the schedule that the environment names, if any. It must be busy.
pub fn start(variable: impl Fn(&str) -> Option<&'static CStr>) {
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
    let (token, tells) = match (job, token) {
        (Some(job), _) => (job.token, job.tells),
        (None, Some(token)) if !token.rules.in_process => (token, false),
        _ => return,
    };
    let world = World::new(&token, tells, Scope::Process(journal), std::ptr::null_mut());
    let (seat, mut state) = (Seat::new(0), world.lock());
    let index = state.add(&seat);
    state.clocks.round_down();
    state.start_first();
    drop(state);
    WORLD.get_or_init(|| Arc::clone(&world));
    let member = Member::enrol(Box::new(Membership { world, seat, index }));
    member.await_turn();
    member.begin();
}

/// Ends a schedule whose state says that it is over. The caller is busy.
pub(super) fn finish(world: &World, stuck: Option<RawStuck>) {
    let mut state = world.lock();
    let Some(stuck) = stuck else {
        drop(state);
        return world.close(Turn::Free);
    };
    if let Some(closure) = state.closure() {
        closure.stuck = Some(stuck);
        drop(state);
        return world.close(Turn::Never);
    }
    state.note(&match stuck.stall {
        Stall::Deadlock => Note::Deadlock,
        Stall::NoProgress => Note::NoProgress,
    });
    // Names take long to find, and of most runs the command wants only the verdict.
    if state.story.is_some() || matches!(state.scope, Scope::Process(None)) {
        findings::with_own_reporter(|reporter| {
            let finding = reporter.stuck(&stuck);
            reporter.publish(finding, true);
            reporter.finish();
        });
    }
    process::exit(findings::exit_status());
}

/// The step before the process ends. Returns whether the thread is a member.
#[inline(always)]
pub fn before_exit() -> bool {
    let Some(member) = member() else { return false };
    member.step(Operation::Any, 0);
    member.with(|state, _| {
        state.tell_recent();
        let is_direct = matches!(state.scope, Scope::Process(None));
        if is_direct && !state.token.fits(&state.scheduler.run.finish()) {
            last_words(format_args!(
                "racewatch: warning: the token in {REPLAY_VARIABLE} does not fit this program"
            ));
        }
    });
    true
}

/// Lets all threads run freely, since the program has begun a search of its own.
pub(super) fn give_up() {
    with_runtime(|_| {
        let world = WORLD.get()?;
        let mut state = Some(world.lock()).filter(|state| !state.is_over)?;
        state.note(&Note::SearchesItself);
        state.is_over = true;
        drop(state);
        world.close(Turn::Free);
        Some(())
    });
}

/// The child of a `fork` runs freely. Its one thread is busy.
pub fn leave_in_child() {
    if is_on() {
        if let Some(member) = Member::own() {
            member
                .world()
                .over
                .store(1, std::sync::atomic::Ordering::SeqCst);
        }
        Member::withdraw();
        World::forget_all();
    }
}

//! Runs a closure under one schedule.

use std::cell::RefCell;
use std::convert::Infallible;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;
use std::{mem, ptr};

use racewatch_abi::harness::{Body, Ending, Plan, Review, Side};
use racewatch_events::Stall;
use racewatch_report::Finding;
use racewatch_report::search::Schedule;
use racewatch_sched::driver::{self, Purpose, Status, Subject};
use racewatch_sched::{Token, Trace};

use super::leaks::{Blocks, Fate, Leak, Survivors};
use super::record::Closure;
use crate::findings;
use crate::runtime::context::{Inside, with_thread};
use crate::runtime::gate;
use crate::sys::kernel;
use crate::turns::state::Scope;
use crate::turns::world::World;
use crate::turns::{member, pool, spin, thread};

/// The most runs of one schedule whose blocks may only seem to be kept.
const LOOKS: usize = 4;

/// The program's closure, which it keeps valid while its call of ours lasts.
#[derive(Clone, Copy)]
pub struct Call {
    pub body: Body,
    pub argument: *mut c_void,
}

/// The argument of the closure whose schedule the calling thread belongs to.
pub fn argument() -> Option<*mut c_void> {
    // A thread that is set free runs a moment before its world says that it is over.
    let member = member().filter(|member| member.with(|_, _| ()).is_some());
    member.map(|member| ptr::with_exposed_provenance_mut(member.world().argument))
}

/// What came of one schedule.
pub struct Ran {
    pub token: Token,
    pub trace: Trace,
    pub ending: Ending,
    /// What the body has returned.
    pub status: Option<u32>,
    pub sides: Option<[Side; 2]>,
    pub finding: Option<Finding>,
    pub leak: Option<Leak>,
    /// Whether all threads that have outlived it were blocked, and there were any.
    has_left_blocked: bool,
    /// Whether a block that it has left may only seem to be kept.
    is_doubtful: bool,
    pub schedule: Option<Schedule>,
}

impl driver::Ran for Ran {
    fn trace(&self) -> &Trace {
        &self.trace
    }

    fn status(&self) -> Status {
        match self.ending {
            Ending::PASSED => Status::Passed,
            _ => Status::Failed,
        }
    }

    fn fails_like(&self, first: &Self) -> bool {
        self.ending == first.ending
            && (self.ending != Ending::FAILED || self.status == first.status)
    }

    /// Statics that start lazily take more steps the first time, and the tests beside this one
    /// contend for std's own atomics.
    fn may_fit_later(&self) -> bool {
        self.status.is_some() && self.finding.is_none()
    }
}

/// Its thread leaves the runtime while a schedule runs, and only then.
pub struct Runner<'search, 'visit> {
    pub call: Call,
    /// Those of the [`Plan`].
    pub flags: u32,
    pub review: Option<Review>,
    pub survivors: &'search RefCell<Survivors>,
    pub inside: Inside<'visit>,
}

impl Subject for Runner<'_, '_> {
    type Ran = Ran;
    type Error = Infallible;

    fn run(&self, token: &Token, purpose: Purpose, _: Option<Instant>) -> Result<Ran, Infallible> {
        let (is_new, awaits_threads) = (
            purpose == Purpose::Search,
            self.flags & Plan::THREADS_END != 0,
        );
        let ran = match purpose {
            // No other schedule may have the leak.
            Purpose::Search if token.rules.is_exhaustive => self.insist(token, purpose, false),
            Purpose::Tell | Purpose::Replay => self.insist(token, purpose, awaits_threads),
            _ => self.run_once(token, purpose, awaits_threads && !is_new, false),
        };
        // A lazy static may keep a thread, or a block where no scan finds it, but it makes no second.
        let is_suspect = ran.ending == Ending::LEAK
            || ran.ending == Ending::PASSED && awaits_threads && ran.has_left_blocked;
        Ok(match is_new && is_suspect {
            true => self.insist(token, purpose, awaits_threads),
            false => ran,
        })
    }
}

impl Runner<'_, '_> {
    /// A stale word can point to a lost block. That stays where it is, so the next run's lies elsewhere.
    fn insist(&self, token: &Token, purpose: Purpose, awaits_threads: bool) -> Ran {
        let run = |is_repeat| self.run_once(token, purpose, awaits_threads, is_repeat);
        let mut ran = run(false);
        for _ in 1..LOOKS {
            if !ran.is_doubtful {
                break;
            }
            ran = run(true);
        }
        ran
    }

    fn run_once(
        &self,
        token: &Token,
        purpose: Purpose,
        awaits_threads: bool,
        is_repeat: bool,
    ) -> Ran {
        let has_failed = matches!(purpose, Purpose::Simplify | Purpose::Tell);
        let scope = Scope::Closure(Box::new(Closure {
            is_expected_to_fail: has_failed || self.flags & Plan::HASTY != 0,
            has_no_grace: self.flags & Plan::NO_GRACE != 0,
            awaits_threads,
            frees: self.flags & Plan::FREES != 0,
            stale_commands: self.flags & Plan::STALE_COMMANDS != 0,
            blocks: (self.flags & Plan::LEAKS != 0).then(Blocks::new),
            ..Closure::default()
        }));
        let world = World::new(
            self.inside,
            token,
            purpose.tells(),
            scope,
            self.call.argument,
        );
        gate::suspend(|| match member() {
            Some(outer) => outer.aside(|| run_in(&world, self.call, purpose)),
            None => run_in(&world, self.call, purpose),
        });

        let mut state = world.lock(self.inside);
        let closure = state.closure().map(mem::take).unwrap_or_default();
        let (trace, story) = (state.scheduler.run.finish(), state.story.take());
        // Threads that outlive the schedule, or that it has woken outside, may hold anything.
        let is_closed = state.scheduler.count() == 0 && !state.dispatcher.has_talked();
        let left = state.scheduler.count();
        let has_left_blocked = left > 0 && state.scheduler.waits().count() == left;
        drop(state);
        let (mut finding, sides) = closure.finding.unzip();
        let status = closure.status;
        let mut ending = match (closure.stuck.as_ref().map(|stuck| stuck.stall), status) {
            _ if finding.is_some() => Ending::RACE,
            (_, Some(0))
                if self.flags & Plan::UNJOINED_PANICS != 0 && closure.deaths.has_unheard() =>
            {
                Ending::UNJOINED_PANIC
            }
            (Some(Stall::Deadlock), _) => Ending::DEADLOCK,
            (Some(Stall::NoProgress), _) => Ending::NO_PROGRESS,
            (None, Some(0)) => Ending::PASSED,
            (None, _) => Ending::FAILED,
        };
        let blocks = (closure.blocks.as_ref()).filter(|_| is_closed && ending == Ending::PASSED);
        let (detector, frame) = (&self.inside.detector, self.call.argument.addr());
        let fate = blocks.and_then(|it| {
            self.survivors
                .borrow_mut()
                .find(detector, (it, closure.first), frame, is_repeat)
        });
        let (leak, is_doubtful) = match fate {
            Some(Fate::Lost(leak)) => (Some(leak), false),
            fate => (None, fate.is_some()),
        };
        ending = leak.as_ref().map_or(ending, |_| Ending::LEAK);
        let token = token.pinned(&trace);
        let mut schedule = story.map(|story| Schedule::new(&story.events, token.to_string()));
        gate::suspend(|| {
            with_thread(|thread| {
                thread.acquire(&closure.past);
                thread.compact_clock();
                if let Some(schedule) = &mut schedule {
                    let numbers = schedule.steps.iter().map(|step| step.thread);
                    schedule.name_threads(&thread.describe_threads(numbers));
                }
            });
            if let Some(review) = self.review {
                let are_freed = closure.frees && closure.stuck.is_some();
                // SAFETY: the program has given both for this, and is outside the runtime again.
                ending = unsafe { review(self.call.argument, ending, are_freed) };
            }
        });
        let is_stall = matches!(ending, Ending::DEADLOCK | Ending::NO_PROGRESS);
        if let Some(stuck) = closure.stuck.as_ref().filter(|_| is_stall) {
            findings::with_reporter(self.inside, |reporter| {
                finding = Some(reporter.stuck(stuck))
            });
        }
        Ran {
            token,
            trace,
            ending,
            status,
            sides,
            finding,
            leak,
            has_left_blocked,
            is_doubtful,
            schedule,
        }
    }
}

/// Runs the body on a thread of its own, as the first of `world`, until the schedule is over.
fn run_in(world: &Arc<World>, mut call: Call, purpose: Purpose) {
    let mut spawn = || {
        let mut handle = 0;
        // SAFETY: `call` outlives its use, which comes before the schedule is over.
        let status = thread::found(world, || unsafe {
            libc::pthread_create(&mut handle, ptr::null(), root, (&raw mut call).cast())
        });
        assert!(
            status == 0,
            "cannot start a thread for the next schedule (error {status})"
        );
        // SAFETY: it has just been made, and is not used again.
        unsafe { libc::pthread_detach(handle) };
    };
    // The caller may belong to another search.
    pool::scatter();
    match purpose {
        // A debugger shows only kernel threads.
        Purpose::Replay => spawn(),
        _ => pool::carry(spawn),
    }
    spin::briefly(|| world.over.load(SeqCst) != 0);
    while world.over.load(SeqCst) == 0 {
        kernel::sleep_on(&world.over, 0, None);
    }
}

extern "C" fn root(call: *mut c_void) -> *mut c_void {
    // SAFETY: `run_in` waits for the schedule, so its `Call` and the program's closure are alive.
    let status = unsafe {
        let Call { body, argument } = *call.cast();
        body(argument)
    };
    if let Some(member) = member() {
        member.with(|state, thread| {
            state.dispatcher.note_return(&state.scheduler);
            if let Some(closure) = state.closure() {
                (closure.status, closure.first) = (Some(status), thread.number());
                if closure.awaits_threads && status == 0 {
                    state.dispatcher.await_threads();
                }
            }
        });
    }
    ptr::null_mut()
}

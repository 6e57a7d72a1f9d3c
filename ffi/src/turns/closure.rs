//! A search of one closure, inside the process. `racewatch_abi::harness` describes the entry points.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use racewatch_abi::harness::{
    self, Body, Ending, NO_COMMAND, Outcome, Plan, Request, Side, Table, VERSION,
};
use racewatch_events::{RawStuck, Report, Stall, ThreadNumber};
use racewatch_report::Finding;
use racewatch_report::search::{Deed, Schedule};
use racewatch_rt::{Moment, Release};
use racewatch_sched::{Method, Operation, Rules, Token, Trace, simplify};

use super::member::Member;
use super::state::{Scope, State};
use super::world::World;
use super::{is_on, member, process, spin, thread};
use crate::findings;
use crate::runtime::context::{Inside, Thread, with_runtime, with_thread};
use crate::sys::kernel;

/// How often a token runs before it is taken not to fit.
const RETELLINGS: u32 = 5;

/// What a world knows if it is a closure's.
#[derive(Default)]
pub struct Closure {
    /// What the body has returned.
    pub status: Option<u32>,
    /// All that its threads have done.
    pub past: Release,
    pub stuck: Option<RawStuck>,
    pub is_expected_to_fail: bool,
    stale_commands: bool,
    /// The first, with the accesses of a race.
    finding: Option<(Finding, [Side; 2])>,
    /// From which moment on each thread runs which command.
    commands: BTreeMap<ThreadNumber, Vec<(Moment, u64)>>,
    ticks: u64,
}

impl Closure {
    fn side(&self, thread: ThreadNumber, moment: Option<Moment>) -> Side {
        let mut marks = self.commands.get(&thread).into_iter().flatten();
        let mark = marks.rfind(|(since, _)| Some(*since) <= moment);
        Side {
            thread,
            command: mark.map_or(NO_COMMAND, |mark| mark.1),
        }
    }
}

/// Takes the reports of a closure's thread, and leaves all others.
#[inline(always)]
pub fn take_reports(inside: Inside<'_>, own: &mut Thread, reports: &mut Vec<Report>) {
    if let Some(member) = is_on().then(Member::even_if_busy).flatten() {
        member.visit(inside, own, |state, own| {
            take_own(member, state, own, reports)
        });
    }
}

fn take_own(member: Member, state: &mut State, own: &Thread, reports: &mut Vec<Report>) {
    for report in &*reports {
        let race = match report {
            Report::Race(race) => Some(race),
            // It is found once in a process, and so would not replay. The search finds the deadlock.
            Report::LockCycle(_) => continue,
            Report::LockMisuse(_) => None,
        };
        let is_wanted = match state.closure() {
            Some(closure) => closure.finding.is_none(),
            None => state.story.is_some(),
        };
        let mut finding = None;
        if is_wanted {
            findings::with_own_reporter(|reporter| finding = reporter.examine(report));
        }
        let Some(finding) = finding else { continue };
        if let Some(race) = race {
            let pc = race.current.stack.frames.first().copied().unwrap_or(0);
            state.tell_own(member.index(), pc, Deed::Races(race.previous.thread));
        }
        if let Some(closure) = state.closure() {
            let other = race.map_or(own.number(), |race| race.previous.thread);
            let earlier = closure.side(other, own.raced_with(other));
            let later = closure.side(own.number(), Some(own.moment()));
            closure.finding = Some((finding, [earlier, later]));
        }
    }
    if state.closure().is_some() {
        reports.clear();
    }
}

/// What came of one schedule.
struct Ran {
    token: Token,
    trace: Trace,
    ending: Ending,
    status: Option<u32>,
    sides: [Side; 2],
    finding: Option<Finding>,
    schedule: Option<Schedule>,
}

struct Search {
    /// The error, if the plan is not valid.
    tokens: Result<Tokens, String>,
    flags: u32,
    last: Option<Ran>,
    /// The outcome, with its report, story and token.
    shown: Option<(Outcome, [CString; 3])>,
}

enum Tokens {
    Search(racewatch_sched::Search),
    Replay(Option<Token>),
}

#[derive(Clone, Copy)]
struct Call {
    body: Body,
    argument: *mut c_void,
}

/// Runs `work` inside the runtime, which our heap requires.
fn inside<R>(work: impl FnOnce() -> R) -> R {
    entering(|_| work())
}

fn entering<R>(work: impl FnOnce(Inside<'_>) -> R) -> R {
    with_runtime(work).expect("a search cannot be used from inside the runtime")
}

extern "C" fn root(call: *mut c_void) -> *mut c_void {
    // SAFETY: the thread that has spawned this one waits for it.
    let Call { body, argument } = unsafe { *call.cast() };
    // SAFETY: the caller of the search vouches for both.
    let status = unsafe { body(argument) };
    member().and_then(|member| {
        member.with(|state, _| {
            state.dispatcher.note_return(&state.scheduler);
            state.closure().map(|one| one.status = Some(status))
        })
    });
    ptr::null_mut()
}

/// Runs the body on a thread of its own, as the first of `world`, until the schedule is over.
fn run_in(world: &Arc<World>, mut call: Call) {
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
    spin::briefly(|| world.over.load(SeqCst) != 0);
    while world.over.load(SeqCst) == 0 {
        kernel::sleep_on(&world.over, 0, None);
    }
}

impl Search {
    /// The thread is not busy, so the result must be dropped [`inside`].
    fn attempt(&self, token: &Token, call: Call, tells: bool, is_expected_to_fail: bool) -> Ran {
        let world = entering(|inside| {
            let closure = Closure {
                is_expected_to_fail: is_expected_to_fail || self.flags & Plan::HASTY != 0,
                stale_commands: self.flags & Plan::STALE_COMMANDS != 0,
                ..Closure::default()
            };
            World::new(
                inside,
                token,
                tells,
                Scope::Closure(Box::new(closure)),
                call.argument,
            )
        });
        match member() {
            Some(outer) => outer.aside(|| run_in(&world, call)),
            None => run_in(&world, call),
        }
        let closure = entering(|inside| {
            world
                .lock(inside)
                .closure()
                .map(mem::take)
                .unwrap_or_default()
        });
        with_thread(|thread| thread.acquire(&closure.past));
        let mut ran = entering(move |inside| {
            let mut state = world.lock(inside);
            let (trace, story) = (state.scheduler.run.finish(), state.story.take());
            let (mut finding, sides) = closure.finding.unzip();
            let status = closure.status;
            let ending = match (&closure.stuck, status) {
                _ if finding.is_some() => Ending::RACE,
                (Some(stuck), _) => {
                    findings::with_own_reporter(|reporter| finding = Some(reporter.stuck(stuck)));
                    match stuck.stall {
                        Stall::Deadlock => Ending::DEADLOCK,
                        Stall::NoProgress => Ending::NO_PROGRESS,
                    }
                }
                (None, Some(0)) => Ending::PASSED,
                (None, _) => Ending::FAILED,
            };
            let token = token.pinned(&trace);
            Ran {
                schedule: story.map(|story| Schedule::new(&story.events, token.to_string())),
                sides: sides.unwrap_or([closure_side(); 2]),
                token,
                trace,
                ending,
                status,
                finding,
            }
        });
        if let Some(schedule) = &mut ran.schedule {
            with_thread(|thread| {
                let numbers = schedule.steps.iter().map(|step| step.thread);
                schedule.name_threads(&thread.describe_threads(numbers));
            });
        }
        ran
    }

    /// Makes `ran` the last schedule, and gives its outcome. The thread must be busy.
    fn show(&mut self, ran: Result<Ran, String>) -> *const Outcome {
        let mut texts = [
            ran.as_ref().err().cloned().unwrap_or_default(),
            String::new(),
            String::new(),
        ];
        self.last = ran.ok();
        if let Some(ran) = self
            .last
            .as_ref()
            .filter(|ran| ran.ending != Ending::PASSED)
        {
            texts[2] = ran.token.to_string();
            if ran.finding.is_some() || ran.schedule.is_some() {
                findings::with_own_reporter(|reporter| {
                    texts[0] = ran.finding.iter().map(|one| reporter.render(one)).collect();
                    texts[1] = ran
                        .schedule
                        .iter()
                        .map(|one| reporter.render_schedule(one))
                        .collect();
                });
            }
        }
        let texts = texts.map(|text| CString::new(text).unwrap_or_default());
        let ran = self.last.as_ref();
        let outcome = Outcome {
            ending: ran.map_or(Ending::REFUSED, |ran| ran.ending),
            returned: ran.is_some_and(|ran| ran.status.is_some()),
            status: ran.and_then(|ran| ran.status).unwrap_or(0),
            steps: ran.map_or(0, |ran| ran.trace.steps),
            sides: ran.map_or([closure_side(); 2], |ran| ran.sides),
            report: texts[0].as_ptr(),
            story: texts[1].as_ptr(),
            token: texts[2].as_ptr(),
        };
        &self.shown.insert((outcome, texts)).0
    }

    /// Runs `token` for its story, and again if other steps ran: statics that start lazily take
    /// more the first time, and the tests beside this one contend for std's own atomics.
    fn retell(&self, token: &Token, call: Call, is_expected_to_fail: bool) -> Ran {
        let mut ran = self.attempt(token, call, true, is_expected_to_fail);
        for _ in 1..RETELLINGS {
            if token.fits(&ran.trace) || ran.status.is_none() || ran.finding.is_some() {
                break;
            }
            inside(move || drop(ran));
            ran = self.attempt(token, call, true, is_expected_to_fail);
        }
        ran
    }

    fn replay(&self, token: &Token, call: Call) -> Ran {
        if self.flags & Plan::LOOSE_REPLAY != 0 {
            return self.attempt(token, call, false, false);
        }
        let mut ran = self.retell(token, call, false);
        if ran.ending == Ending::PASSED && !token.fits(&ran.trace) {
            ran.ending = Ending::DIVERGED;
        }
        ran
    }
}

fn closure_side() -> Side {
    Side {
        thread: 0,
        command: NO_COMMAND,
    }
}

fn tokens_of(plan: &Plan) -> Result<Tokens, String> {
    // SAFETY: the caller of `open` vouches for the plan's strings.
    let text = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    if let Some(token) = text(plan.replay) {
        let token = token.to_string_lossy().parse::<Token>();
        return Ok(Tokens::Replay(Some(
            token.map_err(|error| error.to_string())?,
        )));
    }
    let name = text(plan.strategy).map(CStr::to_string_lossy);
    let method = name.map_or(Ok(Method::default()), |name| name.parse())?;
    let asked = process::asked().rules;
    let rules = Rules {
        stale_reads: asked.stale_reads && plan.flags & Plan::NO_STALE_READS == 0,
        rare_choices: asked.rare_choices && plan.flags & Plan::NO_RARE_CHOICES == 0,
        step_limit: Some(asked.step_limit)
            .filter(|&limit| limit != 0)
            .unwrap_or(plan.step_limit),
        in_process: true,
        subject: 0,
    };
    Ok(Tokens::Search(racewatch_sched::Search::new(
        method, plan.seed, rules,
    )))
}

unsafe extern "C" fn open(plan: *const Plan) -> *mut harness::Search {
    process::give_up();
    // SAFETY: the caller vouches for the plan.
    let plan = unsafe { &*plan };
    let search = || Search {
        tokens: tokens_of(plan),
        flags: plan.flags,
        last: None,
        shown: None,
    };
    inside(|| Box::into_raw(Box::new(search())).cast())
}

unsafe extern "C" fn run(
    search: *mut harness::Search,
    body: Body,
    argument: *mut c_void,
) -> *const Outcome {
    // SAFETY: it is from `open`, and one thread at a time uses it.
    let (search, call) = (
        unsafe { &mut *search.cast::<Search>() },
        Call { body, argument },
    );
    let token = inside(|| match &mut search.tokens {
        Ok(Tokens::Search(tokens)) => tokens.next_token().ok_or(ptr::null()),
        Ok(Tokens::Replay(token)) => token.take().ok_or(ptr::null()),
        Err(error) => {
            let refusal = Err(error.clone());
            Err(search.show(refusal))
        }
    });
    let token = match token {
        Ok(token) => token,
        Err(outcome) => return outcome,
    };
    let ran = match search.tokens {
        Ok(Tokens::Replay(_)) => search.replay(&token, call),
        _ => search.attempt(&token, call, false, false),
    };
    inside(move || {
        drop(token);
        if let Ok(Tokens::Search(tokens)) = &mut search.tokens {
            tokens.learn(&ran.trace);
        }
        search.show(Ok(ran))
    })
}

unsafe extern "C" fn simplify_last(
    search: *mut harness::Search,
    body: Body,
    argument: *mut c_void,
    budget: u32,
) -> *const Outcome {
    // SAFETY: it is from `open`, and one thread at a time uses it.
    let (search, call) = (
        unsafe { &mut *search.cast::<Search>() },
        Call { body, argument },
    );
    let Some(first) = search.last.take() else {
        return inside(|| search.show(Err("no schedule has run".to_owned())));
    };
    let (mut budget, started) = (budget, Instant::now());
    let is_same = |ran: &Ran| {
        ran.ending == first.ending && (ran.ending != Ending::FAILED || ran.status == first.status)
    };
    let simple = inside(|| {
        simplify(&first.token, &first.trace, |token| {
            budget = budget
                .checked_sub(1)
                .filter(|_| started.elapsed() < SIMPLIFYING)?;
            let ran = crate::runtime::gate::suspend(|| search.attempt(token, call, false, true));
            Some(is_same(&ran).then_some(ran.trace))
        })
    });
    let ran = search.retell(&simple, call, true);
    inside(move || {
        drop((first, simple));
        search.show(Ok(ran))
    })
}

/// The most time that simplifying takes.
const SIMPLIFYING: Duration = Duration::from_secs(10);

unsafe extern "C" fn close(search: *mut harness::Search) {
    // SAFETY: it is from `open`, and is not used again.
    inside(|| drop(unsafe { Box::from_raw(search.cast::<Search>()) }));
}

unsafe extern "C" fn publish(search: *mut harness::Search) {
    // SAFETY: it is from `open`, and one thread at a time uses it.
    let last = unsafe { &(*search.cast::<Search>()).last };
    let own = with_thread(|own| own.describe_threads([own.number()].into_iter()).pop());
    inside(|| {
        let test = own.flatten().and_then(|own| own.name);
        let Some(ran) = last else { return };
        let mut finding = ran.finding.clone();
        if finding.is_none() {
            let test = test.unwrap_or_default();
            findings::with_own_reporter(|reporter| finding = Some(reporter.failed_closure(&test)));
        }
        let Some(mut finding) = finding else { return };
        finding.schedule.clone_from(&ran.schedule);
        findings::publish_quietly(finding);
    });
}

extern "C" fn argument() -> *mut c_void {
    let world = member().map(|member| member.world().argument);
    ptr::with_exposed_provenance_mut(world.unwrap_or(0))
}

extern "C" fn begin_command(mark: u64) -> u64 {
    member().and_then(|member| cross(member, mark)).unwrap_or(0)
}

extern "C" fn end_command() -> u64 {
    member()
        .and_then(|member| cross(member, NO_COMMAND))
        .unwrap_or(0)
}

/// The thread begins the command `mark`, or ends one.
fn cross(member: Member, mark: u64) -> Option<u64> {
    // A command's end is no step: the earlier it counts as over, the more the checker can demand.
    if mark != NO_COMMAND {
        member.step(Operation::Any, 0)?;
    }
    member.with(|state, thread| {
        match state.closure()?.stale_commands {
            // Each command needs moments of its own.
            true => thread.release(&mut Release::default()),
            false => state.memory.barrier(thread),
        }
        state.scheduler.progress();
        let closure = state.closure()?;
        let marks = closure.commands.entry(thread.number()).or_default();
        marks.push((thread.moment(), mark));
        closure.ticks += 1;
        Some(closure.ticks)
    })?
}

extern "C" fn request() -> *const Request {
    static REQUEST: OnceLock<usize> = OnceLock::new();
    let make = || {
        let process::Asked { wishes, replay, .. } = process::asked();
        let strategy = wishes
            .strategy
            .clone()
            .and_then(|name| CString::new(name).ok());
        let request = Request {
            schedules: wishes.schedules.unwrap_or(0),
            seed: wishes.seed.unwrap_or(0),
            has_seed: wishes.seed.is_some(),
            time_limit: wishes.time_limit.unwrap_or(0),
            strategy: strategy.map_or(ptr::null(), |name| name.into_raw()),
            replay: replay.map_or(ptr::null(), CStr::as_ptr),
        };
        Box::into_raw(Box::new(request)).expose_provenance()
    };
    ptr::with_exposed_provenance(inside(|| *REQUEST.get_or_init(make)))
}

#[unsafe(no_mangle)]
extern "C" fn __racewatch_harness(version: u32) -> Option<&'static Table> {
    static TABLE: Table = Table {
        request,
        open,
        run,
        simplify: simplify_last,
        close,
        begin_command,
        end_command,
        publish,
        argument,
    };
    (version == VERSION).then_some(&TABLE)
}

//! The runtime's schedule search, behind a safe interface.

use std::any::Any;
use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, ptr};

use racewatch_abi::harness::{self as abi, Ending, Side, Table};

use crate::annotate;
use crate::panics::Panic;

/// How the threads of a test are run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Under `cargo racewatch`: one at a time, by searched schedules, with races detected.
    Search,
    /// Anywhere else: as the operating system pleases. Races that change no result go unseen.
    RealThreads,
}

impl Mode {
    /// The mode of this process.
    pub fn current() -> Self {
        Runtime::get().map_or(Self::RealThreads, |_| Self::Search)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Search => "under searched schedules",
            Self::RealThreads => "on real threads",
        })
    }
}

#[cfg(racewatch)]
fn lookup() -> Option<abi::Lookup> {
    let address: usize;
    // SAFETY: the entry in the global offset table holds the address of the runtime's `Lookup`, or
    // null. Stable Rust has no other weak reference.
    unsafe {
        std::arch::asm!(
            ".weak __racewatch_harness",
            "mov {0}, [rip + __racewatch_harness@GOTPCREL]",
            out(reg) address,
            options(pure, nomem, nostack),
        );
        std::mem::transmute::<usize, Option<abi::Lookup>>(address)
    }
}

#[cfg(not(racewatch))]
fn lookup() -> Option<abi::Lookup> {
    None
}

#[derive(Clone, Copy)]
pub(crate) struct Runtime(&'static Table);

/// What the command line asks of searches.
#[derive(Default)]
pub(crate) struct Request {
    pub(crate) schedules: Option<u64>,
    pub(crate) seed: Option<u64>,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) strategy: Option<String>,
    pub(crate) replay: Option<String>,
}

impl Request {
    pub(crate) fn get() -> Self {
        let Some(Runtime(table)) = Runtime::get() else {
            return Self::default();
        };
        // SAFETY: the request lasts for ever, and so do its strings.
        unsafe {
            let request = &*(table.request)();
            Self {
                schedules: (request.schedules > 0).then_some(request.schedules),
                seed: request.has_seed.then_some(request.seed),
                time_limit: (request.time_limit > 0)
                    .then(|| Duration::from_millis(request.time_limit)),
                strategy: text(request.strategy),
                replay: text(request.replay),
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Plan<'a> {
    pub(crate) seed: u64,
    pub(crate) strategy: Option<&'a str>,
    pub(crate) replay: Option<&'a str>,
    pub(crate) step_limit: u64,
    pub(crate) flags: u32,
}

impl Runtime {
    pub(crate) fn get() -> Option<Self> {
        // SAFETY: any version may be asked for, and a table lasts for ever.
        let table = unsafe { lookup()?(abi::VERSION).as_ref() };
        let table = table.expect("this `racewatch` crate needs a newer `cargo racewatch`");
        Some(Self(table))
    }

    pub(crate) fn open(self, plan: Plan<'_>) -> Search {
        let string = |text: &str| CString::new(text).expect("a NUL in a strategy or a token");
        let (strategy, replay) = (plan.strategy.map(string), plan.replay.map(string));
        let plan = abi::Plan {
            seed: plan.seed,
            strategy: strategy.as_deref().map_or(ptr::null(), CStr::as_ptr),
            replay: replay.as_deref().map_or(ptr::null(), CStr::as_ptr),
            step_limit: plan.step_limit,
            flags: plan.flags,
        };
        Search {
            table: self.0,
            // SAFETY: the plan and its strings outlast the call, which copies them.
            search: unsafe { (self.0.open)(&plan) },
        }
    }

    pub(crate) fn begin_command(self, mark: usize) -> u64 {
        (self.0.begin_command)(mark as u64)
    }

    pub(crate) fn end_command(self) -> u64 {
        (self.0.end_command)()
    }

    /// Whether the calling thread belongs to a schedule that is not over.
    pub(crate) fn is_in_schedule(self) -> bool {
        !(self.0.argument)().is_null()
    }

    /// Keeps a panic for the outcome of the calling thread's schedule, if it is in one.
    pub(crate) fn keep(self, panic: impl FnOnce() -> Panic) -> bool {
        let call = (self.0.argument)().cast::<Call<'_>>();
        if !call.is_null() {
            // SAFETY: the `Call` outlasts its schedule, whose first thread borrows only the body.
            let panics = unsafe { &(*call).panics };
            let panic = panic();
            annotate::hide(|| {
                panics
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(panic)
            });
        }
        !call.is_null()
    }
}

pub(crate) struct Search {
    table: &'static Table,
    search: *mut abi::Search,
}

// SAFETY: any thread may use a search, and it is not `Sync`.
unsafe impl Send for Search {}

/// What the first thread of a schedule does. A search has only one kind.
pub(crate) enum Body<'a> {
    /// It says whether it has failed, and must not panic.
    Closure(&'a mut (dyn FnMut() -> bool + Send)),
    Reviewed(&'a mut dyn Reviewed),
}

/// It must not panic. It owns what it uses, as it may outlive its schedule.
pub(crate) type Work = Box<dyn FnOnce() + Send>;

/// Runs before and after each schedule, on the thread that drives the search.
pub(crate) trait Reviewed {
    fn prepare(&mut self) -> Work;

    /// See [`abi::Review`].
    fn review(&mut self, ending: Ending, are_freed: bool) -> Ending;
}

struct Call<'a> {
    body: Body<'a>,
    work: Option<Work>,
    panics: Mutex<Vec<Panic>>,
    /// A review's panic, which is passed on once the runtime has returned.
    payload: Option<Box<dyn Any + Send>>,
}

unsafe extern "C" fn enter(call: *mut c_void) -> u32 {
    let call = call.cast::<Call<'_>>();
    // SAFETY: `Search` does not touch its `Call` while a schedule runs, and this one has no other
    // thread yet. Only `Work` can run on after the schedule.
    unsafe {
        (*call).panics = Mutex::default();
        if let Body::Closure(body) = &mut (*call).body {
            return u32::from(body());
        }
        if let Some(work) = (*call).work.take() {
            work();
        }
    }
    0
}

unsafe extern "C" fn review(call: *mut c_void, ending: Ending, are_freed: bool) -> Ending {
    // SAFETY: the schedule is over, and this is the thread that has lent the `Call`.
    let call = unsafe { &mut *call.cast::<Call<'_>>() };
    let (Body::Reviewed(body), None) = (&mut call.body, &call.payload) else {
        return ending;
    };
    let reviewed = panic::catch_unwind(AssertUnwindSafe(|| {
        let ending = body.review(ending, are_freed);
        call.work = Some(body.prepare());
        ending
    }));
    reviewed.unwrap_or_else(|payload| {
        call.payload = Some(payload);
        Ending::PASSED
    })
}

impl Search {
    fn drive(
        &self,
        mut body: Body<'_>,
        entry: impl FnOnce(*mut c_void) -> *const abi::Outcome,
    ) -> Option<Outcome> {
        let mut work = None;
        if let Body::Reviewed(body) = &mut body {
            work = Some(body.prepare());
            // SAFETY: the search is open.
            unsafe { (self.table.review)(self.search, review) };
        }
        let mut call = Call {
            body,
            work,
            panics: Mutex::default(),
            payload: None,
        };
        let outcome = entry((&raw mut call).cast());
        if let Some(payload) = call.payload {
            panic::resume_unwind(payload);
        }
        // The runtime's memory is not the program's to check.
        // SAFETY: an outcome and its strings last until the search is next used.
        annotate::ignore(|| unsafe {
            let outcome = outcome.as_ref()?;
            Some(Outcome {
                ending: outcome.ending,
                sides: outcome.sides,
                report: text(outcome.report)?,
                story: text(outcome.story)?,
                token: text(outcome.token)?,
                panics: (call.panics.into_inner()).unwrap_or_else(PoisonError::into_inner),
            })
        })
    }

    /// Runs the next schedule, unless all are covered.
    pub(crate) fn run(&mut self, body: Body<'_>) -> Option<Outcome> {
        // SAFETY: the search is open. A closure that has not returned by the end never runs again.
        let entry = |call| unsafe { (self.table.run)(self.search, enter, call) };
        self.drive(body, entry)
    }

    /// Simplifies the schedule that has just failed. The body's last run is that of the outcome.
    pub(crate) fn simplify(&mut self, body: Body<'_>) -> Option<Outcome> {
        const BUDGET: u32 = 200;
        // SAFETY: as in `run`.
        let entry = |call| unsafe { (self.table.simplify)(self.search, enter, call, BUDGET) };
        self.drive(body, entry)
    }

    pub(crate) fn coverage(&self) -> abi::Coverage {
        // SAFETY: the search is open.
        unsafe { (self.table.coverage)(self.search) }
    }

    /// Makes the last outcome a finding of the process, which then exits with 66.
    pub(crate) fn publish(&self) {
        // SAFETY: the search is open.
        unsafe { (self.table.publish)(self.search) }
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        // SAFETY: the search is open, and is not used again.
        unsafe { (self.table.close)(self.search) }
    }
}

#[derive(Clone)]
pub(crate) struct Outcome {
    pub(crate) ending: Ending,
    pub(crate) sides: [Side; 2],
    pub(crate) report: String,
    pub(crate) story: String,
    pub(crate) token: String,
    /// The panics that the harness did not catch itself: those of the user's own threads.
    pub(crate) panics: Vec<Panic>,
}

/// `string` is null, or a C string.
unsafe fn text(string: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for it.
    let string = (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) })?;
    Some(string.to_string_lossy().into_owned())
}

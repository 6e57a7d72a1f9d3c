//! How the crate `racewatch` drives a schedule search inside its own process.
//!
//! The runtime defines the function [`SYMBOL`], of type [`Lookup`]. The crate refers to it weakly,
//! so it also links without the runtime, and then has no search.
//!
//! ```text
//! search = open(plan)
//! loop { outcome = run(search, body, argument); if outcome is null or has failed { break } }
//! if it has failed { outcome = simplify(search, body, argument) }
//! close(search)
//! ```
//!
//! The body runs on a thread of its own. That thread and those that it starts take turns, and all
//! other threads of the process run freely beside them. The caller's past happens before the body,
//! and all that the schedule's threads did happens before `run` returns. Threads that are still
//! blocked then are abandoned: they never run again, and drop nothing. [`Plan::FREES`] changes that.
//!
//! Structures grow only at their end, and only those that the runtime owns. So it serves every
//! version up to its own.

use std::ffi::{c_char, c_void};

/// The name of the runtime's [`Lookup`].
pub const SYMBOL: &str = "__racewatch_harness";
/// The version of this interface.
pub const VERSION: u32 = 2;
/// The environment variable that holds a token to replay. `--replay` sets it.
pub const REPLAY_VARIABLE: &str = "RACEWATCH_REPLAY";
/// Stands for an access that no command made.
pub const NO_COMMAND: u64 = u64::MAX;

/// Returns the table of that version, or null if the runtime has none.
pub type Lookup = unsafe extern "C" fn(version: u32) -> *const Table;

/// The closure under search. It must not unwind, and returns 0 if all went well. Any other number
/// is a kind of failure, which simplification preserves.
pub type Body = unsafe extern "C" fn(argument: *mut c_void) -> u32;

/// Says how a schedule counts, once it is over. It runs on the thread that drives the search, and
/// must not unwind. `are_freed` says that threads have deadlocked, and now wait outside the schedule.
pub type Review =
    unsafe extern "C" fn(argument: *mut c_void, ending: Ending, are_freed: bool) -> Ending;

/// A search that is open. One thread at a time may use it.
#[repr(C)]
pub struct Search {
    _opaque: [u8; 0],
}

/// The runtime's entry points. An outcome, with its strings, lasts until the next call that is
/// given the same search. Strings are UTF-8 and end with a NUL.
///
/// The runtime has types of its own for `P` and `S`, with the layout of these pointers.
#[repr(C)]
pub struct Table<P = *const Plan, S = *mut Search> {
    /// What the command line asks of searches. It lasts for ever.
    pub request: extern "C" fn() -> *const Request,
    /// Starts a search. It never returns null: a bad plan shows as [`Ending::REFUSED`].
    pub open: unsafe extern "C" fn(plan: P) -> S,
    /// Runs the body under the next schedule. Returns null, and runs nothing, once an exhaustive
    /// search has covered every schedule or a replay has had its one run.
    pub run: unsafe extern "C" fn(S, Body, argument: *mut c_void) -> *const Outcome,
    /// After a run that failed: runs the body at most `budget` more times, in search of the fewest
    /// switches and stale reads that fail in the same way. The last of these runs is the result's,
    /// and it has a story. With a budget of 0 there is only that run.
    pub simplify:
        unsafe extern "C" fn(S, Body, argument: *mut c_void, budget: u32) -> *const Outcome,
    /// Ends a search.
    pub close: unsafe extern "C" fn(S),
    /// The calling thread begins the command that the caller knows as `mark`. Other threads may
    /// run first. Unless the plan has [`Plan::STALE_COMMANDS`], the command never reads behind what
    /// commands that have ended stored or read. That makes no happens-before edge.
    ///
    /// Returns a tick. Ticks rise through a schedule, so a command has returned before another
    /// began if its end's tick is the lower. Outside a schedule it does nothing, and returns 0.
    pub begin_command: extern "C" fn(mark: u64) -> u64,
    /// The calling thread's command has returned. Returns a tick.
    pub end_command: extern "C" fn() -> u64,
    /// Counts the last outcome as a finding of the process, which then exits with status 66. It is
    /// not printed.
    pub publish: unsafe extern "C" fn(S),
    /// The body's argument in the schedule that the calling thread belongs to, or null.
    pub argument: extern "C" fn() -> *mut c_void,
    /// Has each later schedule of the search reviewed, also those of `simplify`.
    pub review: unsafe extern "C" fn(S, Review),
    /// What the schedules so far cover.
    pub coverage: unsafe extern "C" fn(S) -> Coverage,
}

/// What the command line asks of searches. The test's own settings take its place where it is silent.
#[repr(C)]
#[derive(Debug)]
pub struct Request {
    /// `--explore`, or 0.
    pub schedules: u64,
    /// `--seed`, if `has_seed`.
    pub seed: u64,
    /// Whether there is a `seed`.
    pub has_seed: bool,
    /// `--time-limit` in milliseconds, or 0.
    pub time_limit: u64,
    /// `--strategy`, or null.
    pub strategy: *const c_char,
    /// The token of [`REPLAY_VARIABLE`], if a search in process made it; or null.
    pub replay: *const c_char,
}

/// How to search. The runtime copies it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Plan<Text = *const c_char> {
    /// The same seed gives the same schedules.
    pub seed: u64,
    /// A name that `--strategy` takes, or null for the default.
    pub strategy: Text,
    /// A token, or null. With one, the search has that one schedule, and its outcome has a story.
    pub replay: Text,
    /// The steps after which a schedule has made no progress, or 0 for the default.
    pub step_limit: u64,
    /// Any of the constants below.
    pub flags: u32,
}

impl Plan {
    /// Commands may read behind the stores of commands that have ended.
    pub const STALE_COMMANDS: u32 = 1;
    /// Every load reads the latest store.
    pub const NO_STALE_READS: u32 = 2;
    /// No spurious wake-ups, no spurious failures, no timeouts while a thread can run.
    pub const NO_RARE_CHOICES: u32 = 4;
    /// A token that does not fit is followed as far as it does, and never [`Ending::DIVERGED`].
    /// This tries an old schedule on a case that has shrunk. The outcome's token fits again.
    pub const LOOSE_REPLAY: u32 = 8;
    /// A deadlock is expected, so threads outside get only a moment to end it.
    pub const HASTY: u32 = 16;
    /// A schedule may end with [`Ending::UNJOINED_PANIC`].
    pub const UNJOINED_PANICS: u32 = 32;
    /// It may end with [`Ending::LEAK`].
    pub const LEAKS: u32 = 64;
    /// Threads that stay blocked after the body has returned 0 are a [`Ending::DEADLOCK`].
    pub const THREADS_END: u32 = 128;
    /// Deadlocked threads are not abandoned. They wait on as ordinary threads, so the body may
    /// return after its schedule is over.
    pub const FREES: u32 = 1 << 16;
    /// A deadlock is an ordinary end, and is believed at once unless a thread outside was woken.
    pub const NO_GRACE: u32 = 1 << 17;
}

/// How a schedule ended. Later versions may add kinds of failure.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending(pub u32);

impl Ending {
    /// The body returned 0, and nothing was found.
    pub const PASSED: Self = Self(0);
    /// The body returned something else, and nothing was found.
    pub const FAILED: Self = Self(1);
    /// A data race, a use after free, or a misuse of a lock. The body ran on after it.
    pub const RACE: Self = Self(2);
    /// The body has not returned, and all threads wait for ever.
    pub const DEADLOCK: Self = Self(3);
    /// The body has not returned within the step limit.
    pub const NO_PROGRESS: Self = Self(4);
    /// The token does not fit what the body did, and nothing failed.
    pub const DIVERGED: Self = Self(5);
    /// The plan's token or strategy is not valid, and nothing ran. The report says why.
    pub const REFUSED: Self = Self(6);
    /// The body returned 0, but a panic has ended a thread that was not joined.
    pub const UNJOINED_PANIC: Self = Self(7);
    /// The body returned 0, but nothing points to a block that is left. The report says which.
    pub const LEAK: Self = Self(8);
}

/// What the schedules of a search cover. Later versions may add reasons why they do not.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Coverage(pub u32);

impl Coverage {
    /// Some are still to be tried, or the search is not exhaustive.
    pub const UNFINISHED: Self = Self(0);
    /// All there are.
    pub const ALL: Self = Self(1);
    /// All within the strategy's bound on preemptions.
    pub const BOUNDED: Self = Self(2);
    /// One was too long, or its threads did nothing but poll.
    pub const TOO_LONG: Self = Self(3);
    /// The same choices did not give the same steps, or something outside has taken part.
    pub const UNREPEATABLE: Self = Self(4);
}

/// One of the two accesses of a race.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Side {
    /// The thread's number in the report.
    pub thread: u32,
    /// The mark of the command that made the access, or [`NO_COMMAND`].
    pub command: u64,
}

/// What came of one schedule. A finding goes here and nowhere else: the runtime does not print it,
/// and it does not change the process's exit status.
#[repr(C)]
#[derive(Debug)]
pub struct Outcome {
    /// How it ended.
    pub ending: Ending,
    /// Whether the body returned. If not, its threads were abandoned.
    pub returned: bool,
    /// What the body returned, or 0.
    pub status: u32,
    /// How many steps the threads took.
    pub steps: u64,
    /// For a race, the earlier access and then the later one.
    pub sides: [Side; 2],
    /// The finding as text, or an empty string. Never null.
    pub report: *const c_char,
    /// The schedule as text, after `simplify` or a replay; or an empty string. Never null.
    pub story: *const c_char,
    /// The token that replays it, unless it passed: then an empty string. Never null.
    pub token: *const c_char,
}

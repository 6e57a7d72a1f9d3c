//! How instrumented code tells the runtime of async tasks.
//!
//! A task is known by an address, which is also the data of its waker. A *token* is for [`LEAVE`] or
//! [`AWAIT`], which end what gave it and all that began since. No function here unwinds.

/// `void (ptr task, i32 executor)`: a task has been made for an [`Executor`].
pub const SPAWN: &str = "__racewatch_task_spawn";
/// `i64 (ptr task)`: its executor takes the task up. Returns a token.
pub const ENTER: &str = "__racewatch_task_enter";
/// `i64 (ptr context)`: that task's future is about to be polled. If this returns [`POSTPONED`], it
/// must be left as if pending. With a `Context` the runtime has then woken it; with null the caller
/// must queue it again.
pub const OFFER: &str = "__racewatch_task_offer";
/// `void (ptr task)`: its future has completed, or has been dropped.
pub const END: &str = "__racewatch_task_end";
/// `void (ptr data)`: a waker is called.
pub const WAKE: &str = "__racewatch_task_wake";
/// `void ()`: the task that is being polled yields. Its executor will wake it when it has a moment.
pub const YIELD: &str = "__racewatch_task_yield";
/// `void (i32 begins)`: the crate `polling` begins or ends a wait.
pub const REACT: &str = "__racewatch_task_react";
/// `void ()`: an executor is about to compare and exchange, and counts on that to be a full barrier, as
/// it is on x86. It makes no edge.
pub const BARRIER: &str = "__racewatch_task_barrier";
/// `i64 (i32 flags)`: the thread begins to drive a future. Returns a token.
pub const BLOCK_ON: &str = "__racewatch_task_block_on";
/// `i64 (ptr context, i32 flags)`: an `async` body is about to be polled. Returns a token, or with
/// [`CAN_WAIT`] maybe [`POSTPONED`], as for [`OFFER`].
pub const RESUME: &str = "__racewatch_task_resume";
/// `void (i64 token)`: that body is pending, at the `.await` that this is called from.
pub const AWAIT: &str = "__racewatch_task_await";
/// `void (i32 kind, i32 begins)`: the poll of a [`Combinator`] begins or returns.
pub const COMBINE: &str = "__racewatch_task_combine";
/// `void (i64 token)`.
pub const LEAVE: &str = "__racewatch_task_leave";
/// `i64 (i64 count, i64 drawn, i32 is_first)`: a `select!` has drawn a number below `count`. Returns
/// the one to use. If `is_first`, it is that of the branch that is polled first.
pub const BRANCH: &str = "__racewatch_task_branch";
/// `i64 (i64 drawn)`: an executor has made a seed out of the time. Returns the one to use.
pub const SEED: &str = "__racewatch_task_seed";
/// `void (i32 begins)`: a function that spawns a task begins or returns. If no [`SPAWN`] comes
/// between, we do not know its executor.
pub const EXPECT: &str = "__racewatch_task_expect";

/// It is no token.
pub const POSTPONED: u64 = u64::MAX;

/// For [`BLOCK_ON`]: the future is an `async` body with nothing around it, so it may be postponed.
pub const IS_BARE: u32 = 1;
/// For [`BLOCK_ON`]: this is one poll of a future that polls the given one and then runs tasks.
pub const RUNS_TASKS: u32 = 2;
/// For [`BLOCK_ON`]: it is tokio's, which may make a future yield when that has used up its budget.
pub const HAS_BUDGET: u32 = 4;
/// For [`RESUME`]: the body can be left as if pending.
pub const CAN_WAIT: u32 = 1;
/// For [`RESUME`]: it is an operation of tokio's that yields when the budget is used up.
pub const SPENDS_BUDGET: u32 = 2;

/// A future that is no `async` body, by what it makes of a `Pending` from inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combinator {
    /// It may act on it, as a biased `select!` does.
    Observer,
    /// It is a branch of a join, so the observer around it does not.
    Joined,
    /// It acts on it only if its time is up.
    Timeout,
}

impl Combinator {
    /// Every kind, in the order of its number.
    pub const ALL: [Self; 3] = [Self::Observer, Self::Joined, Self::Timeout];
}

/// Who runs a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Executor {
    /// The thread of a `block_on`, between the polls of its future: tokio's current-thread runtime.
    Thread,
    /// Any of a pool's threads: tokio's multi-thread runtime.
    Pool,
    /// One thread, inside the poll of another future: tokio's `LocalSet`.
    Local,
    /// Any thread, inside the poll of another future: async-executor.
    Shared,
    /// A thread of its own, so its order is that of threads.
    Blocking,
    /// The same, and it is an executor's own work, such as a pool's thread.
    Worker,
    /// One that chooses the order by itself.
    Searching,
    /// One whose order is left as it is.
    Unknown,
}

impl Executor {
    /// Every kind, in the order of its number.
    pub const ALL: [Self; 8] = [
        Self::Thread,
        Self::Pool,
        Self::Local,
        Self::Shared,
        Self::Blocking,
        Self::Worker,
        Self::Searching,
        Self::Unknown,
    ];
}

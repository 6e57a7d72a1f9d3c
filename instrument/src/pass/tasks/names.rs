//! Knows executors' functions by their paths, and by the type arguments in their debug information.

use racewatch_abi::tasks::{Combinator, Executor, HAS_BUDGET, IS_BARE, RUNS_TASKS, SPENDS_BUDGET};

use crate::llvm::Value;

/// One of these is in the symbol of each function that has a role, but for `async` bodies.
const CRATES: [&str; 11] = [
    "Future", "tokio", "polling", "async_", "futures_", "fastrand", "pollster", "wake", "glommio",
    "monoio", "compio",
];
/// The crates whose `block_on` polls its last type argument.
const BLOCKERS: [&str; 6] = [
    "tokio",
    "async_io",
    "async_global_executor",
    "futures_lite",
    "futures_executor",
    "pollster",
];
/// Where the functions of wakers' tables are, and their names.
const WAKERS: [&str; 7] = [
    "tokio::runtime::",
    "tokio::park::",
    "tokio::util::wake::",
    "async_task::raw::",
    "alloc::task::",
    "futures_task::waker::",
    "waker_fn::",
];
const WAKES: [&str; 5] = [
    "wake",
    "wake_by_val",
    "wake_by_ref",
    "wake_arc_raw",
    "wake_by_ref_arc_raw",
];
/// Public functions that spawn a task. If they make none that we see, the summary says so.
const SPAWNERS: [&str; 14] = [
    "tokio::task::spawn::spawn",
    "tokio::task::spawn::spawn_inner",
    "tokio::task::local::spawn_local",
    "tokio::task::local::spawn_local_inner",
    "tokio::runtime::handle::Handle::spawn",
    "tokio::runtime::handle::Handle::spawn_named",
    "async_task::runnable::Builder::spawn_unchecked",
    "async_executor::Executor::spawn_inner",
    "futures_executor::local_pool::LocalSpawner::spawn_obj",
    "futures_executor::local_pool::LocalSpawner::spawn_local_obj",
    "futures_executor::thread_pool::ThreadPool::spawn_obj_ok",
    "glommio::executor::spawn_local",
    "monoio::runtime::spawn",
    "compio_runtime::runtime::spawn",
];
/// A part of the type of a task's scheduler, and whose it is. The first that fits counts.
const SCHEDULERS: [(&str, Executor); 8] = [
    (
        "tokio::runtime::scheduler::current_thread::",
        Executor::Thread,
    ),
    ("tokio::runtime::basic_scheduler::", Executor::Thread),
    ("tokio::runtime::scheduler::multi_thread::", Executor::Pool),
    ("tokio::runtime::thread_pool::", Executor::Pool),
    ("tokio::task::local::", Executor::Local),
    ("tokio::runtime::blocking::", Executor::Blocking),
    ("async_executor::", Executor::Shared),
    ("blocking::{impl", Executor::Blocking),
];
/// tokio's modules with operations that yield when the budget is used up, and those operations. None of
/// them awaits another.
const SPENDERS: [(&str, &str); 9] = [
    ("sync::mutex::", "lock lock_owned"),
    ("sync::rwlock::", "read read_owned write write_owned"),
    (
        "sync::semaphore::",
        "acquire acquire_many acquire_owned acquire_many_owned",
    ),
    ("sync::mpsc::bounded::", "send recv recv_many"),
    ("sync::mpsc::unbounded::", "recv recv_many"),
    ("sync::broadcast::", "recv"),
    ("sync::watch::", "changed wait_for"),
    ("task::join_set::", "join_next"),
    ("net::", "accept send recv send_to recv_from"),
];
/// How the paths of futures begin that pass a `Pending` on, or poll nothing of the program's.
const PLAIN_FUTURES: [&str; 9] = [
    "&mut::",
    "core::pin::Pin::",
    "alloc::boxed::Box::",
    "tracing::instrument::",
    "tokio::task::task_local::",
    "tokio::sync::",
    "tokio::runtime::",
    "tokio::time::sleep::",
    "tokio::io::",
];
/// These types only pass a poll on to what they point to.
const POINTERS: [&str; 4] = ["core::pin::Pin<", "&mut ", "alloc::boxed::Box<", "("];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It polls an `async` body. With the flags for the runtime.
    Body(u32),
    Combines(Combinator),
    /// It returns a new task.
    Makes(Executor),
    /// It takes a task up, and calls one that `Polls`.
    Runs,
    Polls,
    RunsAndPolls,
    Ends,
    Wakes,
    Yields,
    /// It waits for I/O and timers.
    Reacts,
    /// With the flags for the runtime.
    BlocksOn(u32),
    Spawns,
    DrawsBranch {
        is_first: bool,
    },
    DrawsSeed,
}

impl Role {
    pub(super) fn of(function: Value<'_>) -> Option<Self> {
        let (symbol, source) = (function.name(), function.source_name()?);
        let may_have_one =
            source.starts_with("{async_") || CRATES.iter().any(|it| symbol.contains(it));
        let path = may_have_one.then(|| path(symbol))?;
        // From async-task 4.8 on, a macro makes the task in each function that spawns one.
        let is_spawn = path.starts_with("async_task::runnable::") && source.starts_with("spawn");
        let allocates = |call: Value<'_>| {
            let callee = self::path(call.callee_name());
            callee == "alloc::alloc::alloc" || callee.ends_with("__rust_alloc")
        };
        if is_spawn && function.instructions().any(allocates) {
            let types = arguments(source);
            return Some(Self::Makes(executor(&types, types.len().checked_sub(1)?)));
        }
        let is_future = symbol.contains("Future") && path.ends_with("::poll");
        let combines = || {
            is_future
                .then(|| combinator(&path, source))?
                .map(Self::Combines)
        };
        Self::by_names(&path, source).or_else(combines)
    }

    /// `source` is the function's own name with its type arguments.
    fn by_names(path: &str, source: &str) -> Option<Self> {
        if source.starts_with("{async_") {
            let flags = u32::from(spends_budget(path, source)) * SPENDS_BUDGET;
            // Its loop over tasks is no part of the future that it runs beside them.
            return (!path.starts_with("async_executor::")).then_some(Self::Body(flags));
        }
        let types = arguments(source);
        let bare = |index: usize| {
            types
                .get(index)
                .map_or(0, |it| u32::from(is_bare(it)) * IS_BARE)
        };
        let mut named = path.split("::").filter(|it| !it.starts_with('{'));
        let (krate, last) = (named.next()?, named.last()?);
        Some(match path {
            "tokio::runtime::task::core::Cell::new" => Self::Makes(executor(&types, 1)),
            "tokio::runtime::task::raw::poll" => Self::Runs,
            "tokio::runtime::task::harness::poll_future" => Self::Polls,
            "tokio::runtime::task::harness::Harness::complete" => Self::Ends,
            "tokio::runtime::scheduler::defer::Defer::defer"
            | "tokio::runtime::defer::Defer::defer" => Self::Yields,
            "tokio::task::local::RunUntil::poll" => {
                Self::BlocksOn(RUNS_TASKS | HAS_BUDGET | bare(0))
            }
            "tokio::macros::support::thread_rng_n" | "tokio::util::rand::thread_rng_n" => {
                Self::DrawsBranch { is_first: true }
            }
            "futures_util::async_await::random::gen_index" => Self::DrawsBranch { is_first: false },
            "async_task::raw::RawTask::allocate" => Self::Makes(executor(&types, 2)),
            "async_task::raw::RawTask::run" => Self::RunsAndPolls,
            "async_task::raw::RawTask::drop_future"
            | "async_task::raw::RawTask::destroy"
            | "async_task::raw::drop_future"
            | "async_task::raw::destroy" => Self::Ends,
            "futures_lite::future::Or::poll" if types.get(2)?.starts_with("async_executor::") => {
                Self::BlocksOn(RUNS_TASKS | bare(1))
            }
            "polling::epoll::Poller::wait" | "polling::epoll::Poller::wait_deadline" => {
                Self::Reacts
            }
            "fastrand::global_rng::random_seed" => Self::DrawsSeed,
            _ if SPAWNERS.contains(&path) => Self::Spawns,
            _ if last == "block_on" && BLOCKERS.contains(&krate) => {
                let budget = u32::from(krate == "tokio") * HAS_BUDGET;
                Self::BlocksOn(budget | bare(types.len().checked_sub(1)?))
            }
            _ if WAKES.contains(&last) && WAKERS.iter().any(|it| path.starts_with(it)) => {
                Self::Wakes
            }
            _ => return None,
        })
    }
}

pub(super) fn is_async_executors(function: Value<'_>) -> bool {
    let symbol = function.name();
    symbol.contains("async_executor") && path(symbol).starts_with("async_executor::")
}

pub(super) fn is_schedule(callee: Value<'_>) -> bool {
    let path = callee.is_function().then(|| path(callee.name()));
    path.is_some_and(|it| it.starts_with("async_task::raw::") && it.ends_with("::schedule"))
}

fn spends_budget(path: &str, source: &str) -> bool {
    let function = path.rsplit("::").nth(1).unwrap_or_default();
    let is_it = |(module, names): &(&str, &str)| {
        path.strip_prefix("tokio::")
            .is_some_and(|it| it.starts_with(module))
            && names.split(' ').any(|it| it == function)
    };
    source.starts_with("{async_fn#") && SPENDERS.iter().any(is_it)
}

/// For the `poll` of a future.
fn combinator(path: &str, source: &str) -> Option<Combinator> {
    let is_tokios_own = path.ends_with("::PollFn::poll")
        && arguments(source)
            .last()
            .is_some_and(|it| it.starts_with("tokio::"));
    match path {
        "tokio::time::timeout::Timeout::poll" => Some(Combinator::Timeout),
        "tokio::future::maybe_done::MaybeDone::poll"
        | "futures_util::future::maybe_done::MaybeDone::poll" => Some(Combinator::Joined),
        _ if is_tokios_own || PLAIN_FUTURES.iter().any(|it| path.starts_with(it)) => None,
        _ => Some(Combinator::Observer),
    }
}

/// Whose task it is, by the types of its future, which is first, and of its scheduler.
fn executor(types: &[&str], scheduler: usize) -> Executor {
    let scheduler = types.get(scheduler).copied().unwrap_or_default();
    match SCHEDULERS.iter().find(|(part, _)| scheduler.contains(part)) {
        Some(_) if types[0].contains("::BlockingTask<tokio::runtime::") => Executor::Worker,
        Some(&(_, executor)) => executor,
        None => Executor::Unknown,
    }
}

/// Whether a future of this type is an `async` body, as those behind `dyn` in a test's macro are.
/// A combinator around one may tell by its result that it was not polled.
fn is_bare(mut future: &str) -> bool {
    while let Some(inner) = POINTERS.iter().find_map(|it| future.strip_prefix(it)) {
        future = inner;
    }
    let path = future.split(['<', ',', '>']).next().unwrap_or_default();
    future.starts_with("dyn ")
        || path
            .rsplit("::")
            .next()
            .is_some_and(|it| it.starts_with("{async_"))
}

/// Each character with the number of brackets around it. A bracket is inside itself.
fn nested(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let mut depth = 0_usize;
    text.char_indices().map(move |(at, character)| {
        depth += usize::from("<([".contains(character));
        let own = depth;
        let closes = ">)]".contains(character) && !text[..at].ends_with('-');
        depth = depth.saturating_sub(closes.into());
        (at, character, own)
    })
}

/// The type arguments in a name such as `poll<A<B, C>, D>`.
fn arguments(name: &str) -> Vec<&str> {
    let is_border = |&(at, character, depth): &(usize, char, usize)| {
        depth == 1 && "<,>".contains(character) && !name[..at].ends_with('-')
    };
    let borders: Vec<_> = nested(name).filter(is_border).map(|it| it.0).collect();
    let between = borders
        .windows(2)
        .map(|pair| name[pair[0] + 1..pair[1]].trim());
    between.collect()
}

/// A function's path without type arguments and traits, which is the same in both manglings.
fn path(symbol: &str) -> String {
    let full = format!("{:#}", rustc_demangle::demangle(symbol));
    let own_type = full
        .strip_prefix('<')
        .and_then(|it| it.split(['<', '>', ' ']).next());
    let outside: String = (nested(&full).filter(|it| it.2 == 0).map(|it| it.1)).collect();
    let parts = own_type.into_iter().chain(outside.split("::"));
    Vec::from_iter(parts.filter(|it| !it.is_empty())).join("::")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lose_their_types() {
        for (name, plain) in [
            ("a::Cell<T,S>::new", "a::Cell::new"),
            ("<a::Cell<fn() -> u8, b::S>>::new", "a::Cell::new"),
            ("<a::Or<F1,F2> as b::Future>::poll", "a::Or::poll"),
            ("<a::Handle>::spawn::<(u8, [u8; 2])>", "a::Handle::spawn"),
        ] {
            assert_eq!(path(name), plain);
        }
    }

    #[test]
    fn only_a_bare_body_may_be_postponed() {
        let role = |future| {
            let source = format!("block_on<fn(u8) -> (u8, u8), {future}>");
            Role::by_names("futures_lite::future::block_on", &source)
        };
        for future in [
            "app::main::{async_block_env#0}",
            "core::pin::Pin<alloc::boxed::Box<app::run::{async_fn_env#0}<u8>, alloc::alloc::Global>>",
            "core::pin::Pin<&mut dyn core::future::future::Future<Output=()>>",
        ] {
            assert_eq!(role(future), Some(Role::BlocksOn(IS_BARE)), "{future}");
        }
        let timeout = "tokio::time::timeout::Timeout<app::main::{async_block_env#0}>";
        assert_eq!(role(timeout), Some(Role::BlocksOn(0)));
    }

    #[test]
    fn a_scheduler_that_is_new_is_unknown() {
        let role = |source| Role::by_names("tokio::runtime::task::core::Cell::new", source);
        let known = role("new<app::F, alloc::sync::Arc<tokio::task::local::Shared>>");
        assert_eq!(known, Some(Role::Makes(Executor::Local)));
        let new = role("new<app::F<tokio::task::local::LocalSet>, tokio::runtime::ring::Handle>");
        assert_eq!(new, Some(Role::Makes(Executor::Unknown)));
    }
}

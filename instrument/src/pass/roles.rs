//! Tells a search what the atomic operations of std are for: [`Role`].
//!
//! They are known by their file and function in the debug information, which survive inlining. One
//! that is not recognised costs an exhaustive search schedules, and nothing else.

use std::iter;

use racewatch_abi::role::{ANNOUNCE, Role};

use super::runtime::{call_before, is_exit};
use super::stack::is_file_of_std;
use crate::llvm::{Context, Module, Opcode, Value};

/// Parts of the names of the functions of `core::sync::atomic` that perform one operation.
const OPERATIONS: [&str; 6] = ["load", "store", "swap", "compare_exchange", "_add", "_sub"];
/// Parts of the paths of the files whose atomics are all std's own.
const OWN_FILES: [&str; 8] = [
    "std/src/thread/",
    "std/src/panic",
    "std/src/io/stdio.rs",
    "std/src/sys/thread_local/",
    "std/src/sys/random/",
    "std/src/sys/pal/unix/stack_overflow",
    "std/src/sys/pal/unix/weak",
    "std/src/sys/weak",
];
/// The words of the types that have no destructor.
const PLAIN_WORDS: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char str \
                           mut const core option Option result Result";

/// The operations of a channel that drop no message, and so run none of the program's code.
const OF_CHANNELS: &str = "send try_send recv try_recv disconnect disconnect_senders";
const OF_RWLOCK: &str = "read_contended write_contended wake_writer_or_readers";

/// Puts [`Role::Begin`] and [`Role::Finish`] around those functions. Runs before they are inlined.
pub fn mark_indivisible(module: &Module<'_>) {
    let is_meant = |it: &Value<'_>| it.is_defined() && is_indivisible(it.name());
    let context = module.context();
    for function in module.functions().filter(is_meant).collect::<Vec<_>>() {
        let first = (function.instructions()).find(|it| it.opcode() != Opcode::Alloca);
        let exits = function.instructions().filter(is_exit);
        let marks = (first.map(|it| (it, Role::Begin)).into_iter())
            .chain(exits.map(|it| (it, Role::Finish)));
        for (instruction, role) in marks.collect::<Vec<_>>() {
            let role = context.int(32).constant(role.encode().into());
            call_before(module, instruction, ANNOUNCE, context.void(), &[role]);
        }
    }
}

fn is_indivisible(symbol: &str) -> bool {
    if !symbol.contains("mpmc") && !symbol.contains("rwlock") {
        return false;
    }
    let path = format!("{:#}", rustc_demangle::demangle(symbol));
    let Some((owner, function)) = path.trim_start_matches('<').rsplit_once("::") else {
        return false;
    };
    let is_one_of = |names: &str| names.split(' ').any(|it| it == function);
    owner.starts_with("std::sync::mpmc::") && is_one_of(OF_CHANNELS)
        || owner.starts_with("std::sys::sync::rwlock::futex::") && is_one_of(OF_RWLOCK)
}

/// Announces the operations that are calls, as in unoptimised code. Runs after the optimiser.
pub fn announce(module: &Module<'_>) {
    let is_operation = |name: &str| {
        let method = name.split_once("4sync6atomic").map(|parts| parts.1);
        method.is_some_and(|method| OPERATIONS.iter().any(|it| method.contains(it)))
            || name.contains("9panicking") && name.contains("7cleanup")
    };
    let callees: Vec<_> = (module.functions().filter(|it| is_operation(it.name()))).collect();
    let context = module.context();
    for callee in callees {
        let calls = (callee.users()).filter(|it| it.is_call() && it.callee() == callee);
        for call in calls.collect::<Vec<_>>() {
            if let Some(role) = of(context, call) {
                let role = context.int(32).constant(role.encode().into());
                call_before(module, call, ANNOUNCE, context.void(), &[role]);
            }
        }
    }
}

/// The role of an atomic operation, or of a call that stands for one.
pub fn of<'c>(context: &'c Context, instruction: Value<'c>) -> Option<Role> {
    let locations = iter::successors(instruction.location(), |at| at.inlined_at());
    let mut files = locations.filter_map(|at| Some((at, at.file()?)));
    let (at, file) = files.find(|(_, [_, file])| !file.ends_with("core/src/sync/atomic.rs"))?;
    let name = is_file_of_std(file).then(|| at.scope().function_name(context))??;
    if instruction.callee_name().contains("7cleanup") {
        let (_, caught) = name.strip_prefix("do_catch<")?.split_once('<')?;
        let catcher = caught.split('<').next()?;
        let is_thread =
            catcher.starts_with("std::thread::") && catcher.contains("::spawn_unchecked");
        return is_thread.then_some(Role::Dies);
    }
    by_name(file[1], name, instruction.opcode() == Opcode::Store)
}

fn by_name(file: &str, name: &str, is_store: bool) -> Option<Role> {
    let (function, arguments) = name.split_once('<').unwrap_or((name, ""));
    let (_, path) = file.rsplit_once("/src/")?;
    Some(match (path, function) {
        ("sync.rs", _) if file.ends_with("alloc/src/sync.rs") => of_arc(function, arguments)?,
        ("sys/sync/mutex/futex.rs", "lock") => Role::Lock,
        ("sys/sync/mutex/futex.rs", "try_lock") => Role::TryLock,
        ("sys/sync/mutex/futex.rs", "unlock") => Role::Unlock,
        ("sys/sync/mutex/futex.rs", "spin") => Role::Spin,
        ("sys/sync/rwlock/futex.rs", "spin_until") => Role::Spin,
        ("sys/sync/rwlock/futex.rs", _) if !function.starts_with("try_") => Role::Signal,
        ("sys/sync/once/futex.rs", "call" | "wait" | "drop") => Role::Signal,
        (_, "futex_wait") => Role::Look,
        ("sys/sync/condvar/futex.rs", "notify_one" | "notify_all") => Role::Signal,
        ("sys/sync/condvar/futex.rs", "wait_optional_timeout") => Role::Listen,
        ("sys/sync/thread_parking/futex.rs", _) => Role::Signal,
        ("thread/scoped.rs", "increment_num_running_threads") => Role::ScopeEnter,
        ("thread/scoped.rs", "decrement_num_running_threads") if is_store => Role::ScopePanic,
        ("thread/scoped.rs", "decrement_num_running_threads") => Role::ScopeLeave,
        ("thread/scoped.rs", "scope") => Role::ScopeWait,
        _ => OWN_FILES
            .iter()
            .find(|it| file.contains(*it))
            .map(|_| Role::Own)?,
    })
}

/// `arguments` are the content's type and the allocator's, which is a reference in a drop's last part.
fn of_arc(function: &str, arguments: &str) -> Option<Role> {
    let (content, allocator) = arguments.rsplit_once(", ")?;
    let (path, inner) = content.split_once('<').unwrap_or((content, ""));
    let own = path
        .strip_prefix("std::thread::")
        .and_then(|it| it.rsplit("::").next());
    match (own, function) {
        (Some("Inner" | "OtherInner" | "ScopeData" | "SpawnHook"), _) => Some(Role::Own),
        // `is_finished` reads the count.
        (Some("Packet"), "strong_count") => None,
        (Some("Packet"), "drop") if !allocator.starts_with('&') => {
            let mut words = inner.split(|c: char| !c.is_alphanumeric() && c != '_');
            let is_plain =
                |word: &str| word.is_empty() || PLAIN_WORDS.split(' ').any(|it| it == word);
            Some(if words.all(is_plain) {
                Role::Handle
            } else {
                Role::Count
            })
        }
        (Some("Packet"), _) => Some(Role::Own),
        (_, "clone" | "drop") => Some(Role::Count),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_runs_none_of_the_program_s_code_is_indivisible() {
        let list = "_ZN3std4sync4mpmc4list16Channel$LT$T$GT$";
        let symbol = |function: &str| format!("{list}{function}17h0123456789abcdefE");
        assert!(is_indivisible(&symbol("4recv")));
        assert!(!is_indivisible(&symbol(
            "4recv28_$u7b$$u7b$closure$u7d$$u7d$"
        )));
        assert!(!is_indivisible(&symbol("20disconnect_receivers")));
        assert!(!is_indivisible("_ZN3app4mpmc4send17h0123456789abcdefE"));
        assert!(is_indivisible(
            "_RNvMNtNtNtNtCsjrHSEGnQ3l9_3std3sys4sync6rwlock5futexNtB2_6RwLock14read_contended"
        ));
    }

    #[test]
    fn only_a_count_whose_last_drop_runs_none_of_the_program_s_code_is_std_s_own() {
        let role = |content| {
            let name = format!("drop<{content}, alloc::alloc::Global>");
            by_name("library/alloc/src/sync.rs", &name, false)
        };
        assert_eq!(role("std::thread::thread::Inner"), Some(Role::Own));
        assert_eq!(role("std::thread::Packet<(u8, bool)>"), Some(Role::Handle));
        assert_eq!(role("std::thread::Packet<app::Guard>"), Some(Role::Count));
        assert_eq!(role("std::thread::JoinHandle<()>"), Some(Role::Count));
        assert_eq!(role("app::Inner"), Some(Role::Count));
    }
}

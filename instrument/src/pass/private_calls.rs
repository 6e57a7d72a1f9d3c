//! Tells the runtime of the calls in which std synchronises for its own sake: [`PrivateCall`].
//!
//! They are found by std's names. A use of one of these locks that is not found is an edge like any
//! other, as a guard in the program's hands must be.

use anyhow::Result;
use racewatch_abi::entry::{PRIVATE_BEGIN, PRIVATE_END, PRIVATE_GIVE_UP, PrivateCall};

use super::address;
use super::hidden::functions_using;
use super::runtime::{call_before, is_exit};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::unknown_std;

/// Is in the name of `_print`, which std's own module defines, in both manglings.
pub const OF_STD: &str = "3std2io5stdio6_";

/// How the path of each static ends, and the type whose methods reach it through a pointer.
const LOCKS: [(&str, Option<&str>); 6] = [
    ("io::stdio::STDOUT", Some("std::io::stdio::Stdout")),
    (
        "io::stdio::stderr::INSTANCE",
        Some("std::io::stdio::Stderr"),
    ),
    ("io::stdio::stdin::INSTANCE", Some("std::io::stdio::Stdin")),
    ("::ENV_LOCK", None),
    ("backtrace::lock::LOCK", None),
    (HOOK, None),
];
const HOOK: &str = "panicking::HOOK";
/// These lock the buffer in which libtest captures a test's output.
const CAPTURING: [&str; 2] = [
    "stdio::print_to_buffer_if_capture_used",
    "panicking::default_hook",
];
/// Starts to unwind. No call of std's ends as usual after that.
const UNWINDS: &str = "rust_panic";
/// What the compiler has called the code that drops a value.
const DROPS: [&str; 2] = ["core::ptr::drop_in_place", "core::ptr::drop_glue"];
const HANDLES: [&str; 3] = ["JoinHandle", "ScopedJoinHandle", "JoinInner"];
const GUARDS: [&str; 2] = [
    "std::io::stdio::Stdout::lock",
    "std::io::stdio::Stderr::lock",
];
/// Of a mutex.
const LOCK_SIZE: u64 = 4;

/// Runs before the optimiser, which may inline these functions.
pub fn announce(module: &Module<'_>) -> Result<()> {
    if (module.functions()).any(|it| it.name().contains(OF_STD) && it.is_defined()) {
        return announce_in_std(module);
    }
    for function in module.functions().collect::<Vec<_>>() {
        let name = function.name();
        if name.contains("Join") && function.is_defined() && drops_handle(function) {
            // Its locals must lie below its return address.
            if !function.has_attribute("alwaysinline") {
                function.add_attribute("noinline");
            }
            surround(module, function, PrivateCall::Disposal, (function, 0));
        } else if name.contains("stdio") && GUARDS.contains(&&*path(function)) {
            // A `Display` may take a guard of the lock that std holds for it already.
            for call in calls_of(function) {
                call_before(module, call, PRIVATE_GIVE_UP, module.context().void(), &[]);
            }
        }
    }
    Ok(())
}

fn announce_in_std(module: &Module<'_>) -> Result<()> {
    let defined = module.functions().filter(|it| it.is_defined());
    let functions: Vec<_> = defined.map(|it| (it, path(it))).collect();
    let lacks = |what: &str| unknown_std(&format!("it has no `{what}`"));
    let named = |end: &str| {
        let found = functions.iter().find(|it| it.1.ends_with(end));
        found.map(|it| it.0).ok_or_else(|| lacks(end))
    };
    if !(functions.iter()).any(|it| DROPS.iter().any(|name| it.1.starts_with(name))) {
        return Err(lacks(DROPS[0]));
    }
    let unwinds = named(UNWINDS)?;
    call_before(
        module,
        first(unwinds),
        PRIVATE_GIVE_UP,
        module.context().void(),
        &[],
    );

    let mut calls = Vec::new();
    for (name, handle) in LOCKS {
        let mut variables = module.variables().filter(|it| it.name().contains("3std"));
        let lock = (variables.find(|&it| path(it).ends_with(name))).ok_or_else(|| lacks(name))?;
        let mut users = holders(lock);
        if let Some(handle) = handle {
            let methods = functions
                .iter()
                .filter(|it| locks_for_itself(&it.1, handle));
            let methods: Vec<_> = methods.map(|it| it.0).collect();
            if methods.is_empty() {
                return Err(lacks(handle));
            }
            users.retain(|it| !methods.contains(it));
            users.extend(methods);
        }
        let size = module.store_size(lock.held_type());
        let kinds = users
            .into_iter()
            .filter_map(|it| Some((it, kind(name, &path(it))?)));
        calls.extend(kinds.map(|(function, kind)| (function, kind, (lock, size))));
    }
    // Whoever takes a guard does not follow the setup, which must therefore not be checked.
    if calls.iter().filter(|it| it.1 == PrivateCall::Setup).count() < 2 {
        return Err(lacks("OnceLock::initialize"));
    }
    for name in CAPTURING {
        let function = named(name)?;
        let locks: Vec<_> = function
            .instructions()
            .filter_map(|it| Some((it, lock_taken(module, it)?)))
            .collect();
        if locks.is_empty() {
            return Err(unknown_std(&format!("`{name}` takes no lock")));
        }
        for (place, (base, offset)) in locks {
            let lock = Builder::before(module.context(), place, None).offset(base, offset);
            begin(module, place, PrivateCall::Exclusive, (lock, LOCK_SIZE));
        }
        // Its end is theirs too.
        calls.push((function, PrivateCall::Shared, (function, 0)));
    }
    for (function, kind, lock) in calls {
        let begun = surround(module, function, kind, lock);
        for call in calls_of(unwinds)
            .into_iter()
            .filter(|it| it.block().function() == function)
        {
            // Ahead of the unwinding, which would make its edges the program's.
            call_before(module, call, PRIVATE_END, module.context().void(), &[begun]);
        }
    }
    Ok(())
}

/// The path of a symbol, less the signs in which the two manglings differ.
fn path(symbol: Value<'_>) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol.name())).replace(['<', '>', '&'], "")
}

fn drops_handle(function: Value<'_>) -> bool {
    let name = format!("{:#}", rustc_demangle::demangle(function.name()));
    let mut parts = name.split('<').map(|it| it.trim_end_matches("::"));
    parts.next().is_some_and(|it| DROPS.contains(&it))
        && parts.next().is_some_and(|dropped| {
            let last = dropped.rsplit("::").next().unwrap_or_default();
            dropped.starts_with("std::thread::") && HANDLES.contains(&last)
        })
}

/// Whether the function at `path` is a method of `handle` that takes its lock and gives it back.
fn locks_for_itself(path: &str, handle: &str) -> bool {
    path.strip_prefix(handle).is_some_and(|rest| {
        let is_in = |name| {
            rest.strip_prefix(" as std::io::")
                .is_some_and(|it| it.starts_with(name))
        };
        rest == "::read_line" || is_in("Write::") || is_in("Read::")
    })
}

/// The functions that use `lock`. One that returns a guard stands for its callers.
fn holders(lock: Value<'_>) -> Vec<Value<'_>> {
    let mut users = Vec::new();
    functions_using(lock, &mut users);
    let returns_guard = |it: &Value<'_>| {
        ["::lock", "_lock"]
            .iter()
            .any(|end| path(*it).ends_with(end))
    };
    for taker in users.clone().into_iter().filter(returns_guard) {
        functions_using(taker, &mut users);
    }
    users.retain(|it| !returns_guard(it));
    users
}

/// What a function that uses a lock is. One that hands the program the panic hook is ordinary.
fn kind(lock: &str, function: &str) -> Option<PrivateCall> {
    Some(match lock {
        HOOK if function.ends_with("::set_hook") => PrivateCall::Disposal,
        HOOK if function.ends_with("panic_with_hook") => PrivateCall::Shared,
        HOOK => return None,
        _ if function.contains("OnceLock") && function.contains("::initialize") => {
            PrivateCall::Setup
        }
        _ => PrivateCall::Exclusive,
    })
}

/// The mutex, as a pointer and an offset, that an instruction takes by itself or in its callee.
fn lock_taken<'c>(module: &Module<'c>, instruction: Value<'c>) -> Option<(Value<'c>, i64)> {
    let directly = |it: Value<'c>| {
        let takes = it.opcode() == Opcode::CompareExchange && it.ordering() == "acquire";
        takes.then(|| address::split(module, it.operand(0)))
    };
    if !instruction.callee_name().contains("5mutex") || !instruction.callee().is_defined() {
        return directly(instruction);
    }
    let callee = instruction.callee();
    let (base, offset) = callee.instructions().find_map(directly)?;
    let parameter = callee.parameters().position(|it| it == base)?;
    Some((instruction.operand(parameter), offset))
}

fn calls_of(function: Value<'_>) -> Vec<Value<'_>> {
    let calls = function
        .users()
        .filter(|it| it.is_call() && it.callee() == function);
    calls.collect()
}

fn first(function: Value<'_>) -> Value<'_> {
    function
        .instructions()
        .next()
        .expect("the function has a body")
}

/// Makes all of a function a private call, and returns what its start gives.
fn surround<'c>(
    module: &Module<'c>,
    function: Value<'c>,
    kind: PrivateCall,
    lock: (Value<'c>, u64),
) -> Value<'c> {
    let begun = begin(module, first(function), kind, lock);
    for exit in function.instructions().filter(is_exit) {
        call_before(module, exit, PRIVATE_END, module.context().void(), &[begun]);
    }
    begun
}

fn begin<'c>(
    module: &Module<'c>,
    place: Value<'c>,
    kind: PrivateCall,
    (lock, size): (Value<'c>, u64),
) -> Value<'c> {
    const FRAME: &str = "llvm.addressofreturnaddress.p0";
    let context = module.context();
    let frame = (module.function(FRAME)).unwrap_or_else(|| module.declare(FRAME, lock.ty(), &[]));
    let frame = Builder::before(context, place, place.location()).call(frame, &[]);
    let arguments = [
        context.int(32).constant(kind as u64),
        lock,
        context.word(size),
        frame,
    ];
    call_before(module, place, PRIVATE_BEGIN, context.int(32), &arguments)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::Context;
    use crate::toolchain::test_llvm;

    #[test]
    fn a_std_whose_locks_have_other_names_is_an_error() {
        let source = "define void @_ZN3std2io5stdio6_print17h0123456789abcdefE() { ret void }
            define void @_ZN4core3ptr13drop_in_place17h0123456789abcdefE() { ret void }
            define void @rust_panic() { ret void }";
        let context = Context::new(test_llvm());
        let error = announce(&context.parse_text(source).unwrap()).unwrap_err();
        assert!(
            error.to_string().contains("no `io::stdio::STDOUT`"),
            "{error}"
        );
    }
}

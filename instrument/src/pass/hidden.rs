//! Hides the lock that std takes whenever a thread starts or ends.
//!
//! It guards the table from which a stack overflow gets its thread's name. Seen as an edge, it
//! would order each thread after all that have ended, and so hide the races of short threads.

use anyhow::Result;
use racewatch_abi::entry::{HIDE, UNHIDE};

use super::runtime::{call_before, is_exit};
use crate::llvm::{Module, Opcode, Value};
use crate::unknown_std;

/// How the lock's path ends, in both manglings.
const LOCK: &str = "14stack_overflow11thread_info4LOCK";

/// Runs before the optimiser, which may inline the lock's users into code that must be seen.
pub fn hide_thread_table(module: &Module<'_>) -> Result<()> {
    let locks = module.variables().filter(|v| v.name().contains(LOCK));
    let mut users = Vec::new();
    locks.for_each(|lock| functions_using(lock, &mut users));
    // To hide only some of them would make the table's accesses race.
    let stray = users
        .iter()
        .find(|user| !user.name().contains("stack_overflow"));
    let renamed = || users.is_empty().then(|| locks_at_thread_start(module))?;
    if let Some(function) = stray.copied().or_else(renamed) {
        return Err(unknown_std(&format!(
            "`{}` takes a lock as threads start or end, which would hide their races",
            function.name()
        )));
    }
    let context = module.context();
    for function in users {
        let instructions: Vec<_> = function.instructions().collect();
        let hidden = call_before(module, instructions[0], HIDE, context.int(32), &[]);
        for exit in instructions.into_iter().filter(is_exit) {
            call_before(module, exit, UNHIDE, context.void(), &[hidden]);
        }
    }
    Ok(())
}

/// Looks for such a lock by what std does, whatever its names: a function that takes a static lock,
/// and gives a new thread its signal stack or is called by the one that does.
fn locks_at_thread_start<'c>(module: &Module<'c>) -> Option<Value<'c>> {
    let callers = |name| {
        let mut found = Vec::new();
        (module.function(name).into_iter()).for_each(|it| functions_using(it, &mut found));
        found
    };
    // Only std's own module has these together.
    module
        .function("rust_eh_personality")
        .filter(|it| it.is_defined())?;
    let mut starters = callers("sigaltstack");
    starters.retain(|function| callers("mprotect").contains(function));
    let callees = (starters.iter().flat_map(|function| function.instructions()))
        .filter(|instruction| instruction.is_call())
        .map(Value::callee)
        .filter(|callee| callee.is_function() && !callee.has_attribute("noreturn"));
    let takes_lock = |it: Value<'c>| {
        matches!(
            it.opcode(),
            Opcode::CompareExchange | Opcode::ReadModifyWrite
        ) && it.ordering() != "monotonic"
            && it.operand(0).is_variable()
    };
    let mut functions = starters.iter().copied().chain(callees);
    functions.find(|function| function.instructions().any(takes_lock))
}

/// Adds the functions whose code mentions `value`.
pub fn functions_using<'c>(value: Value<'c>, found: &mut Vec<Value<'c>>) {
    for user in value.users() {
        if !user.is_instruction() {
            functions_using(user, found);
        } else if !found.contains(&user.block().function()) {
            found.push(user.block().function());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::file::{self, Code};
    use crate::llvm::Context;
    use crate::toolchain::{find_std, test_llvm, test_sysroot};

    /// The search must find what the name finds: the lock from Rust 1.89 on, and none before.
    #[test]
    fn the_search_agrees_with_the_name_in_the_real_std() {
        if std::env::var_os("RACEWATCH_TEST_LLVM").is_some() {
            racewatch_testing::does_not_apply("another LLVM may not read this std");
        }
        let bytes = file::map(&find_std(&test_sysroot()).unwrap()).unwrap();
        let Code::Embedded(bitcode) = file::members(&bytes).unwrap().unwrap()[0].code() else {
            panic!("std has no bitcode");
        };
        let context = Context::new(test_llvm());
        let module = context.parse_bitcode(bitcode).unwrap();
        let is_named = module.variables().any(|it| it.name().contains(LOCK));
        assert_eq!(locks_at_thread_start(&module).is_some(), is_named);
    }
}

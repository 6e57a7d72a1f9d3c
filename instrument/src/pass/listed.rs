//! Marks the accesses that `AtomicCell` makes to a value behind its seqlock.
//!
//! The built-in list keeps their races out, so they must not stand for the accesses that a program
//! makes to the same bytes through `as_ptr`. Marking them here spares every run the look at its debug
//! data. The list's other entry needs no mark: only crossbeam-deque can reach its slots.

use std::iter;

use racewatch_abi::entry::LISTED;

use super::hidden::functions_using;
use super::{runtime, stack};
use crate::llvm::{Builder, Module, Opcode, Value};

/// Part of the path of the function that picks a seqlock, and of its table, in both manglings.
const SEQLOCKS: &str = "11atomic_cell4lock";
const FILE: &str = "atomic_cell.rs";
/// The functions through which it touches the value, where they are not inlined.
const PRIMITIVES: [&str; 4] = [
    "4core3ptr13read_volatile",
    "4core3ptr5write",
    "4core3ptr7replace",
    "4core3mem7replace",
];

/// Runs after the optimiser, which leaves no seqlock where a value fits an atomic.
pub fn mark<'c>(module: &Module<'c>) {
    let symbols = module.functions().chain(module.variables());
    let mut users = Vec::new();
    (symbols.filter(|it| it.name().contains(SEQLOCKS)))
        .for_each(|it| functions_using(it, &mut users));
    let instructions = users.iter().flat_map(|function| function.instructions());
    let listed: Vec<_> = instructions
        .filter(|&it| is_access(it) && is_listed(it))
        .collect();
    let context = module.context();
    for access in listed {
        let is_code = |it: &Value<'c>| it.opcode() != Opcode::Phi;
        let after_invoke = || {
            access
                .block()
                .successors()
                .next()?
                .instructions()
                .find(is_code)
        };
        let Some(next) = access.next().or_else(after_invoke) else {
            continue;
        };
        for (before, is_on) in [(access, 1), (next, 0)] {
            let builder = Builder::before(context, before, access.location());
            runtime::call(
                module,
                &builder,
                LISTED,
                context.void(),
                &[context.word(is_on)],
            );
        }
    }
}

fn is_access(instruction: Value<'_>) -> bool {
    let is_local =
        |address: Value<'_>| address.is_instruction() && address.opcode() == Opcode::Alloca;
    match instruction.opcode() {
        Opcode::Load => !instruction.is_atomic() && !is_local(instruction.operand(0)),
        Opcode::Store => !instruction.is_atomic() && !is_local(instruction.operand(1)),
        Opcode::Call | Opcode::Invoke => {
            let name = instruction.callee_name();
            name.starts_with("llvm.mem") || PRIMITIVES.iter().any(|it| name.contains(it))
        }
        _ => false,
    }
}

/// Whether its innermost line outside std is `AtomicCell`'s.
fn is_listed(instruction: Value<'_>) -> bool {
    let locations = iter::successors(instruction.location(), |at| at.inlined_at());
    let mut files = locations.filter_map(|location| location.file());
    (files.find(|&file| !stack::is_file_of_std(file))).is_some_and(|[_, file]| file.ends_with(FILE))
}

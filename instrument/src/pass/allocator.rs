//! Tells the runtime of the blocks of a `#[global_allocator]`, which need not come from `malloc`.

use anyhow::Result;
use racewatch_abi::entry::{
    ALLOCATOR_BEGIN, ALLOCATOR_END, ALLOCATOR_METHOD_BEGIN, ALLOCATOR_METHOD_END,
    FOREIGN_ALLOCATION, PREFIX,
};

use super::runtime::{call_before, is_exit};
use crate::llvm::{Module, Opcode, Value};
use crate::unknown_std;

/// How a name ends; the parameters that hold the size of the block that is freed, and of the one
/// that is made; and each parameter's bits, with 0 for the pointer to the freed block.
type Function = (&'static str, Option<usize>, Option<usize>, &'static [u32]);

/// What the attribute defines.
const FUNCTIONS: [Function; 4] = [
    ("__rust_alloc", None, Some(0), &[64, 64]),
    ("__rust_alloc_zeroed", None, Some(0), &[64, 64]),
    ("__rust_dealloc", Some(1), None, &[0, 64, 64]),
    ("__rust_realloc", Some(1), Some(3), &[0, 64, 64, 64]),
];
/// Without the attribute, they only call std's functions with this in their names.
const DEFAULT: &str = "__rdl_";
/// How the names of Rust's functions start, and those of LLVM's and ours.
const NOT_FOREIGN: [&str; 7] = ["_R", "_ZN", "__rust_", DEFAULT, "__rg_", "llvm.", PREFIX];

/// How the names end that std must have among its symbols, if it allocates as we expect.
pub fn expected_symbols() -> impl Iterator<Item = String> {
    let names = FUNCTIONS.into_iter().map(|function| function.0);
    names.flat_map(|name| [name.to_owned(), name.replace("__rust_", DEFAULT)])
}

/// Runs before the optimiser, which may inline these functions.
pub fn announce_blocks(module: &Module<'_>) -> Result<()> {
    let functions: Vec<_> = module.functions().filter(|f| f.is_defined()).collect();
    for function in functions {
        let known = FUNCTIONS.iter().find(|f| function.name().ends_with(f.0));
        let Some(&(name, freed, made, sizes)) = known else {
            continue;
        };
        let is_default = |call: Value<'_>| call.is_call() && call.callee_name().contains(DEFAULT);
        if function.instructions().any(is_default) {
            continue;
        }
        let found = function.parameters().map(|it| it.ty().bits().unwrap_or(0));
        if !found.eq(sizes.iter().copied()) {
            return Err(unknown_std(&format!("`{name}` has other parameters")));
        }
        surround(module, function, freed, made);
    }
    Ok(())
}

fn surround<'c>(
    module: &Module<'c>,
    function: Value<'c>,
    freed: Option<usize>,
    made: Option<usize>,
) {
    let context = module.context();
    let parameters: Vec<_> = function.parameters().collect();
    let instructions: Vec<_> = function.instructions().collect();
    let old = freed.map_or(nothing(module, function), |size| {
        [parameters[0], parameters[size]]
    });
    let begun = call_before(
        module,
        instructions[0],
        ALLOCATOR_BEGIN,
        context.int(32),
        &old,
    );
    for exit in instructions.into_iter().filter(is_exit) {
        let [block, size] = result(module, exit, made.map(|size| parameters[size]));
        let arguments = [begun, block, size, old[0], old[1]];
        call_before(module, exit, ALLOCATOR_END, context.void(), &arguments);
    }
}

/// Beside a size of 0, any pointer will do.
fn nothing<'c>(module: &Module<'c>, function: Value<'c>) -> [Value<'c>; 2] {
    [function, module.context().word(0)]
}

/// The block that is returned at `exit`, and its size.
fn result<'c>(module: &Module<'c>, exit: Value<'c>, size: Option<Value<'c>>) -> [Value<'c>; 2] {
    match size.filter(|_| exit.opcode() == Opcode::Return) {
        Some(size) => [exit.operand(0), size],
        None => nothing(module, exit.block().function()),
    }
}

/// Announces the methods of `GlobalAlloc`, and the calls of allocators in other languages.
pub fn announce_other_calls(module: &Module<'_>) {
    let context = module.context();
    for function in module.functions().collect::<Vec<_>>() {
        let name = function.name();
        if name.contains("GlobalAlloc") && function.is_defined() {
            announce_method(module, function);
        }
        let is_ours = NOT_FOREIGN.iter().any(|start| name.starts_with(start));
        if !is_ours && (name.contains("alloc") || name.contains("memalign")) {
            let calls = function
                .users()
                .filter(|it| it.is_call() && it.callee() == function);
            for call in calls.collect::<Vec<_>>() {
                call_before(module, call, FOREIGN_ALLOCATION, context.void(), &[]);
            }
        }
    }
}

fn announce_method(module: &Module<'_>, function: Value<'_>) {
    let path = format!("{:#}", rustc_demangle::demangle(function.name()));
    let method = path
        .rsplit_once("::")
        .filter(|it| it.0.trim_end_matches('>').ends_with("GlobalAlloc"));
    let known = FUNCTIONS
        .iter()
        .find(|it| it.0.strip_prefix("__rust_") == method.map(|it| it.1));
    // A method has `self` too, and a `Layout` has its size last.
    let parameters: Vec<_> = function.parameters().collect();
    let Some(&(_, _, made, _)) = known.filter(|it| it.3.len() + 1 == parameters.len()) else {
        return;
    };
    let (context, instructions) = (module.context(), Vec::from_iter(function.instructions()));
    let begun = call_before(
        module,
        instructions[0],
        ALLOCATOR_METHOD_BEGIN,
        context.int(32),
        &[],
    );
    for exit in instructions.into_iter().filter(is_exit) {
        let [block, size] = result(module, exit, made.and(parameters.last().copied()));
        call_before(
            module,
            exit,
            ALLOCATOR_METHOD_END,
            context.void(),
            &[begun, block, size],
        );
    }
}

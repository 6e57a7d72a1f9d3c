//! Tells the runtime of the blocks of a `#[global_allocator]`, which need not come from `malloc`.

use anyhow::Result;
use racewatch_abi::entry::{ALLOCATOR_BEGIN, ALLOCATOR_END};

use super::runtime;
use crate::llvm::{Builder, Module, Opcode, Value};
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
    let call = |before: Value<'c>, name, result, arguments: &[_]| {
        let builder = Builder::before(context, before, before.location());
        runtime::call(module, &builder, name, result, arguments)
    };
    // Beside a size of 0, any pointer will do.
    let nothing = [function, context.word(0)];
    let old = freed.map_or(nothing, |size| [parameters[0], parameters[size]]);
    let begun = call(instructions[0], ALLOCATOR_BEGIN, context.int(32), &old);
    for &end in &instructions {
        let [block, size] = match (end.opcode(), made) {
            (Opcode::Return, Some(size)) => [end.operand(0), parameters[size]],
            (Opcode::Return | Opcode::Resume, _) => nothing,
            _ => continue,
        };
        call(end, ALLOCATOR_END, context.void(), &[begun, block, size]);
    }
}

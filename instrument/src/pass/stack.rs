//! Keeps the call stack by the protocol of [`ThreadState`].

use std::iter;
use std::mem::offset_of;

use racewatch_abi::entry::{FRAME_OF_STD, ThreadState};

use super::runtime::Runtime;
use crate::llvm::{Binary, Builder, Location, Opcode, Value};

/// Gives `function` a frame. Runs before the hit tests are inserted, so that the frame comes first.
pub fn keep<'c>(runtime: &Runtime<'_, 'c>, function: Value<'c>) {
    let context = runtime.module.context();
    let instructions: Vec<_> = function.instructions().collect();
    let start = gather_allocas(runtime, function);
    let location = instructions
        .iter()
        .find_map(|instruction| instruction.location());
    let flags = if is_std(function) { FRAME_OF_STD } else { 0 };
    let depth = runtime.enter(&Builder::before(context, start, location), flags);

    let set_depth = |before: Value<'c>, inside: bool| {
        let builder = Builder::before(context, before, before.location());
        let depth = match inside {
            true => builder.immediate(Binary::Add, depth, 1),
            false => depth,
        };
        let field = offset_of!(ThreadState, depth) as i64;
        builder.store_volatile(depth, builder.offset(runtime.thread, field));
    };
    let mut after_tail_call = false;
    for &instruction in &instructions {
        let next = || instruction.next().expect("only a terminator ends a block");
        match instruction.opcode() {
            Opcode::Call if instruction.is_must_tail() => {
                set_depth(instruction, false);
                after_tail_call = true;
            }
            Opcode::Return if after_tail_call => after_tail_call = false,
            Opcode::Return | Opcode::Resume => set_depth(instruction, false),
            Opcode::LandingPad => set_depth(next(), true),
            Opcode::Call if returns_twice(instruction) => set_depth(next(), true),
            Opcode::Invoke if returns_twice(instruction) => {
                let normal = instruction.block().successors().next();
                let mut code = normal.into_iter().flat_map(|block| block.instructions());
                let first = code.find(|instruction| instruction.opcode() != Opcode::Phi);
                set_depth(first.expect("an invoke returns to a block"), true);
            }
            _ => {}
        }
    }
}

/// Whether none of the code has a line outside std, not even by inlining.
pub fn is_std(function: Value<'_>) -> bool {
    (function.instructions())
        .flat_map(|instruction| iter::successors(instruction.location(), |at| at.inlined_at()))
        .all(is_in_std)
}

pub fn is_in_std(location: Location<'_>) -> bool {
    location.file().is_none_or(is_file_of_std)
}

pub fn is_file_of_std([directory, file]: [&str; 2]) -> bool {
    let root = if file.starts_with('/') {
        file
    } else {
        directory
    };
    root.starts_with("/rustc/")
        || root.starts_with("/rust/deps/")
        || root.contains("/lib/rustlib/src/rust/")
}

fn returns_twice(call: Value<'_>) -> bool {
    let callee = call.callee();
    call.has_attribute("returns_twice")
        || callee.is_function() && callee.has_attribute("returns_twice")
}

/// Moves the fixed allocas to the top of the entry block, and returns the instruction after them.
///
/// The inlined tests split that block, and an alloca in any other is made at run time.
fn gather_allocas<'c>(runtime: &Runtime<'_, 'c>, function: Value<'c>) -> Value<'c> {
    let fixed = |i: &Value<'c>| i.opcode() == Opcode::Alloca && i.operand(0).as_integer().is_some();
    let entry = function.blocks().next().expect("the function has a body");
    let mut rest = entry.instructions().skip_while(fixed);
    let start = rest.next().expect("a block has a terminator");
    let late: Vec<_> = rest.filter(fixed).collect();
    let builder = Builder::before(runtime.module.context(), start, None);
    late.into_iter().for_each(|alloca| builder.take(alloca));
    start
}

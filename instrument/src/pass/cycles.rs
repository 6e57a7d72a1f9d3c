//! Readings of the processor's cycle counter, which follow a search's virtual time as the clocks do.

use racewatch_abi::entry::CYCLES;

use super::assembly::is_in;
use super::runtime;
use crate::llvm::{Binary, Builder, Module, Value};

pub const INSTRUCTIONS: [&str; 2] = ["rdtsc", "rdtscp"];

/// Which of a call's results hold the counter.
#[derive(Clone, Copy)]
enum Place {
    /// All of it, or as many of its low bits as fit.
    One(usize),
    Halves([usize; 2]),
}

pub fn pass_through_runtime<'c>(module: &Module<'c>, function: Value<'c>) {
    let calls = function.instructions().filter(|it| it.is_call());
    let readings = Vec::from_iter(calls.filter_map(|it| Some((it, it.next()?, results(it)?))));
    for (call, next, (count, place)) in readings {
        let users = Vec::from_iter(call.users());
        let builder = Builder::before(module.context(), next, call.location());
        let result = |index| match count {
            1 => call,
            _ => builder.result(call, index as u32),
        };
        let mut results = Vec::from_iter((0..count).map(result));
        if replace(module, &builder, &mut results, place).is_none() {
            continue;
        }
        let new = match results[..] {
            [only] => only,
            _ => builder.structure(call.ty(), &results),
        };
        for user in users {
            for index in (0..user.operand_count()).filter(|&it| user.operand(it) == call) {
                user.set_operand(index, new);
            }
        }
    }
}

/// How many results the call has, if it reads the counter.
fn results(call: Value<'_>) -> Option<(usize, Place)> {
    match call.callee_name() {
        "llvm.x86.rdtsc" | "llvm.readcyclecounter" => return Some((1, Place::One(0))),
        "llvm.x86.rdtscp" => return Some((2, Place::One(0))),
        _ => {}
    }
    let text = call.callee().as_assembly()?.to_lowercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    words.iter().find(|word| INSTRUCTIONS.contains(word))?;
    let constraints = call.callee().assembly_constraints()?.split(',');
    let outputs = Vec::from_iter(constraints.filter(|it| it.starts_with('=') && !it.contains('*')));
    let moved = |register: &str| {
        let number = |words: &[&str]| match *words {
            ["mov" | "movl" | "movq", from, to] if from[1..] == *register => to.parse().ok(),
            _ => None,
        };
        (words.windows(3).find_map(number)).filter(|&it| it < outputs.len())
    };
    let output = |name| (outputs.iter().position(|it| is_in(it, name))).or_else(|| moved(name));
    let joins_halves = (words.iter()).any(|it| it.starts_with("shl") || it.starts_with("sal"));
    let place = match (output("ax"), output("dx")) {
        (Some(low), Some(high)) if !joins_halves => Place::Halves([low, high]),
        (low, _) => Place::One(low?),
    };
    Some((outputs.len(), place))
}

fn replace<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    results: &mut [Value<'c>],
    place: Place,
) -> Option<()> {
    let wide = |it: Value<'c>| Some((builder.resize(it, it.ty().bits()?.max(64), false), it.ty()));
    let ask = |real: Value<'c>| runtime::call(module, builder, CYCLES, real.ty(), &[real]);
    match place {
        Place::One(index) => {
            let (real, ty) = wide(results[index])?;
            results[index] = builder.resize(ask(real), ty.bits()?, false);
        }
        Place::Halves(indices) => {
            let [(low, low_type), (high, high_type)] =
                [wide(results[indices[0]])?, wide(results[indices[1]])?];
            let high = builder.immediate(Binary::Multiply, high, 1 << 32);
            let new = ask(builder.binary(Binary::Or, high, low));
            let low = builder.immediate(Binary::And, new, u32::MAX.into());
            let high = builder.immediate(Binary::ShiftRight, new, 32);
            results[indices[0]] = builder.resize(low, low_type.bits()?, false);
            results[indices[1]] = builder.resize(high, high_type.bits()?, false);
        }
    }
    Some(())
}

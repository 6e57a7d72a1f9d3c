//! The order that inline assembly makes, told from its text: atomics, and system calls.
//!
//! The text does not say which ordering the author meant, so each atomic gets the strongest. That
//! can hide a race, and never invents one.

use racewatch_abi::entry::{
    ASSEMBLY_ACQUIRE, ASSEMBLY_RELEASE, SYSTEM_CALL_BEGIN, SYSTEM_CALL_END,
};

use super::runtime;
use crate::llvm::{Builder, Cast, Module, Value};

/// The words that give the size of a memory operand, the widest first.
const SIZES: [(&str, u64); 5] = [
    ("cmpxchg16b", 16),
    ("xmmword", 16),
    ("qword", 8),
    ("dword", 4),
    ("word", 2),
];

/// Inline assembly, and where to build on each side of it.
struct Block<'m, 'c> {
    module: &'m Module<'c>,
    call: Value<'c>,
    before: Builder<'c>,
    after: Builder<'c>,
}

pub fn announce_order<'c>(module: &Module<'c>, function: Value<'c>) {
    let calls = function.instructions().filter(|it| it.is_call());
    let calls: Vec<_> = calls
        .filter(|it| it.callee().as_assembly().is_some())
        .collect();
    for call in calls {
        // Assembly that jumps or unwinds has no one place after it.
        let Some(next) = call.next() else { continue };
        let at = |place| Builder::before(module.context(), place, call.location());
        let (before, after) = (at(call), at(next));
        let block = Block {
            module,
            call,
            before,
            after,
        };
        let text = call
            .callee()
            .as_assembly()
            .unwrap_or_default()
            .to_lowercase();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["syscall"] => _ = block.system_call(),
            // An aligned vector move is how 16 bytes are loaded and stored atomically.
            ["vmovdqa", "xmmword", ..] => block.atomic(&words, true),
            ["vmovdqa", ..] if words.contains(&"xmmword") => block.atomic(&words, false),
            _ if words.iter().any(|word| is_atomic(word)) => block.atomic(&words, true),
            _ => _ = block.lone_access(&text),
        }
    }
}

pub fn is_atomic(word: &str) -> bool {
    word == "lock" || word.starts_with("xchg")
}

/// Locks and flags are given back with these, and polled with `mov`, `cmp` or `test`.
const PLAIN: [&str; 11] = [
    "mov", "movzx", "movzb", "movzw", "inc", "dec", "add", "and", "btr", "cmp", "test",
];

/// The operands of the block's one instruction, if that is among [`PLAIN`], and whether it may write.
/// Fences, pauses and jumps do not count.
pub fn lone_instruction(text: &str) -> Option<(&str, bool)> {
    let without_label = |line| match str::split_once(line, ':') {
        Some((label, rest)) if label.trim().chars().all(char::is_alphanumeric) => rest.trim(),
        _ => line.trim(),
    };
    let is_filler = |line: &str| {
        line.is_empty()
            || line.ends_with("fence")
            || line == "pause"
            || line.starts_with(['j', '.'])
    };
    let mut lines = text
        .split([';', '\n'])
        .map(without_label)
        .filter(|it| !is_filler(it));
    let (name, operands) = lines.next()?.split_once(char::is_whitespace)?;
    let is_named = |plain: &&&str| {
        name.strip_prefix(**plain)
            .is_some_and(|size| ["", "b", "w", "l", "q"].contains(&size))
    };
    let plain = PLAIN
        .iter()
        .find(is_named)
        .filter(|_| lines.next().is_none())?;
    Some((operands.trim(), !["cmp", "test"].contains(plain)))
}

impl<'c> Block<'_, 'c> {
    fn tell(&self, builder: &Builder<'c>, name: &str, arguments: &[Value<'c>]) {
        let void = self.module.context().void();
        runtime::call(self.module, builder, name, void, arguments);
    }

    /// Any of the pointers may be the atomic's address.
    fn atomic(&self, words: &[&str], writes: bool) {
        let size = SIZES.iter().find(|(word, _)| words.contains(word));
        let size = self.module.context().word(size.map_or(1, |size| size.1));
        let arguments = self.call.operands().take(self.call.argument_count());
        for pointer in arguments.filter(|it| it.ty().is_plain_pointer()) {
            if writes {
                self.tell(&self.before, ASSEMBLY_RELEASE, &[pointer, size]);
            }
            self.tell(&self.after, ASSEMBLY_ACQUIRE, &[pointer, size]);
        }
    }

    /// On x86 a store releases and a load acquires, and to have one alone in assembly asks for that.
    fn lone_access(&self, text: &str) -> Option<()> {
        let (operands, may_write) = lone_instruction(text)?;
        let constraints = self.call.callee().assembly_constraints()?.split(',');
        // A result in a register has no argument.
        let has_argument =
            |it: &&str| !it.starts_with('~') && (!it.starts_with('=') || it.contains('*'));
        let arguments = constraints.filter(has_argument).zip(self.call.operands());
        let (in_memory, in_registers): (Vec<_>, Vec<_>) = arguments
            .filter(|(_, argument)| argument.ty().is_plain_pointer())
            .partition(|(constraint, _)| constraint.contains('*'));
        let (pointers, is_destination) = if !in_memory.is_empty() {
            let has_output = in_memory.iter().any(|it| it.0.starts_with('='));
            (in_memory, has_output)
        } else {
            operands.contains(['[', '(']).then_some(())?;
            // Intel's syntax has the destination first, and AT&T's last.
            (
                in_registers,
                operands.split(',').next()?.contains('[') || operands.ends_with(')'),
            )
        };
        let size = self.module.context().word(1);
        for (_, pointer) in pointers {
            match may_write && is_destination {
                true => self.tell(&self.before, ASSEMBLY_RELEASE, &[pointer, size]),
                false => self.tell(&self.after, ASSEMBLY_ACQUIRE, &[pointer, size]),
            }
        }
        Some(())
    }

    fn system_call(&self) -> Option<()> {
        let constraints = self.call.callee().assembly_constraints()?.split(',');
        let (outputs, inputs): (Vec<_>, Vec<_>) = constraints
            .filter(|constraint| !constraint.starts_with('~'))
            .partition(|constraint| constraint.starts_with('=') && !constraint.contains('*'));
        // An input that shares an output's register has that output's number.
        let input = |register| {
            let own = |input: &&str| match input.parse::<usize>() {
                Ok(output) => outputs.get(output).is_some_and(|it| is_in(it, register)),
                Err(_) => is_in(input, register),
            };
            let value = self.call.operand(inputs.iter().position(own)?);
            as_word(&self.before, value)
        };
        let index = outputs.iter().position(|output| is_in(output, "ax"))?;
        let absent = self.module.context().word(0);
        let number = input("ax")?;
        let arguments = ["di", "si", "dx", "10", "8", "9"].map(|it| input(it).unwrap_or(absent));
        let result = match outputs.len() {
            1 => self.call,
            _ => self.after.result(self.call, index as u32),
        };
        let result = as_word(&self.after, result)?;
        let after = |first: &[Value<'c>]| [first, &arguments].concat();
        self.tell(&self.before, SYSTEM_CALL_BEGIN, &after(&[number]));
        self.tell(&self.after, SYSTEM_CALL_END, &after(&[number, result]));
        Some(())
    }
}

/// Whether a constraint such as `=&{ax}` or `{rdi}` names the register.
pub(super) fn is_in(constraint: &str, register: &str) -> bool {
    let name = constraint.trim_start_matches(['=', '&', '{', 'r', 'e']);
    name.strip_suffix('}') == Some(register)
}

fn as_word<'c>(builder: &Builder<'c>, value: Value<'c>) -> Option<Value<'c>> {
    match value.ty().is_plain_pointer() {
        true => Some(builder.cast(Cast::PointerToInteger, value, builder.context().int(64))),
        false => value.ty().bits().map(|_| builder.resize(value, 64, true)),
    }
}

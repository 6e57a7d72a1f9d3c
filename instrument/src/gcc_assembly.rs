//! The order that inline assembly makes, and readings of the cycle counter, told from gcc's output.
//! The rules are those of our pass.
//!
//! The registers are allotted by then, so what is added changes none of them. It adds no line either,
//! and the assembler's errors keep their numbers.

use std::borrow::Cow;

use racewatch_abi::entry::{
    ASSEMBLY_ACQUIRE, ASSEMBLY_RELEASE, CYCLES, IN_PLACE, SYSTEM_CALL_BEGIN, SYSTEM_CALL_END,
};

use crate::pass::assembly::{is_atomic, lone_instruction};
use crate::pass::cycles;

/// gcc ends each block inside a function with this, and starts it with `# LINE "FILE" 1`.
const BLOCK_END: &str = "\n# 0 \"\" 2\n";
const BLOCK_START_END: &str = "\" 1\n";
const PREFIXES: [&str; 3] = ["lock", "xacquire", "xrelease"];
/// With these the length of a block matters, or its text does not tell its instructions.
const RIGID: [&str; 7] = [
    "loop",
    "jrcxz",
    "jecxz",
    "byte",
    "macro",
    "intel_syntax",
    "__rseq_cs",
];
const RED_ZONE: usize = 128;
/// How far the stack is lowered around an instruction: the red zone, and a word for the runtime.
const ROOM: usize = RED_ZONE + 8;

/// The text with calls of the runtime added, unless it needs none.
pub fn announce_order(text: &str) -> Option<String> {
    let is_intels = text.lines().take(3).any(|it| it.contains(".intel_syntax"));
    let may_need = text.contains(BLOCK_END) || may_read_cycles(text);
    if !may_need || !text.contains("__tsan_") || is_intels {
        return None;
    }
    let announce = |piece: &str| {
        let (before, block) = piece
            .strip_suffix(BLOCK_END)?
            .rsplit_once(BLOCK_START_END)?;
        Some([before, BLOCK_START_END, &in_block(block)?, BLOCK_END].concat())
    };
    let pieces = text.split_inclusive(BLOCK_END);
    let new: String = pieces
        .map(|it| announce(it).unwrap_or_else(|| it.to_owned()))
        .collect();
    let new: String = new.split_inclusive('\n').map(with_cycles).collect();
    (new != text).then_some(new)
}

fn may_read_cycles(text: &str) -> bool {
    ["rdtsc", "RDTSC"].iter().any(|it| text.contains(it))
}

/// Leads the line's readings of the cycle counter through the runtime, also those that gcc has made.
fn with_cycles(line: &str) -> Cow<'_, str> {
    if !may_read_cycles(line) {
        return line.into();
    }
    let (code, rest) = line.split_at(line.find(['#', '"', '\n']).unwrap_or(line.len()));
    let reading = |statement: &str| {
        let bare = statement[end_of_labels(statement)..].trim();
        match cycles::INSTRUCTIONS.contains(&&*bare.to_lowercase()) {
            true => format!(
                "{statement};{}",
                lowered(&format!("push %rax; {}", call(CYCLES)))
            ),
            false => statement.to_owned(),
        }
    };
    (Vec::from_iter(code.split(';').map(reading)).join(";") + rest).into()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

fn in_block(block: &str) -> Option<String> {
    if block.trim().trim_end_matches(';') == "syscall" {
        let [begin, end] = [SYSTEM_CALL_BEGIN, SYSTEM_CALL_END].map(call);
        return Some(lowered(&format!("push %rax; {begin}syscall; {end}")));
    }
    let makes_order = words(block).any(is_atomic) || lone_instruction(block).is_some();
    if !makes_order || words(block).any(|word| RIGID.contains(&word)) {
        return None;
    }
    // A prefix may be a statement of its own, and stays with its instruction.
    let (mut new, mut prefixes) = (String::new(), String::new());
    for line in block.split_inclusive('\n') {
        let (code, rest) = line.split_at(line.find(['#', '\n']).unwrap_or(line.len()));
        for statement in code.split_inclusive(';') {
            let (labels, statement) = statement.split_at(end_of_labels(statement));
            new += labels;
            let bare = statement.trim().trim_end_matches(';');
            if bare.split_whitespace().all(|word| PREFIXES.contains(&word)) {
                prefixes.extend(bare.split_whitespace().flat_map(|word| [word, "; "]));
                continue;
            }
            let prefixes = std::mem::take(&mut prefixes);
            new += &around(&prefixes, bare).unwrap_or_else(|| prefixes + statement);
        }
        new += rest;
    }
    Some(new + &prefixes)
}

fn end_of_labels(statement: &str) -> usize {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_.$".contains(c);
    match statement.split_once(':') {
        Some((label, rest)) if label.trim().chars().all(is_name) => {
            label.len() + 1 + end_of_labels(rest)
        }
        _ => 0,
    }
}

/// What takes the place of an instruction that may make an edge.
fn around(prefixes: &str, instruction: &str) -> Option<String> {
    let open = instruction.find("(%").or_else(|| instruction.find("(,"))?;
    let start = instruction[..open].rfind([',', ' ', '\t'])? + 1;
    let end = open + instruction[open..].find(')')? + 1;
    let (head, memory, tail) = (
        &instruction[..start],
        &instruction[start..end],
        &instruction[end..],
    );
    let is_whole = head
        .trim_end()
        .ends_with(|c: char| c == ',' || c.is_ascii_alphabetic());
    let uses_stack_pointer = words(head)
        .chain(words(tail))
        .any(|it| ["rsp", "esp"].contains(&it));
    // A segment, a table of the linker's, or a comment.
    let is_odd = instruction.contains([':', '*', '"'])
        || ["@GOT", "@got", "@tls"]
            .iter()
            .any(|it| memory.contains(it));
    if !is_whole || uses_stack_pointer || is_odd {
        return None;
    }
    let (releases, acquires) = match words(prefixes).chain(words(head)).any(is_atomic) {
        true => (true, true),
        false => {
            let stores = lone_instruction(instruction)?.1 && tail.trim().is_empty();
            (stores, !stores)
        }
    };
    let memory = match (memory.contains("(%rsp"), open == start) {
        (true, true) => format!("{ROOM}{memory}"),
        (true, false) => format!("{ROOM}+{memory}"),
        (false, _) => memory.to_owned(),
    };
    let [release, acquire] = [(releases, ASSEMBLY_RELEASE), (acquires, ASSEMBLY_ACQUIRE)]
        .map(|(is_wanted, name)| if is_wanted { call(name) } else { String::new() });
    Some(lowered(&format!(
        "push %rdi; lea {memory}, %rdi; xchg %rdi, (%rsp); {release}{prefixes}{head}{memory}{tail}; {acquire}"
    )))
}

/// Not through the PLT, whose first use changes registers.
fn call(name: &str) -> String {
    format!("call *{name}{IN_PLACE}@GOTPCREL(%rip); ")
}

/// Runs `code`, which pushes one word, below the red zone.
fn lowered(code: &str) -> String {
    format!(" lea -{RED_ZONE}(%rsp), %rsp; {code}lea {ROOM}(%rsp), %rsp; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_that_make_no_order_or_cannot_grow_are_left_alone() {
        for block in [
            "movq (%rsi), %rax; movq %rax, (%rdi)",
            "xchg %rbx, %rbx",
            "xchg %rsp, (%rdi)",
            "movq %fs:(%rax), %rax",
            "movq x@gottpoff(%rip), %rax",
            "movl 8 + 4(%rax), %eax",
            "1: lock incl (%rdi); loop 1b",
            ".byte 0xf0; xchg %eax, (%rdi)",
            "nop # lock incl (%rdi)",
            "call rdtsc # then; rdtsc",
            ".string \"a; rdtsc; b\"",
        ] {
            let text = format!("call __tsan_init\n#APP\n# 1 \"a.c\" 1\n{block}{BLOCK_END}");
            assert_eq!(announce_order(&text), None, "{block}");
        }
    }
}

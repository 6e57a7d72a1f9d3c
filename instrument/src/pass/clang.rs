//! What C and C++ need beyond Rust: `no_sanitize`, and the pointers to virtual tables.

use anyhow::Result;

use super::access::{self, Routine, UNCHECKED};
use super::sharing::Sharing;
use super::{Language, Settings, float, runtime, wants_checks};
use crate::llvm::{Builder, Cast, Machine, Module, Opcode, Value};

/// With `-fsanitize=thread` clang names this type also at `-O0` and without strict aliasing.
const VPTR_TYPE: &str = "vtable pointer";
const VPTR_READ: &str = "__tsan_vptr_read";
const VPTR_UPDATE: &str = "__tsan_vptr_update";

/// Instruments a `module` that clang has optimised, and will generate the code for.
pub fn run(module: &Module<'_>, machine: &Machine, settings: &Settings) -> Result<()> {
    let (mut sharing, mut vptrs) = (Sharing::default(), Vec::new());
    for function in module.functions().filter(|&f| wants_checks(f)) {
        // As in TSan, a function with `no_sanitize` keeps its frame and its atomics.
        let is_checked = function.has_attribute("sanitize_thread");
        for instruction in function.instructions() {
            // The interceptor stops at the first difference, so the verdict is the same as with gcc.
            let compares = Routine::called_by(instruction) == Some(Routine::Compare);
            if !is_checked || compares || reads_table(instruction) {
                instruction.add_metadata(UNCHECKED);
            } else if let Some(slot) = vptr_slot(instruction) {
                instruction.add_metadata(UNCHECKED);
                vptrs.extend(sharing.needs_check(slot).then_some((instruction, slot)));
            }
        }
    }
    for (instruction, slot) in vptrs {
        check_vptr(module, instruction, slot);
    }
    float::expand_atomics(module, machine)?;
    super::instrument(module, machine, settings, Language::C)
}

/// The address, if this loads or stores an object's pointer to its virtual table.
fn vptr_slot(instruction: Value<'_>) -> Option<Value<'_>> {
    let operand = match instruction.opcode() {
        Opcode::Load => 0,
        Opcode::Store => 1,
        _ => return None,
    };
    let is_vptr = instruction.is_instruction() && instruction.alias_type() == Some(VPTR_TYPE);
    is_vptr.then(|| instruction.operand(operand))
}

/// Whether this loads an entry of a virtual table, which never changes.
fn reads_table(instruction: Value<'_>) -> bool {
    if instruction.opcode() != Opcode::Load {
        return false;
    }
    let address = instruction.operand(0);
    let table = match address.opcode() {
        Opcode::ElementPointer => address.operand(0),
        _ => address,
    };
    vptr_slot(table).is_some()
}

/// These have calls of their own: the report names them, and a store that changes nothing is no
/// write. One vector may hold the pointers of several bases.
fn check_vptr<'c>(module: &Module<'c>, instruction: Value<'c>, slot: Value<'c>) {
    let context = module.context();
    let builder = &Builder::before(context, instruction, access::location(instruction));
    let stored = (instruction.opcode() == Opcode::Store).then(|| instruction.operand(0));
    let lanes = stored.unwrap_or(instruction).ty().lanes();
    for lane in 0..lanes.map_or(1, |(count, _)| count) {
        let slot = builder.offset(slot, i64::from(lane) * 8);
        let Some(stored) = stored else {
            runtime::call(module, builder, VPTR_READ, context.void(), &[slot]);
            continue;
        };
        let table = lanes.map_or(stored, |_| builder.lane(stored, lane));
        let table = match table.ty().is_plain_pointer() {
            true => table,
            // It is an integer or, from LLVM 23 on, bytes.
            false => {
                let word = builder.cast(Cast::Bits, table, context.int(64));
                builder.cast(Cast::IntegerToPointer, word, slot.ty())
            }
        };
        runtime::call(module, builder, VPTR_UPDATE, context.void(), &[slot, table]);
    }
}

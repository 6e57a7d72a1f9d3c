//! Turns atomic floating-point, wrapping and saturating arithmetic into loops around a
//! compare-exchange, as the code generator would. The runtime performs only x86's own operations.

use anyhow::Result;

use super::access;
use super::runtime::INLINED;
use crate::llvm::{Builder, Machine, Module, Opcode, Value};

pub fn expand_atomics(module: &Module<'_>, machine: &Machine) -> Result<()> {
    let instructions = module.functions().flat_map(Value::instructions);
    let updates = instructions.filter(|i| i.opcode() == Opcode::ReadModifyWrite);
    let updates: Vec<_> = updates.filter_map(|i| Some((i, arithmetic(i)?))).collect();
    if updates.is_empty() {
        return Ok(());
    }
    let context = module.context();
    for (number, (update, arithmetic)) in updates.into_iter().enumerate() {
        let name = format!("racewatch.float.{number}");
        module.absorb(context.parse_text(&helper(module, &name, update, &arithmetic))?)?;
        let root = module.variable(&format!("{name}.root"));
        root.expect("the helper defines it").delete();
        let function = module.function(&name).expect("the helper defines it");
        let builder = Builder::before(context, update, access::location(update));
        let old = builder.call(function, &[update.operand(0), update.operand(1)]);
        update.erase(Some(old));
    }
    machine.run(module, "always-inline")
}

/// The instructions that make `%result` from `%old` and `%operand`.
fn arithmetic(update: Value<'_>) -> Option<String> {
    let ty = update.ty();
    let call = |name| format!("%result = call {ty} @llvm.{name}({ty} %old, {ty} %operand)");
    Some(match update.update()? {
        word @ ("fadd" | "fsub") => format!("%result = {word} {ty} %old, %operand"),
        "fmax" => call("maxnum"),
        "fmin" => call("minnum"),
        "fmaximum" => call("maximum"),
        "fminimum" => call("minimum"),
        "fmaximumnum" => call("maximumnum"),
        "fminimumnum" => call("minimumnum"),
        "usub_sat" => call("usub.sat"),
        "usub_cond" => format!(
            "%less = sub {ty} %old, %operand
            %fits = icmp uge {ty} %old, %operand
            %result = select i1 %fits, {ty} %less, {ty} %old"
        ),
        "uinc_wrap" => format!(
            "%more = add {ty} %old, 1
            %wraps = icmp uge {ty} %old, %operand
            %result = select i1 %wraps, {ty} 0, {ty} %more"
        ),
        // From 0, one less is the greatest number.
        "udec_wrap" => format!(
            "%less = sub {ty} %old, 1
            %result = call {ty} @llvm.umin({ty} %less, {ty} %operand)"
        ),
        _ => return None,
    })
}

/// The root refers to the function, since LLVM links in only what is referred to.
fn helper<'c>(module: &Module<'c>, name: &str, update: Value<'c>, arithmetic: &str) -> String {
    let (ty, size) = (update.ty(), module.store_size(update.ty()));
    let bits = format!("i{}", size * 8);
    let order = update.ordering();
    format!(
        "@{name}.root = global ptr @{name}
        define internal {ty} @{name}(ptr %address, {ty} %operand) {INLINED} {{
        start:
            %first = load atomic {bits}, ptr %address monotonic, align {size}
            br label %attempt
        attempt:
            %expected = phi {bits} [%first, %start], [%found, %attempt]
            %old = bitcast {bits} %expected to {ty}
            {arithmetic}
            %new = bitcast {ty} %result to {bits}
            %pair = cmpxchg ptr %address, {bits} %expected, {bits} %new {order} monotonic
            %found = extractvalue {{{bits}, i1}} %pair, 0
            %succeeded = extractvalue {{{bits}, i1}} %pair, 1
            br i1 %succeeded, label %done, label %attempt
        done:
            ret {ty} %old
        }}"
    )
}
